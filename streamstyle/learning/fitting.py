"""A classifier from observed repetitions. Every setting is chosen by cross-validation over the people given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamstyle.classifiers.classifier import MAX_CLASSES, Classifier
from streamstyle.classifiers.evidence import Evidence
from streamstyle.classifiers.fda import Moments, filled, fit_discriminant
from streamstyle.classifiers.pca import (
    DIMENSIONS,
    Eigenstyles,
    balanced_points,
    choose_dimensions,
    principal_axes,
)
from streamstyle.classifiers.probability import Confidence, fit_confidence
from streamstyle.classifiers.space import fit_space
from streamstyle.errors import InputError
from streamstyle.learning.examples import Example
from streamstyle.learning.observations import Observations
from streamstyle.model.model import Styles
from streamstyle.pose.joints import MIRROR, OPPOSITE, Floats, Integers
from streamstyle.reference import Reference

INNER_FOLDS = 5
MIN_PEOPLE = 2  # of each class: one to train on while another is held out
SHRINKAGES = (0.03, 0.1, 0.3, 1.0, 3.0)
CALIBRATION_ROWS = 6000


@dataclass(frozen=True)
class Labelled:
    """For each observed repetition: its class, its person, and a weight by which each person counts once."""

    classes: tuple[str, ...]
    labels: Integers
    people: Integers
    weights: Floats


def check_classes(examples: Sequence[Example], context: str = "") -> tuple[str, ...]:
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


def label_rows(observations: Observations, examples: Sequence[Example]) -> Labelled:
    classes = check_classes(
        [examples[i] for i in np.unique(observations.example)], " where the action was found"
    )
    labels = np.array([classes.index(e.label) if e.label in classes else -1 for e in examples])[
        observations.example
    ]
    people = np.unique([example.person for example in examples], return_inverse=True)[1][observations.example]
    quality, cells = observations.rows["weight"].astype(float), people * len(classes) + labels
    return Labelled(classes, labels, people, quality / np.bincount(cells, quality)[cells])


def assign_folds(people: Integers, labels: Integers, folds: int, rng: np.random.Generator) -> Integers:
    """Each row's fold. A person is never split, and each class's people are dealt out in turn."""
    names, first, inverse = np.unique(people, return_index=True, return_inverse=True)
    shuffled = rng.permutation(len(names))
    order = shuffled[np.argsort(labels[first][shuffled], kind="stable")]
    return np.asarray(np.argsort(order)[inverse] % folds)


def cross_validate(
    parts: dict[int, Moments],
    whole: Moments,
    evidence: Evidence,
    rows: Labelled,
    folds: Integers,
) -> tuple[float, Confidence]:
    """The shrinkage with the least held-out log loss, and the confidence that it earns."""
    others = {fold: whole.without(part) for fold, part in parts.items()}
    usable = [fold for fold, moments in others.items() if moments.weights.min() > 1e-3]
    if not usable:
        raise InputError("too few people: every class needs at least two who have no other class")
    kept = np.flatnonzero(np.isin(folds, usable))
    kept = kept[np.linspace(0, len(kept) - 1, min(len(kept), CALIBRATION_ROWS)).astype(int)]
    features, counts, quality = evidence.rows(kept)
    labels, folds = rows.labels[kept], folds[kept]
    cells = rows.people[kept] * len(rows.classes) + labels
    weights = 1 / np.bincount(cells)[cells]
    weights /= np.bincount(labels, weights)[labels]

    trials = []
    for shrinkage in SHRINKAGES:
        scores, distances = np.empty((len(kept), len(rows.classes))), np.empty(len(kept))
        for fold in usable:
            discriminant, held = fit_discriminant(others[fold], shrinkage), folds == fold
            offsets = discriminant.offsets(features[held])
            scores[held] = discriminant.scores(offsets)
            distances[held] = discriminant.distances(offsets) / features.shape[1]
        loss, confidence = fit_confidence(
            scores, distances, counts, quality, labels, weights, len(set(rows.people))
        )
        trials.append((loss, shrinkage, confidence))
    return min(trials)[1:]


def fit_classifier(
    observations: Observations,
    examples: Sequence[Example],
    dimensions: int | None = None,
    pooled_points: bool = True,
    seed: int = 0,
) -> Classifier:
    """`dimensions` fixes the number of eigenstyles. Without `pooled_points` the k-NN holds single tracks."""
    rng, rows = np.random.default_rng(seed), label_rows(observations, examples)
    space = fit_space(observations.rows["features"])
    features = filled(space.apply(observations.rows["features"]))
    evidence = observations.evidence(features)

    folds = assign_folds(rows.people, rows.labels, INNER_FOLDS, rng)
    parts = {
        int(fold): Moments.of(features[held], rows.weights[held], rows.labels[held], len(rows.classes))
        for fold in np.unique(folds)
        for held in [folds == fold]
    }
    whole = Moments(*(np.sum(part, axis=0) for part in zip(*parts.values(), strict=True)))
    shrinkage, confidence = cross_validate(parts, whole, evidence, rows, folds)
    fda = fit_discriminant(whole, shrinkage)

    last = observations.last
    tracks, labels, people = fda.offsets(evidence.features[last]), rows.labels[last], rows.people[last]
    axes = principal_axes(tracks, dimensions or max(DIMENSIONS))
    axes = axes[: dimensions or choose_dimensions(axes, tracks, labels, people, folds[last], rng)]
    pca = Eigenstyles(axes, *balanced_points(tracks @ axes.T, labels, people, pooled_points, rng))
    return Classifier(rows.classes, space, fda, pca, confidence)


def fit_styles(observations: Observations, examples: Sequence[Example], reference: Reference) -> Styles:
    """Each class's mean motion. A camera shows only the part P of a 3D residual, so the mean lifted residual
    is divided by the mean P."""
    rows = label_rows(observations, examples)
    shapes, seconds = [], []
    for label in range(len(rows.classes)):
        own = rows.labels == label
        weights = rows.weights[own] / rows.weights[own].sum()
        residuals, cameras = observations.rows["residual"][own], observations.rows["camera"][own]
        seen = np.tensordot(weights, np.isfinite(residuals), 1)
        mean = np.tensordot(weights, np.nan_to_num(residuals), 1) / (seen + 1e-9)
        shown = np.einsum("n,nia,nib->ab", weights, cameras, cameras)
        if reference.symmetric:
            mean = (mean + mean[OPPOSITE] * reference.mirror_signs) / 2
            shown = (shown + shown * np.outer(MIRROR, MIRROR)) / 2
        shapes.append(reference.coefficients + mean @ np.linalg.pinv(shown, rcond=0.1))
        seconds.append(weights @ observations.rows["seconds"][own])
    return Styles(np.array(shapes, np.float32), np.array(seconds, np.float32))
