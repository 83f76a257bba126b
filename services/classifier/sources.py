"""The service's open sources, and what is wrong with any of them.

A source is a topic on one connection. When a second connection sends under a name that is in use, it is either
the same tracker, which has reconnected, or another one. If the first connection has closed or fallen silent,
the newcomer carries its source on. Otherwise the two are kept apart: the newcomer becomes `name~2`, and the
status says so. A live newcomer gets the plain name once the first has gone.
"""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count, cycle

from streamstyle.errors import InputError
from streamstyle.limits import MAX_NAME_LENGTH, MAX_SOURCES
from streamstyle.transport.topics import POSE, topic_source

from .batches import split_key
from .clocks import ClockCheck

log = logging.getLogger(__name__)

FULL, THINNED, SHED = 0, 1, 2  # a source's mode under overload
MAX_GAP = 1_000_000  # a longer leap in `seq` is a new counter, not a loss
GONE_SECONDS = 2.0  # of silence, after which a live source's name may pass to another connection
QUEUED_SECONDS = 0.05  # a source heard this recently may have frames queued, though its connection has closed
FAULT_SECONDS = 10.0  # for which a fault stays in the status after it was last seen
MAX_FAULTS = 20  # in the status

_staggers = cycle((0.0, 0.4, 0.8, 0.2, 0.6))


@dataclass(slots=True, eq=False)
class Source:
    """What the service knows of a source beyond what the engine does: its timing, losses and cost."""

    name: str
    admitted: float  # when it began, or was last taken back
    key: bytes = b""
    rival: "Source | None" = None  # the source that had the name which this one asked for
    # Written for each message.
    heard: float = 0.0
    t: float | None = None
    recorded: bool | None = None
    next_seq: int | None = None
    load: int = 0  # a running total of bytes, as a measure of work
    # Written now and then.
    clock: ClockCheck = field(default_factory=ClockCheck)
    size: int = 0  # while shed: of the last message that was looked into
    lost: int = 0
    rejected_at: int | None = None  # `next_seq` when the last messages were rejected, and how many
    rejected: int = 0
    mode: int = FULL
    slot: float = math.nan  # while thinned: the interval of stream time that last had a frame taken
    stagger: float = field(default_factory=_staggers.__next__)  # of those intervals
    # Written when the sources are sampled.
    baseline: float = math.inf  # the least of (time read - t) lately: the lag is what comes on top
    lag: float = 0.0
    sampled_t: float = -math.inf
    sampled_seq: int = 0
    sampled_load: int = 0
    sampled_lost: int = 0
    ticked_load: int = 0
    quiet: float = 0.0  # seconds

    def note_rejection(self) -> None:
        self.rejected = self.rejected + 1 if self.rejected_at == self.next_seq else 1
        self.rejected_at = self.next_seq

    def count_gap(self, seq: int) -> int:
        """The frames lost before this one. Those that came and were rejected are not lost."""
        if self.next_seq is None or not 0 < seq - self.next_seq <= MAX_GAP:
            return 0
        gap = max(0, seq - self.next_seq - (self.rejected if self.rejected_at == self.next_seq else 0))
        self.lost += gap
        return gap


class Sources:
    """`closed_at` gives the time at which a connection was last seen to close."""

    def __init__(self, closed_at: Callable[[int], float]) -> None:
        self.by_key: dict[bytes, Source] = {}
        self._by_name: dict[str, Source] = {}
        self._closed_at = closed_at
        self._faults: dict[tuple[str, str], tuple[str, float]] = {}  # by name and kind: the cause, and when
        self._unlisted_at = -math.inf

    def admit(self, key: bytes, now: float) -> Source:
        """The source of a key that has none yet."""
        name = topic_source(POSE, split_key(key)[0])
        source = holder = self._by_name.get(name)
        if source and self._is_gone(source, now):
            self.remove(source)
        elif len(self.by_key) >= MAX_SOURCES:
            raise InputError(f"the service already has {MAX_SOURCES} sources", "too_many_sources")
        else:
            source = Source(self._free_name(name) if holder else name, now, rival=holder)
        source.key = key
        self.by_key[key] = self._by_name[source.name] = source
        return source

    def remove(self, source: Source) -> None:
        del self.by_key[source.key], self._by_name[source.name]

    def due_to_close(self, silence: float, now: float) -> list[Source]:
        """The silent sources, and the live ones whose next frame can have the name that they asked for."""
        return [
            source
            for source in self.by_key.values()
            if source.quiet >= silence
            or (source.rival and not source.recorded and self._has_left(source.rival, now))
        ]

    def note_rival(self, source: Source, now: float) -> None:
        if source.rival:
            cause = f"two trackers send under this name, so the second is published as {source.name!r}"
            self.note_fault(source.rival.name, source.name, cause, now)

    def note_fault(self, name: str, kind: str, cause: str, now: float) -> None:
        """Name a source in the status for a while. A later fault of the same kind replaces this one."""
        if (name, kind) not in self._faults:
            if len(self._faults) >= MAX_FAULTS:
                self._unlisted_at = now
                return
            log.warning("a source is at fault", extra={"source": name, "cause": cause})
        self._faults[name, kind] = cause, now

    def problems(self, now: float) -> list[str]:
        """The faults of the last few seconds, as sentences for the status."""
        since = now - FAULT_SECONDS
        for source in self.by_key.values():
            if source.rival and source.t is not None and source.heard > since:
                self.note_rival(source, source.heard)
        self._faults = {key: fault for key, fault in self._faults.items() if fault[1] > since}
        listed = [f"source {name!r}: {cause}" for (name, _), (cause, _) in self._faults.items()]
        return [*listed, "more sources are at fault than are listed"] if self._unlisted_at > since else listed

    def _is_gone(self, source: Source, now: float) -> bool:
        if self._closed_at(split_key(source.key)[1]) >= source.heard:
            return now - source.heard > QUEUED_SECONDS
        return not source.recorded and now - source.heard > GONE_SECONDS

    def _has_left(self, rival: Source, now: float) -> bool:
        is_open = self._by_name.get(rival.name) is rival
        return now - rival.heard > GONE_SECONDS and (not is_open or self._is_gone(rival, now))

    def _free_name(self, name: str) -> str:
        names = (name[: MAX_NAME_LENGTH - len(f"~{number}")] + f"~{number}" for number in count(2))
        return next(each for each in names if each not in self._by_name)
