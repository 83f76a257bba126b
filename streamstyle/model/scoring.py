"""A track's evidence under one model: the weighted mean of its repetitions' features, and what it says.

Features that were never seen are marginalised. Setting them to their mean given the seen ones makes the
full discriminant equal, exactly, the one that would have been fitted without them.
"""

import math
from typing import Any

import numpy as np

from streamstyle.compiled import Fields, Record, entry, kernel, step
from streamstyle.measures.paths import solve
from streamstyle.model.classifier import Calibration, Classifier, neighbour_count
from streamstyle.pose.joints import Floats

MAX_CLASSES = 16
MAX_FEATURES = 288  # resection on an action that is not symmetric has 279
MAX_EIGENSTYLES = 32
MAX_POINTS = 1024
MAX_WEIGHT_REPETITIONS = 200  # beyond this, old evidence fades, so that sums stay exact on an endless walk

SCORER: Fields = [
    *(
        (name, "i8")
        for name in ("classes", "features", "raw_features", "styles", "point_count", "neighbours")
    ),
    *((name, "f8") for name in Calibration._fields),
    ("reduced", "?"),
    *((name, "f4", (MAX_FEATURES,)) for name in ("centre", "inverse_scale", "mean")),
    ("biases", "f4", (MAX_CLASSES,)),
    ("weights", "f4", (MAX_CLASSES, MAX_FEATURES)),
    ("eigenstyles", "f4", (MAX_EIGENSTYLES, MAX_FEATURES)),
    ("points", "f4", (MAX_EIGENSTYLES, MAX_POINTS)),
    ("point_classes", "u1", (MAX_POINTS,)),
    ("precision", "f4", (MAX_FEATURES, MAX_FEATURES)),
]
EVIDENCE: Fields = [
    ("repetitions", "i4"),
    ("trust", "f4"),
    ("fda", "f4", (MAX_CLASSES,)),
    ("pca", "f4", (MAX_CLASSES,)),
    ("sums", "f4", (MAX_FEATURES,)),
    ("weights", "f4", (MAX_FEATURES,)),
]
SCORING_WORK: Fields = [
    ("features", "f4", (MAX_FEATURES,)),
    ("unseen", "i8", (MAX_FEATURES,)),
    ("point_distances", "f4", (MAX_POINTS,)),
    ("nearest", "i8", (neighbour_count(MAX_POINTS) + 1,)),
    ("unseen_system", "f8", (MAX_FEATURES, MAX_FEATURES + 1)),
]


def fill_scorer(scorer: Record, classifier: Classifier) -> None:
    scorer["classes"], scorer["features"] = classifier.class_means.shape
    scorer["point_count"], scorer["styles"] = classifier.points.shape
    scorer["raw_features"], scorer["reduced"] = len(classifier.centre), classifier.transform.ndim == 2
    scorer["neighbours"] = neighbour_count(len(classifier.points))
    for name, value in classifier.calibration._asdict().items():
        scorer[name] = value
    arrays = {
        name: getattr(classifier, name) for name in ("mean", "biases", "weights", "eigenstyles", "precision")
    }
    arrays |= {"points": classifier.points.T, "point_classes": classifier.point_classes}
    if not scorer["reduced"]:
        arrays |= {"centre": classifier.centre, "inverse_scale": classifier.transform}
    for name, array in arrays.items():
        scorer[name][tuple(map(slice, array.shape))] = array


@kernel
def dot(left: Floats, right: Floats, count: int) -> float:
    total = np.float32(0)
    for index in range(count):
        total += left[index] * right[index]
    return float(total)


@kernel
def squash(raw: Floats, centre: Floats, inverse_scale: Floats, count: int, features: Floats) -> None:
    for index in range(count):
        value = (raw[index] - centre[index]) * inverse_scale[index]
        features[index] = value / np.float32(math.sqrt(np.float32(1) + value * value))


@entry
def squash_rows(raw: Floats, centre: Floats, inverse_scale: Floats, features: Floats) -> None:
    for row in range(len(raw)):
        squash(raw[row], centre, inverse_scale, len(centre), features[row])


@kernel
def absorb(scorer: Record, reduction: Floats, evidence: Record, work: Record) -> None:
    """Add the repetition in `work.raw`. reduction: its centre, then the axes to project on."""
    if scorer.reduced:
        for index in range(scorer.raw_features):
            work.raw[index] = 0 if math.isnan(work.raw[index]) else work.raw[index] - reduction[0, index]
        for index in range(scorer.features):
            work.features[index] = dot(reduction[1 + index], work.raw, scorer.raw_features)
    else:
        squash(work.raw, scorer.centre, scorer.inverse_scale, scorer.features, work.features)
    weight = np.float32(work.weight)
    keep = np.float32(1 - 1 / MAX_WEIGHT_REPETITIONS if evidence.repetitions > MAX_WEIGHT_REPETITIONS else 1)
    for index in range(scorer.features):
        if not math.isnan(work.features[index]):
            evidence.sums[index] = keep * evidence.sums[index] + weight * work.features[index]
            evidence.weights[index] = keep * evidence.weights[index] + weight


@kernel
def pooled_features(scorer: Record, evidence: Record, work: Record) -> int:
    """Fill `work.features`, relative to the classes' midpoint. Returns how many were seen."""
    unseen = 0
    for index in range(scorer.features):
        if evidence.weights[index] > 0:
            work.features[index] = evidence.sums[index] / evidence.weights[index] - scorer.mean[index]
        else:
            work.features[index], work.unseen[unseen] = 0, index
            unseen += 1
    for a in range(unseen):
        row = scorer.precision[work.unseen[a]]
        for b in range(a, unseen):
            work.unseen_system[a, b] = row[work.unseen[b]]
        work.unseen_system[a, unseen] = -dot(row, work.features, scorer.features)
    solve(work.unseen_system, unseen, 1)
    for a in range(unseen):
        work.features[work.unseen[a]] = work.unseen_system[a, unseen]
    return int(scorer.features - unseen)


@kernel
def trust(closeness: Any) -> Any:
    """From the usual distance over this track's, for one track or an array of them."""
    return np.minimum(closeness, 1.0) ** 2


@kernel
def discriminate(scorer: Record, evidence: Record, work: Record, seen: int) -> None:
    distance = 0.0
    for index in range(scorer.features):
        distance += work.features[index] * dot(scorer.precision[index], work.features, scorer.features)
    # The last feature is never missing, so its weight is that of all the evidence.
    usual = scorer.lasting_distance + scorer.passing_distance / evidence.weights[scorer.features - 1]
    evidence.trust = trust(usual * seen / (distance + 1e-9))
    sharpness = scorer.gain * evidence.trust * evidence.repetitions / (evidence.repetitions + scorer.patience)
    highest, total = -math.inf, 0.0
    for label in range(scorer.classes):
        score = dot(scorer.weights[label], work.features, scorer.features) + scorer.biases[label]
        evidence.fda[label] = sharpness * score
        highest = max(highest, evidence.fda[label])
    for label in range(scorer.classes):
        evidence.fda[label] = math.exp(evidence.fda[label] - highest)
        total += evidence.fda[label]
    for label in range(scorer.classes):
        evidence.fda[label] = scorer.floor / scorer.classes + (1 - scorer.floor) * evidence.fda[label] / total


@kernel
def vote(scorer: Record, evidence: Record, work: Record) -> None:
    """The nearest points' classes, with one vote more for each class so that none is ever ruled out."""
    distances, nearest, wanted = work.point_distances, work.nearest, scorer.neighbours
    for point in range(scorer.point_count):
        distances[point] = 0
    for style in range(scorer.styles):
        value = np.float32(dot(scorer.eigenstyles[style], work.features, scorer.features))
        for point in range(scorer.point_count):
            distances[point] += (scorer.points[style, point] - value) * (scorer.points[style, point] - value)
    for point in range(scorer.point_count):
        place = min(point, wanted)
        while place > 0 and distances[nearest[place - 1]] > distances[point]:
            nearest[place] = nearest[place - 1]
            place -= 1
        nearest[place] = point
    share = 1 / (wanted + scorer.classes)
    for label in range(scorer.classes):
        evidence.pca[label] = share
    for place in range(wanted):
        evidence.pca[scorer.point_classes[nearest[place]]] += share


@step
def weigh_repetition(scorer: Record, reduction: Floats, evidence: Record, work: Record) -> None:
    if evidence.repetitions == 1:
        for index in range(scorer.features):
            evidence.sums[index] = evidence.weights[index] = 0
    absorb(scorer, reduction, evidence, work)
    discriminate(scorer, evidence, work, pooled_features(scorer, evidence, work))
    vote(scorer, evidence, work)
