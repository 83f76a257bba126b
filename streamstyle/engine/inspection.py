"""Looking inside a track, for reports and monitors. None of it costs anything unless asked for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamstyle.alignment import PHASES, trace_back
from streamstyle.compiled import as_python, entry
from streamstyle.engine.templates import Template
from streamstyle.engine.tracks import Report, Track, describe
from streamstyle.pose.joints import Floats, Integers
from streamstyle.pose.sampling import HISTORY, TRANSITION_SAMPLES


@entry
def describe_tracks(
    tracks: Sequence[Track],
    templates: Sequence[Template],
    progress: Any,
    slots: Integers,
    reports: Sequence[Report],
) -> None:
    for row in range(len(slots)):
        describe(tracks[slots[row]], templates, progress[slots[row]], False, reports[row])


class Snapshot(NamedTuple):
    """A copy of one track's recent samples and alignments."""

    tracker: str | None
    t: float
    samples: int
    template: int  # of its latest repetition, or -1
    history: Floats
    progress: Any  # a Progress record for each template

    @classmethod
    def of(cls, track: Any, progress: Any, tracker: str | None) -> "Snapshot":
        buffer, copied = track["buffer"], np.frombuffer(progress.tobytes(), progress.dtype)
        t, template = float(track["body"]["seen_at"]), int(track["spotted"]["template"])
        return cls(tracker, t, int(buffer["samples"]), template, buffer["history"].copy(), copied)

    def poses(self, transitions: int) -> Floats:
        """The samples that make the newest transitions, or as many of them as there are."""
        count = min(transitions, self.samples, HISTORY - TRANSITION_SAMPLES) + TRANSITION_SAMPLES
        return self.history[np.arange(self.samples - count, self.samples) % HISTORY]

    def path(self, template: int, cyclic: bool, length: int, until: int | None = None) -> Integers:
        """The phase of each of the newest samples, or -1. An action that does not loop is traced back from the
        sample before `until`, by default that of its latest repetition."""
        progress = self.progress[template]
        alignment, path = progress["alignment"], np.full(length, -1)
        until = self.samples if cyclic else min(until or int(progress["done_until"]), self.samples)
        newest_first, phase = (
            path[::-1][self.samples - until :],
            int(alignment["best"]) if cyclic else PHASES - 1,
        )
        traced = as_python(trace_back)(alignment["steps"], cyclic, until - 1, phase, newest_first)
        newest_first[:traced] %= PHASES
        return path
