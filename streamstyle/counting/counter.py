"""One source's totals for each period. It is told the time, and when it was not watching."""

import logging
import math
from collections.abc import Iterator

import msgspec

from streamstyle.counting.line import Line
from streamstyle.counting.periods import Schedule
from streamstyle.counting.shares import Interval, Votes, estimate_shares, main_doubt
from streamstyle.counting.visitors import Visitors

log = logging.getLogger(__name__)

MAX_EMPTY_PERIODS = 10_000  # a longer outage, or a wild timestamp, becomes one long period


class Count(msgspec.Struct, frozen=True):
    """A source's period, as it is printed. In an incomplete period a count is what was seen, and never 0."""

    source: str
    start: str | float
    end: str | float
    people: int | None
    estimated: int | None
    share: dict[str, Interval] | None
    doubt: str | None
    calibrated: bool
    crossings: dict[str, int | None] | None
    incomplete: list[str]
    missed_seconds: float


class Period(msgspec.Struct):
    """All that is kept of a period's visitors."""

    start: float
    end: float
    people: int = 0
    votes: Votes = msgspec.field(default_factory=Votes)
    crossings: dict[str, int] = {}
    incomplete: set[str] = set()
    missed_seconds: float = 0.0


class Counter:
    """Give estimates to `visitors`. A visitor belongs to the period in which they were last seen.

    `periods` are the open ones, oldest first, and there is always one. `people` and `crossings` are running totals.
    """

    def __init__(self, source: str, schedule: Schedule, line: Line | None, periods: list[Period]) -> None:
        self.source, self.schedule, self.periods = source, schedule, periods
        self.visitors = Visitors(line, self._add_visitor, self._add_crossing)
        self.people = self.estimated = 0
        self.crossings = dict.fromkeys(line.directions if line else (), 0)
        self._missed_until = -math.inf

    def miss(self, cause: str, start: float, end: float) -> None:
        """Mark a stretch of time as not watched."""
        self._period(end)
        for period in self.periods:
            if period.start < end and start < period.end:
                period.incomplete.add(cause)
                overlap = min(end, period.end) - max(start, period.start, self._missed_until)
                period.missed_seconds += max(overlap, 0)
        self._missed_until = max(self._missed_until, end)

    def close(self, until: float) -> Iterator[Count]:
        """The periods that ended by then."""
        self._period(until)
        done = [period for period in self.periods if period.end <= until]
        del self.periods[: len(done)]
        return map(self.describe, done)

    def describe(self, period: Period) -> Count:
        def seen(number: float) -> int | None:
            return round(number) if number or not period.incomplete else None

        votes, crossings = (
            period.votes,
            {name: seen(period.crossings.get(name, 0)) for name in self.crossings},
        )
        if not self.visitors.line_fits:
            crossings = dict.fromkeys(crossings)
        return Count(
            self.source,
            self.schedule.show(period.start),
            self.schedule.show(period.end),
            seen(period.people),
            round(votes.weight) if seen(period.people) is not None else None,
            estimate_shares(votes, period.people),
            main_doubt(votes, period.people) if period.people else None,
            votes.calibrated > votes.weight / 2,
            crossings or None,
            sorted(period.incomplete),
            round(period.missed_seconds, 1),
        )

    def _period(self, t: float) -> Period:
        """The period that holds `t`, or the oldest that is still open."""
        periods, schedule = self.periods, self.schedule
        if t - periods[-1].end > MAX_EMPTY_PERIODS * schedule.every:
            periods.append(Period(periods[-1].end, schedule.start_before(t)))
        while t >= (start := periods[-1].end):
            periods.append(Period(start, schedule.end_after(start)))
        return next((period for period in reversed(periods) if period.start <= t), periods[0])

    def _add_visitor(self, t: float, votes: Votes) -> None:
        if not self.visitors.line_fits and not self.people:
            log.warning(
                "%s: no crossings are counted: give --line as its joints come, in pixels or in fractions",
                self.source,
            )
        period = self._period(t)
        period.people += 1
        self.people += 1
        if votes.weight:
            period.votes.add(votes, 1)
            self.estimated += 1

    def _add_crossing(self, t: float, direction: str) -> None:
        crossings = self._period(t).crossings
        crossings[direction] = crossings.get(direction, 0) + 1
        self.crossings[direction] += 1


def first_period(schedule: Schedule, t: float) -> list[Period]:
    return [Period(schedule.start_before(t), schedule.end_after(t))]
