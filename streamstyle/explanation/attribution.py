"""Which parts of the body and phases moved an estimate which way.

Fisher's score for one class over another is w . (x - the midpoint of their means): a sum with a term for each
feature. Each term is shared among the feature's parts. The weights and the offsets of a group of features each
make a curve over the phases, and since the features' own curves are orthogonal, the product of those two adds up
to the group's terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamstyle.classifiers.classifier import Classifier
from streamstyle.classifiers.evidence import track_mean
from streamstyle.explanation.wording import by_its_joints, in_words
from streamstyle.features.bones import BONES, CORRECTED_BONES
from streamstyle.features.circumstances import side_on
from streamstyle.features.family import Feature
from streamstyle.model.model import Model
from streamstyle.pose.joints import Floats
from streamstyle.repetitions.repetition import COLUMNS, Repetitions


@dataclass(frozen=True)
class Attributions:
    """Shares of Fisher's score for `toward` over `away`. NaN where a part has no such feature, or was unseen."""

    toward: str
    away: str
    parts: list[str]  # joints or bones, then whatever belongs to the whole body
    by_phase: Floats  # (parts, COLUMNS)
    aspects: list[str]
    lasting: Floats  # (parts, aspects): what holds through the whole repetition
    names: list[str]  # of the parts, for people

    @property
    def totals(self) -> Floats:
        return np.asarray(np.nansum(np.hstack([self.by_phase, self.lasting]), axis=1))


def part_names(model: Model) -> dict[str, str]:
    """What people are told that each part is. A bone is named by the joints at its ends."""
    name = by_its_joints if {BONES.name, CORRECTED_BONES.name} & set(model.features) else in_words
    return {part: name(part) for feature in model.feature_set.features for part in feature.parts}


def mean_attributions(views: Sequence[Attributions]) -> Attributions:
    """Of one pair of classes. A part that a view did not see adds nothing to that view's score."""

    def mean(cells: Floats) -> Floats:
        return np.where(np.isnan(cells).all(axis=0), np.nan, np.nan_to_num(cells).mean(axis=0))

    by_phase, lasting = np.array([own.by_phase for own in views]), np.array([own.lasting for own in views])
    return replace(views[0], by_phase=mean(by_phase), lasting=mean(lasting))


def attribute(
    model: Model,
    classifier: Classifier,
    repetitions: Repetitions,
    tracker: str | None,
    pair: Sequence[str] = (),
) -> Attributions:
    """Compare a pair of classes; by default, the two that one track's repetitions favour most."""
    space, fda, quality = classifier.space, classifier.fda, repetitions["quality"]["weight"]
    raw = model.feature_set.extract(repetitions)
    features, view = track_mean(space.apply(raw), quality), track_mean(side_on(repetitions)[:, None], quality)
    placed = fda.offsets(features[None], view, fda.conventions([tracker]))
    toward, away = sorted(
        [*map(classifier.classes.index, pair)] or np.argsort(fda.scores(placed)[0])[-2:].tolist()
    )

    # A row for each view.
    mean, class_means = fda.mean[placed.conventions[0]], fda.class_means[placed.conventions[0]]
    by_class = fda.marginal_weights(placed.conventions[0], np.isnan(features))
    weights = space.expand(placed.shares.T * (by_class[:, toward] - by_class[:, away]))
    midpoint = space.expand(mean + (class_means[:, toward] + class_means[:, away]) / 2)
    offsets = track_mean(space.standardise(raw), quality) - midpoint
    units = np.where(space.units > 0, space.units, 1)  # back to lengths, which can be added
    shares = _share_out(model.feature_set.features, (weights / units).T, (offsets * units).T)
    return Attributions(
        classifier.classes[toward], classifier.classes[away], *shares, [*part_names(model).values()]
    )


def _share_out(
    features: Sequence[Feature], weights: Floats, offsets: Floats
) -> tuple[list[str], Floats, list[str], Floats]:
    parts = list(dict.fromkeys(part for feature in features for part in feature.parts))
    aspects = list(dict.fromkeys(feature.aspect for feature in features if feature.curve is None))
    cells, filled = np.zeros((2, len(parts), COLUMNS + len(aspects)))

    def add(owners: Sequence[str], columns: slice | int, values: Floats) -> None:
        rows = [parts.index(part) for part in owners]
        cells[rows, columns] += values / len(rows)
        filled[rows, columns] = True

    groups: dict[tuple[str, tuple[str, ...]], Floats] = {}
    for feature, weight, offset in zip(features, weights, offsets, strict=True):
        if feature.curve is None:
            add(feature.parts, COLUMNS + aspects.index(feature.aspect), weight @ offset)
        else:
            curves = groups.setdefault((feature.group, feature.parts), np.zeros((2, len(weight), COLUMNS)))
            curves += np.multiply.outer([weight, offset], feature.curve)
    for (_, owners), curves in groups.items():
        add(owners, slice(COLUMNS), np.sum(curves[0] * curves[1], axis=0))
    cells[filled == 0] = np.nan
    return parts, cells[:, :COLUMNS], aspects, cells[:, COLUMNS:]
