"""ZeroMQ sockets with the settings that every part needs, and a client's connection to the service."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import repeat
from socket import AF_UNIX
from socket import socket as system_socket
from time import monotonic, sleep

import zmq
from zmq.utils.monitor import recv_monitor_message

from streamstyle.errors import InputError
from streamstyle.transport.endpoints import check_endpoint
from streamstyle.transport.keys import ClientKeys, ServerKeys

log = logging.getLogger(__name__)

Socket = zmq.Socket[bytes]
Context = zmq.Context[Socket]

# Plain integers: pyzmq's enum flags cost more than the call that they are passed to.
MORE, NO_WAIT, READABLE = int(zmq.SNDMORE), int(zmq.DONTWAIT), int(zmq.POLLIN)
# After these ZeroMQ never tries again, so the user has to hear of it.
REFUSALS = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
HANG_UP = zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
SUSPICIOUS_HANG_UPS = 3  # one can be a service that was stopping


def open_socket(context: Context, kind: int, keys: ClientKeys | ServerKeys | None = None) -> Socket:
    socket = context.socket(kind)
    socket.linger = 0
    if kind == zmq.SUB:
        socket.sndhwm = 0  # it sends only subscriptions, and would silently drop those past 1,000
    # TCP finds dead peers. ZeroMQ's own heartbeats queue behind data, so they would cut a slowed stream.
    socket.tcp_keepalive, socket.tcp_keepalive_idle = 1, 10
    socket.tcp_keepalive_intvl, socket.tcp_keepalive_cnt = 3, 3
    if keys:
        keys.apply(socket)
    return socket


def bind(socket: Socket, endpoint: str) -> str:
    """Listen at an endpoint, and return it with its real port. The caller checks its exposure."""
    endpoint = check_endpoint(endpoint, bind=True)
    if endpoint.startswith("ipc://") and _is_listening(endpoint.removeprefix("ipc://")):
        raise InputError(f"cannot listen at {endpoint}: Address already in use")
    socket.ipv6 = "[" in endpoint
    try:
        socket.bind(endpoint)
    except zmq.ZMQError as error:
        hint = "; is another service running?" if error.errno == zmq.EADDRINUSE else ""
        raise InputError(f"cannot listen at {endpoint}: {zmq.strerror(error.errno or 0)}{hint}") from error
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)


def _is_listening(path: str) -> bool:
    """Whether a process listens at an ipc path. ZeroMQ would take the path away from it."""
    with system_socket(AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(path)
        except OSError:
            return False
        return True


def connect(socket: Socket, endpoint: str) -> str:
    endpoint = check_endpoint(endpoint, bind=False)
    socket.ipv6 = "[" in endpoint
    try:
        socket.connect(endpoint)
    except zmq.ZMQError as error:
        raise InputError(f"cannot connect to {endpoint}: {zmq.strerror(error.errno or 0)}") from error
    return endpoint


def fast_send(socket: Socket) -> Callable[..., object]:
    """`socket.send` without pyzmq's Python wrapper."""
    return super(zmq.Socket, socket).send


def read_parts(socket: Socket, most: int) -> list[bytes]:
    """Up to this many parts of the messages that have arrived, as one flat list."""
    parts: list[bytes] = []
    with suppress(zmq.Again):
        parts.extend(map(socket.recv, repeat(NO_WAIT, most)))
    return parts


class Events:
    """What happens to a socket's connections. Make it before the socket binds or connects."""

    def __init__(self, socket: Socket, kinds: int) -> None:
        address = f"inproc://events-{id(self)}"
        socket.monitor(address, kinds)
        self._watched = socket
        self._socket = open_socket(socket.context, zmq.PAIR)
        self._socket.rcvhwm = 0  # a full queue would block ZeroMQ's I/O thread
        self._socket.connect(address)

    def __iter__(self) -> Iterator[tuple[int, int, str]]:
        """Each event since the last look, with its value and its endpoint."""
        while self._socket.poll(0):
            event = recv_monitor_message(self._socket)
            yield event["event"], event["value"], event["endpoint"].decode(errors="replace")

    def close(self) -> None:
        self._watched.disable_monitor()
        self._socket.close()


class Connection:
    """A socket with a context of its own, so that closing it waits for its own messages only."""

    def __init__(self, kind: int, endpoint: str, keys: ClientKeys | None) -> None:
        self.endpoint = endpoint
        self.breaks = 0  # working connections that ended
        self.is_up = False
        self._context: Context = zmq.Context()
        self.socket = open_socket(self._context, kind, keys)
        changes = zmq.EVENT_CONNECTED | zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        self._events = Events(self.socket, REFUSALS | HANG_UP | changes)
        self._ipc_descriptor: int | None = None
        self._hang_ups = 0
        self._refusal = ""
        self._advice = (
            "check --server-key, and that the service runs with keys"
            if keys
            else "check the port, or pass --key and --server-key if the service uses keys"
        )

    def check(self) -> None:
        """Catch up with the connection's state. Raises InputError if the service has refused us."""
        for event, value, endpoint in self._events:
            if event == zmq.EVENT_CONNECTED:
                self._ipc_descriptor = value if endpoint.startswith("ipc://") else None
            elif event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self.is_up, self._hang_ups = True, 0
            elif event == zmq.EVENT_DISCONNECTED:
                self.breaks += self.is_up
                self.is_up, self._ipc_descriptor = False, None
            elif event == HANG_UP:
                self._hang_ups += 1
                if self._hang_ups == SUSPICIOUS_HANG_UPS:
                    log.warning("%s", self.silence())
            elif event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
                self._refusal = "this client's key is not on its --allow list"
            else:
                self._refusal = self._advice
        if self._refusal:
            raise InputError(f"the service at {self.endpoint} refused the connection: {self._refusal}")

    def silence(self) -> str:
        """Why nothing is getting through, as far as can be told."""
        if self._hang_ups >= SUSPICIOUS_HANG_UPS:
            return f"{self.endpoint} hangs up during the handshake: {self._advice}"
        if self.is_up:
            return f"the service at {self.endpoint} is not answering: it is starting, or stalled"
        return f"no service at {self.endpoint}: start one with `streamstyle serve`"

    def close(self, linger: float = 0.0) -> None:
        if not self.socket.closed:
            self._events.close()
            descriptor = self._ipc_descriptor
            with _held_until_read(descriptor, linger) if linger and descriptor else nullcontext():
                self.socket.close(round(linger * 1000))
                self._context.term()


@contextmanager
def _held_until_read(descriptor: int, timeout: float) -> Iterator[None]:
    """Keep an ipc connection open until its peer has read it: a busy one discards the rest when we hang up."""
    from fcntl import ioctl
    from termios import TIOCOUTQ

    deadline = monotonic() + timeout
    held = os.dup(descriptor)
    try:
        yield
        with suppress(OSError):
            while any(ioctl(held, TIOCOUTQ, bytes(4))) and monotonic() < deadline:
                sleep(0.005)
    finally:
        os.close(held)
