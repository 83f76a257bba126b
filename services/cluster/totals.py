"""One status for the whole service, from its workers'."""

import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from time import monotonic

from streamstyle.transport.status import FrameCounts, ModelInfo, Status, WorkerStatus

from .door import Door
from .feed import Feed


class Totals:
    """Counts never go back: those of workers that have gone are kept."""

    def __init__(self, door: Door) -> None:
        self.began = monotonic()
        self.busy = self.lag = 0.0  # the front's own
        self.problems: dict[str, str] = {}
        self._door = door
        self._instance = secrets.token_hex(8)
        self._models: tuple[ModelInfo, ...] = ()
        self._past = FrameCounts()
        self._past_refused = 0
        self._restarts: Counter[int] = Counter()

    def retire(self, slot: int, feed: Feed, is_lost: bool) -> None:
        """Whatever the worker was sent and never reported on is lost."""
        counts = feed.status.frames if feed.status else FrameCounts()
        reported = counts.taken + counts.skipped + counts.ends + sum(counts.rejected.values())
        unreported = FrameCounts(lost=max(0, self._door.lanes[slot].sent - reported))
        self._past = _added([self._past, counts, unreported])
        self._past_refused += feed.status.refused_people if feed.status else 0
        self._restarts[slot] += is_lost
        self._note_gaps([feed])

    def describe(self, feeds: Sequence[Feed | None], estimates: int, is_serving: bool) -> Status:
        now, door = monotonic(), self._door
        statuses = [feed.status for feed in feeds if feed and feed.status]
        fresh = [feed.status for feed in feeds if feed and feed.status and feed.is_answering(now)]
        workers = tuple(self._describe_worker(slot, feed, now) for slot, feed in enumerate(feeds))
        self._models = fresh[0].models if fresh else self._models
        self._note_gaps(filter(None, feeds))
        if door.has_overflowed:
            self.problems["door"] = "recorded frames were skipped while a worker was stalled"
        problems = [*self.problems.values(), *(problem for each in fresh for problem in each.problems)]
        if is_serving:
            problems += [
                f"worker {worker.slot} is not answering" for worker in workers if not worker.answering
            ]
        at_door = FrameCounts(rejected=door.rejected, skipped=sum(lane.skipped for lane in door.lanes))
        return Status(
            v=1,
            models=self._models,
            sources=sum(each.sources for each in statuses),
            tracks=sum(each.tracks for each in statuses),
            lag=round(self.lag + max((each.lag for each in fresh), default=0.0), 6),
            frames=_added([self._past, at_door, *(each.frames for each in statuses)]),
            instance=self._instance,
            uptime=round(now - self.began, 3),
            busy=round(max([self.busy, *(each.busy for each in fresh)]), 3),
            estimates=estimates,
            thinned=sum(each.thinned for each in statuses),
            set_aside=sum(each.set_aside for each in statuses),
            refused_people=self._past_refused + sum(each.refused_people for each in statuses),
            problems=tuple(problems),
            workers=workers,
        )

    def _describe_worker(self, slot: int, feed: Feed | None, now: float) -> WorkerStatus:
        if not feed or not (status := feed.status):
            return WorkerStatus(slot, self._restarts[slot])
        place = feed.address.node, feed.address.pid
        return WorkerStatus(
            slot,
            self._restarts[slot],
            feed.is_answering(now),
            *place,
            status.sources,
            status.tracks,
            status.busy,
        )

    def _note_gaps(self, feeds: Iterable[Feed]) -> None:
        if any(feed.missed_frames for feed in feeds):
            self.problems["gaps"] = "the recording has gaps: the front did not keep up with a worker"


def _added(counts: Sequence[FrameCounts]) -> FrameCounts:
    return FrameCounts(
        taken=sum(each.taken for each in counts),
        rejected=dict(sum((Counter(each.rejected) for each in counts), Counter())),
        lost=sum(each.lost for each in counts),
        skipped=sum(each.skipped for each in counts),
        ends=sum(each.ends for each in counts),
    )
