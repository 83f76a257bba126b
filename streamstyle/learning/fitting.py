"""A classifier from observed repetitions.

The ridge and the confidence are chosen on data that the discriminant did not see: each site in turn if there are
several, and otherwise folds of people.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamstyle.classifiers.classifier import MAX_CLASSES, Classifier, unfamiliarity
from streamstyle.classifiers.fda import VIEWS, DataSet, Discriminant, Pooled, mean_of_seen, pool
from streamstyle.classifiers.pca import (
    EIGENSTYLES,
    PEOPLE_PER_POINT,
    Eigenstyles,
    draw_points,
    fit_eigenstyles,
)
from streamstyle.classifiers.probability import (
    NEW_SITE_SLACK,
    PRECISION,
    WILD_WEIGHT,
    Confidence,
    HeldOut,
    Labelling,
    fit_confidence,
    fit_threshold,
)
from streamstyle.classifiers.space import evenly_drawn, fit_space
from streamstyle.errors import InputError
from streamstyle.learning.examples import Example
from streamstyle.learning.observations import Observations
from streamstyle.model.model import Model, Styles
from streamstyle.pose.joints import MIRROR, OPPOSITE, Floats, Integers

INNER_FOLDS = 5
MIN_PEOPLE = 2  # of each class: one to train on while another is held out
RIDGES = (0.1, 0.3, 1.0, 3.0)
HELD_OUT_ROWS = 6000
Mask = NDArray[np.bool_]


def numbered(names: Sequence[str]) -> Integers:
    """Each name's place among the distinct ones, sorted."""
    return np.unique(names, return_inverse=True)[1]


def check_classes(examples: Sequence[Example], context: str = "") -> tuple[str, ...]:
    """The classes, if there are enough of them and of their people to train on."""
    people: dict[str, set[str]] = {}
    for example in examples:
        people.setdefault(example.label, set()).add(example.person)
    counts = ", ".join(f"{label!r}: {len(people[label])}" for label in sorted(people)[: MAX_CLASSES + 1])
    if not 2 <= len(people) <= MAX_CLASSES:
        found = "only one class" if len(people) == 1 else f"{len(people)} classes"
        raise InputError(f"the clips{context} have {found} ({counts}); training needs 2 to {MAX_CLASSES}")
    if min(map(len, people.values())) < MIN_PEOPLE:
        raise InputError(
            f"too few people in the clips{context} ({counts}); each class needs {MIN_PEOPLE} or more"
        )
    return tuple(sorted(people))


def assign_folds(people: Integers, labels: Integers, folds: int, rng: np.random.Generator) -> Integers:
    """Each row's fold. A person is never split, and each class's people are dealt out in turn."""
    names, first, inverse = np.unique(people, return_index=True, return_inverse=True)
    shuffled = rng.permutation(len(names))
    order = shuffled[np.argsort(labels[first][shuffled], kind="stable")]
    return np.asarray(np.argsort(order)[inverse] % folds)


def shared_evenly(weights: Floats, *keys: Integers) -> Floats:
    """The weights, scaled to sum to 1 over the rows that agree in all the keys."""
    cells = np.ravel_multi_index(keys, [key.max() + 1 for key in keys])
    cells = np.unique(cells, return_inverse=True)[1]
    return np.asarray(weights / np.bincount(cells, weights)[cells])


@dataclass(frozen=True)
class Origins:
    """Whose each observed repetition is."""

    classes: tuple[str, ...]
    set_names: list[tuple[str, str]]  # each data set's site and tracker
    labels: Integers
    people: Integers
    sets: Integers
    sites: Integers

    @classmethod
    def of(cls, observations: Observations, examples: Sequence[Example]) -> "Origins":
        used, rows = np.unique(observations.example, return_inverse=True)
        found = [examples[index] for index in used]
        classes = check_classes(found, " where the action was found")
        keys = [(example.site, example.clip.tracker or "") for example in found]
        names = sorted(set(keys))
        labels, sets = np.array([classes.index(e.label) for e in found]), np.array([*map(names.index, keys)])
        people, sites = numbered([e.person for e in found]), numbered([e.site for e in found])
        return cls(classes, names, labels[rows], people[rows], sets[rows], sites[rows])

    def by_person(self, weights: Floats) -> Floats:
        """The weights, scaled so that a person counts once in each of their data sets and classes."""
        return shared_evenly(weights, self.sets, self.labels, self.people)

    def balanced(self, weights: Floats) -> Floats:
        """The same, scaled further so that classes count equally, and so do the sites of a class."""
        by_set = shared_evenly(self.by_person(weights), self.sets, self.labels)
        return shared_evenly(shared_evenly(by_set, self.sites, self.labels), self.labels)


class Validated(NamedTuple):
    loss: float
    ridge: float
    confidence: Confidence
    labelling: Labelling
    by_site: bool  # whole sites could be held out


class Trainer:
    """Observations in the classifier's space, and the fits that can be made of them."""

    def __init__(
        self, model: Model, observations: Observations, examples: Sequence[Example], seed: int = 0
    ) -> None:
        self.origins, self._rng = Origins.of(observations, examples), np.random.default_rng(seed)
        self.observations, quality = observations, observations.rows["weight"].astype(float)
        self._weights = self.origins.by_person(quality)
        self._importance = self.origins.balanced(np.ones(len(quality)))
        self.model, raw = model, observations.features(len(model.feature_set.features))
        self.space = fit_space(raw, self._importance)
        self._errors = self.space.errors(model.feature_set.tracker_errors)
        self._features = self.space.apply(raw)
        self._evidence = observations.evidence(self._features)
        self._sets = self._summarise(np.ones(len(quality), bool))

    def _summarise(self, kept: Mask) -> list[DataSet]:
        origins, views, sets = self.origins, self.observations.rows["view"], []
        for index in np.unique(origins.sets[kept]):
            own = kept & (origins.sets == index)
            rows = self._features[own], views[own], self._weights[own], origins.labels[own]
            sets.append(DataSet.of(origins.set_names[index], *rows, len(origins.classes)))
        return sets

    def _has_every_class(self, kept: Mask) -> bool:
        return len(np.unique(self.origins.labels[kept])) == len(self.origins.classes)

    def site_folds(self) -> Iterator[tuple[Mask, Pooled]]:
        """Each site's rows, with the other sites pooled."""
        for index, site in enumerate(sorted({own.site for own in self._sets})):
            held = self.origins.sites == index
            if self._has_every_class(held) and self._has_every_class(~held):
                yield held, pool([own for own in self._sets if own.site != site])

    def people_folds(self) -> Iterator[tuple[Mask, Pooled]]:
        folds = assign_folds(self.origins.people, self.origins.labels, INNER_FOLDS, self._rng)
        for fold in np.unique(folds):
            if self._has_every_class(folds != fold):
                yield folds == fold, pool(self._summarise(folds != fold))

    def held_out(self, folds: Sequence[tuple[Mask, Discriminant]], whole: bool) -> HeldOut:
        """A balanced sample of `whole` tracks, or of every moment of them, each scored without its fold."""
        origins, take, parts = self.origins, self.observations.take, []
        drawn = evenly_drawn(self._importance, HELD_OUT_ROWS)
        drawn = np.searchsorted(take, take[drawn], "right") - 1 if whole else drawn
        drawn, times = np.unique(drawn, return_counts=True)
        steady = np.bincount(take, self.observations.rows["steady"])[take] > 0
        confirmed = steady if self.model.reference.cyclic else self._evidence.repetitions > 1
        for held, fda in folds:
            rows, importance = drawn[held[drawn]], times[held[drawn]]
            features, views, repetitions, weight = self._evidence.rows(rows)
            conventions = fda.conventions([tracker for _, tracker in origins.set_names])[origins.sets[rows]]
            offsets = fda.offsets(features, views, conventions)
            distances = unfamiliarity(self.space, fda, features, offsets, WILD_WEIGHT)
            groups = origins.sets[rows] * len(VIEWS) + offsets.shares.argmax(axis=1)
            persons = origins.people[rows] * len(origins.classes) + origins.labels[rows]
            scored = fda.scores(offsets), fda.biases(offsets), distances
            parts.append(
                (
                    *scored,
                    repetitions,
                    weight,
                    origins.labels[rows],
                    importance,
                    persons,
                    confirmed[rows],
                    groups,
                )
            )
        return HeldOut(*map(np.concatenate, zip(*parts, strict=True)))

    def discriminant(self, pooled: Pooled, ridge: float) -> Discriminant:
        return pooled.discriminant(ridge, self._errors)

    @cached_property
    def validated(self) -> Validated:
        """The ridge with the least held-out log loss, and the confidence that it earns."""
        by_site = list(self.site_folds())
        folds, people = by_site or list(self.people_folds()), len(np.unique(self.origins.people))
        if not folds:
            raise InputError("too few people: every class needs at least two who have no other class")
        trials = []
        for ridge in RIDGES:
            held = self.held_out(
                [(rows, self.discriminant(pooled, ridge)) for rows, pooled in folds], bool(by_site)
            )
            confidence = fit_confidence(held, people, bool(by_site))
            trials.append((held.log_loss(confidence), ridge, confidence))
        loss, ridge, confidence = min(trials)
        held = self.held_out([(rows, self.discriminant(pooled, ridge)) for rows, pooled in folds], whole=True)
        labelling = fit_threshold(held, confidence, self._precision, bool(by_site))
        confidence = replace(confidence, threshold=labelling.threshold, foreign_threshold=labelling.threshold)
        return Validated(loss, ridge, confidence, labelling, bool(by_site))

    @property
    def _precision(self) -> float:
        return float(self.model.card.get("precision", PRECISION))

    def eigenstyles(self, fda: Discriminant, midpoints: Floats, as_paper: int | None) -> Eigenstyles:
        """From whole tracks, each less its own data set's (views, sets, D) midpoint."""
        origins, last = self.origins, self.observations.last
        features, views, *_ = self._evidence.rows(last)
        offsets = replace(fda, mean=midpoints.swapaxes(0, 1)).offsets(features, views, origins.sets[last])
        values, vectors = np.linalg.eigh(fda.precision.astype(float))
        whitening = vectors * values[:, None] ** (0 if as_paper else 0.5) @ vectors.swapaxes(1, 2)
        chances = self.observations.by_take(self._importance)
        owners, size = (origins.labels[last], origins.people[last]), 1 if as_paper else PEOPLE_PER_POINT
        points = draw_points(offsets.along(whitening), *owners, chances, size, self._rng)
        return fit_eigenstyles(*points, whitening, as_paper or max(EIGENSTYLES, len(origins.classes)))

    def fit(self, borrowed_doubt: float = 0.0, as_paper: int | None = None) -> Classifier:
        """`borrowed_doubt` is for other trackers, if no site could be held out. `as_paper` asks for that many of
        the paper's eigenstyles, which are plain PCA of single tracks."""
        (_, ridge, confidence, _, by_site), pooled = self.validated, pool(self._sets)
        fda = self.discriminant(pooled, ridge)
        if not by_site:
            foreign = max(confidence.threshold, self._precision - NEW_SITE_SLACK)
            confidence = replace(confidence, foreign_doubt=borrowed_doubt, foreign_threshold=foreign)
        pca = self.eigenstyles(fda, pooled.offsets, as_paper)
        return Classifier(self.origins.classes, self.space, fda, pca, confidence)


def fit_styles(model: Model, observations: Observations, origins: Origins) -> Styles:
    """Each class's mean motion. A camera shows only the part P of a 3D residual, so the mean lifted residual
    is divided by the mean P."""
    reference, rows = model.reference, observations.rows
    balanced, shapes, seconds = origins.balanced(rows["weight"].astype(float)), [], []
    for label in range(len(origins.classes)):
        own = origins.labels == label
        weights, cameras = balanced[own], rows["camera"][own]
        mean = np.nan_to_num(mean_of_seen(rows["residual"][own], weights))
        shown = np.einsum("n,nia,nib->ab", weights, cameras, cameras)
        if reference.symmetric:
            mean = (mean + mean[OPPOSITE] * reference.mirror_signs) / 2
            shown = (shown + shown * np.outer(MIRROR, MIRROR)) / 2
        shapes.append(reference.coefficients + mean @ np.linalg.pinv(shown, rcond=0.1))
        seconds.append(weights @ rows["seconds"][own])
    return Styles(np.array(shapes, np.float32), np.array(seconds, np.float32))
