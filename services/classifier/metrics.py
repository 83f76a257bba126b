"""The newest status, served in Prometheus's format. Nothing is counted for its sake."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Thread

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamstyle.errors import InputError
from streamstyle.transport.endpoints import is_loopback
from streamstyle.transport.status import Status

log = logging.getLogger(__name__)


class StatusCollector(Collector):
    def __init__(self, newest: Callable[[], Status | None]) -> None:
        self._newest = newest

    def collect(self) -> Iterator[Metric]:
        if (status := self._newest()) is None:
            return
        for name, meaning, count in (
            ("frames_taken", "Frames given to the engine.", status.frames.taken),
            ("frames_skipped", "Live frames left out under overload.", status.frames.skipped),
            ("frames_lost", "Frames that never arrived, or that a tracker missed.", status.frames.lost),
            ("estimates", "Estimates published.", status.estimates),
            ("people_refused", "People turned away at a limit on tracks.", status.refused_people),
        ):
            yield CounterMetricFamily(f"streamstyle_{name}", meaning, count)
        for name, meaning, level in (
            ("sources", "Open sources.", status.sources),
            ("sources_thinned", "Sources taken at a reduced rate.", status.thinned),
            ("sources_set_aside", "Sources not taken at all.", status.set_aside),
            ("tracks", "Open tracks.", status.tracks),
            ("lag_seconds", "The longest wait of live frames in the last second.", status.lag),
            ("busy_ratio", "The share of the last second spent working.", status.busy),
            ("uptime_seconds", "Stands still if the service's loop does.", status.uptime),
            ("problems", "Faults that need an operator.", len(status.problems)),
        ):
            yield GaugeMetricFamily(f"streamstyle_{name}", meaning, level)
        rejected = CounterMetricFamily("streamstyle_frames_rejected", "Bad messages.", labels=["reason"])
        for reason, count in status.frames.rejected.items():
            rejected.add_metric([reason], count)
        yield rejected
        models = GaugeMetricFamily("streamstyle_model_info", "Models loaded.", labels=["name", "hash"])
        for model in status.models:
            models.add_metric([model.name, model.hash], 1)
        yield models


@contextmanager
def serve_metrics(address: str, insecure: bool, collector: Collector) -> Iterator[str]:
    """Serve at [HOST:]PORT while open. Logs and yields the URL."""
    match = re.fullmatch(r"(?:(.+):)?([0-9]{1,5})", address)
    if not match or int(match[2]) > 65535:
        raise InputError(f"--metrics must be a port or HOST:PORT, not {address!r}")
    host = match[1] or "127.0.0.1"
    if not is_loopback(host) and not insecure:
        raise InputError(f"metrics at {host} would be open to other machines, without keys: pass --insecure")
    registry = CollectorRegistry()
    registry.register(collector)
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(int(match[2]), host.strip("[]"), registry)
    except OSError as error:
        raise InputError(f"cannot serve metrics at {address}: {error.strerror}") from error

    def close() -> None:
        server.shutdown()
        server.server_close()

    url = f"http://{host}:{server.server_port}/metrics"
    log.info("serving metrics", extra={"url": url})
    try:
        yield url
    finally:
        # Shutting down takes up to half a second, which the way out cannot spare.
        Thread(target=close, daemon=True).start()
