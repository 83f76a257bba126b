"""Spotting an action that loops. A cycle is cut whenever the best path has gone once round, from wherever it began."""

from collections.abc import Sequence

import numpy as np

from streamstyle.alignment import MAX_STEP, PHASES, trace_back
from streamstyle.compiled import inline, kernel, local_array
from streamstyle.engine.templates import Progress, Spotted, Template
from streamstyle.pose.sampling import HISTORY, SAMPLE_RATE
from streamstyle.repetitions.aspect import add_aspect, is_distorted
from streamstyle.repetitions.gate import ACCEPTED, CLEAR_CORRELATION, DISTORTED, OFF_PACE, REJECTED, Criteria
from streamstyle.repetitions.repetition import MIN_SAMPLES, Repetition, Stretch

SETTLE_SAMPLES = 2  # a path's newest cells may still change, so a cycle is cut this far behind
RETRY_PHASES = PHASES // 4  # after a cycle that fails, the next try is this much later
MIN_LAST_CYCLE = 0.8  # of a cycle; enough when a track closes before its first whole one
RUN_GAP_SAMPLES = 6  # two cycles this close are one after the other
OVERLAP_SAMPLES = 3  # that two such cycles may share
ROUGH_RUNNING = 0.75  # a running score from 0 to this may be a poor tracker's, so it only makes a cycle rough
WALKER_RUNNING = 1.5  # the running score that it takes to doubt someone who was just walking
MAX_PACE_CHANGE = 1.25
STEADY_SAMPLES = 24  # after a steady cycle, for which the person is taken to be still at it


@kernel
def cut_cycle(progress: Progress, sample: int, closing: bool, stretch: Stretch) -> bool:
    """If a cycle is due, write its stretch, with evenly spaced phases."""
    least = MIN_LAST_CYCLE * PHASES if closing and not progress.done_until else PHASES - MAX_STEP
    if progress.cycle.travelled < (least if closing else PHASES + MAX_STEP):
        return False
    progress.cycle.travelled = MAX_STEP + PHASES - RETRY_PHASES
    path = local_array((HISTORY,), np.float64)
    length = trace_back(progress.alignment.steps, True, sample, progress.alignment.best, path)
    newest = oldest = 0 if closing else SETTLE_SAMPLES
    while oldest + 1 < length and path[newest] - path[oldest + 1] < PHASES:
        oldest += 1
    count = oldest - newest + 1
    if count < MIN_SAMPLES or path[newest] - path[oldest] < least:
        return False
    middle, mean, slope = (count - 1) / 2, 0.0, 0.0
    for index in range(count):
        mean += path[oldest - index] / (count * PHASES)
        slope += path[oldest - index] * (index - middle) * 12 / (count * (count * count - 1) * PHASES)
    for index in range(count):
        stretch.phases[index] = mean + slope * (index - middle)
    stretch.first, stretch.count, stretch.seconds = sample - oldest, count, 1 / (slope * SAMPLE_RATE)
    stretch.path_cost = 0
    return True


@kernel
def cycle_loses(
    cycle: Repetition, templates: Sequence[Template], progresses: Sequence[Progress], spotted: Spotted
) -> bool:
    """Whether a cycle that follows no steady one is more like another action in the same samples."""
    if cycle.stretch.first < spotted.steady_until:
        return False
    early, score = cycle.stretch.first + cycle.stretch.count / 4, cycle.quality.correlation
    for index in range(len(templates)):
        if progresses[index].candidate.score > score and progresses[index].candidate.last > early:
            return True
    return spotted.until > early and not templates[spotted.template].criteria.cyclic and spotted.score > score


@kernel
def is_stray(cycle: Repetition, criteria: Criteria, progress: Progress) -> bool:
    """Whether a cycle that passed the gate is a run, or is both rough and alone, as the step into a kick is.

    A rough cycle is remembered, and vouches for the next if that follows at once and at the same pace.
    """
    stretch, memory = cycle.stretch, progress.cycle
    follows = progress.done_until > 0 and stretch.first <= progress.done_until + STEADY_SAMPLES
    running = cycle.quality.running if criteria.rejects_runs else 0.0
    if running > (WALKER_RUNNING if follows else ROUGH_RUNNING):
        return True
    if follows or (cycle.quality.detail >= criteria.min_first_detail and running <= 0):
        return False
    if stretch.first < memory.rough_until - OVERLAP_SAMPLES:
        return True
    if stretch.first <= memory.rough_until + RUN_GAP_SAMPLES and same_pace(
        memory.rough_seconds, stretch.seconds
    ):
        return False
    memory.rough_until, memory.rough_seconds = stretch.first + stretch.count, stretch.seconds
    return True


@inline
def same_pace(before: float, now: float) -> bool:
    return max(before, now) < MAX_PACE_CHANGE * min(before, now)


@kernel
def finish_cycle(
    cycle: Repetition, outcome: int, criteria: Criteria, progress: Progress, spotted: Spotted
) -> None:
    """Move on from an examined cycle, and note whether it is steady, and whether the track is distorted."""
    clear = cycle.quality.correlation >= CLEAR_CORRELATION
    if outcome != REJECTED:
        progress.cycle.travelled = MAX_STEP
    if outcome in (ACCEPTED, DISTORTED) and criteria.is_gait:
        add_aspect(
            spotted.aspects, cycle.quality.aspect, cycle.quality.weight, cycle.poses[: cycle.stretch.count]
        )
        cycle.distorted = spotted.is_distorted = is_distorted(
            spotted.aspects, criteria.min_aspect, criteria.max_aspect
        )
    if outcome == OFF_PACE and clear:
        spotted.off_pace += 1
    if outcome == ACCEPTED:
        before, now = progress.cycle.clear_seconds, cycle.stretch.seconds if clear else 0.0
        adjacent = cycle.stretch.first <= progress.done_until + RUN_GAP_SAMPLES
        cycle.steady = adjacent and same_pace(before, now)
        progress.cycle.clear_seconds = now
