"""The Ray actor. Its calls carry orders and log lines; frames and estimates go by ZeroMQ."""

import copy
import logging
import os
import queue
import threading
from contextlib import suppress
from importlib import import_module
from time import sleep
from typing import Any

from streamstyle.errors import InputError

from ..classifier.process import allow_many_connections, calm_collector
from .plan import Address, Models, Orders
from .shard import Shard

log = logging.getLogger(__name__)

MAX_UNSENT_LINES = 1000
FRONTS_OWN_EVENTS = ("ready", "stopped")

Line = dict[str, Any]  # the attributes of a log record


class _Outbox(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: queue.Queue[Line] = queue.Queue(MAX_UNSENT_LINES)

    def emit(self, record: logging.LogRecord) -> None:
        line = {**vars(record), "msg": record.getMessage(), "args": None, "exc_info": None}
        if record.exc_info:
            line["traceback"] = logging.Formatter().formatException(record.exc_info)
        if line["msg"] not in FRONTS_OWN_EVENTS:
            with suppress(queue.Full):
                self.lines.put_nowait(line)


class Worker:
    def __init__(self) -> None:
        self._shard: Shard | None = None
        self._opening = threading.Lock()
        self._outbox = _Outbox()
        logging.setLogRecordFactory(logging.LogRecord)  # without Ray's extra field
        self._log = logging.getLogger("streamstyle")
        self._log.handlers, self._log.propagate = [self._outbox], False
        allow_many_connections()

    def open(self, orders: Orders, models: Models, closed: list[tuple[str, str]]) -> Address | str:
        """Start a service with no tracks, in place of any that the front lost sight of; or say why not."""
        with self._opening:
            self.stop()
            self._log.setLevel(orders.log_level)
            host = import_module("ray.util").get_node_ip_address()
            try:
                # Ray hands arrays over read-only, which Numba would compile for afresh.
                self._shard = shard = Shard(orders, copy.deepcopy(models), host, closed)
            except InputError as error:
                return f"on node {host}: {error}"
            calm_collector()
            threading.Thread(target=_run, args=(shard,), name="service", daemon=True).start()
            return shard.address

    def watch(self, seconds: float) -> list[Line]:
        """The log's new lines, as soon as there are any. Ray fails this call when the worker dies."""
        lines = []
        with suppress(queue.Empty):
            lines.append(self._outbox.lines.get(timeout=seconds))
            while True:
                lines.append(self._outbox.lines.get_nowait())
        return lines

    def reload(self, models: Models) -> None:
        with self._opening:
            if self._shard and models.generation > self._shard.models.generation:
                self._shard.models = copy.deepcopy(models)
                self._shard.reload()

    def stop(self) -> None:
        if self._shard:
            self._shard.stop()


def _run(shard: Shard) -> None:
    try:
        shard.run()
    except BaseException:
        log.exception("the worker's service failed")
        sleep(0.5)  # for that line to reach the front
        os._exit(1)  # Ray restarts only an actor whose process has ended
