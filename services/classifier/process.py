"""A service as a whole process: its signals and its metrics."""

import gc
import logging
import os
import resource
import signal
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Protocol

from streamstyle.transport.status import Status

log = logging.getLogger(__name__)


class Runnable(Protocol):
    status: Status

    def run(self) -> None: ...
    def stop(self) -> None: ...
    def reload(self) -> None: ...


def run_process(start: Callable[[], Runnable], metrics: str | None, insecure: bool) -> None:
    service: Runnable | None = None
    signal.signal(signal.SIGHUP, lambda *_: service.reload() if service else None)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: service.stop() if service else os._exit(0))
    allow_many_connections()
    with ExitStack() as stack:
        if metrics:
            from .metrics import serve_metrics

            url = stack.enter_context(
                serve_metrics(metrics, insecure, lambda: service.status if service else None)
            )
            log.info("serving metrics", extra={"url": url})
        service = start()
        calm_collector()
        service.run()


def allow_many_connections() -> None:
    # Each tracker is a connection, and the usual soft limit is 1,024 open files.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


def calm_collector() -> None:
    gc.freeze()  # a full collection would otherwise walk all of Numba, and hold frames up meanwhile
    gc.set_threshold(100_000)  # one message of nested lists can be that many objects, none in a cycle
