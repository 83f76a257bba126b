"""Publishes files to the service, at their own pace or faster."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from time import monotonic, sleep

from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_streams
from streamstyle.messages import Frame
from streamstyle.pose.cameras import View
from streamstyle.transport.endpoints import check_endpoint
from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.publisher import Publisher

from .console.progress import track

MAX_PAUSE = 5.0  # seconds of stream; tracks have closed by then, and the service has not yet given up
MAX_CATCH_UP = 1.0  # seconds; after a longer hold-up, carry on from there in place of rushing
MIN_SLEEP = 0.001


def paced(frames: Iterable[tuple[str, Frame]], speed: float) -> Iterator[tuple[str, Frame]]:
    """Yield frames at `speed` times the pace of their timestamps.

    Sources have clocks of their own, so each is pinned to the playing time at which it first appears.
    """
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


def play_files(
    files: Sequence[Path],
    options: ReadOptions,
    view: View | None,
    speed: float,
    loop: bool,
    endpoints: Sequence[str],
    keys: ClientKeys | None,
    timeout: float,
) -> None:
    def read() -> Iterator[tuple[str, Frame]]:
        """Read up to the first frame at once, so that a bad file is reported before any waiting."""
        frames = read_streams(files, options, view)
        if not (first := list(islice(frames, 1))):
            raise InputError(f"{files[0]} holds no frames")
        return chain(first, frames if speed == math.inf else paced(frames, speed))

    for file in files:
        if not file.exists():
            raise InputError(f"{file}: no such file")
    frames = read()
    with ExitStack() as stack:
        first, *others = (
            stack.enter_context(Publisher(endpoint=endpoint, recorded=True, keys=keys, timeout=timeout))
            for endpoint in dict.fromkeys(check_endpoint(each, bind=False) for each in endpoints)
        )
        while True:
            first.send_frames(track(_also_sent(frames, others) if others else frames, "Replaying"))
            if not loop:
                break
            frames = read()


def _also_sent(
    frames: Iterable[tuple[str, Frame]], publishers: list[Publisher]
) -> Iterator[tuple[str, Frame]]:
    for source, frame in frames:
        for publisher in publishers:
            publisher.send_frame(frame, source)
        yield source, frame
