"""What the service knows of a source, beyond what the engine does: its timing, its losses and its cost."""

import math
from dataclasses import dataclass

FULL, THINNED, SET_ASIDE = 0, 1, 2
MAX_GAP = 1_000_000  # a longer leap in `seq` is a new counter, not a loss


@dataclass(slots=True, eq=False)
class Source:
    name: str
    admitted: float  # when it began, or was last taken back
    # Written for each message.
    heard: float = 0.0
    t: float | None = None
    recorded: bool | None = None
    next_seq: int | None = None
    load: int = 0  # a running total of bytes, as a measure of work
    # Written now and then.
    lost: int = 0
    rejected_at: int | None = None  # `next_seq` when the last messages were rejected, and how many
    rejected: int = 0
    restraint: int = FULL
    slot: float = math.nan  # while thinned: the interval of stream time that last had a frame taken
    # Written when the sources are surveyed.
    baseline: float = math.inf  # the least of (time read - t) lately: the lag is what comes on top
    lag: float = 0.0
    surveyed_t: float = -math.inf
    surveyed_heard: float = -math.inf
    surveyed_load: int = 0
    surveyed_lost: int = 0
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
