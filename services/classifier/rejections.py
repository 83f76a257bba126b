"""Counts bad messages, and logs enough of them to find the sender."""

import logging
from time import monotonic

from streamstyle.errors import InputError
from streamstyle.limits import MAX_NAME_LENGTH
from streamstyle.transport.topics import POSE

log = logging.getLogger(__name__)

PERIOD = 10.0  # seconds, in which each source and reason is logged once
LINES_FOR_A_REASON = 3  # in a period, so that a flood of one kind does not hide another
MAX_CAUSE_LENGTH = 200


class Rejections:
    def __init__(self, counts: dict[str, int]) -> None:
        self._counts = counts
        self._logged: dict[str, set[bytes]] = {}
        self._unlogged = 0
        self._period_ends = 0.0

    def add(self, topic: bytes, error: Exception) -> None:
        reason = error.reason if isinstance(error, InputError) else "internal"
        self._counts[reason] = self._counts.get(reason, 0) + 1
        if not self._logged:
            self._period_ends = monotonic() + PERIOD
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
