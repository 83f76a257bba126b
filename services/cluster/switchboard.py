"""All of the front's sockets: frames in through the door, and workers' messages out as one service's.

It knows nothing of Ray, and belongs to one thread.
"""

import logging
import math
from contextlib import ExitStack, closing
from time import monotonic
from typing import Any, cast

import zmq

from streamstyle.formats.recording import Batch, RecordingWriter
from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.sockets import READABLE, Context, bind
from streamstyle.transport.topics import ESTIMATE

from ..classifier.extras import Allowance
from ..classifier.inlet import Inlet
from ..classifier.outlet import Outlet
from ..classifier.service import LINGER_SECONDS, TICK_SECONDS
from ..classifier.settings import Settings
from .door import Door
from .feed import Copies, Feed
from .plan import Address
from .totals import Totals

log = logging.getLogger(__name__)

ANSWER_SECONDS = 0.2  # how long a status waits for a slow worker's part in it
MAX_JOINERS = 64  # past it, everything is quicker to send than to sift
DOOR_SECONDS = 0.05  # the longest that frames wait for estimates, which go first


class Switchboard:
    def __init__(self, settings: Settings, workers: int, stack: ExitStack) -> None:
        self._context: Context = zmq.Context()
        self._context.set(zmq.IO_THREADS, 1 + workers // 4)  # encryption is done there
        stack.callback(self._context.destroy)
        if settings.keys:
            from streamstyle.transport.gate import Gate

            stack.enter_context(closing(Gate(self._context, settings.keys.allowed)))
        self.outlet = Outlet(self._context, settings.estimates, settings.keys)
        stack.callback(self.outlet.socket.close, round(LINGER_SECONDS * 1000))
        inlet = stack.enter_context(closing(Inlet(self._context, None, (), settings.keys)))
        self.door, self._frames = Door(inlet, workers), settings.frames
        self._recording: RecordingWriter | None = None
        if settings.record:
            self._recording = stack.enter_context(closing(RecordingWriter(settings.record)))
        self._copies: Copies | None = [] if self._recording else None
        self.public_key, self._secret_key = zmq.curve_keypair()  # for the hops, and for this run alone
        self.feeds: list[Feed | None] = [None] * workers
        self.takes_frames = self._is_open = False
        self._totals = Totals(self.door)
        self._ticked = self._door_stepped = monotonic()
        self._idle = 0.0
        self._status_due = math.inf  # finite while the workers have been asked for theirs
        self._wants_status = False
        # Prefixes that are owed the current estimates: after the status to come, and after the one under way.
        self._joiners: set[bytes] = set()
        self._welcomed: set[bytes] = set()
        self._repeats = Allowance(0.1)
        self.status = self._totals.describe(self.feeds, 0, is_serving=True)

    def is_attached(self, slot: int) -> bool:
        feed = self.feeds[slot]
        return bool(feed and feed.status and self.door.lanes[slot].is_open)

    def attach(self, slot: int, address: Address) -> None:
        keys = ClientKeys(self.public_key, self._secret_key, address.key) if address.key else None
        self.feeds[slot] = Feed(self._context, address, keys, self.outlet, self._copies)
        self.door.lanes[slot].connect(self._context, address.frames, keys)

    def detach(self, slot: int, is_lost: bool = True) -> list[tuple[str, str]]:
        """Returns the sources and names of the tracks that this closes."""
        feed, self.feeds[slot] = self.feeds[slot], None
        if not feed:
            return []
        closed = feed.close()
        self._record()
        self._totals.retire(slot, feed, is_lost)
        self.door.lanes[slot].disconnect()
        return closed

    def open(self) -> None:
        """Let trackers in and welcome consumers. Until now, the trackers' frames were safe with them."""
        inlet = self.door.inlet
        inlet.open()
        inlet.endpoint = bind(inlet.socket, self._frames) if self._frames else None
        self.takes_frames = self._is_open = True
        self._totals.began = monotonic()

    def turn(self, alarm: int, patience: float = math.inf) -> bool:
        """Wait for work, and do one batch of each kind. Returns whether the alarm is ringing."""
        door, feeds, began = self.door, list(filter(None, self.feeds)), monotonic()
        watched: list[Any] = [alarm, *(feed.socket for feed in feeds)]
        if self._is_open:
            watched.append(self.outlet.socket)
        if self.takes_frames and not door.is_resting(began):
            watched.append(door.inlet.socket)
        due = min(self._ticked + TICK_SECONDS, self._status_due)
        wait = max(0.0, min(patience, due - began, door.patience(began)))
        ready = {
            item for item, _ in zmq.zmq_poll([(each, READABLE) for each in watched], math.ceil(wait * 1000))
        }
        now = monotonic()
        self._idle += now - began if wait else 0.0
        is_behind = False
        for feed in feeds:
            if feed.socket in ready:
                feed.pass_on()
                is_behind |= not feed.is_drained
        self._record()
        if not is_behind or now > self._door_stepped + DOOR_SECONDS:
            self._door_stepped = now
            door.step(now, may_read=self.takes_frames and door.inlet.socket in ready)
        if self.outlet.socket in ready:
            self._greet(feeds)
        if now >= self._ticked + TICK_SECONDS:
            self._tick(now)
        if self._is_open:
            self._report(feeds, now)
        return alarm in ready

    def close(self) -> None:
        for slot, lane in enumerate(self.door.lanes):
            self.detach(slot, is_lost=False)
            lane.abandon()
        self._send_status(is_serving=False)

    def _greet(self, feeds: list[Feed]) -> None:
        joiners = self.outlet.read_subscriptions()
        for feed in feeds:
            feed.follow_outlet()
        self._wants_status |= joiners.status
        self._joiners |= joiners.estimates
        if len(self._joiners) + len(self._welcomed) > MAX_JOINERS:
            self._welcomed = set()
            self._joiners = {ESTIMATE}

    def _tick(self, now: float) -> None:
        self._totals.busy = max(0.0, 1 - self._idle / (now - self._ticked))
        self._totals.lag = self.door.take_lag()
        self._ticked, self._idle, self._wants_status = now, 0.0, True
        self.door.rejections.tick(now)
        self.door.inlet.redial()

    def _report(self, feeds: list[Feed], now: float) -> None:
        """Each status is made of fresh answers, so it follows the estimates of the frames that it counts."""
        if self._status_due < math.inf:
            if now < self._status_due and any(feed.owes_status for feed in feeds):
                return
            self._status_due = math.inf
            self._send_status()
            self._repeat_estimates(feeds)
        if self._wants_status or self._joiners:
            self._wants_status, self._status_due = False, now
            self._welcomed |= self._joiners
            self._joiners = set()
            for feed in feeds:
                feed.owes_status = feed.is_answering(now)
                if feed.owes_status:
                    feed.ask_for_status()
                    self._status_due = now + ANSWER_SECONDS

    def _repeat_estimates(self, feeds: list[Feed]) -> None:
        if self._welcomed and self._repeats.opens <= (started := monotonic()):
            prefixes, self._welcomed = tuple(self._welcomed), set()
            for feed in feeds:
                feed.repeat(prefixes)
            self._repeats.spend(started)

    def _send_status(self, is_serving: bool = True) -> None:
        self.status = self._totals.describe(self.feeds, self.outlet.sent, is_serving)
        self.outlet.send_status(self.status)

    def _record(self) -> None:
        if not self._copies:
            return
        if self._recording:
            try:
                self._recording.write(cast(Batch, self._copies))  # the frames are packed already
            except OSError as error:
                self._totals.problems["recording"] = f"recording has stopped: {error.strerror}"
                log.error(
                    "recording has stopped", extra={"file": self._recording.path, "cause": error.strerror}
                )
                self._recording = None
        self._copies.clear()
