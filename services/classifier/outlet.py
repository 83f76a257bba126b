"""The socket that estimates go out by, and who is listening to what."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import zmq

from streamstyle.limits import MAX_TRACKS
from streamstyle.messages import Detail, Estimate, Frame
from streamstyle.transport.keys import ServerKeys
from streamstyle.transport.sockets import MORE, NO_WAIT, Context, bind, fast_send, open_socket
from streamstyle.transport.status import Status
from streamstyle.transport.topics import DETAIL, ESTIMATE, FRAME, STATUS

QUEUE = MAX_TRACKS + 10_000  # messages for each consumer: every track can close at once
STALL_SECONDS = 60  # a consumer that reads nothing for this long is dropped with its queue; it reconnects
MAX_SUBSCRIPTION_BYTES = 2048  # the longest topic is about half of this
MAX_WATCHED = 4096  # prefixes of frame/ and detail/
SUBSCRIPTIONS_AT_ONCE = 256  # so that a storm of them cannot starve the frames


class Joiners(NamedTuple):
    """What new subscribers are owed."""

    status: bool
    estimates: set[bytes]  # prefixes


class Outlet:
    """Never blocks: ZeroMQ drops a consumer's messages while its own queue is full."""

    def __init__(self, context: Context, endpoint: str, keys: ServerKeys | None) -> None:
        self.socket = open_socket(context, zmq.XPUB, keys)
        self.socket.setsockopt(zmq.XPUB_VERBOSE, 1)
        self.socket.sndhwm = QUEUE
        self.socket.maxmsgsize = MAX_SUBSCRIPTION_BYTES
        self.socket.tcp_maxrt = STALL_SECONDS * 1000
        self.endpoint = bind(self.socket, endpoint)
        self.sent = 0  # estimates
        self.frame_prefixes: tuple[bytes, ...] = ()
        self.detail_prefixes: tuple[bytes, ...] = ()
        self._watched: set[bytes] = set()
        self._send = fast_send(self.socket)
        self._encode = msgspec.msgpack.Encoder().encode

    def read_subscriptions(self) -> Joiners:
        """XPUB reports every subscription to a prefix, but only the last unsubscription."""
        status, estimates = False, set()
        for _ in range(SUBSCRIPTIONS_AT_ONCE):
            try:
                message = self.socket.recv(NO_WAIT)
            except zmq.Again:
                break
            kind, prefix = message[:1], message[1:]
            if kind == b"\x00":
                self._watched.discard(prefix)
            elif kind == b"\x01":
                status |= STATUS.startswith(prefix)
                if ESTIMATE.startswith(prefix) or prefix.startswith(ESTIMATE):
                    estimates.add(prefix)
                if prefix.startswith((FRAME, DETAIL)) and len(self._watched) < MAX_WATCHED:
                    self._watched.add(prefix)
        self.frame_prefixes = tuple(prefix for prefix in self._watched if prefix.startswith(FRAME))
        self.detail_prefixes = tuple(prefix for prefix in self._watched if prefix.startswith(DETAIL))
        return Joiners(status, estimates)

    def send_estimates(self, estimates: list[Estimate]) -> None:
        send, encode = self._send, self._encode
        for estimate in estimates:
            body = encode(estimate)
            send(f"estimate/{estimate.source}/{estimate.track}/".encode(), MORE)
            send(body)
        self.sent += len(estimates)

    def send_frames(self, frames: Iterable[tuple[str, Frame]]) -> None:
        for source, frame in frames:
            if (topic := f"frame/{source}/".encode()).startswith(self.frame_prefixes):
                self._publish(topic, frame)

    def send_detail(self, detail: Detail) -> None:
        self._publish(track_topic(DETAIL, detail), detail)

    def send_status(self, status: Status) -> None:
        self._publish(STATUS, status)

    def _publish(self, topic: bytes, message: msgspec.Struct) -> None:
        body = self._encode(message)
        self._send(topic, MORE)
        self._send(body)


def track_topic(prefix: bytes, message: Estimate | Detail) -> bytes:
    return prefix + f"{message.source}/{message.track}/".encode()
