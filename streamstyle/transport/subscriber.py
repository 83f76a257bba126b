"""Receives what the service publishes."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import NamedTuple, Self

import msgspec
import zmq

from streamstyle.errors import InputError
from streamstyle.limits import MAX_TRACKS
from streamstyle.messages import Detail, Estimate, Frame
from streamstyle.transport.endpoints import ESTIMATES_ENDPOINT
from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.sockets import NO_WAIT, Connection, connect
from streamstyle.transport.status import SourceClocks, Status
from streamstyle.transport.topics import DETAIL, ESTIMATE, FRAME, SOURCES, STATUS, topic_source

CHECK_INTERVAL = 0.25


class SourceFrame(NamedTuple):
    """A message of the `frame/` topic."""

    source: str
    frame: Frame


Message = Estimate | Status | Detail | SourceFrame | SourceClocks

_decode_estimate = msgspec.msgpack.Decoder(Estimate).decode
_decode_status = msgspec.msgpack.Decoder(Status).decode
_decode_detail = msgspec.msgpack.Decoder(Detail).decode
_decode_clocks = msgspec.msgpack.Decoder(SourceClocks).decode
_decode_frame = msgspec.msgpack.Decoder(Frame).decode


class Subscriber:
    """The service's estimates, in order and without repeats, across restarts of the service.

        with Subscriber() as estimates:
            for estimate in estimates:
                print(estimate.source, estimate.track, estimate.state, estimate.probability)

    `topics` are prefixes, such as "estimate/door/", "frame/" or "detail/door/7/". The status always comes
    too, and the newest is kept as `status`. Use it from one thread.
    """

    def __init__(
        self,
        endpoint: str = ESTIMATES_ENDPOINT,
        topics: str | Iterable[str] = "estimate/",
        *,
        keys: ClientKeys | None = None,
    ) -> None:
        self.status: Status | None = None
        self._early: deque[Message] = deque(maxlen=2 * MAX_TRACKS)
        self._last_seq: dict[bytes, int] = {}
        self._gaps = self._shortfall = self._received = 0
        self._topics: set[str] = set()
        self._counts_all = False
        self._connection = Connection(zmq.SUB, endpoint, keys)
        try:
            for topic in [topics] if isinstance(topics, str) else topics:
                self.subscribe(topic)
            self._connection.socket.subscribe(STATUS)
            connect(self._connection.socket, endpoint)
        except BaseException:
            self.close()
            raise

    @property
    def missed(self) -> int:
        """How many estimates were dropped because this consumer fell behind or was cut off."""
        return max(self._gaps, self._shortfall)

    def subscribe(self, topic: str) -> None:
        if not any(
            kind.startswith(topic.encode()[: len(kind)])
            for kind in (ESTIMATE, STATUS, FRAME, DETAIL, SOURCES)
        ):
            raise InputError(f"no topic starts with {topic!r}: for one source, ask for 'estimate/<source>/'")
        if topic not in self._topics:
            self._topics.add(topic)
            self._connection.socket.subscribe(topic)
            self._counts_all = False

    def unsubscribe(self, topic: str) -> None:
        if topic in self._topics:
            self._topics.remove(topic)
            self._connection.socket.unsubscribe(topic)
            self._counts_all = False

    def wait(self, timeout: float = 10.0) -> Status:
        """Wait for the first status, after which nothing is missed. Raises TimeoutError with the reason."""
        deadline = monotonic() + timeout
        while self.status is None:
            message = self._receive(deadline)
            if message is None:
                raise TimeoutError(self._connection.silence())
            self._early.append(message)
        return self.status

    def receive(self, timeout: float = 1.0) -> Message | None:
        """The next message of any kind, or None after this many seconds."""
        return self._early.popleft() if self._early else self._receive(monotonic() + timeout)

    def estimates(self, timeout: float = math.inf) -> Iterator[Estimate]:
        """Estimates as they come, until there has been none for this many seconds."""
        deadline = monotonic() + timeout
        while (message := self.receive(deadline - monotonic())) is not None:
            if isinstance(message, Estimate):
                yield message
                deadline = monotonic() + timeout

    def __iter__(self) -> Iterator[Estimate]:
        return self.estimates()

    def silence(self) -> str:
        """For the user, when nothing arrives: the likely reason."""
        return self._connection.silence()

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _receive(self, deadline: float) -> Message | None:
        socket = self._connection.socket
        while True:
            try:
                topic = socket.recv(NO_WAIT, copy=False)
            except zmq.Again:
                left = deadline - monotonic()
                if left <= 0 or not socket.poll(math.ceil(min(left, CHECK_INTERVAL) * 1000)):
                    self._connection.check()
                    if left <= 0:
                        return None
                continue
            body = topic
            while body.more:
                body = socket.recv(copy=False)
            try:
                message = self._decode(topic.bytes, body.buffer)
            except (ValueError, msgspec.DecodeError, RecursionError):
                continue  # not from a service that we understand
            if message is not None:
                return message

    def _decode(self, topic: bytes, body: memoryview) -> Message | None:
        if topic.startswith(ESTIMATE):
            estimate = _decode_estimate(body)
            return estimate if self._is_new(topic, estimate) else None
        if topic.startswith(FRAME):
            return SourceFrame(topic_source(FRAME, topic), _decode_frame(body))
        if topic.startswith(DETAIL):
            return _decode_detail(body)
        if topic == SOURCES:
            return _decode_clocks(body)
        if topic == STATUS:
            self._note_status(_decode_status(body))
            return self.status
        return None

    def _is_new(self, topic: bytes, estimate: Estimate) -> bool:
        """Count an estimate, and tell it from the repeats that the service sends whenever a consumer joins."""
        self._received += 1
        last = self._last_seq.pop(topic, None)
        if last is not None and estimate.seq > last:
            self._gaps += estimate.seq - last - 1
        if not estimate.final:
            self._last_seq[topic] = estimate.seq
        return estimate.seq != last or estimate.final

    def _note_status(self, status: Status) -> None:
        """Keep a status, and compare its count with ours: gaps in `seq` cannot show a track missed whole."""
        before, self.status = self.status, status
        restarted = before is not None and before.instance != status.instance
        if before is not None and not restarted and self._counts_all:
            self._shortfall += max(0, status.estimates - before.estimates - self._received)
        self._received = 0
        self._counts_all = any("estimate/".startswith(topic) for topic in self._topics)
        if restarted or len(self._last_seq) > 2 * MAX_TRACKS:
            self._last_seq.clear()
