"""The service as a worker runs it: the same loop, with the front as its tracker and its consumer."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic, sleep

import msgspec
import zmq

from streamstyle import compiled
from streamstyle.engine.engine import Engine
from streamstyle.transport.keys import ClientKeys, ServerKeys
from streamstyle.transport.sockets import bind, connect
from streamstyle.transport.status import Status

from ..classifier.service import Service
from ..classifier.settings import Settings
from .plan import GOODBYE, HOP_BUFFER, Address, Models, Orders

TURN_SECONDS = 300.0  # after which a worker compiles for itself


class Shard(Service):
    def __init__(self, orders: Orders, models: Models, host: str, closed: Iterable[tuple[str, str]]) -> None:
        """`closed` are the sources and names of the tracks that ended with the worker before this one."""
        self.models = models
        self._closed = list(closed)
        self._is_over = False
        anywhere = f"tcp://[{host}]:*" if ":" in host else f"tcp://{host}:*"
        keys = None
        if orders.front_key:
            keys = ServerKeys(*zmq.curve_keypair(), orders.allowed | {orders.front_key})
        pair = ClientKeys.load(orders.key, orders.key) if orders.key else None
        super().__init__(
            Settings(None, anywhere, rate=orders.rate, silence=orders.silence, keys=keys, insecure=not keys)
        )
        # ZeroMQ gives each endpoint the options that the socket had when it was bound or connected.
        socket = self._inlet.socket
        socket.rcvbuf = HOP_BUFFER
        frames = bind(socket, anywhere)
        socket.rcvbuf, socket.curve_server = -1, False
        if pair:
            ServerKeys(pair.public, pair.secret, orders.allowed).apply(socket)
        self._inlet._trackers |= {connect(socket, tracker) for tracker in orders.trackers}
        self.address = Address(
            frames, self.estimates_endpoint, keys.public if keys else None, host, os.getpid()
        )

    def _load_engine(self) -> Engine:
        with _turn_to_compile():
            engine = Engine(self.models.loaded, rate=self.settings.rate)
        while self._closed:
            source, track = self._closed.pop()
            engine.retire_name(source, track)
        return engine

    def _serve(self) -> None:
        """Frames wait until the front listens. It subscribes to the status last."""
        while not self._is_stopping and not self._outlet.read_subscriptions().status:
            self._outlet.socket.poll(100)
        self._choose_copies()
        self._send_status()
        super()._serve()
        self._is_over = True

    def _describe(self) -> Status:
        status = super()._describe()
        return msgspec.structs.replace(status, instance=GOODBYE) if self._is_over else status


@contextmanager
def _turn_to_compile() -> Iterator[None]:
    """A node's first worker compiles, and the rest then load its kernels. A read-only file can be locked too."""
    deadline, kind = monotonic() + TURN_SECONDS, fcntl.LOCK_EX
    with Path(compiled.__file__).open("rb") as file:
        with suppress(OSError):  # a file system without locks
            while monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.flock(file, kind | fcntl.LOCK_NB)
                    break
                kind = fcntl.LOCK_SH
                sleep(0.05)
        yield
