"""Counts from a running service, on the wall clock. It has no sockets, and is told the time.

A period is complete only if everything was seen to be working throughout: this counter by its own ticks, the
service by its statuses, and the camera by its clock moving on. Whatever is silent for MAX_SILENCE is blamed
for all the time since it was last heard. So a period is closed no sooner than that after its end.
"""

import math
from collections.abc import Collection, Iterator

import msgspec

from streamstyle.counting.counter import Count, Counter, Period, first_period
from streamstyle.counting.line import Line
from streamstyle.counting.periods import DAY, Schedule
from streamstyle.counting.visitors import MAX_GAP
from streamstyle.limits import MAX_SOURCES
from streamstyle.messages import Estimate
from streamstyle.transport.status import SourceClocks, Status

MAX_SILENCE = 3.5  # seconds: three statuses
MAX_WAIT = (
    15.0  # after a period's end, for visitors whose tracks are still closing; later ones go to the next
)
LOST_SECONDS = 30.0  # without an estimate, after which a track's final one is taken to be among those missed
FORGET_SECONDS = 7 * DAY  # a source that has been down this long is no longer reported


class Saved(msgspec.Struct):
    """A source's open periods, for the next run. `until` is how far they were watched."""

    periods: list[Period]
    until: float
    seen: float


class Source:
    __slots__ = ("clock", "counter", "has_estimates", "seen")

    def __init__(self, counter: Counter, seen: float) -> None:
        self.counter, self.seen = counter, seen
        self.clock: float | None = None
        self.has_estimates = False


class LiveCounter:
    """With `names`, only those sources are counted, and they are reported even if never seen."""

    def __init__(
        self, schedule: Schedule, line: Line | None, now: float, names: Collection[str] = ()
    ) -> None:
        self.sources: dict[str, Source] = {}
        self.status: Status | None = None
        self._schedule, self._line, self._names = schedule, line, frozenset(names)
        self._began = self._ticked = self._status_heard = now
        self._blind_until = now  # the last time that no camera could have been heard
        self._outages: list[tuple[str, float, float]] = []  # of this period, for sources that are yet to come
        self._missed, self._lost_at = 0, -math.inf
        self._miss("counter_down", schedule.start_before(now), now)

    def resume(self, name: str, saved: Saved) -> list[Count]:
        """Go on from where an earlier run stopped. Returns the open periods of a source that is no longer wanted."""
        counter = Counter(name, self._schedule, self._line, saved.periods)
        if self._names and name not in self._names:
            counter.miss("counter_down", saved.until, end := saved.periods[-1].end)
            return list(counter.close(end))
        counter.miss("counter_down", min(saved.until, self._began - 1e-3), self._began)
        self.sources[name] = Source(counter, saved.seen)
        return []

    def save(self) -> dict[str, Saved]:
        return {
            name: Saved(each.counter.periods, self._ticked, each.seen) for name, each in self.sources.items()
        }

    def take(self, estimate: Estimate, now: float) -> None:
        if source := self.sources.get(estimate.source) or self._admit(estimate.source, now):
            source.has_estimates = True
            if estimate.shed:
                source.counter.miss("shedding", now - 1, now)
            source.counter.visitors.take(estimate, now)

    def take_status(self, status: Status, missed: int, now: float) -> None:
        """`missed` is the subscriber's count of estimates that did not arrive."""
        before, heard = self.status, self._status_heard
        self._check_silences(now)
        self.status, self._status_heard = status, now
        if before and before.instance != status.instance:
            self._miss("service_down", heard, now)
            self._blind_until = now
            for source in self.sources.values():
                source.counter.visitors.end_tracks()
        elif before and status.refused_people > before.refused_people:
            self._miss("shedding", heard, now)
        if missed > self._missed:
            self._miss("counter_behind", heard, now)
            self._missed, self._lost_at = missed, now

    def take_clocks(self, clocks: SourceClocks, now: float) -> None:
        for name, t in clocks.t.items():
            if (source := self.sources.get(name) or self._admit(name, now)) and t != source.clock:
                source.clock, source.seen = t, now
                source.counter.visitors.advance(t)
        for name in clocks.shed:
            if source := self.sources.get(name) or self._admit(name, now):
                source.seen = now
                source.counter.miss("shedding", now - 1, now)  # the message comes each second

    def tick(self, now: float) -> list[Count]:
        """The periods that are over. Call it about once a second."""
        self._check_silences(now)
        for name in self._names - self.sources.keys():
            self._admit(name, now)
        counts: list[Count] = []
        for name, source in list(self.sources.items()):
            counts += self._close(source, now)
            if now - source.seen > FORGET_SECONDS and name not in self._names:
                del self.sources[name]
        start = self._schedule.start_before(now)
        self._outages = [outage for outage in self._outages if outage[2] > start]
        return counts

    def count_departed(self) -> None:
        """Count those who have left, without waiting to see whether a new track continues theirs."""
        for source in self.sources.values():
            source.counter.visitors.advance(math.inf)

    def finish(self, now: float) -> Iterator[Count]:
        """The open periods as they stand, with everyone who is still in view."""
        for source in self.sources.values():
            counter = source.counter
            counter.visitors.end_tracks()
            counter.visitors.advance(math.inf)
            counter.miss("counter_down", now, self._schedule.end_after(now))
            yield from counter.close(self._schedule.end_after(now))

    def _close(self, source: Source, now: float) -> Iterator[Count]:
        counter, visitors = source.counter, source.counter.visitors
        if source.has_estimates:
            source.seen, source.has_estimates = now, False
        if now - (since := max(source.seen, self._blind_until)) > MAX_SILENCE:
            counter.miss("camera_down", since, now)
        if now - source.seen > MAX_GAP:
            visitors.count_unheard(now - MAX_GAP)
        if now - self._lost_at > LOST_SECONDS:
            visitors.end_tracks(unheard_since=self._lost_at)
        if counter.periods[0].end > now:
            return iter(())
        return counter.close(max(min(now - MAX_SILENCE, visitors.earliest), now - MAX_WAIT))

    def _check_silences(self, now: float) -> None:
        if now - self._ticked > MAX_SILENCE:  # suspended, blocked on its output, or the clock was set forward
            self._miss("counter_down", self._ticked, now)
            self._blind_until = self._status_heard = now
        elif now - self._status_heard > MAX_SILENCE:
            self._miss("service_down", self._status_heard, now)
            self._blind_until, self._lost_at = now, max(self._lost_at, self._status_heard)
        self._ticked = now

    def _miss(self, cause: str, start: float, end: float) -> None:
        for source in self.sources.values():
            source.counter.miss(cause, start, end)
        if self._outages and self._outages[-1][0] == cause and start <= self._outages[-1][2]:
            start = self._outages.pop()[1]
        self._outages.append((cause, start, end))

    def _admit(self, name: str, now: float) -> Source | None:
        if (self._names and name not in self._names) or len(self.sources) >= MAX_SOURCES:
            return None
        counter = Counter(name, self._schedule, self._line, first_period(self._schedule, now))
        for outage in self._outages:
            counter.miss(*outage)
        if now - self._blind_until > MAX_SILENCE:
            counter.miss("camera_down", self._blind_until, now)
        source = self.sources[name] = Source(counter, now)
        return source
