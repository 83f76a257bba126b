"""A track's evidence under one model: the weighted mean of its repetitions' features."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamstyle.compiled import entry
from streamstyle.pose.joints import Floats, Integers

MEMORY = 200  # repetitions; beyond this old ones fade, so that sums stay exact on an endless walk


class Evidence(NamedTuple):
    """A row for each of some tracks, or for each moment of one."""

    features: Floats  # NaN where never seen
    view: Floats  # 0 from the front or back, 1 from the side
    repetitions: Floats
    weight: Floats

    def rows(self, chosen: Integers | NDArray[np.bool_]) -> "Evidence":
        return Evidence(*(column[chosen] for column in self))


@entry
def _add(totals: Floats, places: Integers, features: Floats, weights: Floats, means: Floats) -> None:
    """totals: (tracks, 2, D + 1), each feature's sum and weight; last, the count and weight of repetitions."""
    for row in range(len(places)):
        sums, seen = totals[places[row], 0], totals[places[row], 1]
        weight, keep = np.float32(weights[row]), np.float32(1 - (sums[-1] >= MEMORY) / MEMORY)
        for index in range(features.shape[1]):
            if not math.isnan(features[row, index]):
                sums[index] = keep * sums[index] + weight * features[row, index]
                seen[index] = keep * seen[index] + weight
            means[row, index] = sums[index] / seen[index]
        sums[-1], seen[-1] = sums[-1] + 1, keep * seen[-1] + weight
        means[row, -2], means[row, -1] = sums[-1], seen[-1]


class Accumulator:
    """The evidence of many tracks, each known by a number."""

    def __init__(self, size: int) -> None:
        self._totals = np.zeros((0, 2, size + 2), np.float32)
        self._places: dict[int, int] = {}
        self._free: list[int] = []

    def add(self, tracks: Sequence[int], features: Floats, views: Floats, weights: Floats) -> Evidence:
        """Add one repetition for each row, in order. Returns its track's evidence just after each."""
        places = self._places
        for track in tracks:
            if track not in places:
                places[track] = self._free.pop() if self._free else len(places)
        if len(places) > len(self._totals):
            self._totals.resize((len(places) * 5 // 4, *self._totals.shape[1:]), refcheck=False)
        values = np.concatenate([features, views[:, None]], axis=1, dtype=np.float32)
        means = np.empty((len(tracks), values.shape[1] + 2), np.float32)
        _add(
            self._totals,
            np.array([places[track] for track in tracks], np.int64),
            np.ascontiguousarray(values),
            np.array(weights, float),
            means,
        )
        return Evidence(means[:, :-3], means[:, -3], means[:, -2], means[:, -1])

    def forget(self, track: int) -> None:
        if (place := self._places.pop(track, None)) is not None:
            self._totals[place] = 0
            self._free.append(place)


def running_evidence(tracks: Integers, features: Floats, views: Floats, weights: Floats) -> Evidence:
    """Each row's track's evidence just after that row."""
    return Accumulator(features.shape[1]).add(tracks.tolist(), features, views, weights)


def track_mean(features: Floats, weights: Floats) -> Floats:
    """One track's mean features, after all its repetitions."""
    track, views = np.zeros(len(features), int), np.zeros(len(features))
    return np.asarray(running_evidence(track, features, views, weights).features[-1])
