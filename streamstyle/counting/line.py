"""A line on the floor, and the crossings of it."""

import math
from typing import NamedTuple

from streamstyle.errors import InputError
from streamstyle.frames import MAX_FRACTION

MARGIN = 0.08  # of a person's height; nearer to the line, feet are on neither side, so jitter crosses nothing

Box = tuple[float, float, float, float]


class Footing(NamedTuple):
    """Where feet stand, in the line's lengths from its start: along it, and to its right or below it."""

    along: float
    across: float


class Line:
    """A segment, in the coordinates of the estimates' boxes. `directions` names the two ways across it.

    >>> line = Line.parse("100,0,100,400")
    >>> line.crossing(line.footing((20, 100, 60, 300)), line.footing((140, 100, 180, 300)))
    'right'
    """

    def __init__(self, x0: float, y0: float, x1: float, y1: float) -> None:
        self._length = math.hypot(x1 - x0, y1 - y0)
        if not 0 < self._length < math.inf:
            raise InputError("a line needs two different points")
        self._start = x0, y0
        self._along = dx, dy = (x1 - x0) / self._length, (y1 - y0) / self._length
        is_upright = abs(dy) >= abs(dx)
        self.directions = ("left", "right") if is_upright else ("up", "down")
        sign = math.copysign(1, dy if is_upright else -dx)
        self._across = sign * dy, -sign * dx
        self._is_in_pixels = max(map(abs, (x0, y0, x1, y1))) > MAX_FRACTION

    @classmethod
    def parse(cls, text: str) -> "Line":
        try:
            x0, y0, x1, y1 = map(float, text.split(","))
        except ValueError as error:
            raise InputError(f"{text!r} is not two points, such as 640,0,640,720") from error
        return cls(x0, y0, x1, y1)

    def fits(self, box: Box) -> bool:
        """Whether both are in pixels, or both in fractions of the picture."""
        return self._is_in_pixels == (max(map(abs, box)) > MAX_FRACTION)

    def footing(self, box: Box) -> Footing | None:
        """None if the feet, at the middle of the box's bottom, are on the line."""
        left, top, right, bottom = box
        x, y = (left + right) / 2 - self._start[0], bottom - self._start[1]
        across = x * self._across[0] + y * self._across[1]
        if not abs(across) > MARGIN * (bottom - top):
            return None
        return Footing((x * self._along[0] + y * self._along[1]) / self._length, across / self._length)

    def crossing(self, before: Footing, after: Footing) -> str | None:
        """The direction in which the way between two footings crosses the segment, if it does."""
        if before.across * after.across >= 0:
            return None
        along = before.along + (after.along - before.along) * before.across / (before.across - after.across)
        return self.directions[after.across > 0] if 0 <= along <= 1 else None
