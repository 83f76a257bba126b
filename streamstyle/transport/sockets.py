"""ZeroMQ sockets with the settings that every part of streamstyle needs."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import repeat
from socket import AF_UNIX
from socket import socket as system_socket

import zmq
from zmq.utils.monitor import recv_monitor_message

from streamstyle.errors import InputError
from streamstyle.transport.endpoints import check_endpoint
from streamstyle.transport.keys import ClientKeys, ServerKeys

Socket = zmq.Socket[bytes]
Context = zmq.Context[Socket]

# Plain integers: pyzmq's enum flags cost more than the call that they are passed to.
MORE, NO_WAIT, READABLE = int(zmq.SNDMORE), int(zmq.DONTWAIT), int(zmq.POLLIN)


def open_socket(context: Context, kind: int, keys: ClientKeys | ServerKeys | None = None) -> Socket:
    socket = context.socket(kind)
    socket.linger = 0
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
