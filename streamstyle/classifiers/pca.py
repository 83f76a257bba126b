"""Eigenstyles by PCA, and a k-NN vote among them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streamstyle.compiled import entry, local_array
from streamstyle.linear import project
from streamstyle.pose.joints import Floats, Integers

POINTS, MAX_POINTS = 320, 1024
MAX_NEIGHBOURS = 2 + math.isqrt(MAX_POINTS)
PEOPLE_PER_POINT = 3  # so that a model file holds no one person's motion
DIMENSIONS = (2, 4, 8, 11, 16, 24, 32)
MAX_QUERIES = 1500


def neighbour_count(points: int) -> int:
    """The odd number nearest the square root."""
    return 2 * (math.isqrt(points) // 2) + 1


@entry
def _count_votes(styles: Floats, points: Floats, classes: Integers, wanted: int, votes: Floats) -> None:
    """Add a vote for the class of each row's nearest points, which are (d', n)."""
    distances, nearest = local_array((MAX_POINTS,), np.float32), local_array((MAX_NEIGHBOURS,), np.int64)
    for row in range(len(styles)):
        for point in range(len(classes)):
            distances[point] = 0
        for style in range(len(points)):
            for point in range(len(classes)):
                apart = points[style, point] - styles[row, style]
                distances[point] += apart * apart
        for point in range(len(classes)):
            place = min(point, wanted)
            while place > 0 and distances[nearest[place - 1]] > distances[point]:
                nearest[place] = nearest[place - 1]
                place -= 1
            nearest[place] = point
        for place in range(wanted):
            votes[row, classes[nearest[place]]] += 1


@dataclass(frozen=True)
class Eigenstyles:
    axes: Floats  # (d', D), the largest variance first
    points: Floats  # (n, d'), as many of each class
    point_classes: Integers  # (n,)

    @cached_property
    def _voters(self) -> tuple[Floats, Integers, int]:
        points = np.ascontiguousarray(self.points.T, np.float32)
        return points, self.point_classes.astype(np.int64), neighbour_count(len(self.points))

    def vote(self, offsets: Floats, classes: int) -> Floats:
        """(rows, classes): each class's share of the nearest points. Each gets one vote more, so that none is
        ever ruled out."""
        votes = np.ones((len(offsets), classes))
        _count_votes(project(offsets, self.axes), *self._voters, votes)
        return votes / (self._voters[2] + classes)

    def first(self, count: int) -> "Eigenstyles":
        return replace(self, axes=self.axes[:count], points=self.points[:, :count])


def principal_axes(tracks: Floats, most: int) -> Floats:
    from sklearn.decomposition import PCA  # slow to import, and serving does not need it

    count = max(min(most, len(tracks) - 1, tracks.shape[1]), 1)
    return np.asarray(PCA(count, svd_solver="covariance_eigh").fit(tracks).components_, np.float32)


def balanced_points(
    styles: Floats, labels: Integers, people: Integers, pooled: bool, rng: np.random.Generator
) -> tuple[Floats, Integers]:
    """As many points of each class, and their classes. If `pooled`, each is a track averaged with the nearest
    tracks of two other people of its class, wherever the class has that many."""
    from scipy.spatial.distance import cdist

    classes = np.unique(labels)
    each = min(POINTS // len(classes), *np.bincount(labels)[classes])
    points = []
    for label in classes:
        own, owners = styles[labels == label], people[labels == label]
        members = [rng.choice(len(own), each, replace=False)]
        distances = cdist(own[members[0]], own, "sqeuclidean")
        for _ in range(min(PEOPLE_PER_POINT, len(set(owners))) - 1 if pooled else 0):
            distances[owners[members[-1]][:, None] == owners] = np.inf
            members.append(distances.argmin(axis=1))
        points.append(own[np.array(members)].mean(axis=0))
    return np.vstack(points).astype(np.float32), np.repeat(classes, each)


def choose_dimensions(
    axes: Floats,
    tracks: Floats,
    labels: Integers,
    people: Integers,
    folds: Integers,
    rng: np.random.Generator,
) -> int:
    """The d' whose votes best favour the true class of people in other folds."""
    options, styles = sorted({min(count, len(axes)) for count in DIMENSIONS}), tracks @ axes.T
    sample, classes = rng.permutation(len(tracks))[:MAX_QUERIES], labels.max() + 1
    shares = np.zeros((len(options), classes))
    for fold in np.unique(folds):
        kept, queries = folds != fold, sample[folds[sample] == fold]
        others = Eigenstyles(axes, *balanced_points(styles[kept], labels[kept], people[kept], True, rng))
        for option, count in enumerate(options):
            votes = others.first(count).vote(tracks[queries], classes)[
                np.arange(len(queries)), labels[queries]
            ]
            shares[option] += np.bincount(labels[queries], votes, classes)
    asked = np.maximum(np.bincount(labels[sample], minlength=classes), 1)
    return int(options[np.argmax((shares / asked).mean(axis=1))])
