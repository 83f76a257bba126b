"""The way from the door to one worker, and the frames that wait while it is full or closed."""

import math
from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import zmq

from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.sockets import MORE, Context, Socket, connect, fast_send, open_socket

from ..classifier.reception import UNREADABLE, Envelope
from .plan import HOP_BUFFER

STALE_SECONDS = 0.5  # a live frame that has waited this long is skipped
STALL_SECONDS = 0.1  # a lane that has taken nothing for this long is not worth waiting for
OVERHEAD = 200  # bytes that Python needs to hold a message

_decode_envelope = msgspec.msgpack.Decoder(Envelope).decode


def envelope_of(body: bytes) -> Envelope:
    try:
        return _decode_envelope(body)
    except UNREADABLE:
        return Envelope(1)  # its worker will say what is wrong with it


class Waiting(NamedTuple):
    topic: bytes
    body: bytes
    since: float
    must_arrive: bool

    @property
    def size(self) -> int:
        return len(self.topic) + len(self.body) + OVERHEAD


class Lane:
    """Live frames go ahead of recorded ones, but never of their own source's."""

    def __init__(self) -> None:
        self.socket: Socket | None = None
        self.send: Callable[..., object] | None = None  # only while frames can go straight through
        self.sent = 0  # to the present worker
        self.skipped = self.waiting_bytes = 0
        self.longest_wait = 0.0
        self.recorded: deque[Waiting] = deque()
        self._live: deque[Waiting] = deque()
        self._recorded_topics: Counter[bytes] = Counter()
        self._send: Callable[..., object] | None = None
        self._moved = -math.inf

    @property
    def is_open(self) -> bool:
        return self._send is not None

    def is_moving(self, now: float) -> bool:
        return now - self._moved < STALL_SECONDS

    def connect(self, context: Context, endpoint: str, keys: ClientKeys | None) -> None:
        self.socket = socket = open_socket(context, zmq.XPUB, keys)
        socket.setsockopt(zmq.XPUB_NODROP, 1)
        socket.sndtimeo, socket.sndbuf = 0, HOP_BUFFER
        connect(socket, endpoint)

    def disconnect(self) -> None:
        if self.socket:
            self.socket.close()
        self.socket = self.send = self._send = None
        self.sent = 0

    def hold(self, topic: bytes, body: bytes, now: float) -> None:
        if self.send:
            self.send, self._moved = None, now
        envelope = envelope_of(body)
        message = Waiting(topic, body, now, bool(envelope.recorded or envelope.end))
        self.waiting_bytes += message.size
        if envelope.recorded or topic in self._recorded_topics:
            self._keep(message)
        else:
            self._live.append(message)

    def flush(self, now: float) -> None:
        """Send what waits, as far as the worker takes it."""
        if self.socket and not self._send and self.socket.poll(0):  # the worker has subscribed
            self._send = fast_send(self.socket)
        live, recorded, topics = self._live, self.recorded, self._recorded_topics
        while live and now - live[0].since > STALE_SECONDS:
            if (stale := live.popleft()).must_arrive:
                self._keep(stale)
            else:
                self._skip(stale)
        while live:
            if not self._offer(live[0], now):
                return
            self.longest_wait = max(self.longest_wait, now - live.popleft().since)
        while recorded:
            first = recorded[0]
            if not first.must_arrive and now - first.since > STALE_SECONDS:
                self._skip(first)
            elif not self._offer(first, now):
                return
            recorded.popleft()
            topics[first.topic] -= 1
            if not topics[first.topic]:
                del topics[first.topic]
        self.send = self._send

    def abandon(self) -> None:
        for queue in (self._live, self.recorded):
            while queue:
                self._skip(queue.pop())
        self._recorded_topics.clear()

    def _keep(self, message: Waiting) -> None:
        self.recorded.append(message)
        self._recorded_topics[message.topic] += 1

    def _skip(self, message: Waiting) -> None:
        self.waiting_bytes -= message.size
        self.skipped += 1

    def _offer(self, message: Waiting, now: float) -> bool:
        if not self._send:
            return False
        try:
            self._send(message.topic, MORE)
        except zmq.Again:
            return False
        self._send(message.body)
        self.sent += 1
        self.waiting_bytes -= message.size
        self._moved = now
        return True
