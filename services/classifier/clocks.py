"""Finds what is wrong with a tracker's timestamps.

The decoder comes here only for a frame whose `t` is not a small step after the last, so good clocks cost nothing.
A run of such steps shows a clock in the wrong unit, or one that is too coarse. A single jump may be a pause, a
restart or a stray stamp, and only the next frame tells which: so the decoder holds a frame that jumps until then.
"""

import math
from dataclasses import dataclass

import numpy as np

from streamstyle.frames import MAX_TIME
from streamstyle.messages import Frame

MAX_STEP = 0.25  # seconds; the engine takes a longer step back for a restart
TOO_SLOW = 0.5  # seconds between frames, at which no motion can be followed
MILLISECONDS = 5.0  # a step this long is a frame's interval in milliseconds, at up to 200 frames a second
RESUMES_WITHIN = 2.0  # seconds
RUN = 12  # odd steps in a row that are no accident
NANOSECONDS = 1e19  # Unix time in any unit is below this


@dataclass(slots=True)
class ClockCheck:
    """One source's run of odd steps."""

    run: int = 0
    newest: float = math.nan  # the `t` that the last odd step led to
    ids: object = None

    def count(self, last: float, t: float, frame: Frame) -> str | None:
        """Count an odd step from `last` to `t`. Each time that a run has gone on for a while, return its cause."""
        # A tracker may rest while nobody is in view, or send each person of a picture in a message of their own.
        is_excused = not frame.joints or (t == last and frame.ids != self.ids)
        self.run = self.run + 1 if last == self.newest and not is_excused else 1
        self.newest, self.ids = t, frame.ids
        return None if self.run % RUN else _cause(t - last, t)


def _cause(step: float, t: float) -> str | None:
    if step >= MILLISECONDS:
        return f"t advances by {step:.3g} a frame: send seconds, not milliseconds or a finer unit"
    if step >= TOO_SLOW:
        return f"t advances by {step:.3g} s a frame: send seconds, not a frame count, at 10 or more frames a second"
    if step < 0:
        return "t runs backwards"
    if step > 0:
        return None
    if abs(t) > 2**24 and float(np.float32(t)) == t:
        return "t stands still, since float32 rounds a time this large: send it as a float64"
    if t % 1 == 0:
        return "t stands still at whole seconds: send the capture time with its fraction"
    return "t stands still: send each frame's own capture time, as a float64"


def unit_fault(t: float) -> str | None:
    """The cause, if `t` is too large to be seconds and could be Unix time in a finer unit."""
    return (
        "t is too large: send seconds, not milliseconds or a finer unit"
        if MAX_TIME <= t < NANOSECONDS
        else None
    )


def is_stray(before: float, held: float, after: float) -> bool:
    """Whether the clock went from `before` to `after` as if the frame between them had never been."""
    if held > before:
        return before - MAX_STEP <= after < held - MAX_STEP
    return before <= after <= before + RESUMES_WITHIN
