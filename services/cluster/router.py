"""The router hashes each message's topic to a worker's queue, and passes the body on unread. It sends the
message's key in place of its topic, so that the worker can tell trackers' connections apart.

Only a full queue makes it look closer. Recorded frames must then wait, and their sender be slowed, but ZeroMQ
cannot pause one connection alone. It does serve connections in turn, though. So the router throttles: it reads
a few messages at a time, and pauses as soon as none of them is live. Live connections stay empty, while the
others' queues fill and hold their senders back.
"""

import logging
import math
from collections import Counter, deque
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple
from zlib import crc32

import zmq

from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.sockets import MORE, Context, Socket, connect, fast_send, open_socket

from ..classifier.batches import SUFFIX_BYTES
from ..classifier.decoder import envelope_of
from ..classifier.receiver import Receiver
from .plan import HOP_BUFFER

log = logging.getLogger(__name__)

# Bytes waiting in all queues. A worker that is merely busy makes the router throttle at once; for one that has
# stalled, the router goes on at full speed up to FREE_BYTES, so that a restart slows no other stream.
FREE_BYTES = 64 << 20
MAX_BYTES = 256 << 20
THROTTLED_BATCH, PAUSE_SECONDS = 16, 0.01  # messages, and the pause after them
RETRY_SECONDS = 0.001  # ZeroMQ does not say when a queue has room again
STALE_SECONDS = 0.5  # a live frame that has waited this long is skipped
STALL_SECONDS = 0.1  # a queue that has taken nothing for this long is not worth waiting for
OVERHEAD = 200  # bytes that Python needs to hold a message


class Waiting(NamedTuple):
    key: bytes
    body: bytes
    since: float
    must_arrive: bool

    @property
    def size(self) -> int:
        return len(self.key) + len(self.body) + OVERHEAD


class WorkerQueue:
    """The connection to one worker, and the frames that wait while it is full or closed.

    Live frames go ahead of recorded ones, but never of their own source's.
    """

    def __init__(self) -> None:
        self.socket: Socket | None = None
        self.send: Callable[..., object] | None = None  # only while frames can go straight through
        self.sent = 0  # to the present worker
        self.skipped = self.waiting_bytes = 0
        self.longest_wait = 0.0
        self.recorded: deque[Waiting] = deque()
        self._live: deque[Waiting] = deque()
        self._recorded_keys: Counter[bytes] = Counter()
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

    def hold(self, key: bytes, body: bytes, now: float) -> None:
        if self.send:
            self.send, self._moved = None, now
        envelope = envelope_of(body)
        message = Waiting(key, body, now, bool(envelope.recorded or envelope.end))
        self.waiting_bytes += message.size
        if envelope.recorded or key in self._recorded_keys:
            self._keep(message)
        else:
            self._live.append(message)

    def flush(self, now: float) -> None:
        """Send what waits, as far as the worker takes it."""
        if self.socket and not self._send and self.socket.poll(0):  # the worker has subscribed
            self._send = fast_send(self.socket)
        live, recorded, keys = self._live, self.recorded, self._recorded_keys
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
            keys[first.key] -= 1
            if not keys[first.key]:
                del keys[first.key]
        self.send = self._send

    def abandon(self) -> None:
        for messages in (self._live, self.recorded):
            while messages:
                self._skip(messages.pop())
        self._recorded_keys.clear()

    def _keep(self, message: Waiting) -> None:
        self.recorded.append(message)
        self._recorded_keys[message.key] += 1

    def _skip(self, message: Waiting) -> None:
        self.waiting_bytes -= message.size
        self.skipped += 1

    def _offer(self, message: Waiting, now: float) -> bool:
        if not self._send:
            return False
        try:
            self._send(message.key, MORE)
        except zmq.Again:
            return False
        self._send(message.body)
        self.sent += 1
        self.waiting_bytes -= message.size
        self._moved = now
        return True


class Router:
    def __init__(self, receiver: Receiver, workers: int) -> None:
        self.receiver = receiver
        self.queues = [WorkerQueue() for _ in range(workers)]
        self.has_overflowed = False
        self._reads_at = -math.inf
        self._behind_since = math.inf
        self._lag = 0.0

    def is_paused(self, now: float) -> bool:
        return now < self._reads_at

    def next_work(self, now: float) -> float:
        """Seconds after which `step` has work, even if no frame comes."""
        blocked = [queue for queue in self.queues if not queue.send and (queue.waiting_bytes or queue.socket)]
        if any(queue.is_moving(now) for queue in blocked):
            return RETRY_SECONDS
        return PAUSE_SECONDS if blocked or self.is_paused(now) else math.inf

    def step(self, now: float, may_read: bool) -> None:
        """Send what waits, and route a batch unless recorded streams have to be slowed."""
        blocked = [queue for queue in self.queues if not queue.send]
        for queue in blocked:
            queue.flush(now)
        waiting = sum(queue.waiting_bytes for queue in blocked)
        is_slowed = any(queue.recorded and queue.is_moving(now) for queue in blocked)
        if is_slowed and waiting > (FREE_BYTES + MAX_BYTES) / 2:
            self._reads_at = now + PAUSE_SECONDS
        elif not is_slowed and waiting <= FREE_BYTES:
            self._reads_at = -math.inf
            if may_read:
                bodies = self._pass_on(MAX_BYTES - waiting, now)
                self._note_lag(bodies, now)
                if not self.receiver.is_drained:
                    self.receiver.adapt(len(bodies), monotonic() - now)
            else:
                self._behind_since = math.inf
        elif may_read:
            self._read_throttled(MAX_BYTES - waiting, now)

    def take_lag(self) -> float:
        """The longest that live frames waited here since the last call."""
        lag, self._lag = max(self._lag, *(queue.longest_wait for queue in self.queues)), 0.0
        for queue in self.queues:
            queue.longest_wait = 0.0
        return lag

    def _read_throttled(self, room: int, now: float) -> None:
        self._behind_since = math.inf
        bodies = self._pass_on(room, now, THROTTLED_BATCH)
        if all(envelope_of(body).recorded for body in bodies):
            self._reads_at = now + PAUSE_SECONDS

    def _pass_on(self, room: int, now: float, limit: int | None = None) -> list[bytes]:
        """Route one batch, holding up to `room` bytes of it. Each line of the loop is paid for every message."""
        keys, bodies = self.receiver.read(limit)
        queues, count = self.queues, len(self.queues)
        for key, body in zip(keys, bodies, strict=True):
            queue = queues[crc32(key[:-SUFFIX_BYTES]) % count]  # the same in every process and every release
            if send := queue.send:
                try:
                    send(key, MORE)
                except zmq.Again:
                    pass
                else:
                    send(body)
                    queue.sent += 1
                    continue
            room -= len(body)
            if room > 0:
                queue.hold(key, body, now)
            else:
                self._overflow(queue)
        return bodies

    def _overflow(self, queue: WorkerQueue) -> None:
        queue.skipped += 1
        if not self.has_overflowed:
            log.error(
                "no room is left to hold frames for a stalled worker: recorded frames are being skipped"
            )
        self.has_overflowed = True

    def _note_lag(self, bodies: list[bytes], now: float) -> None:
        """Measure how long the router has been behind with live frames, judged by one of each batch."""
        if self.receiver.is_drained or not bodies or envelope_of(bodies[-1]).recorded:
            self._behind_since = math.inf
        else:
            self._behind_since = min(self._behind_since, now)
            self._lag = max(self._lag, now - self._behind_since)
