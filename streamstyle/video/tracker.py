"""Follows the people in a run of pictures.

MediaPipe follows one person, and misses those who are small in the picture. So for several, each person
gets a model of their own that sees only a window around them, with the others painted out. While a model
is free, one more searches the picture for newcomers, one tile in each frame.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from typing import Self

import numpy as np

from streamstyle.pose.joints import BONES, HEAD, HIP, SHOULDER, Floats
from streamstyle.pose.skeletons import locate_joints
from streamstyle.video.capture import Picture, cv2
from streamstyle.video.landmarks import LANDMARKS, SKELETON, Landmarker

WINDOW_PIXELS = 448  # the person fills about half, and the model takes 256
WINDOW_BODIES = 1.9  # a window's side, in the person's extent
ZOOM_RATE = 0.1  # a window's side follows the person's extent slowly, since a jump shakes the joints
TILE_SIDES = (1.0, 0.6)  # in the picture's shorter side
SAME_PERSON = 0.08  # two models whose joints are this near, in the person's extent, follow one person
GREY = (128, 128, 128)

_OURS = list(locate_joints(SKELETON)[1])


@dataclass(frozen=True)
class Window:
    """A square of the picture, by its middle and its side in pixels."""

    x: float
    y: float
    side: float

    def look(
        self, model: Landmarker, picture: Picture, others: list[Floats], own: Floats | None
    ) -> Floats | None:
        zoom = WINDOW_PIXELS / self.side
        corner = np.array([self.x, self.y]) - self.side / 2
        matrix = np.column_stack([np.eye(2) * zoom, -corner * zoom])
        view = cv2.warpAffine(picture, matrix, (WINDOW_PIXELS, WINDOW_PIXELS), borderValue=GREY)
        if others:
            mask = np.zeros(view.shape[:2], np.uint8)
            for other in others:
                _paint(mask, (other[:, :2] - corner) * zoom, 255)
            if own is not None:
                _paint(mask, (own[:, :2] - corner) * zoom, 0)
            cv2.copyTo(np.full_like(view, GREY[0]), mask, view)
        found = model.find(view)
        if found is not None:
            found[:, :2] = found[:, :2] / zoom + corner
        return found


def _extent(person: Floats) -> float:
    return max(float(np.ptp(person[:, :2], axis=0).max()), 16.0)


def _paint(mask: Picture, person: Floats, shade: int) -> None:
    joints = np.clip(person[_OURS], -10 * WINDOW_PIXELS, 10 * WINDOW_PIXELS).astype(np.int32)
    width = int(min(_extent(person), 4 * WINDOW_PIXELS) * 0.16) + 1
    cv2.polylines(mask, joints[np.array(BONES)], False, shade, width)
    cv2.fillConvexPoly(mask, joints[[SHOULDER, SHOULDER + 1, HIP + 1, HIP]], shade)
    cv2.circle(mask, joints[HEAD].tolist(), width, shade, cv2.FILLED)


def _around(person: Floats, side: float) -> Window:
    x, y = person[_OURS[HIP : HIP + 2], :2].mean(axis=0)
    return Window(x, y, side)


def _is_among(person: Floats, others: list[Floats]) -> bool:
    """By the middles of pairs, since two models may disagree on left and right."""
    gaps = ((person - other)[_OURS[SHOULDER:], :2].reshape(-1, 2, 2).mean(axis=1) for other in others)
    return any(np.median(np.linalg.norm(gap, axis=1)) < SAME_PERSON * _extent(person) for gap in gaps)


@lru_cache(maxsize=4)
def _tiles(height: int, width: int) -> list[Window]:
    """The whole picture, then squares that overlap by a third or more."""
    tiles = [Window(width / 2, height / 2, max(width, height))]
    for side in np.multiply(TILE_SIDES, min(width, height)):
        xs, ys = (
            np.linspace(side / 2, span - side / 2, ceil((span - side) / (side * 2 / 3)) + 1)
            for span in (width, height)
        )
        tiles += [Window(x, y, side) for x in xs for y in ys]
    return list(dict.fromkeys(tiles))


@dataclass
class _Followed:
    model: Landmarker
    person: Floats
    side: float


class Tracker:
    def __init__(self, people: int = 1) -> None:
        self._free = [Landmarker() for _ in range(people)]
        self._searcher = Landmarker(follows=False) if people > 1 else None
        self._models = [*self._free, *filter(None, [self._searcher])]
        self._followed: list[_Followed] = []
        self._tile = 0

    def track(self, picture: Picture) -> Floats:
        """(people, 33, 3): x and y in pixels, and visibility."""
        if self._searcher is None:
            person = self._free[0].find(picture)
            return np.empty((0, LANDMARKS, 3)) if person is None else person[None]
        for followed in list(self._followed):
            self._follow(followed, picture)
        if self._free:
            tiles = _tiles(*picture.shape[:2])
            self._search(self._searcher, tiles[self._tile % len(tiles)], picture)
            self._tile += 1
        return np.reshape([followed.person for followed in self._followed], (-1, LANDMARKS, 3))

    def _follow(self, followed: _Followed, picture: Picture) -> None:
        place = next(at for at, other in enumerate(self._followed) if other is followed)
        people = [other.person for other in self._followed]
        window = _around(followed.person, followed.side)
        person = window.look(followed.model, picture, people[:place] + people[place + 1 :], followed.person)
        if person is not None and not _is_among(person, people[:place]):
            followed.person = person
            followed.side += ZOOM_RATE * (WINDOW_BODIES * _extent(person) - followed.side)
            return
        if person is not None:
            followed.model.forget()
        self._free.append(self._followed.pop(place).model)

    def _search(self, searcher: Landmarker, tile: Window, picture: Picture) -> None:
        people = [followed.person for followed in self._followed]
        person = tile.look(searcher, picture, people, None)
        if person is not None and not _is_among(person, people):
            # Its own model must find the person too, which turns most false alarms away.
            self._followed.append(_Followed(self._free.pop(), person, WINDOW_BODIES * _extent(person)))
            self._follow(self._followed[-1], picture)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for model in self._models:
            model.close()
