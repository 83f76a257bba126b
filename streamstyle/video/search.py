"""Where to look for people who have no track yet.

A look costs as much as following one person, so there are few. Most go to patches of motion that no track
explains. A patch that keeps giving nobody, such as a tree in the wind, is tried less and less often. People who
stand still make no motion, so the picture is also swept tile by tile: once at the start, and later wherever
something has moved since. An empty, still scene therefore costs no look at all.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from streamstyle.video.backend import MARGIN, Region
from streamstyle.video.motion import Box, Motion

SMALLEST_SHARE = 1 / 9  # a person's height, of the picture's shorter side: 80 pixels at 720p
SMALLEST_PIXELS = 60  # the models see little of anyone smaller
SMALLEST_BLOB = 0.4  # of the smallest person's height; often only the legs move
MAX_LOOKS = 2  # at motion, in one picture
FIRST_WAIT, LONGEST_WAIT = 0.05, 2.0  # seconds before a patch is tried again; each failure doubles it
FORGIVING_SECONDS = 2.0  # a patch that has been due for this long starts afresh
SWEEP_SECONDS = 1.0  # between tiles; the first come sooner
SWEEP_SLOWING = 0.025  # seconds more for each tile swept


@dataclass(frozen=True)
class Look:
    """A region for the detector, or, if `fits`, one that should already fit a person."""

    region: Region
    fits: bool = False


class Search:
    def __init__(self, height: int, width: int, motion: Motion, reach: float) -> None:
        self._motion = motion
        self._smallest = max(SMALLEST_SHARE * min(height, width), SMALLEST_PIXELS)
        self._smallest_tile = reach * self._smallest
        self._tiles = _tiles(height, width, self._smallest_tile)
        self._unswept = list(self._tiles)
        self._swept, self._sweep_at = 0, -math.inf
        self._tries = np.zeros(motion.changed.shape, np.uint8)
        self._due = np.full(motion.changed.shape, -np.inf)

    def looks(self, t: float, people: list[Box]) -> list[Look]:
        """Where to look in the picture that `motion` saw last, given the boxes of those who are followed."""
        blobs = [blob for blob in self._motion.blobs(people) if self._may_be_someone(blob, people)]
        self._unswept += [
            tile
            for tile in self._tiles
            if blobs and tile not in self._unswept and any(map(_box_of(tile).meets, blobs))
        ]
        return self._at_motion(t, blobs) or self._sweep(t)

    def _may_be_someone(self, blob: Box, people: list[Box]) -> bool:
        """Not if it is tiny, or is a followed person's shadow or hand."""
        return blob.height >= SMALLEST_BLOB * self._smallest and not any(
            blob.height < person.height / 2 and blob.meets(person.grown(person.height / 10))
            for person in people
        )

    def _at_motion(self, t: float, blobs: list[Box]) -> list[Look]:
        waiting = []
        for blob in blobs:
            cells = self._motion.cells(blob)
            if np.mean(self._due[cells] <= t) >= 0.5:
                tries = np.where(self._due[cells] > t - FORGIVING_SECONDS, self._tries[cells], 0)
                waiting.append((round(tries.mean()), -blob.height, blob))
        looks = []
        for tries, _, blob in sorted(waiting)[:MAX_LOOKS]:
            cells = self._motion.cells(blob)
            self._tries[cells] = tries + 1 if tries < 100 else tries - 3
            self._due[cells] = t + min(FIRST_WAIT * 2**tries, LONGEST_WAIT)
            looks.append(self._look_at(blob, tries))
        return looks

    def _look_at(self, blob: Box, tries: int) -> Look:
        """The detector needs a face, and the pose model needs the right size, so they take turns."""
        x, y = (blob.left + blob.right) / 2, (blob.top + blob.bottom) / 2
        if tries % 2 or blob.height < 0.75 * self._smallest:
            return Look(Region(x, y, max(2 * blob.height, 1.2 * blob.width, 0.7 * self._smallest_tile)))
        if blob.width > 0.8 * blob.height:  # a group: try one end, and next time the other
            x = blob.right - blob.height / 4 if tries % 4 else blob.left + blob.height / 4
        return Look(Region(x, y, MARGIN * blob.height), fits=True)

    def _sweep(self, t: float) -> list[Look]:
        if not self._unswept or t < self._sweep_at:
            return []
        self._swept += 1
        self._sweep_at = t + min(self._swept * SWEEP_SLOWING, SWEEP_SECONDS)
        return [Look(self._unswept.pop(0))]


def _box_of(tile: Region) -> Box:
    return Box(tile.x, tile.y, tile.x, tile.y).grown(tile.side / 2)


def _tiles(height: int, width: int, smallest: float) -> list[Region]:
    """The whole picture, then ever smaller squares that overlap by a quarter or more."""
    side = float(max(height, width))
    tiles = [Region(width / 2, height / 2, side)]
    while side > 1.2 * smallest:
        side = max(side / 2.2, smallest)
        middles = []
        for span in (width, height):
            count = math.ceil((span - side) / (0.75 * side)) + 1
            middles.append(
                np.linspace(side / 2, span - side / 2, count).tolist() if count > 1 else [span / 2]
            )
        tiles += [Region(x, y, side) for x, y in product(*middles)]
    return tiles
