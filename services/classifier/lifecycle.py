"""The life of a service, which is the same in one process and in front of a cluster's workers.

1. Making it binds the estimates socket, loads the models and opens the recording.
2. `run` starts it, and calls `turn` until `stop`. Once a second, `tick` measures how busy it is.
3. It then reads the frames that are already queued, closes every track, and releases everything.

The sockets belong to the thread that calls `run`. Other threads and signal handlers hand work to it with
`call_soon`, which wakes it from `wait`.
"""

import gc
import logging
import math
import os
import resource
import secrets
import signal
import socket
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from functools import partial
from time import monotonic
from typing import Any, Generic, TypeVar

import msgspec
import zmq

from streamstyle.errors import InputError
from streamstyle.formats.recording import Batch, RecordingWriter
from streamstyle.transport.keys import admitting
from streamstyle.transport.sockets import READABLE, Context, Socket
from streamstyle.transport.status import Status

from .receiver import Receiver
from .sender import Sender
from .settings import Settings

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
DRAIN_SECONDS = 0.25  # on the way out, for the frames that are already queued

Loaded = TypeVar("Loaded")  # what a service makes of its model files


class BaseService(ABC, Generic[Loaded]):
    """`stop`, `reload` and `status` are safe from any thread, and from signal handlers."""

    status: Status

    def __init__(self, settings: Settings, io_threads: int = 1) -> None:
        self.settings = settings
        self.instance = secrets.token_hex(8)
        self.problems: dict[str, str] = {}  # for the status, by kind
        self.is_stopping = False
        self.recording: RecordingWriter | None = None
        self._recording_failed = -math.inf  # the tick after which it last did
        self._calls: deque[Callable[[], None]] = deque()
        self._loading = threading.Lock()
        with ExitStack() as stack:
            self.context: Context = zmq.Context(io_threads)
            stack.callback(self.context.destroy)
            if settings.keys:
                stack.enter_context(admitting(self.context, settings.keys.allowed))
            self._wakeup, self._waker = map(stack.enter_context, socket.socketpair())
            self._waker.setblocking(False)
            # Consumers can join while the kernels load. Trackers cannot, so they keep their frames.
            self.sender = stack.enter_context(
                closing(Sender(self.context, settings.estimates, settings.keys))
            )
            loaded = self.load()
            if settings.record:
                self.recording = stack.enter_context(closing(RecordingWriter(settings.record)))
            self.receiver = stack.enter_context(closing(Receiver(self.context, settings.keys)))
            self.began = self.ticked = monotonic()
            self.idle = self.busy = 0.0  # seconds since the last tick; the share of the time before it
            self.prepare(loaded)
            self.status = self.describe()
            self.resources = stack.pop_all()

    @abstractmethod
    def load(self) -> Loaded:
        """Read the model files. It may be slow, and a reload calls it on another thread."""

    @abstractmethod
    def prepare(self, loaded: Loaded) -> None:
        """Finish making the service, with its first models."""

    @abstractmethod
    def switch_to(self, loaded: Loaded) -> None:
        """Serve with the models of a reload."""

    @abstractmethod
    def turn(self, timeout: float = math.inf) -> None:
        """Do one batch of work, and wait at most this many seconds for work to come."""

    @abstractmethod
    def finish(self) -> None:
        """Close every track, and publish the final estimates."""

    @abstractmethod
    def describe(self) -> Status:
        """The status as of now."""

    def run(self) -> None:
        """Serve until `stop`; then publish the final estimates and release everything."""
        with self.resources:
            self.start()
            while not self.is_stopping:
                self.turn()
            deadline = monotonic() + DRAIN_SECONDS
            while monotonic() < deadline and self.has_queued_frames():
                self.turn(0.01)
            self.finish()
            self.send_status()
            log.info("stopped", extra=msgspec.structs.asdict(self.status.frames))

    def start(self) -> None:
        """Log that the service is ready, and where."""
        status = self.describe()
        model = ",".join(f"{each.name}@{each.hash}" for each in status.models)
        fields = {"frames": self.receiver.endpoint, "estimates": self.sender.endpoint, "model": model}
        log.info("ready", extra=fields | ({"workers": len(status.workers)} if status.workers else {}))

    def stop(self) -> None:
        self.is_stopping = True
        self._wake()

    def reload(self) -> None:
        """Read the model files again while serving. If they are bad, the old models stay."""
        threading.Thread(target=self._reload, name="reload", daemon=True).start()

    def call_soon(self, call: Callable[..., None], *arguments: object) -> None:
        """Have the service's own thread make a call."""
        self._calls.append(partial(call, *arguments))
        self._wake()

    def wait(self, sockets: Iterable[Socket], seconds: float) -> list[object]:
        """The sockets that are readable within this time, or by the next tick. Makes the calls of `call_soon`."""
        began, wakeup = monotonic(), self._wakeup.fileno()
        seconds = max(0.0, min(seconds, self.ticked + TICK_SECONDS - began))
        watched: list[tuple[Any, int]] = [(each, READABLE) for each in (wakeup, *sockets)]
        ready = [each for each, _ in zmq.zmq_poll(watched, math.ceil(seconds * 1000))]
        if seconds:
            self.idle += monotonic() - began
        if wakeup in ready:
            self._wakeup.recv(4096)
            while self._calls:
                self._calls.popleft()()
        return ready

    def tick(self, now: float) -> None:
        """The work of each second."""
        self.busy = max(0.0, 1 - self.idle / (now - self.ticked))
        self.ticked, self.idle = now, 0.0
        self.receiver.rejections.tick(now)
        self.receiver.reconnect()

    def has_queued_frames(self) -> bool:
        return bool(self.receiver.socket.poll(10))

    def record(self, frames: Batch) -> None:
        """Append to the recording, if there is one. After a failure, such as a full disk, try once a second."""
        if not self.recording or self._recording_failed == self.ticked:
            return
        try:
            self.recording.write(frames)
        except OSError as error:
            if "recording" not in self.problems:
                log.error(
                    "recording has stopped", extra={"file": self.recording.path, "cause": error.strerror}
                )
            self.problems["recording"] = f"recording has stopped: {error.strerror}"
            self._recording_failed = self.ticked
        else:
            if self.problems.pop("recording", None):
                log.warning("recording has resumed, after a gap", extra={"file": self.recording.path})

    def send_status(self) -> None:
        self.status = self.describe()
        self.sender.send_status(self.status)

    def _reload(self) -> None:
        with self._loading:
            try:
                self.call_soon(self.switch_to, self.load())
            except InputError as error:
                log.error("reload failed: the old models are still serving", extra={"cause": str(error)})

    def _wake(self) -> None:
        with suppress(OSError):  # it has been woken already, or is closed
            self._waker.send(b"!")


def run_process(create: Callable[[], BaseService[Any]], metrics: str | None, insecure: bool) -> None:
    """Run a service as this process's whole job, under its signals and with its metrics."""
    service: BaseService[Any] | None = None
    signal.signal(signal.SIGHUP, lambda *_: service.reload() if service else None)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: service.stop() if service else os._exit(0))
    with ExitStack() as stack:
        if metrics:
            from .metrics import StatusCollector, serve_metrics

            collector = StatusCollector(lambda: service.status if service else None)
            stack.enter_context(serve_metrics(metrics, insecure, collector))
        service = create()
        tune_process()
        service.run()


def tune_process() -> None:
    """Allow many connections, and keep garbage collections short. Call it once the kernels are loaded."""
    with suppress(ValueError, OSError):  # each tracker is an open file, and the usual soft limit is 1,024
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    gc.freeze()  # a full collection would otherwise walk all of Numba, and hold frames up meanwhile
    gc.set_threshold(100_000)  # one message of nested lists can be that many objects, none in a cycle
