"""An action that does not loop: find where an open-begin path is best ended, and let the best claim win.

A stretch that passes the gate becomes its lane's claim, and waits a moment. It is credited unless a claim or
repetition that is more like its own reference covers the same samples: a stride is also a poor kick,
and a kick a poor stride.
"""

from streamstyle.alignment import MAX_STEP, PHASES, trace_back
from streamstyle.compiled import Fields, Record, inline, kernel, scalars
from streamstyle.engine.repetitions import MIN_SAMPLES
from streamstyle.pose.sampling import HISTORY, SAMPLE_RATE

WAIT_SAMPLES = 8
STRIDE_SAMPLES = 24  # after a convincing cycle, for which the person is taken to be still at it

SPOTTING: Fields = [
    *scalars("f8", "end_cost turning_cost claim_score claim_cost"),
    *scalars("i8", "claim_first claim_last"),
    *scalars("?", "falling turned"),
]


@kernel
def follow_end(progress: Record) -> None:
    """The best place to end is where the finished path's relative cost stops falling."""
    cost = progress.total[PHASES - 1] / (progress.chance[PHASES - 1] + 1e-6)
    progress.turned, progress.turning_cost = progress.falling and cost >= progress.end_cost, progress.end_cost
    progress.falling, progress.end_cost = cost < progress.end_cost, cost


@kernel
def cut_single(progress: Record, work: Record, last: int) -> bool:
    """Set `first`, `count`, `seconds` and `phases` for the path that reached the last phase at `last`."""
    count = trace_back(progress, False, last, PHASES - 1, HISTORY - 2 * WAIT_SAMPLES, work.path)
    if count < MIN_SAMPLES or work.path[count - 1] >= MAX_STEP:
        return False
    for index in range(count):
        work.phases[index] = work.path[count - 1 - index] / (PHASES - 1)
    work.first, work.count, work.seconds = last - count + 1, count, count / SAMPLE_RATE
    return True


@kernel
def cut_candidate(track: Record, lane: Record, progress: Record, work: Record, closing: bool) -> bool:
    last = track.samples - 1 if closing else track.samples - 2
    work.path_cost = progress.end_cost if closing else progress.turning_cost
    if not (progress.falling if closing else progress.turned) or work.path_cost >= lane.max_path_cost:
        return False
    if last < track.striding_until:
        return False
    return bool(cut_single(progress, work, last) and work.first + work.count / 2 >= progress.done_until)


@kernel
def stake_claim(progress: Record, work: Record) -> None:
    if work.correlation > progress.claim_score:
        progress.claim_score, progress.claim_cost = work.correlation, work.path_cost
        progress.claim_first, progress.claim_last = work.first, work.first + work.count - 1


@inline
def are_rivals(lane: Record, other: Record) -> bool:
    """Two models of one action may both use a stretch."""
    return bool(lane.action != other.action or lane.model == other.model)


@kernel
def is_outclaimed(track: Record, lanes: Record, progresses: Record, work: Record) -> bool:
    """Whether a cycle that follows no steady stride is more like an action spotted in the same samples."""
    if work.first < track.striding_until:
        return False
    early = work.first + work.count / 4
    for index in range(len(lanes)):
        if progresses[index].claim_score > work.correlation and progresses[index].claim_last > early:
            return True
    spotted = track.matched_until > early and not lanes[track.lane].cyclic
    return bool(spotted and track.matched_score > work.correlation)


@kernel
def cut_claim(
    track: Record, lanes: Record, progresses: Record, index: int, work: Record, closing: bool
) -> bool:
    """If this lane's claim has waited long enough, give it up, and cut it again if it has won."""
    lane, progress = lanes[index], progresses[index]
    score = progress.claim_score
    if score == 0 or not (closing or track.samples > progress.claim_last + WAIT_SAMPLES):
        return False
    progress.claim_score = 0
    middle = (progress.claim_first + progress.claim_last) / 2
    latest = lanes[max(track.lane, 0)]
    if (
        middle < track.matched_until
        and are_rivals(lane, latest)
        and not (latest.cyclic and score > track.matched_score)
    ):
        return False
    for other in range(len(lanes)):
        rival = progresses[other]
        if rival.claim_score > score and rival.claim_first <= middle and are_rivals(lane, lanes[other]):
            return False
    work.path_cost = progress.claim_cost
    return cut_single(progress, work, progress.claim_last)
