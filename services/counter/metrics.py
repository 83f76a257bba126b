"""The counter's totals in Prometheus's format. Shares come only from finished periods, never from one person."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamstyle.counting.counter import Count
from streamstyle.counting.live import LiveCounter


class Finished(NamedTuple):
    """A source's finished periods."""

    newest: Count
    periods: int
    incomplete: int


class CountCollector(Collector):
    """`collect` runs on the server's thread, so it reads copies of what the counter's thread changes."""

    def __init__(self, counter: LiveCounter) -> None:
        self._counter = counter
        self._finished: dict[str, Finished] = {}

    def add(self, counts: Iterable[Count]) -> None:
        for count in counts:
            _, periods, incomplete = self._finished.get(count.source, (None, 0, 0))
            self._finished[count.source] = Finished(count, periods + 1, incomplete + bool(count.incomplete))
        for name in self._finished.keys() - self._counter.sources.keys():
            del self._finished[name]

    def collect(self) -> Iterator[Metric]:
        def counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
            return CounterMetricFamily(f"streamstyle_{name}", meaning, labels=["source", *labels])

        visitors = counter("visitors", "People who have left.")
        estimated = counter("visitors_estimated", "Visitors with evidence.")
        crossings = counter("crossings", "Crossings of the line.", "direction")
        periods = counter("periods", "Finished periods.")
        incomplete = counter("periods_incomplete", "Finished periods that were not watched throughout.")
        shares = GaugeMetricFamily(
            "streamstyle_share",
            "In the last finished period, with its 90% interval.",
            labels=["source", "class", "bound"],
        )
        for name, source in self._counter.sources.copy().items():
            visitors.add_metric([name], source.counter.people)
            estimated.add_metric([name], source.counter.estimated)
            for direction, number in source.counter.crossings.items():
                crossings.add_metric([name, direction], number)
            finished = self._finished.get(name)
            periods.add_metric([name], finished.periods if finished else 0)
            incomplete.add_metric([name], finished.incomplete if finished else 0)
            for label, interval in (finished.newest.share or {} if finished else {}).items():
                for bound, share in zip(("low", "best", "high"), interval, strict=True):
                    shares.add_metric([name, label, bound], share)
        yield from (visitors, estimated, crossings, periods, incomplete, shares)
