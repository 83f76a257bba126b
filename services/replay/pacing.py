"""Plays recorded frames at the pace of their own timestamps."""

import math
from collections.abc import Iterable, Iterator
from time import monotonic, sleep

from streamstyle.messages import Frame

MAX_PAUSE = 5.0  # seconds of stream; tracks have closed by then, and the service has not yet given up
MAX_CATCH_UP = 1.0  # seconds; after a longer hold-up, carry on from there in place of rushing
MIN_SLEEP = 0.001


def paced(frames: Iterable[tuple[str, Frame]], speed: float) -> Iterator[tuple[str, Frame]]:
    """Sources have clocks of their own, so each is pinned to the playing time at which it first appears."""
    clocks: dict[str, tuple[float, float]] = {}  # each source's last t, and its playing time
    playing = 0.0
    started: float | None = None
    for source, frame in frames:
        if frame.t is not None and math.isfinite(frame.t):
            last_t, due = clocks.get(source, (frame.t, playing))
            step = frame.t - last_t
            due = due + step if 0 <= step <= MAX_PAUSE else max(playing, due + MAX_PAUSE * (step > 0))
            clocks[source] = frame.t, due
            playing = max(playing, due)
            now = monotonic()
            if started is None or now - started - playing / speed > MAX_CATCH_UP:
                started = now - playing / speed
            if (early := started + playing / speed - now) > MIN_SLEEP:
                sleep(early)
        if frame.end:
            clocks.pop(source, None)
        yield source, frame
