"""The front door: it hashes each message's topic to a worker's lane, and passes the body on unread.

Only a full lane makes it look closer. Recorded frames must then wait, and their sender be slowed, but ZeroMQ
cannot pause one connection alone. It does serve connections in turn, though. So the door trickles: it reads a
few messages at a time, and rests as soon as none of them is live. Live connections stay empty, while the
others' queues fill and hold their senders back.
"""

import logging
import math
from time import monotonic
from zlib import crc32

import zmq

from streamstyle.transport.sockets import MORE

from ..classifier.inlet import Inlet
from ..classifier.rejections import Rejections
from .lane import Lane, envelope_of

log = logging.getLogger(__name__)

# Bytes waiting in all lanes. A worker that is merely busy makes the door trickle at once; for one that has
# stalled, the door goes on at full speed up to FREE_BYTES, so that a restart slows no other stream.
FREE_BYTES = 64 << 20
MAX_BYTES = 256 << 20
TRICKLE, REST_SECONDS = 16, 0.01  # messages, and the pause after them
RETRY_SECONDS = 0.001  # ZeroMQ does not say when a lane has room again


class Door:
    def __init__(self, inlet: Inlet, workers: int) -> None:
        self.inlet = inlet
        self.lanes = [Lane() for _ in range(workers)]
        self.rejected: dict[str, int] = {}
        self.rejections = Rejections(self.rejected)
        self.has_overflowed = False
        self._reads_at = -math.inf
        self._behind_since = math.inf
        self._lag = 0.0

    def is_empty(self) -> bool:
        return not any(lane.waiting_bytes for lane in self.lanes) and not self.inlet.socket.poll(10)

    def is_resting(self, now: float) -> bool:
        return now < self._reads_at

    def patience(self, now: float) -> float:
        """Seconds after which `step` has work, even if no frame comes."""
        blocked = [lane for lane in self.lanes if not lane.send and (lane.waiting_bytes or lane.socket)]
        if any(lane.is_moving(now) for lane in blocked):
            return RETRY_SECONDS
        return REST_SECONDS if blocked or self.is_resting(now) else math.inf

    def step(self, now: float, may_read: bool) -> None:
        blocked = [lane for lane in self.lanes if not lane.send]
        for lane in blocked:
            lane.flush(now)
        waiting = sum(lane.waiting_bytes for lane in blocked)
        is_slowed = any(lane.recorded and lane.is_moving(now) for lane in blocked)
        if is_slowed and waiting > (FREE_BYTES + MAX_BYTES) / 2:
            self._reads_at = now + REST_SECONDS
        elif not is_slowed and waiting <= FREE_BYTES:
            self._reads_at = -math.inf
            if may_read:
                self._note_lag(self._pass_on(MAX_BYTES - waiting, now), now)
                if not self.inlet.is_drained:
                    self.inlet.adapt(monotonic() - now)
            else:
                self._behind_since = math.inf
        elif may_read:
            self._trickle(MAX_BYTES - waiting, now)

    def take_lag(self) -> float:
        """The longest that live frames waited here since the last call."""
        lag, self._lag = max(self._lag, *(lane.longest_wait for lane in self.lanes)), 0.0
        for lane in self.lanes:
            lane.longest_wait = 0.0
        return lag

    def _trickle(self, room: int, now: float) -> None:
        self._behind_since = math.inf
        self.inlet._limit = TRICKLE
        bodies = self._pass_on(room, now)
        if all(envelope_of(body).recorded for body in bodies):
            self._reads_at = now + REST_SECONDS

    def _pass_on(self, room: int, now: float) -> list[bytes]:
        """The hot loop: each line here is paid for every message."""
        topics, bodies = self.inlet.read(self.rejections.add)
        lanes, count = self.lanes, len(self.lanes)
        for topic, body in zip(topics, bodies, strict=True):
            lane = lanes[crc32(topic) % count]  # `slot_of`, without the call
            if send := lane.send:
                try:
                    send(topic, MORE)
                except zmq.Again:
                    pass
                else:
                    send(body)
                    lane.sent += 1
                    continue
            room -= len(body)
            if room > 0:
                lane.hold(topic, body, now)
            else:
                self._overflow(lane)
        return bodies

    def _overflow(self, lane: Lane) -> None:
        lane.skipped += 1
        if not self.has_overflowed:
            log.error(
                "no room is left to hold frames for a stalled worker: recorded frames are being skipped"
            )
        self.has_overflowed = True

    def _note_lag(self, bodies: list[bytes], now: float) -> None:
        """How long the door has been behind with live frames, judged by one of each batch."""
        if self.inlet.is_drained or not bodies or envelope_of(bodies[-1]).recorded:
            self._behind_since = math.inf
        else:
            self._behind_since = min(self._behind_since, now)
            self._lag = max(self._lag, now - self._behind_since)
