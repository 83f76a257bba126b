"""The socket that frames come in by, its connections, and the count of the messages that are rejected."""

import logging
import math
from collections.abc import Iterable
from contextlib import suppress
from itertools import compress
from time import monotonic

import zmq

from streamstyle.errors import InputError
from streamstyle.limits import MAX_NAME_LENGTH, MAX_PART_BYTES
from streamstyle.transport.keys import ServerKeys
from streamstyle.transport.sockets import Context, Events, bind, connect, open_socket
from streamstyle.transport.status import Rejection
from streamstyle.transport.topics import POSE

from .batches import BatchReader, split_key

log = logging.getLogger(__name__)

QUEUE = 256  # messages for each connection; times their size, it is the memory that one can take
MAX_READ = 128  # messages; half of a connection's queue, so that ZeroMQ refills it while they are decoded
MAX_BATCH = 2048  # messages for one call of the engine, which has a fixed cost
BATCH_SECONDS = 0.01  # batches shrink to take about this long, however heavy their messages
RETRY_SECONDS = 0.5  # within which ZeroMQ tries a lost tracker again, unless it has given up
LOG_PERIOD = 10.0  # seconds, in which each source and reason is logged once
LINES_FOR_A_REASON = 3  # in a period, so that a flood of one kind does not hide another
LISTED_FOR_A_REASON = 10  # sources in the status, each for LOG_PERIOD after its last rejection
MAX_CAUSE_LENGTH = 200


def _source_in(topic: bytes) -> str:
    """The name in a topic, which may be malformed."""
    name = topic[len(POSE) :][: 4 * MAX_NAME_LENGTH].decode(errors="replace")
    return name.removesuffix("/")[:MAX_NAME_LENGTH]


class Rejections:
    """Counts bad messages by their reason, and names enough of them, in the log and the status, to find the sender."""

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        self._logged: dict[str, set[bytes]] = {}
        self._recent: dict[
            str, dict[bytes, tuple[str, float]]
        ] = {}  # by reason and topic: the cause, and when
        self._unlogged = 0
        self._period_ends = 0.0

    @property
    def recent(self) -> tuple[Rejection, ...]:
        return tuple(
            Rejection(_source_in(topic), reason, cause)
            for reason, topics in self._recent.items()
            for topic, (cause, _) in topics.items()
        )

    def add(self, key: bytes, error: Exception) -> None:
        topic = split_key(key)[0]
        reason = error.reason if isinstance(error, InputError) else "internal"
        self.counts[reason] = self.counts.get(reason, 0) + 1
        cause, now, recent = str(error)[:MAX_CAUSE_LENGTH], monotonic(), self._recent.setdefault(reason, {})
        if topic in recent or len(recent) < LISTED_FOR_A_REASON:
            recent[topic] = cause, now
        if not self._logged:
            self._period_ends = now + LOG_PERIOD
        logged = self._logged.setdefault(reason, set())
        if len(logged) >= LINES_FOR_A_REASON or topic in logged:
            self._unlogged += 1
            return
        logged.add(topic)
        fields = {"source": _source_in(topic), "reason": reason, "cause": cause}
        log.warning("rejected a message", extra=fields, exc_info=error if reason == "internal" else None)

    def tick(self, now: float) -> None:
        for reason, topics in self._recent.items():
            self._recent[reason] = {topic: own for topic, own in topics.items() if now < own[1] + LOG_PERIOD}
        if now >= self._period_ends:
            if self._unlogged:
                log.warning("rejected more messages than were logged", extra={"count": self._unlogged})
            self._logged, self._unlogged = {}, 0


class Receiver:
    def __init__(self, context: Context, keys: ServerKeys | None) -> None:
        self.socket = open_socket(context, zmq.SUB, keys)
        self.socket.maxmsgsize = MAX_PART_BYTES
        self.socket.rcvhwm = QUEUE
        self.socket.backlog = 4096  # a site's trackers all reconnect at once after a restart
        self.endpoint: str | None = None
        self.rejections = Rejections()
        self.is_drained = True
        self.batch_size = 1
        self._trackers: set[str] = set()
        self._dropped: dict[str, float] = {}  # trackers that ZeroMQ has not yet tried again, and since when
        self._closed: dict[int, float] = {}
        self._reader = BatchReader(self.socket)
        self._events = Events(self.socket, zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED)

    def open(self, endpoint: str | None, trackers: Iterable[str] = ()) -> None:
        """Listen at an endpoint and connect to trackers. The subscription tells them that we are ready."""
        self.socket.subscribe(POSE)
        self.endpoint = bind(self.socket, endpoint) if endpoint else None
        self.add_trackers(trackers)

    def add_trackers(self, trackers: Iterable[str]) -> None:
        self._trackers |= {connect(self.socket, tracker) for tracker in trackers}

    def read(self, limit: int | None = None) -> tuple[list[bytes], list[bytes]]:
        """The keys and bodies of at most `limit` messages, or of a batch, without waiting."""
        keys, bodies, self.is_drained = self._reader.read(min(limit or self.batch_size, MAX_READ))
        if None not in bodies:
            return keys, bodies
        for key, body in zip(keys, bodies, strict=True):
            if body is None:
                self.rejections.add(
                    key, InputError("a message must be two parts: a topic and a body", "parts")
                )
        whole = [body is not None for body in bodies]
        return list(compress(keys, whole)), list(compress(bodies, whole))

    def adapt(self, messages: int, seconds: float) -> None:
        """Size the next batch by how long this many messages took."""
        fitting = int(messages * BATCH_SECONDS / max(seconds, 1e-6))
        self.batch_size = max(1, min(fitting, math.ceil(1.25 * self.batch_size), MAX_BATCH))

    def closed_at(self, connection: int) -> float:
        """When a connection with this descriptor was last seen to close."""
        self._read_events()
        return self._closed.get(connection, -math.inf)

    def reconnect(self) -> None:
        """Connect again to trackers that ZeroMQ gave up on, after an oversize part or a failed handshake."""
        self._read_events()
        for endpoint in [
            each for each, since in self._dropped.items() if monotonic() > since + RETRY_SECONDS
        ]:
            del self._dropped[endpoint]
            log.warning("redialling after an oversize part or a failed handshake", extra={"peer": endpoint})
            with suppress(zmq.ZMQError):
                self.socket.disconnect(endpoint)
            connect(self.socket, endpoint)

    def close(self) -> None:
        self._events.close()
        self.socket.close()

    def _read_events(self) -> None:
        for event, descriptor, endpoint in self._events:
            if event == zmq.EVENT_CONNECT_RETRIED:
                self._dropped.pop(endpoint, None)
            else:
                self._closed[descriptor] = monotonic()
                if endpoint in self._trackers:
                    self._dropped[endpoint] = monotonic()
