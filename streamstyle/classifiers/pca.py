"""Eigenstyles by PCA, and a k-NN vote among them.

The largest variance of single tracks is that of sites and of each person's own ways. So the features are first
whitened by Fisher's scatter, and each point is the mean of several people of one class, drawn at random. That cancels
their own ways and keeps their class's, so the leading axes are those of style. It also means that a model file
holds no one person's motion.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streamstyle.classifiers.fda import Offsets
from streamstyle.compiled import entry, local_array
from streamstyle.pose.joints import Floats, Integers

POINTS, MAX_POINTS = 320, 1024
MAX_NEIGHBOURS = 2 + math.isqrt(MAX_POINTS)
PEOPLE_PER_POINT = 8
EIGENSTYLES = 8


def neighbour_count(points: int) -> int:
    """The odd number nearest the square root."""
    return 2 * (math.isqrt(points) // 2) + 1


@entry
def _count_votes(styles: Floats, points: Floats, classes: Integers, wanted: int, votes: Floats) -> None:
    """Add a vote for the class of each row's nearest points, which are (d', n)."""
    distances, nearest = local_array((MAX_POINTS,), np.float32), local_array((MAX_NEIGHBOURS,), np.int64)
    least = local_array((MAX_NEIGHBOURS,), np.float32)  # the distances of the nearest so far, in order
    for row in range(len(styles)):
        for point in range(len(classes)):
            distances[point] = 0
        for style in range(len(points)):
            for point in range(len(classes)):
                apart = points[style, point] - styles[row, style]
                distances[point] += apart * apart
        for point in range(len(classes)):
            distance, place = distances[point], min(point, wanted)
            while place > 0 and least[place - 1] > distance:
                least[place], nearest[place] = least[place - 1], nearest[place - 1]
                place -= 1
            least[place], nearest[place] = distance, point
        for place in range(wanted):
            votes[row, classes[nearest[place]]] += 1


@dataclass(frozen=True)
class Eigenstyles:
    axes: Floats  # (views, d', D) on which features are projected, the largest variance first
    looks: Floats  # (d', D): the change of features that a step along each axis stands for
    points: Floats  # (n, d'), as many of each class
    point_classes: Integers  # (n,)

    @cached_property
    def _voters(self) -> tuple[Floats, Integers, int]:
        points = np.ascontiguousarray(self.points.T, np.float32)
        return points, self.point_classes.astype(np.int64), neighbour_count(len(self.points))

    def vote(self, offsets: Offsets, classes: int) -> Floats:
        """(rows, classes): each class's share of the nearest points. Each gets one vote more, so that none is
        ever ruled out."""
        votes = np.ones((len(offsets.values), classes))
        _count_votes(offsets.along(self.axes).astype(np.float32), *self._voters, votes)
        return votes / (self._voters[2] + classes)

    def first(self, count: int) -> "Eigenstyles":
        return replace(
            self, axes=self.axes[:, :count], looks=self.looks[:count], points=self.points[:, :count]
        )


def draw_points(
    tracks: Floats, labels: Integers, people: Integers, chances: Floats, size: int, rng: np.random.Generator
) -> tuple[Floats, Integers]:
    """As many points of each class, and their classes. A point is the mean of one track each of `size` people,
    or of all that the class has. With a size of 1, no track is drawn twice."""
    classes = np.unique(labels)
    each = POINTS // len(classes) if size > 1 else min(POINTS // len(classes), *np.bincount(labels)[classes])
    points = []
    for label in classes:
        own = np.flatnonzero(labels == label)
        if size == 1:
            points += list(tracks[rng.choice(own, each, replace=False)])
            continue
        for _ in range(each):
            # Sorting by exponential variates over the chances draws in proportion to them.
            order = own[np.argsort(rng.exponential(size=len(own)) / chances[own])]
            firsts = np.sort(np.unique(people[order], return_index=True)[1])
            points.append(tracks[order[firsts[:size]]].mean(axis=0))
    return np.array(points), np.repeat(classes, each)


def fit_eigenstyles(points: Floats, classes: Integers, whitening: Floats, most: int) -> Eigenstyles:
    """From points that have been multiplied by the (views, D, D) `whitening`."""
    from sklearn.decomposition import PCA  # slow to import, and serving does not need it

    count = max(min(most, len(points) - 1, points.shape[1]), 1)
    axes = PCA(count, svd_solver="covariance_eigh").fit(points).components_
    arrays = axes @ whitening, axes @ np.linalg.inv(whitening).mean(axis=0), points @ axes.T
    axes, looks, points = (np.ascontiguousarray(array, np.float32) for array in arrays)
    return Eigenstyles(axes, looks, points, classes)
