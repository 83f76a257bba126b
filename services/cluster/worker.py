"""A worker: the one-process service inside a Ray actor, with the front as its tracker and its consumer.

The actor's calls carry settings, models and log lines. Frames and estimates go by ZeroMQ.
"""

import copy
import fcntl
import logging
import os
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import zmq

from streamstyle import compiled
from streamstyle.engine.engine import Engine
from streamstyle.engine.naming import TrackNames
from streamstyle.errors import InputError
from streamstyle.transport.keys import ClientKeys, ServerKeys
from streamstyle.transport.sockets import bind

from ..classifier.lifecycle import tune_process
from ..classifier.service import Service
from ..classifier.settings import Settings
from .plan import HOP_BUFFER, STOPPED, Address, Models, WorkerSettings

log = logging.getLogger(__name__)

LOCK_SECONDS = 300.0  # after which a worker compiles for itself
MAX_UNSENT_LINES = 1000

Line = dict[str, Any]  # the attributes of a log record


class Shard(Service):
    def __init__(self, given: WorkerSettings, models: Models, host: str, names: TrackNames) -> None:
        """`names` are those of the tracks of the workers before this one."""
        self.models = models
        self._names = names
        anywhere = f"tcp://[{host}]:*" if ":" in host else f"tcp://{host}:*"
        keys = None
        if given.front_key:
            keys = ServerKeys(*zmq.curve_keypair(), given.allowed | {given.front_key})
        pair = ClientKeys.load(given.key, given.key) if given.key else None
        super().__init__(
            Settings(None, anywhere, rate=given.rate, silence=given.silence, keys=keys, insecure=not keys)
        )
        # ZeroMQ gives each endpoint the options that the socket had when it was bound or connected.
        socket = self.receiver.socket
        socket.rcvbuf = HOP_BUFFER
        frames = bind(socket, anywhere)
        socket.rcvbuf, socket.curve_server = -1, False
        if pair:
            ServerKeys(pair.public, pair.secret, given.allowed).apply(socket)
        self.receiver.add_trackers(given.trackers)
        self.address = Address(frames, self.sender.endpoint, keys.public if keys else None, host, os.getpid())

    def load(self) -> Engine:
        with _compile_lock():
            return Engine(self.models.loaded, rate=self.settings.rate)

    def prepare(self, loaded: Engine) -> None:
        loaded.names = self._names
        super().prepare(loaded)

    def start(self) -> None:
        """Leave frames waiting until the front listens. It subscribes to the status last."""
        while not self.is_stopping and not self.answer_subscriptions():
            self.sender.socket.poll(100)

    def finish(self) -> None:
        super().finish()
        self.instance = STOPPED


@contextmanager
def _compile_lock() -> Iterator[None]:
    """Let a node's first worker compile, and the rest then load its kernels. A read-only file locks too."""
    deadline, kind = monotonic() + LOCK_SECONDS, fcntl.LOCK_EX
    with Path(compiled.__file__).open("rb") as file:
        with suppress(OSError):  # a file system without locks
            while monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.flock(file, kind | fcntl.LOCK_NB)
                    break
                kind = fcntl.LOCK_SH
                sleep(0.05)
        yield


class _LogQueue(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: queue.Queue[Line] = queue.Queue(MAX_UNSENT_LINES)

    def emit(self, record: logging.LogRecord) -> None:
        line = {**vars(record), "msg": record.getMessage(), "args": None, "exc_info": None}
        if record.exc_info:
            line["traceback"] = logging.Formatter().formatException(record.exc_info)
        if line["msg"] != "stopped":  # the front logs that for the whole service
            with suppress(queue.Full):
                self.lines.put_nowait(line)


class Worker:
    """The Ray actor."""

    def __init__(self) -> None:
        self._shard: Shard | None = None
        self._opening = threading.Lock()
        self._log_queue = _LogQueue()
        logging.setLogRecordFactory(logging.LogRecord)  # without Ray's extra field
        self._log = logging.getLogger("streamstyle")
        self._log.handlers, self._log.propagate = [self._log_queue], False

    def open(self, given: WorkerSettings, models: Models, names: TrackNames) -> Address | str:
        """Start a service with no tracks, in place of any that the front lost sight of; or say why not."""
        with self._opening:
            self.stop()
            self._log.setLevel(given.log_level)
            host = import_module("ray.util").get_node_ip_address()
            try:
                # Ray hands arrays over read-only, which Numba would compile for afresh.
                self._shard = shard = Shard(given, copy.deepcopy(models), host, names)
            except InputError as error:
                return f"on node {host}: {error}"
            tune_process()
            threading.Thread(target=_run, args=(shard,), name="service", daemon=True).start()
            return shard.address

    def watch(self, seconds: float) -> list[Line]:
        """The log's new lines, as soon as there are any. Ray fails this call when the worker dies."""
        lines = []
        with suppress(queue.Empty):
            lines.append(self._log_queue.lines.get(timeout=seconds))
            while True:
                lines.append(self._log_queue.lines.get_nowait())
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
