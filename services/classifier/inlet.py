"""The socket that frames come in by, read in batches.

Asking pyzmq whether a part has a successor costs more than receiving it. So parts are read as one flat run
and told apart by their first bytes: the subscription lets through only messages that start with `pose/`, and
no msgpack map starts so. A run that does not alternate between the two is sorted out part by part.
"""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import repeat

import zmq

from streamstyle.errors import InputError
from streamstyle.limits import MAX_PART_BYTES
from streamstyle.transport.keys import ClientKeys, ServerKeys
from streamstyle.transport.sockets import NO_WAIT, Context, Events, bind, connect, open_socket
from streamstyle.transport.topics import POSE

log = logging.getLogger(__name__)

QUEUE = 256  # messages for each connection; times their size, it is the memory that one can take
MAX_BATCH = 128  # messages; about half of a connection's queue, so that ZeroMQ refills it while we work
BATCH_SECONDS = 0.01  # batches shrink to take about this long, however heavy their messages
AFTER_POSE = b"pose0"  # sorts after everything that starts with POSE
FIRST_MAP = b"\x80"  # and no msgpack map sorts before this

Reject = Callable[[bytes, InputError], None]


class Inlet:
    def __init__(
        self,
        context: Context,
        endpoint: str | None,
        trackers: Iterable[str],
        keys: ServerKeys | ClientKeys | None,
    ) -> None:
        self.socket = open_socket(context, zmq.SUB, keys)
        self.socket.maxmsgsize = MAX_PART_BYTES
        self.socket.rcvhwm = QUEUE
        self.socket.backlog = 4096  # a site's trackers all reconnect at once after a restart
        self.is_drained = True
        self._limit = self._last_size = 1
        self._dropped: set[str] = set()
        self._events = Events(self.socket, zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED)
        self.endpoint = None if endpoint is None else bind(self.socket, endpoint)
        self._trackers = {connect(self.socket, tracker) for tracker in trackers}

    def open(self) -> None:
        """Subscribe, which tells the trackers that the service is ready."""
        self.socket.subscribe(POSE)

    def read(self, reject: Reject) -> tuple[list[bytes], list[bytes]]:
        """The topics and bodies of the next batch, without waiting."""
        socket = self.socket
        parts: list[bytes] = []
        try:
            parts.extend(map(socket.recv, repeat(NO_WAIT, 2 * self._limit)))
        except zmq.Again:
            self.is_drained = True
        else:
            self.is_drained = False
            for _ in range(2):  # enough of a message that the batch cut short to see how it goes on
                if socket.getsockopt(zmq.RCVMORE):
                    parts.append(socket.recv())
        topics, bodies = parts[::2], parts[1::2]
        self._last_size = len(topics)
        if len(topics) == len(bodies) and (
            not parts or (min(topics) >= POSE and max(topics) < AFTER_POSE and min(bodies) >= FIRST_MAP)
        ):
            return topics, bodies
        return _two_part_messages(parts, reject)

    def adapt(self, seconds: float) -> None:
        """Size the next batch by how long the last one took."""
        fitting = int(self._last_size * BATCH_SECONDS / max(seconds, 1e-6))
        self._limit = max(1, min(fitting, 2 * self._limit, MAX_BATCH))

    def redial(self) -> None:
        """ZeroMQ gives up on a tracker that sent an oversize part or failed the handshake. We do not."""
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


def _two_part_messages(parts: list[bytes], reject: Reject) -> tuple[list[bytes], list[bytes]]:
    """Parts before the first topic are the rest of a message that the last batch rejected."""
    starts = [index for index, part in enumerate(parts) if part.startswith(POSE)]
    topics, bodies = [], []
    for start, stop in zip(starts, [*starts[1:], len(parts)], strict=False):
        if stop - start == 2:
            topics.append(parts[start])
            bodies.append(parts[start + 1])
        else:
            reject(parts[start], InputError("a message must be two parts: a topic and a body", "parts"))
    return topics, bodies
