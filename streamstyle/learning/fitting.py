"""A classifier from observed repetitions. Every setting is chosen by cross-validation over the people given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamstyle.compiled import as_python
from streamstyle.engine import state
from streamstyle.errors import InputError
from streamstyle.learning.eigenstyles import DIMENSIONS, balanced_points, choose_dimensions, fit_eigenstyles
from streamstyle.learning.examples import Example
from streamstyle.learning.features import filled, fit_reduction, fit_squash, transformed
from streamstyle.learning.fisher import Moments, fit_discriminant, fit_sharpness
from streamstyle.learning.observations import Observations
from streamstyle.measures.paths import TERMS
from streamstyle.measures.residuals import mirror_signs, path_coefficients
from streamstyle.model.classifier import Calibration, Classifier
from streamstyle.model.model import Measure, Styles
from streamstyle.model.reference import Reference
from streamstyle.model.scoring import MAX_CLASSES, trust
from streamstyle.pose.joints import JOINTS, MIRROR, OPPOSITE, Floats, Integers

INNER_FOLDS = 5
MIN_PEOPLE = 2  # of each class: one to train on while another is held out
SHRINKAGES = (0.03, 0.1, 0.3, 1.0, 3.0)
FAMILIAR_SHARE = 0.6  # of held-out showings keep full trust; in 3D training, half are of other trackers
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
    quality, cells = observations.measured("weight").astype(float), people * len(classes) + labels
    return Labelled(classes, labels, people, quality / np.bincount(cells, quality)[cells])


def assign_folds(people: Integers, labels: Integers, folds: int, rng: np.random.Generator) -> Integers:
    """Each row's fold. A person is never split, and each class's people are dealt out in turn."""
    names, first, inverse = np.unique(people, return_index=True, return_inverse=True)
    shuffled = rng.permutation(len(names))
    order = shuffled[np.argsort(labels[first][shuffled], kind="stable")]
    return np.asarray(np.argsort(order)[inverse] % folds)


class Pooled(NamedTuple):
    """Each showing's evidence after each of its repetitions."""

    features: Floats
    repetitions: Integers
    weight: Floats


def running_means(features: Floats, observations: Observations) -> Pooled:
    starts = np.searchsorted(observations.showing, observations.showing)
    counts, weights = np.arange(len(starts)) - starts + 1, observations.measured("weight").copy()
    sums = features * weights[:, None]
    for count in range(2, counts.max() + 1):
        rows = np.flatnonzero(counts == count)
        sums[rows] += sums[rows - 1]
        weights[rows] += weights[rows - 1]
    return Pooled(sums / weights[:, None], counts, weights)


def usual_distances(distances: Floats, weight: Floats) -> tuple[float, float]:
    """a and b such that most held-out distances are under a + b / weight."""
    design = np.column_stack([np.ones(len(weight)), 1 / weight])
    relative = weight / (weight + np.median(weight))  # or the few feeblest rows would set the line
    line = np.maximum(np.linalg.lstsq(design * relative[:, None], distances * relative)[0], 1e-6)
    lasting, passing = line * np.quantile(distances / (design @ line), FAMILIAR_SHARE)
    return float(lasting), float(passing)


def cross_validate(
    parts: dict[int, Moments],
    whole: Moments,
    pooled: Pooled,
    rows: Labelled,
    folds: Integers,
) -> tuple[float, Calibration]:
    """The shrinkage with the least held-out log loss, and its calibration."""
    others = {fold: whole.without(part) for fold, part in parts.items()}
    usable = [fold for fold, moments in others.items() if moments.weights.min() > 1e-3]
    if not usable:
        raise InputError("too few people: every class needs at least two who have no other class")
    kept = np.flatnonzero(np.isin(folds, usable))
    kept = kept[np.linspace(0, len(kept) - 1, min(len(kept), CALIBRATION_ROWS)).astype(int)]
    features, counts, evidence = pooled.features[kept], pooled.repetitions[kept], pooled.weight[kept]
    labels, folds = rows.labels[kept], folds[kept]
    cells = rows.people[kept] * len(rows.classes) + labels
    weights = 1 / np.bincount(cells)[cells]
    weights /= np.bincount(labels, weights)[labels]

    trials = []
    for shrinkage in SHRINKAGES:
        scores, distances = np.empty((len(kept), len(rows.classes))), np.empty(len(kept))
        for fold in usable:
            discriminant, held = fit_discriminant(others[fold], shrinkage), folds == fold
            scores[held] = discriminant.scores(features[held])
            distances[held] = discriminant.distances(features[held])
        lasting, passing = usual_distances(distances, evidence)
        scores *= as_python(trust)((lasting + passing / evidence) / (distances + 1e-9))[:, None]
        gain, patience, floor, loss = fit_sharpness(scores, counts, labels, weights, len(set(rows.people)))
        trials.append((loss, shrinkage, Calibration(gain, patience, floor, lasting, passing)))
    return min(trials)[1:]


def fit_classifier(
    observations: Observations,
    examples: Sequence[Example],
    measure: Measure,
    dimensions: int | None = None,
    pooled_points: bool = True,
    seed: int = 0,
) -> Classifier:
    """`dimensions` fixes the number of eigenstyles. Without `pooled_points` the k-NN holds single tracks."""
    rng, rows = np.random.default_rng(seed), label_rows(observations, examples)
    centre, transform = (fit_reduction if measure == "homology" else fit_squash)(observations.features)
    features = filled(transformed(observations.features, centre, transform))
    pooled = running_means(features, observations)

    folds = assign_folds(rows.people, rows.labels, INNER_FOLDS, rng)
    parts = {
        int(fold): Moments.of(features[held], rows.weights[held], rows.labels[held], len(rows.classes))
        for fold in np.unique(folds)
        for held in [folds == fold]
    }
    whole = Moments(*(np.sum(part, axis=0) for part in zip(*parts.values(), strict=True)))
    shrinkage, calibration = cross_validate(parts, whole, pooled, rows, folds)
    mean, class_means, precision = fit_discriminant(whole, shrinkage)

    last = np.append(np.diff(observations.showing) != 0, True)
    tracks, labels, people = pooled.features[last] - mean, rows.labels[last], rows.people[last]
    eigenstyles = fit_eigenstyles(tracks, dimensions or max(DIMENSIONS))
    if dimensions is None:
        eigenstyles = eigenstyles[
            : choose_dimensions(tracks @ eigenstyles.T, labels, people, folds[last], rng)
        ]
    points, point_classes = balanced_points(tracks @ eigenstyles.T, labels, people, pooled_points, rng)
    arrays = [array.astype(np.float32) for array in (mean, class_means, precision, eigenstyles, points)]
    mean, class_means, precision, eigenstyles, points = arrays
    return Classifier(
        rows.classes,
        centre,
        transform,
        mean,
        class_means,
        precision,
        eigenstyles,
        points,
        point_classes,
        calibration,
    )


def fit_styles(observations: Observations, examples: Sequence[Example], reference: Reference) -> Styles:
    """Each class's mean motion. A camera shows only the part P of a 3D residual, so the mean lifted residual
    is divided by the mean P."""
    rows = label_rows(observations, examples)
    shape = path_coefficients(reference.poses, reference.phases(len(reference.poses)), reference.cyclic)
    shapes, seconds = [], []
    for label in range(len(rows.classes)):
        own = rows.labels == label
        weights = rows.weights[own] / rows.weights[own].sum()
        lifted = observations.rows[own, state.LOG_LIFTED : state.LOG_RAW]
        mean = (weights @ np.nan_to_num(lifted) / (weights @ np.isfinite(lifted) + 1e-9)).reshape(
            JOINTS, TERMS, 3
        )
        cameras = observations.rows[own, state.LOG_CAMERA : state.LOG_LIFTED].reshape(-1, 2, 3)
        shown = np.einsum("n,nia,nib->ab", weights, cameras, cameras)
        if reference.symmetric:
            mean = (mean + mean[OPPOSITE] * mirror_signs(reference.cyclic)) / 2
            shown = (shown + shown * np.outer(MIRROR, MIRROR)) / 2
        shapes.append(shape + mean @ np.linalg.pinv(shown, rcond=0.1))
        seconds.append(weights @ observations.measured("seconds")[own])
    return Styles(np.array(shapes, np.float32), np.array(seconds, np.float32))
