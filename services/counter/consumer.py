"""The counter as a consumer of a running service."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from time import time

from streamstyle.counting.counter import Count
from streamstyle.counting.line import Line
from streamstyle.counting.live import MAX_SILENCE, LiveCounter
from streamstyle.counting.periods import Schedule
from streamstyle.messages import Estimate
from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.status import SourceClocks, Status
from streamstyle.transport.subscriber import Subscriber
from streamstyle.transport.topics import ESTIMATE, SOURCES, source_topic

from .printing import Printer
from .table import CountTable

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
WAIT_SECONDS = 0.2  # for a message, which is also how long a stop can take


class Consumer:
    """Counts until `stop`, which a signal handler may call: an exception could come between a row and its record."""

    def __init__(
        self,
        schedule: Schedule,
        line: Line | None,
        sources: Sequence[str],
        printer: Printer,
        out: Path | None,
    ) -> None:
        self._topics = [source_topic(ESTIMATE, name).decode() for name in sources] or [ESTIMATE.decode()]
        self._schedule, self._printer, self._out = schedule, printer, out
        self._directions = line.directions if line else ()
        self._counter = LiveCounter(schedule, line, time(), sources)
        self._classes: Sequence[str] = ()
        self._table: CountTable | None = None
        self._early: list[Count] = []  # finished before any status had named the table's columns
        self._is_stopping = self._has_warned = False

    def stop(self) -> None:
        self._is_stopping = True

    def run(self, endpoint: str, keys: ClientKeys | None, metrics: str | None, insecure: bool) -> None:
        with ExitStack() as stack:
            subscriber = stack.enter_context(
                Subscriber(endpoint, [*self._topics, SOURCES.decode()], keys=keys)
            )
            collector = None
            if metrics:
                from ..classifier.metrics import serve_metrics
                from .metrics import CountCollector

                collector = CountCollector(self._counter)
                log.warning("Metrics: %s", stack.enter_context(serve_metrics(metrics, insecure, collector)))
            if self._out:
                self._open_table(stack.enter_context(closing(CountTable(self._out))))
            heard = now = time()
            while not self._is_stopping:
                if self._receive(subscriber, now):
                    heard, self._has_warned = time(), False
                now = max(now, time())  # if the clock is set back, periods wait for it
                if now - heard > MAX_SILENCE and not self._has_warned:
                    log.warning("waiting: %s", subscriber.silence())
                    self._has_warned = True
                counts = self._counter.tick(now)
                self._publish(counts)
                if collector:
                    collector.add(counts)
            self._finish(now)

    def _open_table(self, table: CountTable) -> None:
        self._table = table
        if table.has_columns:
            table.set_columns(None, self._directions)
        for name, saved in table.resume(self._schedule).items():
            self._early += self._counter.resume(name, saved)

    def _receive(self, subscriber: Subscriber, since: float) -> bool:
        """Take messages for a tick. Returns whether there were any."""
        counter, is_heard, began = self._counter, False, time()
        now = began
        while 0 <= now - began < TICK_SECONDS and not self._is_stopping:
            message = subscriber.receive(WAIT_SECONDS)
            now = time()
            if isinstance(message, Estimate):
                counter.take(message, now)
            elif isinstance(message, Status):
                is_heard = True
                self._take_status(message, subscriber.missed, max(now, since))
            elif isinstance(message, SourceClocks):
                counter.take_clocks(message, max(now, since))
        return is_heard

    def _take_status(self, status: Status, missed: int, now: float) -> None:
        if self._counter.status is None:
            log.warning(
                "Counting. The first period ends at %s.", self._schedule.show(self._schedule.end_after(now))
            )
        self._counter.take_status(status, missed, now)
        if status.models:
            self._classes = next((model.classes for model in status.models if model.classes), ())
            if self._table:
                self._table.set_columns(self._classes, self._directions)

    def _publish(self, counts: list[Count]) -> None:
        if self._table:
            self._early += counts
            if self._table.has_columns:
                self._table.add(self._early, self._counter.save())
                self._early = []
        for count in counts:
            self._printer.show(count, self._classes)

    def _finish(self, now: float) -> None:
        """People still in view are left out of the checkpoint, since the next run will be told of them."""
        self._counter.count_departed()
        self._publish([])
        counts = list(self._counter.finish(now))
        if self._table and self._table.has_columns:
            self._table.add_provisional(counts)
        for count in counts:
            self._printer.show(count, self._classes)
        self._printer.finish()
