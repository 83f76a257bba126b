"""From cost rows to repetitions: notice that a path has run its course, check it, and pool its features."""

import math

from streamstyle.alignment import MAX_STEP, PHASES, align_row, trace_back
from streamstyle.compiled import Record, inline, kernel
from streamstyle.measures.homology import homology_costs
from streamstyle.measures.matrices import deviation_matrices
from streamstyle.measures.paths import fit_paths
from streamstyle.measures.resection import resection_costs
from streamstyle.measures.residuals import compare_with_reference, residual_features
from streamstyle.pose.sampling import HISTORY, SAMPLE_RATE

SETTLE_SAMPLES = 2  # a path's newest cells may still change, so a cycle is cut this far behind
RETRY_PHASES = PHASES // 4  # after a cycle that fails, the next try is this much later
MIN_LAST_CYCLE = 0.8  # of a cycle; enough when a track closes before its first whole one
MIN_SAMPLES = 6
NONE, REJECTED, OFF_PACE, ACCEPTED = range(4)


@kernel
def fill_costs(lane: Record, work: Record) -> None:
    if lane.homology:
        homology_costs(lane, work)
    else:
        resection_costs(lane, work)


@kernel
def align_sample(lane: Record, progress: Record, work: Record, sample: int) -> bool:
    """One DP step for the transition in `work`. True if a repetition may have ended."""
    fill_costs(lane, work)
    before = progress.best
    align_row(progress, lane, work, sample)
    if lane.cyclic:
        moved = (progress.best - before + PHASES // 2) % PHASES - PHASES // 2 if sample else 0
        progress.travelled = max(progress.travelled + moved, 0)
        if moved > 0:
            progress.moved_at = sample
        return bool(progress.travelled >= PHASES + MAX_STEP)
    # The best place to end is where the finished path's relative cost stops falling.
    cost = progress.total[PHASES - 1] / (progress.chance[PHASES - 1] + 1e-6)
    ended = progress.falling and cost >= progress.end_cost and progress.end_cost < lane.max_path_cost
    work.path_cost = progress.end_cost
    progress.falling, progress.end_cost = cost < progress.end_cost, cost
    return bool(ended)


@kernel
def ends_on_close(lane: Record, progress: Record, work: Record) -> bool:
    if lane.cyclic:
        return bool(progress.travelled >= (PHASES if progress.done_until else MIN_LAST_CYCLE * PHASES))
    work.path_cost = progress.end_cost
    return bool(progress.falling and progress.end_cost < lane.max_path_cost)


@kernel
def cut_cycle(progress: Record, work: Record, sample: int, closing: bool) -> bool:
    """Set `first`, `count`, `seconds` and even `phases` for the latest whole cycle of the best path."""
    length = trace_back(progress, True, sample, progress.best, HISTORY, work.path)
    newest = 0 if closing else SETTLE_SAMPLES
    oldest = newest
    while oldest + 1 < length and work.path[newest] - work.path[oldest + 1] < PHASES:
        oldest += 1
    count = oldest - newest + 1
    span = work.path[newest] - work.path[oldest]
    if count < MIN_SAMPLES or span < (MIN_LAST_CYCLE * PHASES if closing else PHASES - MAX_STEP):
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
def cut_single(progress: Record, work: Record, last: int) -> bool:
    """The same for the open-begin path that reached the last phase at sample `last`."""
    count = trace_back(progress, False, last, PHASES - 1, HISTORY, work.path)
    if count < MIN_SAMPLES or work.path[count - 1] >= MAX_STEP:
        return False
    for index in range(count):
        work.phases[index] = work.path[count - 1 - index] / (PHASES - 1)
    work.first, work.count, work.seconds = last - count + 1, count, count / SAMPLE_RATE
    return True


@inline
def resembles(lane: Record, work: Record) -> bool:
    return bool(
        work.correlation >= lane.min_correlation
        and lane.min_gain <= work.gain <= lane.max_gain
        and work.clarity >= lane.min_clarity
        and work.misfit <= lane.max_misfit
    )


@kernel
def examine(track: Record, lane: Record, work: Record) -> int:
    """Gate the stretch that was cut, and leave its features in `work` if it is ACCEPTED."""
    first, count = work.first, work.count
    work.weight = 1
    if lane.is_3d:
        fit_paths(track, lane, work, first, count)
        compare_with_reference(lane, work)
        if not resembles(lane, work):
            return REJECTED
    if lane.homology:
        contrast = deviation_matrices(track, lane, work, first, count)
        if not (lane.is_3d or contrast <= math.sqrt(lane.max_path_cost)):
            return REJECTED
    else:
        residual_features(lane, work)
    return ACCEPTED if lane.shortest <= work.seconds <= lane.longest else OFF_PACE


@kernel
def find_repetition(
    track: Record, lanes: Record, index: int, progress: Record, work: Record, closing: bool
) -> int:
    lane, sample = lanes[index], track.samples - 1
    if lane.cyclic:
        outcome = examine(track, lane, work) if cut_cycle(progress, work, sample, closing) else NONE
        progress.travelled = MAX_STEP + (0 if outcome >= OFF_PACE else PHASES - RETRY_PHASES)
        return outcome
    if not cut_single(progress, work, sample if closing else sample - 1):
        return NONE
    # One stretch of motion is one action. An action that loops never yields, so others cannot spoil it.
    latest = lanes[max(track.lane, 0)]
    same_action_elsewhere = latest.action == lane.action and latest.model != lane.model
    if work.first + work.count / 2 < (progress.done_until if same_action_elsewhere else track.matched_until):
        return NONE
    return examine(track, lane, work)
