"""The socket that frames come in by, read in batches.

Asking pyzmq whether a part has a successor costs more than receiving it. So parts are read as one flat run
and told apart by their first bytes: the subscription lets through only messages that start with `pose/`, and
no msgpack map starts so. A run that does not alternate between the two is sorted out part by part.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from time import monotonic

import zmq

from streamstyle.errors import InputError
from streamstyle.limits import MAX_NAME_LENGTH, MAX_PART_BYTES
from streamstyle.transport.keys import ServerKeys
from streamstyle.transport.sockets import Context, Events, bind, connect, open_socket, read_parts
from streamstyle.transport.topics import POSE

log = logging.getLogger(__name__)

QUEUE = 256  # messages for each connection; times their size, it is the memory that one can take
MAX_READ = 128  # messages; half of a connection's queue, so that ZeroMQ refills it while they are decoded
MAX_BATCH = 1024  # messages for one call of the engine, which has a fixed cost
BATCH_SECONDS = 0.01  # batches shrink to take about this long, however heavy their messages
AFTER_POSE = b"pose0"  # sorts after everything that starts with POSE
FIRST_MAP = b"\x80"  # and no msgpack map sorts before this
LOG_PERIOD = 10.0  # seconds, in which each source and reason is logged once
LINES_FOR_A_REASON = 3  # in a period, so that a flood of one kind does not hide another
MAX_CAUSE_LENGTH = 200


class Rejections:
    """Counts bad messages by their reason, and logs enough of them to find the sender."""

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        self._logged: dict[str, set[bytes]] = {}
        self._unlogged = 0
        self._period_ends = 0.0

    def add(self, topic: bytes, error: Exception) -> None:
        reason = error.reason if isinstance(error, InputError) else "internal"
        self.counts[reason] = self.counts.get(reason, 0) + 1
        if not self._logged:
            self._period_ends = monotonic() + LOG_PERIOD
        logged = self._logged.setdefault(reason, set())
        if len(logged) >= LINES_FOR_A_REASON or topic in logged:
            self._unlogged += 1
            return
        logged.add(topic)
        source = topic[len(POSE) :][: 4 * MAX_NAME_LENGTH].decode(errors="replace").removesuffix("/")
        fields = {
            "source": source[:MAX_NAME_LENGTH],
            "reason": reason,
            "cause": str(error)[:MAX_CAUSE_LENGTH],
        }
        log.warning("rejected a message", extra=fields, exc_info=error if reason == "internal" else None)

    def tick(self, now: float) -> None:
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
        self._dropped: set[str] = set()
        self._events = Events(self.socket, zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED)

    def open(self, endpoint: str | None, trackers: Iterable[str] = ()) -> None:
        """Listen at an endpoint and connect to trackers. The subscription tells them that we are ready."""
        self.socket.subscribe(POSE)
        self.endpoint = bind(self.socket, endpoint) if endpoint else None
        self.add_trackers(trackers)

    def add_trackers(self, trackers: Iterable[str]) -> None:
        self._trackers |= {connect(self.socket, tracker) for tracker in trackers}

    def read(self, limit: int | None = None) -> tuple[list[bytes], list[bytes]]:
        """The topics and bodies of at most `limit` messages, or of a batch, without waiting."""
        socket, most = self.socket, 2 * min(limit or self.batch_size, MAX_READ)
        parts = read_parts(socket, most)
        self.is_drained = len(parts) < most
        if not self.is_drained:
            for _ in range(2):  # enough of a message that the batch cut short to see how it goes on
                if socket.getsockopt(zmq.RCVMORE):
                    parts.append(socket.recv())
        topics, bodies = parts[::2], parts[1::2]
        if len(topics) == len(bodies) and (
            not parts or (min(topics) >= POSE and max(topics) < AFTER_POSE and min(bodies) >= FIRST_MAP)
        ):
            return topics, bodies
        return _two_part_messages(parts, self.rejections)

    def adapt(self, messages: int, seconds: float) -> None:
        """Size the next batch by how long this many messages took."""
        fitting = int(messages * BATCH_SECONDS / max(seconds, 1e-6))
        self.batch_size = max(1, min(fitting, 2 * self.batch_size, MAX_BATCH))

    def reconnect(self) -> None:
        """Connect again to trackers that ZeroMQ gave up on, after an oversize part or a failed handshake."""
        given_up, self._dropped = self._dropped, set()
        for event, _, endpoint in self._events:
            if event == zmq.EVENT_CONNECT_RETRIED:
                given_up.discard(endpoint)
                self._dropped.discard(endpoint)
            elif endpoint in self._trackers:
                self._dropped.add(endpoint)
        for endpoint in given_up:
            log.warning("redialling after an oversize part or a failed handshake", extra={"peer": endpoint})
            with suppress(zmq.ZMQError):
                self.socket.disconnect(endpoint)
            connect(self.socket, endpoint)

    def close(self) -> None:
        self._events.close()
        self.socket.close()


def _two_part_messages(parts: list[bytes], rejections: Rejections) -> tuple[list[bytes], list[bytes]]:
    """Keep the messages of two parts. Parts before the first topic end a message that was already rejected."""
    starts = [index for index, part in enumerate(parts) if part.startswith(POSE)]
    topics, bodies = [], []
    for start, stop in zip(starts, [*starts[1:], len(parts)], strict=False):
        if stop - start == 2:
            topics.append(parts[start])
            bodies.append(parts[start + 1])
        else:
            rejections.add(
                parts[start], InputError("a message must be two parts: a topic and a body", "parts")
            )
    return topics, bodies
