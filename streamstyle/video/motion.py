"""Where a scene is changing, from small grey copies of its last few pictures."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamstyle.video.capture import Picture, cv2

MAX_CELLS = 480  # along the longer side of the grey copy
LAG = 2  # pictures between the two that are compared; a slow walker hardly moves in one
MIN_CHANGE = 10  # grey levels
NOISE_FACTOR = 5  # a change must also be this many times the picture's median change
# When this share of a picture changes by this many grey levels, the camera itself may have moved.
SHAKEN_SHARE, SHAKEN_CHANGE = 0.08, 3
ALIGNING_GAIN = 0.85  # it did, if aligning the pictures cuts their difference to this share
_JOIN = np.ones((7, 3), np.uint8)  # joins a body's moving parts, which lie above one another
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))

Mask = NDArray[np.uint8]


class Box(NamedTuple):
    """In the picture's pixels."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def grown(self, margin: float) -> "Box":
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def meets(self, other: "Box") -> bool:
        overlap_x = min(self.right, other.right) - max(self.left, other.left)
        return overlap_x > 0 and min(self.bottom, other.bottom) > max(self.top, other.top)


class Motion:
    """`changed` has a 1 for each cell of the picture that changed, apart from the camera's own movement."""

    def __init__(self, height: int, width: int) -> None:
        self._halvings = 0
        while max(height, width) > MAX_CELLS:
            height, width, self._halvings = (height + 1) // 2, (width + 1) // 2, self._halvings + 1
        self._cell = 2**self._halvings
        self._recent: deque[Mask] = deque(maxlen=LAG)
        self.changed: Mask = np.zeros((height, width), np.uint8)

    def update(self, picture: Picture) -> None:
        grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
        for _ in range(self._halvings):
            grey = cv2.pyrDown(grey)
        if not self._halvings:
            grey = cv2.blur(grey, (3, 3))
        if self._recent:
            self.changed = _changes(_steadied(self._recent[0], grey), grey)
        self._recent.append(grey)

    def cells(self, box: Box) -> tuple[slice, slice]:
        """The part of `changed`, or of an array like it, that a box covers."""
        left, top, right, bottom = (max(round(edge / self._cell), 0) for edge in box)
        return slice(top, bottom), slice(left, right)

    def share(self, box: Box) -> float:
        """How much of a box changed."""
        inside = self.changed[self.cells(box)]
        return np.count_nonzero(inside) / max(inside.size, 1)

    def blobs(self, ignored: list[Box]) -> list[Box]:
        """A box around each patch of change outside the ignored boxes."""
        changed = self.changed.copy()
        for box in ignored:
            changed[self.cells(box)] = 0
        outlines, _ = cv2.findContours(
            cv2.morphologyEx(changed, cv2.MORPH_CLOSE, _JOIN), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        cell = self._cell
        return [
            Box(x * cell, y * cell, (x + width) * cell, (y + height) * cell)
            for x, y, width, height in map(cv2.boundingRect, outlines)
        ]


def _changes(before: Mask, now: Mask) -> Mask:
    difference = cv2.absdiff(before, now)
    threshold = max(MIN_CHANGE, NOISE_FACTOR * float(np.median(difference[::8, ::8])))
    return np.asarray(cv2.threshold(difference, threshold, 1, cv2.THRESH_BINARY)[1])


def _steadied(before: Mask, now: Mask) -> Mask:
    """The earlier picture, as the camera would have taken it from where it is now."""
    difference = cv2.absdiff(before, now)
    if np.mean(difference[::4, ::4] >= SHAKEN_CHANGE) < SHAKEN_SHARE:
        return before
    aligned = _aligned(before, now)
    if cv2.absdiff(aligned, now).mean() > ALIGNING_GAIN * difference.mean():
        return before
    # No alignment is exact at sharp edges, so any grey that a cell's neighbours had counts as unchanged.
    return np.asarray(cv2.min(cv2.max(now, cv2.erode(aligned, _CROSS)), cv2.dilate(aligned, _CROSS)))


def _aligned(before: Mask, now: Mask) -> Mask:
    """The earlier picture, moved as most of its corners moved. What has just come into view is unchanged."""
    height, width = before.shape
    corners = cv2.goodFeaturesToTrack(before, 60, 0.01, max(height, width) / 16)
    if corners is None or len(corners) < 8:
        return before
    moved = cv2.calcOpticalFlowPyrLK(before, now, corners, None, winSize=(11, 11))[0]
    matrix = cv2.estimateAffinePartial2D(corners, moved, ransacReprojThreshold=0.7)[0]
    if matrix is None:
        return before
    return np.asarray(
        cv2.warpAffine(before, matrix, (width, height), now.copy(), borderMode=cv2.BORDER_TRANSPARENT)
    )
