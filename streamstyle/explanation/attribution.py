"""Which joints and phases pushed an estimate which way.

Fisher's score for one class over another is w . (x - the midpoint of their means): a sum with a term for each
feature. Every feature belongs to a joint and a phase, or can be spread over them without changing its total.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamstyle.engine.inspection import Repetition
from streamstyle.explanation.layouts import (
    TRIPLET_JOINTS,
    block_names,
    split_matrices,
    split_residuals,
)
from streamstyle.learning.features import transformed
from streamstyle.measures.epipoles import POINTS
from streamstyle.measures.matrices import COLUMNS
from streamstyle.measures.paths import TERMS, basis_at
from streamstyle.model.classifier import Classifier
from streamstyle.model.model import Model
from streamstyle.model.scoring import MAX_WEIGHT_REPETITIONS
from streamstyle.pose.joints import JOINT_NAMES, Floats


@dataclass(frozen=True)
class Pushes:
    """Shares of Fisher's score for `toward` over `away`. NaN where a part has no such feature, or was unseen."""

    toward: str
    away: str
    parts: list[str]  # joints, then whatever belongs to the whole body
    by_phase: Floats  # (parts, COLUMNS)
    lasting_names: list[str]
    lasting: Floats  # (parts, lasting names): what holds through the whole repetition

    @property
    def totals(self) -> Floats:
        return np.asarray(np.nansum(np.hstack([self.by_phase, self.lasting]), axis=1))


def raw_features(model: Model, repetitions: Sequence[Repetition]) -> Floats:
    """(repetitions, raw features)."""
    return np.array(
        [repetition.features[: model.raw_feature_count] for repetition in repetitions], np.float32
    )


def pool(rows: Floats, repetitions: Sequence[Repetition]) -> Floats:
    """The engine's weighted mean of a row for each repetition; NaN where never seen."""
    fades = np.minimum(np.arange(len(rows))[::-1], max(len(rows) - MAX_WEIGHT_REPETITIONS, 0))
    weights = (
        np.array([each.measured("weight") for each in repetitions])
        * (1 - 1 / MAX_WEIGHT_REPETITIONS) ** fades
    )
    with np.errstate(invalid="ignore"):
        return np.asarray(weights @ np.nan_to_num(rows) / (weights @ np.isfinite(rows)))


def pooled_features(model: Model, classifier: Classifier, repetitions: Sequence[Repetition]) -> Floats:
    """(D,): a track in the classifier's space."""
    features = transformed(raw_features(model, repetitions), classifier.centre, classifier.transform)
    return pool(features, repetitions) - classifier.mean


def discriminant(classifier: Classifier, toward: int, away: int, seen: Floats) -> tuple[Floats, Floats]:
    """w and the midpoint. As in the engine, features that are NaN in `seen` are marginalised."""
    precision, gaps, means = classifier.precision.astype(float), np.isnan(seen), classifier.class_means
    marginal = precision - precision[:, gaps] @ np.linalg.solve(
        precision[np.ix_(gaps, gaps)], precision[gaps]
    )
    return marginal @ (means[toward] - means[away]), (means[toward] + means[away]) / 2


def fisher_score(classifier: Classifier, toward: int, away: int, features: Floats) -> float:
    weights, midpoint = discriminant(classifier, toward, away, features)
    return float(np.nansum(weights * (features - midpoint)))


def contenders(classifier: Classifier, features: Floats) -> tuple[int, int]:
    """The two best classes, in the model's own order."""
    scores = [fisher_score(classifier, label, 0, features) for label in range(len(classifier.classes))]
    first, second = sorted(np.argsort(scores)[-2:].tolist())
    return first, second


def find_pushes(model: Model, classifier: Classifier, repetitions: Sequence[Repetition]) -> Pushes:
    features = pooled_features(model, classifier, repetitions)
    toward, away = contenders(classifier, features)
    weights, midpoint = discriminant(classifier, toward, away, features)
    names = classifier.classes[toward], classifier.classes[away]
    if model.measure == "homology":
        centred = np.nan_to_num(raw_features(model, repetitions) - classifier.centre)
        offsets = pool(centred, repetitions) - (classifier.mean + midpoint) @ classifier.transform
        return Pushes(*names, *_spread_matrices(weights @ classifier.transform * offsets))
    return Pushes(*names, *_spread_residuals(model, classifier, weights, features - midpoint))


def _spread_matrices(terms: Floats) -> tuple[list[str], Floats, list[str], Floats]:
    """A triplet's term goes to its three joints equally."""
    tdm, pdm = split_matrices(terms)
    membership = (POINTS[:, None, None] == TRIPLET_JOINTS).any(axis=2)
    parts = [*(JOINT_NAMES[joint] for joint in POINTS), "whole pose (PDM)"]
    return parts, np.vstack([membership @ tdm / 3, pdm.sum(axis=1)]), [], np.empty((len(parts), 0))


def _spread_residuals(
    model: Model, classifier: Classifier, weights: Floats, offsets: Floats
) -> tuple[list[str], Floats, list[str], Floats]:
    """The weights and the offsets of a joint's waves each make a curve over the phases. The waves are
    orthogonal, so the product of the two curves adds up to the product of the coefficients."""
    reference = model.reference
    terms, rest = split_residuals(weights * offsets, reference.symmetric)
    scale = np.where(classifier.transform > 0, classifier.transform, 1)  # back to lengths, which can be added
    waves = basis_at((np.arange(COLUMNS) + 0.5) / COLUMNS, reference.cyclic)[:, 1:]
    sensitivity, departure = (
        np.einsum("pt,jta->jpa", waves, split_residuals(values, reference.symmetric)[0][:, 1:TERMS])
        for values in (weights * scale, offsets / scale)
    )
    parts = [*block_names(reference.symmetric), "duration", "camera angle"]
    by_phase, lasting = np.full((len(parts), COLUMNS), np.nan), np.full((len(parts), 3), np.nan)
    by_phase[:-2] = np.sum(sensitivity * departure, axis=2) * 2 / COLUMNS
    lasting[:-2, 0], lasting[:-2, 1] = terms[:, 0].sum(axis=1), terms[:, TERMS:].sum(axis=(1, 2))
    lasting[-2:, 2] = rest[0], rest[1:].sum()
    return parts, by_phase, ["posture", "range", "other"], lasting
