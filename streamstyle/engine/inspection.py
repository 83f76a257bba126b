"""Looking inside the engine, for training, reports and monitors. None of it costs anything unless asked for."""

from dataclasses import dataclass

import numpy as np

from streamstyle.alignment import PHASES, trace_back
from streamstyle.compiled import Record, entry
from streamstyle.engine import state as s
from streamstyle.engine.repetitions import fill_costs
from streamstyle.engine.verdicts import describe
from streamstyle.measures.paths import TERMS
from streamstyle.pose.joints import JOINTS, Floats, Integers
from streamstyle.pose.sampling import SAMPLE_RATE, load_transition


@dataclass(frozen=True)
class Repetition:
    """One accepted repetition, as the classifier gets it."""

    source: str
    track: str
    model: int  # its place among the engine's models
    mirrored: bool  # the image was mirrored to match the reference
    t: float  # of the frame at which it was recognised
    origin: float  # the time of the track's first frame
    row: Floats

    def measured(self, name: str) -> float:
        """Any of `state.LOGGED`."""
        return float(self.row[s.LOGGED.index(name)])

    @property
    def span(self) -> tuple[float, float]:
        start = self.origin + self.measured("first") / SAMPLE_RATE
        return start, start + self.measured("count") / SAMPLE_RATE

    @property
    def camera(self) -> Floats:
        """(2, 3), from the reference's axes to the image's. Only a 3D reference gives one."""
        return self.row[s.LOG_CAMERA : s.LOG_LIFTED].reshape(2, 3)

    @property
    def lifted(self) -> Floats:
        """(13, TERMS, 3): the residual in the reference's axes, NaN for joints not seen."""
        return self.row[s.LOG_LIFTED : s.LOG_RAW].reshape(JOINTS, TERMS, 3)

    @property
    def features(self) -> Floats:
        return self.row[s.LOG_RAW :]


@entry
def describe_tracks(tracks: Record, lanes: Record, progress: Record, slots: Integers, events: Floats) -> None:
    for row in range(len(slots)):
        events[row, s.SLOT] = slots[row]
        describe(tracks[slots[row]], lanes, progress[slots[row]], events[row])


@entry
def recompute_costs(track: Record, lane: Record, progress: Record, work: Record, costs: Floats) -> int:
    """The newest cost rows again, from the pose buffer; and the best path, newest first, in `work.path`."""
    for row in range(len(costs)):
        load_transition(track, track.samples - len(costs) + row, lane, work)
        fill_costs(lane, work)
        for phase in range(PHASES):
            costs[row, phase] = work.costs[phase]
    last = track.samples - 1 if lane.cyclic else progress.done_until - 1
    phase = progress.best if lane.cyclic else PHASES - 1
    return trace_back(progress, lane.cyclic, last, phase, len(costs) - (track.samples - 1 - last), work.path)


def warm_alignment(memory: s.Memory) -> None:
    """Compile or load now, and not in a service's loop when the first monitor connects."""
    track, progress = np.zeros(1, s.TRACK)[0], np.zeros(1, s.PROGRESS)[0]
    recompute_costs(track, memory.lanes[0], progress, memory.work[0], np.empty((0, PHASES)))


def recent_alignment(memory: s.Memory, slot: int, samples: int) -> tuple[int, Floats, Integers]:
    """The lane last matched (else the first), its newest cost rows, and each row's aligned phase or -1."""
    track = memory.tracks[slot]
    index = max(int(track["lane"]), 0)
    lane, progress, work = memory.lanes[index], memory.progress[slot, index], memory.work[0]
    costs = np.empty((min(samples, track["samples"]), PHASES))
    length = recompute_costs(track, lane, progress, work, costs)
    since = 0 if lane["cyclic"] else track["samples"] - progress["done_until"]
    path = np.full(len(costs), -1)
    path[::-1][since : since + length] = work["path"][:length] % PHASES
    return index, costs, path
