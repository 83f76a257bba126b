"""Counts from files, whose periods follow their own clocks."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from streamstyle.counting.counter import Count, Counter, first_period
from streamstyle.counting.line import Line
from streamstyle.counting.periods import Schedule
from streamstyle.engine.engine import Engine
from streamstyle.errors import InputError
from streamstyle.messages import END, Estimate, Frame
from streamstyle.pose.clip import Clip

BATCH_FRAMES = 2048  # of a recording, which may be longer than memory
MAX_SILENCE = 3.5  # seconds without a frame, after which a camera was down
MAX_LATENESS = 0.25  # a frame further behind means that the clock restarted
UNIX_TIMES = 1e9, 4e9  # stream times that can only be dates


class Stream:
    """One source of a file. Its periods' time is its own plus an offset, so that it never goes back."""

    def __init__(
        self, source: str, t: float, schedule: Schedule, line: Line | None, start: float | None
    ) -> None:
        self.t = t
        self._offset = 0.0 if start is None else start - t
        is_dated = start is not None or UNIX_TIMES[0] < t < UNIX_TIMES[1]
        schedule = replace(schedule, is_wall_clock=is_dated)
        self.counter = Counter(source, schedule, line, first_period(schedule, self.now))
        self.counter.periods[0].start = self.now

    @property
    def now(self) -> float:
        return self.t + self._offset

    def take(self, estimate: Estimate) -> None:
        self.counter.visitors.take(estimate, estimate.t + self._offset)

    def resume(self, t: float) -> None:
        """Go on after a break in the frames. If the clock restarted, the length of the break is unknown."""
        before = self.now
        self._offset += max(self.t - t, 0)
        self.t = t
        self.counter.miss("camera_down", before, max(self.now, math.nextafter(before, math.inf)))

    def finished_periods(self) -> Iterator[Count]:
        visitors = self.counter.visitors
        visitors.advance(self.t)
        return self.counter.close(min(self.now - MAX_SILENCE, visitors.earliest))

    def finish(self) -> Iterator[Count]:
        """The remaining periods. The last one ends with the stream."""
        counter = self.counter
        counter.visitors.advance(math.inf)
        yield from counter.close(self.now)
        last = counter.periods[0]
        if last.start < self.now or last.people or counter.schedule.every == math.inf:
            last.end = self.now
            yield counter.describe(last)


class FileCounter:
    """`start` is the Unix time of each source's first frame, if it is known."""

    def __init__(
        self, engine: Engine, schedule: Schedule, line: Line | None, start: float | None = None
    ) -> None:
        self._engine, self._schedule, self._line, self._start = engine, schedule, line, start
        self.classes, self.directions = engine.classes, line.directions if line else ()
        self.was_calibrated = False  # any track so far

    def count_clip(self, source: str, clip: Clip | None, first: float, last: float) -> Iterator[Count]:
        """The periods between two stream times. A clip holds no empty frames, and is None if nobody was seen."""
        stream = Stream(source, first, self._schedule, self._line, self._start)
        stream.t = last
        if clip is not None:
            self._engine.push_clip(source, clip)
            for estimate in self._engine.close():
                stream.take(estimate)
                self.was_calibrated |= estimate.calibrated
        return stream.finish()

    def count_frames(self, frames: Iterable[tuple[str, Frame]]) -> Iterator[Count]:
        """The periods of a recording, each as it ends. If reading fails, those so far come before the error."""
        engine, streams = self._engine, dict[str, Stream]()

        def pass_on(estimates: list[Estimate]) -> None:
            for estimate in estimates:
                streams[estimate.source].take(estimate)
                self.was_calibrated |= estimate.calibrated

        def finish() -> Iterator[Count]:
            pass_on(engine.close())
            for stream in streams.values():
                yield from stream.finish()

        try:
            for number, (source, frame) in enumerate(frames, 1):
                stream, t = streams.get(source), frame.t
                if t is None:
                    pass
                elif stream is None:
                    streams[source] = Stream(source, t, self._schedule, self._line, self._start)
                elif not -MAX_LATENESS <= t - stream.t <= MAX_SILENCE:
                    engine.push(source, END)
                    pass_on(engine.flush())
                    stream.resume(t)
                elif t > stream.t:
                    stream.t = t
                engine.push(source, frame)
                if number % BATCH_FRAMES == 0:
                    pass_on(engine.flush())
                if number % (BATCH_FRAMES * (1 + len(streams) // 16)) == 0:
                    for stream in streams.values():
                        yield from stream.finished_periods()
        except InputError:
            yield from finish()
            raise
        yield from finish()
