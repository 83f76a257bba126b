"""The front's sockets, which make several workers look like one service. Nothing here knows of Ray.

Frames go in through the router, and each worker's messages come out through a relay. For a status, the proxy
asks every worker for its own and adds up the answers, so a status follows the estimates of the frames that it
counts. The counts of workers that have gone are kept, so totals never go back.
"""

import math
from collections import Counter
from collections.abc import Sequence
from time import monotonic
from typing import cast

import zmq

from streamstyle.engine.naming import TrackNames
from streamstyle.formats.recording import Batch
from streamstyle.model.file import load_models
from streamstyle.model.model import Model, main_classes
from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.status import FrameCounts, ModelInfo, Status, WorkerStatus

from ..classifier.lifecycle import TICK_SECONDS, BaseService
from ..classifier.settings import Settings
from .plan import Address, Models
from .relay import Copies, Relay
from .router import Router

ANSWER_SECONDS = 0.2  # how long a status waits for a slow worker's part in it
ROUTER_SECONDS = 0.05  # the longest that frames wait for estimates, which go first
FINISH_SECONDS = 0.6  # for the workers' final estimates; after that the proxy closes their tracks itself


class Proxy(BaseService[list[Model]]):
    def __init__(self, settings: Settings, workers: int) -> None:
        self.relays: list[Relay | None] = [None] * workers
        self.used_names = [TrackNames() for _ in range(workers)]
        self.public_key, self._secret_key = zmq.curve_keypair()  # for the workers, and for this run alone
        self.is_open = self._takes_frames = self._is_finished = self._wants_status = False
        self._status_due = math.inf  # finite while the workers have been asked for theirs
        self._routed_at = self._lag = 0.0
        self._serving: tuple[ModelInfo, ...] = ()
        self._past, self._past_refused = FrameCounts(), 0
        self._restarts: Counter[int] = Counter()
        super().__init__(settings, io_threads=1 + workers // 4)  # encryption is done there

    def load(self) -> list[Model]:
        models = load_models(self.settings.models)
        main_classes(models)  # refuses too many
        return models

    def prepare(self, loaded: list[Model]) -> None:
        self.models = Models(0, loaded)
        self.router = Router(self.receiver, len(self.relays))
        self._copies: Copies | None = [] if self.recording else None

    def switch_to(self, loaded: list[Model]) -> None:
        self.models = Models(self.models.generation + 1, loaded)

    def start(self) -> None:
        """Let trackers in and answer consumers. Until now, the trackers have kept their frames."""
        self.receiver.open(self.settings.frames)
        self.is_open = self._takes_frames = True
        self.began = monotonic()
        super().start()

    def is_attached(self, slot: int) -> bool:
        relay = self.relays[slot]
        return bool(relay and relay.status and self.router.queues[slot].is_open)

    def attach(self, slot: int, address: Address) -> None:
        keys = ClientKeys(self.public_key, self._secret_key, address.key) if address.key else None
        self.relays[slot] = Relay(
            self.context, address, keys, self.sender, self._copies, self.used_names[slot]
        )
        self.router.queues[slot].connect(self.context, address.frames, keys)

    def detach(self, slot: int) -> int:
        """Let go of a worker, and return the number of tracks that this closes."""
        relay, self.relays[slot] = self.relays[slot], None
        if not relay:
            return 0
        closed, queue = relay.close(), self.router.queues[slot]
        self._record([relay])
        counts = relay.status.frames if relay.status else FrameCounts()
        reported = counts.taken + counts.skipped + counts.ends + sum(counts.rejected.values())
        self._past = _added([self._past, counts, FrameCounts(lost=max(0, queue.sent - reported))])
        self._past_refused += relay.status.refused_people if relay.status else 0
        self._restarts[slot] += not self._is_finished
        queue.disconnect()
        return closed

    def turn(self, timeout: float = math.inf) -> None:
        router, now = self.router, monotonic()
        sockets = [relay.socket for relay in self.relays if relay]
        if self.is_open and self._status_due == math.inf:  # a newcomer's status must not be under way already
            sockets.append(self.sender.socket)
        if self._takes_frames and not router.is_paused(now):
            sockets.append(self.receiver.socket)
        due = self._status_due
        if self.is_open and due == math.inf:
            due = now if self._wants_status else self.sender.snapshots_due
        ready = self.wait(sockets, min(timeout, due - now, router.next_work(now)))

        relays, now = [relay for relay in self.relays if relay], monotonic()
        heard = [relay for relay in relays if relay.socket in ready]
        for relay in heard:
            relay.pass_on()
        self._record(heard)
        if all(relay.is_drained for relay in heard) or now > self._routed_at + ROUTER_SECONDS:
            self._routed_at = now
            router.step(now, may_read=self.receiver.socket in ready)
        if self.sender.socket in ready:
            self._wants_status |= self.sender.read_subscriptions()
            for relay in relays:
                relay.copy_subscriptions()
        if now >= self.ticked + TICK_SECONDS:
            self.tick(now)
            self._lag, self._wants_status = router.take_lag(), True
        if self.is_open:
            self._report(relays, now)

    def has_queued_frames(self) -> bool:
        return any(queue.waiting_bytes for queue in self.router.queues) or super().has_queued_frames()

    def finish(self) -> None:
        self._takes_frames = False
        deadline = monotonic() + FINISH_SECONDS
        while monotonic() < deadline and any(relay and not relay.has_finished for relay in self.relays):
            self.turn(0.01)
        self._is_finished = True
        for slot, queue in enumerate(self.router.queues):
            self.detach(slot)
            queue.abandon()

    def describe(self) -> Status:
        now, router = monotonic(), self.router
        statuses = [relay.status for relay in self.relays if relay and relay.status]
        fresh = [relay.status for relay in self.relays if relay and relay.status and relay.is_answering(now)]
        workers = tuple(self._describe_worker(slot, now) for slot in range(len(self.relays)))
        self._serving = fresh[0].models if fresh else self._serving
        if router.has_overflowed:
            self.problems["router"] = "recorded frames were skipped while a worker was stalled"
        problems = [*self.problems.values(), *(problem for each in fresh for problem in each.problems)]
        if not self._is_finished:
            problems += [f"worker {each.slot} is not answering" for each in workers if not each.answering]
        skipped = sum(queue.skipped for queue in router.queues)
        own = FrameCounts(rejected=self.receiver.rejections.counts, skipped=skipped)
        return Status(
            v=1,
            models=self._serving,
            sources=sum(each.sources for each in statuses),
            tracks=sum(each.tracks for each in statuses),
            lag=round(self._lag + max((each.lag for each in fresh), default=0.0), 6),
            frames=_added([self._past, own, *(each.frames for each in statuses)]),
            instance=self.instance,
            uptime=round(now - self.began, 3),
            busy=round(max([self.busy, *(each.busy for each in fresh)]), 3),
            estimates=self.sender.sent,
            thinned=sum(each.thinned for each in statuses),
            set_aside=sum(each.set_aside for each in statuses),
            refused_people=self._past_refused + sum(each.refused_people for each in statuses),
            problems=tuple(problems),
            workers=workers,
            rejections=sum((each.rejections for each in fresh), self.receiver.rejections.recent),
        )

    def _describe_worker(self, slot: int, now: float) -> WorkerStatus:
        relay, restarts = self.relays[slot], self._restarts[slot]
        if not relay or not (status := relay.status):
            return WorkerStatus(slot, restarts)
        place = relay.address.node, relay.address.pid
        return WorkerStatus(
            slot, restarts, relay.is_answering(now), *place, status.sources, status.tracks, status.busy
        )

    def _report(self, relays: list[Relay], now: float) -> None:
        """Send the status once the workers have answered, and then snapshots. Ask again if one is wanted."""
        if self._status_due < math.inf:
            if now < self._status_due and any(relay.owes_status for relay in relays):
                return
            self._status_due = math.inf
            self.send_status()
        elif self._wants_status:
            asked = [relay.ask_for_status(now) for relay in relays]
            self._wants_status, self._status_due = False, now + ANSWER_SECONDS * any(asked)
            return
        self.sender.send_snapshots(lambda: [each for relay in relays for each in relay.current()])

    def _record(self, relays: list[Relay]) -> None:
        if self._copies:
            self.record(cast(Batch, self._copies))  # the frames are packed already
            self._copies.clear()
        if any(relay.missed_frames for relay in relays):
            self.problems["gaps"] = "the recording has gaps: the front did not keep up with a worker"


def _added(counts: Sequence[FrameCounts]) -> FrameCounts:
    return FrameCounts(
        taken=sum(each.taken for each in counts),
        rejected=dict(sum((Counter(each.rejected) for each in counts), Counter())),
        lost=sum(each.lost for each in counts),
        skipped=sum(each.skipped for each in counts),
        ends=sum(each.ends for each in counts),
    )
