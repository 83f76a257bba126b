"""The monitor's own count of visitors, kept for its chart while it runs."""

from collections import deque
from time import time
from typing import Any

from streamstyle.counting.counter import Count
from streamstyle.counting.live import LiveCounter
from streamstyle.counting.periods import Schedule
from streamstyle.messages import Estimate
from streamstyle.transport.status import SourceClocks, Status

from ..counter.printing import describe_notes

PERIODS = 24  # finished ones, for each source
LISTED_SOURCES = 250


class CountHistory:
    def __init__(self, every: float) -> None:
        self._every, self._ticked = every, time()
        self._counter = LiveCounter(Schedule(every, is_wall_clock=True), None, self._ticked)
        self._finished: dict[str, deque[Count]] = {}

    def take(self, message: object, missed: int) -> None:
        if isinstance(message, Estimate):
            self._counter.take(message, time())
        elif isinstance(message, Status):
            self._counter.take_status(message, missed, time())
        elif isinstance(message, SourceClocks):
            self._counter.take_clocks(message, time())

    def tick(self) -> None:
        """Close periods, at most once a second."""
        if (now := time()) >= self._ticked + 1:
            self._ticked = now
            for count in self._counter.tick(now):
                self._finished.setdefault(count.source, deque(maxlen=PERIODS)).append(count)
            for name in self._finished.keys() - self._counter.sources.keys():
                del self._finished[name]

    def chart(self, name: str) -> dict[str, Any]:
        """A source's periods, or else the first's. An open one has no share, which would show each person's."""
        sources = self._counter.sources
        names = sorted(sources)[:LISTED_SOURCES]
        if not names:
            return {"sources": []}
        name = name if name in sources else names[0]
        counter = sources[name].counter
        periods = [
            {
                "start": count.start,
                "people": count.people,
                "share": count.share,
                "incomplete": bool(count.incomplete),
                "notes": describe_notes(count),
            }
            for count in self._finished.get(name, ())
        ]
        periods += [
            {"start": count.start, "people": count.people, "incomplete": bool(count.incomplete), "open": True}
            for count in map(counter.describe, counter.periods)
        ]
        return {"sources": names, "source": name, "every": self._every, "periods": periods}
