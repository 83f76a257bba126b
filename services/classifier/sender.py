"""The socket that estimates go out by, and who is subscribed to what.

Two kinds of message are sent only on request: snapshots, which are the current estimates for a consumer that
has just joined, and tracks' details. Each costs time in proportion to the tracks, and anyone can ask. So each
has a budget of the service's time, and when that is spent a snapshot waits and a detail is left out.

ZeroMQ bounds a consumer's queue in messages, which is enough for estimates, but frames and details can be large.
It does not say how much is queued, so the bytes sent while a consumer's connection is full are counted here,
and a consumer that is too far behind is disconnected, which frees its queue.
"""

import logging
import math
import select
import socket
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from time import monotonic

import msgspec
import zmq

from streamstyle.limits import MAX_TRACKS
from streamstyle.messages import Detail, Estimate, Frame
from streamstyle.transport.keys import ServerKeys
from streamstyle.transport.sockets import MORE, NO_WAIT, Context, bind, fast_send, open_socket
from streamstyle.transport.status import SourceClocks, Status
from streamstyle.transport.topics import DETAIL, ESTIMATE, FRAME, SOURCES, STATUS, track_topic

from .sources import Source

log = logging.getLogger(__name__)

QUEUE = MAX_TRACKS + 10_000  # messages for each consumer: every track can close at once
STALL_SECONDS = 60  # a consumer that reads nothing for this long is dropped with its queue; it reconnects
LINGER_SECONDS = 0.6  # on the way out, for the final estimates to leave
MAX_SUBSCRIPTION_BYTES = 2048  # the longest topic is about half of this
SMALL_BYTES = 512  # of each message; QUEUE bounds these, at 30 MB
MAX_BACKLOG_BYTES = 32 << 20  # for each consumer, beyond the small bytes
CHECK_BYTES = 1 << 20  # sent between looks at the consumers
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


class Prefixes:
    """A set of topic prefixes, which is as quick to match against with thousands as with one."""

    def __init__(self) -> None:
        self.all: set[bytes] = set()
        self._lengths: set[int] = set()

    def add(self, prefix: bytes) -> None:
        self.all.add(prefix)
        self._lengths.add(len(prefix))

    def matches(self, topic: bytes) -> bool:
        return any(topic[:length] in self.all for length in self._lengths)


class Backlogs:
    """The bytes that may be queued for each consumer of large messages, by its connection's descriptor."""

    def __init__(self, endpoint: str) -> None:
        self._endpoint = endpoint
        self._bytes: dict[int, int] = {}
        self._unchecked = 0

    def watch(self, descriptor: int) -> None:
        if descriptor >= 0:
            self._bytes.setdefault(descriptor, 0)

    def add(self, size: int) -> None:
        self._unchecked += size
        if self._unchecked < CHECK_BYTES:
            return
        poll = select.poll()
        for descriptor in self._bytes:
            poll.register(descriptor, select.POLLOUT)
        has_room = dict(poll.poll(0))  # or has closed
        for descriptor, before in self._bytes.items():
            # A slow consumer's connection has room now and then, so that does not clear its backlog at once.
            self._bytes[descriptor] = before // 2 if descriptor in has_room else before + self._unchecked
            if self._bytes[descriptor] > MAX_BACKLOG_BYTES:
                self._bytes[descriptor] = 0
                self._disconnect(descriptor)
        self._unchecked = 0

    def _disconnect(self, descriptor: int) -> None:
        """End a connection, unless its descriptor has since passed to something that is not a consumer."""
        with suppress(OSError):
            connection = socket.socket(fileno=descriptor)
            try:
                address = connection.getsockname()
                if self._endpoint.endswith(
                    f":{address[1]}" if isinstance(address, tuple) else f"//{address}"
                ):
                    connection.shutdown(socket.SHUT_RDWR)
                    log.warning("disconnected a consumer that was too far behind with frames or details")
            finally:
                connection.detach()  # it is ZeroMQ's to close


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
        self.watched_frames, self.watched_details, self.watched_clocks = Prefixes(), Prefixes(), Prefixes()
        self.watched = {
            FRAME: self.watched_frames,
            DETAIL: self.watched_details,
            SOURCES: self.watched_clocks,
        }
        self._backlogs = Backlogs(self.endpoint)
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
        with suppress(zmq.Again):
            for _ in range(SUBSCRIPTIONS_AT_ONCE):
                wants_status |= self._note(self.socket.recv(NO_WAIT, copy=False))
        if len(self._snapshot_prefixes) > MAX_SNAPSHOT_PREFIXES:
            self._snapshot_prefixes = {ESTIMATE}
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
        for estimate in estimates if self.watched_details.all else ():
            if self._detail_budget.opens > (started := monotonic()):
                return
            topic = track_topic(DETAIL, estimate)
            if not estimate.final and self.watched_details.matches(topic):
                # An action that does not loop is recognised only after its end, so its path lies further back.
                samples = FINISHED_SAMPLES if estimate.phase == 1 else RECENT_SAMPLES
                if detail := find(estimate.source, estimate.track, samples):
                    self.send(topic, self._encode(detail))
                self._detail_budget.spend(started)

    def send_frames(self, frames: Iterable[tuple[str, Frame]]) -> None:
        """Repeat the frames of the sources that are watched."""
        for source, frame in frames if self.watched_frames.all else ():
            if self.watched_frames.matches(topic := f"frame/{source}/".encode()):
                self.send(topic, self._encode(frame))

    def send_clocks(self, sources: Collection[Source]) -> None:
        if self.watched_clocks.all:
            clocks = {source.name: source.t for source in sources if source.t is not None}
            shed = tuple(source.name for source in sources if source.mode)
            self.send(SOURCES, self._encode(SourceClocks(1, clocks, shed)))

    def send_status(self, status: Status) -> None:
        self.send(STATUS, self._encode(status))

    def send(self, topic: bytes, body: bytes) -> None:
        self._send(topic, MORE)
        self._send(body)
        if len(body) > SMALL_BYTES:
            self._backlogs.add(len(body) - SMALL_BYTES)

    def close(self) -> None:
        self.socket.close(round(LINGER_SECONDS * 1000))

    def _note(self, message: zmq.Frame) -> bool:
        """Note one subscription, and return whether it takes in the status."""
        kind, prefix = message.bytes[:1], message.bytes[1:]
        if kind == b"\x00":  # XPUB reports every subscription to a prefix, but only the last unsubscription
            for watched in self.watched.values():
                watched.all.discard(prefix)
        if kind != b"\x01":
            return False
        if ESTIMATE.startswith(prefix) or prefix.startswith(ESTIMATE):
            self._snapshot_prefixes.add(prefix)
        for topic, watched in self.watched.items():
            if prefix.startswith(topic):
                watched.add(prefix)
            if prefix.startswith(topic) or topic.startswith(prefix):  # the latter gets what others turn on
                self._backlogs.watch(int(message.get(zmq.SRCFD)))
        return STATUS.startswith(prefix)
