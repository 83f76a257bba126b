"""An action that loops: cut a cycle whenever the best path has gone once round, from wherever it began."""

from streamstyle.alignment import MAX_STEP, PHASES, trace_back
from streamstyle.compiled import Fields, Record, kernel, scalars
from streamstyle.engine.repetitions import ACCEPTED, MIN_SAMPLES, OFF_PACE
from streamstyle.pose.sampling import HISTORY, SAMPLE_RATE

SETTLE_SAMPLES = 2  # a path's newest cells may still change, so a cycle is cut this far behind
RETRY_PHASES = PHASES // 4  # after a cycle that fails, the next try is this much later
MIN_LAST_CYCLE = 0.8  # of a cycle; enough when a track closes before its first whole one
CLEAR_CORRELATION = 0.85
RUN_GAP_SAMPLES = 6  # two cycles this close are one after the other
MAX_PACE_CHANGE = 1.25

CYCLING: Fields = [*scalars("i8", "travelled last_phase moved_at"), ("clear_seconds", "f8")]


@kernel
def follow_cycle(progress: Record, sample: int) -> None:
    moved = (progress.best - progress.last_phase + PHASES // 2) % PHASES - PHASES // 2 if sample else 0
    progress.travelled, progress.last_phase = max(progress.travelled + moved, 0), progress.best
    if moved > 0:
        progress.moved_at = sample


@kernel
def cut_cycle(progress: Record, work: Record, sample: int, closing: bool) -> bool:
    """If a cycle is due, set its `first`, `count`, `seconds` and `phases`, which are evenly spaced."""
    least = MIN_LAST_CYCLE * PHASES if closing and not progress.done_until else PHASES - MAX_STEP
    if progress.travelled < (least if closing else PHASES + MAX_STEP):
        return False
    progress.travelled = MAX_STEP + PHASES - RETRY_PHASES
    length = trace_back(progress, True, sample, progress.best, HISTORY, work.path)
    newest = oldest = 0 if closing else SETTLE_SAMPLES
    while oldest + 1 < length and work.path[newest] - work.path[oldest + 1] < PHASES:
        oldest += 1
    count = oldest - newest + 1
    if count < MIN_SAMPLES or work.path[newest] - work.path[oldest] < least:
        return False
    middle, mean, slope = (count - 1) / 2, 0.0, 0.0
    for index in range(count):
        mean += work.path[oldest - index] / (count * PHASES)
        slope += work.path[oldest - index] * (index - middle) * 12 / (count * (count * count - 1) * PHASES)
    for index in range(count):
        work.phases[index] = mean + slope * (index - middle)
    work.first, work.count, work.seconds = sample - oldest, count, 1 / (slope * SAMPLE_RATE)
    work.path_cost = 0
    return True


@kernel
def finish_cycle(track: Record, progress: Record, work: Record, outcome: int) -> None:
    """Sets `work.convincing` if this cycle and the one just before are both clear, and of one pace."""
    clear = work.correlation >= CLEAR_CORRELATION
    if outcome >= OFF_PACE:
        progress.travelled = MAX_STEP
    if outcome == OFF_PACE and clear:
        track.off_pace += 1
    if outcome == ACCEPTED:
        before, now = progress.clear_seconds, work.seconds if clear else 0.0
        adjacent = work.first <= progress.done_until + RUN_GAP_SAMPLES
        work.convincing = adjacent and max(before, now) < MAX_PACE_CHANGE * min(before, now)
        progress.clear_seconds = now
