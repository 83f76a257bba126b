"""The socket that estimates go out by, and who is subscribed to what.

Two kinds of message are sent only on request: snapshots, which are the current estimates for a consumer that
has just joined, and tracks' details. Each costs time in proportion to the tracks, and anyone can ask. So each
has a budget of the service's time, and when that is spent a snapshot waits and a detail is left out.
"""

import math
from collections.abc import Callable, Iterable
from time import monotonic

import msgspec
import zmq

from streamstyle.limits import MAX_TRACKS
from streamstyle.messages import Detail, Estimate, Frame
from streamstyle.transport.keys import ServerKeys
from streamstyle.transport.sockets import MORE, Context, bind, fast_send, open_socket, read_parts
from streamstyle.transport.status import Status
from streamstyle.transport.topics import DETAIL, ESTIMATE, FRAME, STATUS, track_topic

QUEUE = MAX_TRACKS + 10_000  # messages for each consumer: every track can close at once
STALL_SECONDS = 60  # a consumer that reads nothing for this long is dropped with its queue; it reconnects
LINGER_SECONDS = 0.6  # on the way out, for the final estimates to leave
MAX_SUBSCRIPTION_BYTES = 2048  # the longest topic is about half of this
MAX_WATCHED = 4096  # prefixes of frame/ and detail/
MAX_SNAPSHOT_PREFIXES = 64  # past it, everything is quicker to send than to filter
SUBSCRIPTIONS_AT_ONCE = 256  # so that a storm of them cannot starve the frames
RECENT_SAMPLES, FINISHED_SAMPLES = 8, 64  # rows of a detail


class TimeBudget:
    """A share of the time, which can be saved up for a second. More may be spent from the time `opens`."""

    def __init__(self, share: float) -> None:
        self._share = share
        self.opens = -math.inf

    def spend(self, started: float) -> None:
        self.opens = max(self.opens, started - 1) + (monotonic() - started) / self._share


class Sender:
    """Never blocks: ZeroMQ drops a consumer's messages while its own queue is full."""

    def __init__(self, context: Context, endpoint: str, keys: ServerKeys | None) -> None:
        self.socket = open_socket(context, zmq.XPUB, keys)
        self.socket.setsockopt(zmq.XPUB_VERBOSE, 1)
        self.socket.sndhwm = QUEUE
        self.socket.maxmsgsize = MAX_SUBSCRIPTION_BYTES
        self.socket.tcp_maxrt = STALL_SECONDS * 1000
        self.endpoint = bind(self.socket, endpoint)
        self.sent = 0  # estimates
        self.watched: set[bytes] = set()  # the subscribed prefixes of frame/ and detail/
        self.frame_prefixes: tuple[bytes, ...] = ()
        self._detail_prefixes: tuple[bytes, ...] = ()
        self._snapshot_prefixes: set[bytes] = set()
        self._snapshot_budget, self._detail_budget = TimeBudget(0.1), TimeBudget(0.2)
        self._send = fast_send(self.socket)
        self._encode = msgspec.msgpack.Encoder().encode

    @property
    def snapshots_due(self) -> float:
        """The time at which `send_snapshots` next has work to do."""
        return self._snapshot_budget.opens if self._snapshot_prefixes else math.inf

    def read_subscriptions(self) -> bool:
        """Note who wants what, and return whether anyone has subscribed to the status."""
        wants_status = False
        # XPUB reports every subscription to a prefix, but only the last unsubscription.
        for message in read_parts(self.socket, SUBSCRIPTIONS_AT_ONCE):
            kind, prefix = message[:1], message[1:]
            if kind == b"\x00":
                self.watched.discard(prefix)
            elif kind == b"\x01":
                wants_status |= STATUS.startswith(prefix)
                if ESTIMATE.startswith(prefix) or prefix.startswith(ESTIMATE):
                    self._snapshot_prefixes.add(prefix)
                if prefix.startswith((FRAME, DETAIL)) and len(self.watched) < MAX_WATCHED:
                    self.watched.add(prefix)
        if len(self._snapshot_prefixes) > MAX_SNAPSHOT_PREFIXES:
            self._snapshot_prefixes = {ESTIMATE}
        self.frame_prefixes = tuple(prefix for prefix in self.watched if prefix.startswith(FRAME))
        self._detail_prefixes = tuple(prefix for prefix in self.watched if prefix.startswith(DETAIL))
        return wants_status

    def send_estimates(self, estimates: list[Estimate]) -> None:
        # Sent in one quick run, they wake ZeroMQ's thread once and not each time, which is a system call.
        topics = [f"estimate/{each.source}/{each.track}/".encode() for each in estimates]
        bodies, send = list(map(self._encode, estimates)), self._send
        for topic, body in zip(topics, bodies, strict=True):
            send(topic, MORE)
            send(body)
        self.sent += len(estimates)

    def send_snapshots(self, current: Callable[[], Iterable[Estimate]]) -> None:
        """Send the current estimates that new subscribers asked for, if the budget allows."""
        if self.snapshots_due <= (started := monotonic()):
            prefixes, self._snapshot_prefixes = tuple(self._snapshot_prefixes), set()
            self.send_estimates(
                [each for each in current() if track_topic(ESTIMATE, each).startswith(prefixes)]
            )
            self._snapshot_budget.spend(started)

    def send_details(self, estimates: list[Estimate], find: Callable[[str, str, int], Detail | None]) -> None:
        """Send a detail for each of these estimates whose track is watched, while the budget lasts."""
        for estimate in estimates if self._detail_prefixes else ():
            if self._detail_budget.opens > (started := monotonic()):
                return
            topic = track_topic(DETAIL, estimate)
            if not estimate.final and topic.startswith(self._detail_prefixes):
                # An action that does not loop is recognised only after its end, so its path lies further back.
                samples = FINISHED_SAMPLES if estimate.phase == 1 else RECENT_SAMPLES
                if detail := find(estimate.source, estimate.track, samples):
                    self.send(topic, self._encode(detail))
                self._detail_budget.spend(started)

    def send_frames(self, frames: Iterable[tuple[str, Frame]]) -> None:
        """Repeat the frames of the sources that are watched."""
        for source, frame in frames if self.frame_prefixes else ():
            if (topic := f"frame/{source}/".encode()).startswith(self.frame_prefixes):
                self.send(topic, self._encode(frame))

    def send_status(self, status: Status) -> None:
        self.send(STATUS, self._encode(status))

    def send(self, topic: bytes, body: bytes) -> None:
        self._send(topic, MORE)
        self._send(body)

    def close(self) -> None:
        self.socket.close(round(LINGER_SECONDS * 1000))
