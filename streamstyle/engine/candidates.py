"""Spotting an action that does not loop. It is cut where its open-begin path is best ended.

If that stretch passes the gate it becomes its template's *candidate*, and waits a moment. It counts unless a candidate
or repetition that is more like its own reference covers the same samples: a stride is also a poor kick, and a kick a
poor stride.

Its beginning is cut and gated in the same way, so that it can be reported while it is under way.
"""

from collections.abc import Sequence

import numpy as np

from streamstyle.alignment import MAX_STEP, PHASES, Alignment, trace_back
from streamstyle.compiled import inline, kernel, local_array
from streamstyle.engine.templates import EARLY_PHASE, Progress, Spotted, Template, UnderWay, relative_cost
from streamstyle.pose.sampling import HISTORY, SAMPLE_RATE, PoseBuffer
from streamstyle.repetitions.gate import Criteria
from streamstyle.repetitions.repetition import MIN_SAMPLES, Repetition, Stretch
from streamstyle.repetitions.rest import measure_rest

WAIT_SAMPLES = 8
LONGEST_SINGLE = HISTORY - 2 * WAIT_SAMPLES


@kernel
def cut_single(alignment: Alignment, last: int, phase: int, path_cost: float, stretch: Stretch) -> bool:
    """Write the stretch of the path that reached this phase at sample `last`, if it began at the first."""
    path = local_array((LONGEST_SINGLE,), np.float64)
    count = trace_back(alignment.steps, False, last, phase, path)
    if count < MIN_SAMPLES or path[count - 1] >= MAX_STEP:
        return False
    for index in range(count):
        stretch.phases[index] = path[count - 1 - index] / phase
    stretch.first, stretch.count, stretch.seconds = last - count + 1, count, count / SAMPLE_RATE
    stretch.path_cost = path_cost
    return True


@inline
def cut_candidate(
    progress: Progress, spotted: Spotted, max_cost: float, sample: int, closing: bool, stretch: Stretch
) -> bool:
    """If a cheap path has just ended, write its stretch."""
    ending, last = progress.ending, sample if closing else sample - 1
    cost = ending.cost if closing else ending.previous_cost
    if not (ending.falling if closing else ending.turned) or cost >= max_cost or last < spotted.steady_until:
        return False
    whole = cut_single(progress.alignment, last, PHASES - 1, cost, stretch)
    return whole and stretch.first + stretch.count / 2 >= progress.done_until


@inline
def cut_beginning(
    progress: Progress, spotted: Spotted, early: Criteria, sample: int, stretch: Stretch
) -> bool:
    """If a cheap path has just passed EARLY_PHASE, write its stretch."""
    cost, last = progress.early_ending.previous_cost, sample - 1
    if not progress.early_ending.turned or cost >= early.max_path_cost or last < spotted.steady_until:
        return False
    whole = early.min_correlation <= 1 and cut_single(progress.alignment, last, EARLY_PHASE, cost, stretch)
    return whole and stretch.first + stretch.count / 2 >= spotted.until


@kernel
def announce(under_way: UnderWay, index: int, beginning: Repetition, sample: int) -> None:
    """Take a template's action to be under way, unless a likelier one is."""
    if sample < under_way.until and beginning.quality.correlation <= under_way.score:
        return
    if sample >= under_way.until or index != under_way.template:
        under_way.template, under_way.phase = index, EARLY_PHASE
    under_way.score = beginning.quality.correlation
    under_way.until = sample + 2 * beginning.stretch.count + WAIT_SAMPLES


@kernel
def follow_under_way(under_way: UnderWay, alignment: Alignment) -> None:
    """Advance to whichever phase within a step has the cheapest path."""
    start = under_way.phase
    for phase in range(start + 1, min(start + MAX_STEP + 1, PHASES)):
        if relative_cost(alignment, phase) < relative_cost(alignment, under_way.phase):
            under_way.phase = phase


@inline
def are_rivals(template: Template, other: Template) -> bool:
    """Two models of one action may both use a stretch."""
    return template.action != other.action or template.model == other.model


@kernel
def candidate_wins(
    index: int, templates: Sequence[Template], progresses: Sequence[Progress], spotted: Spotted
) -> bool:
    """Withdraw a template's candidate, and say whether it is the best account of its samples."""
    template, candidate = templates[index], progresses[index].candidate
    score, candidate.score = candidate.score, 0
    middle, latest = (candidate.first + candidate.last) / 2, templates[max(spotted.template, 0)]
    overrules = latest.criteria.cyclic and score > spotted.score
    if middle < spotted.until and are_rivals(template, latest) and not overrules:
        return False
    for other in range(len(templates)):
        rival = progresses[other].candidate
        if rival.score > score and rival.first <= middle and are_rivals(template, templates[other]):
            return False
    return True


@inline
def is_at_rest(buffer: PoseBuffer, criteria: Criteria, repetition: Repetition) -> bool:
    quality = repetition.quality
    measure_rest(buffer, repetition.stretch, criteria.changes_posture, quality)
    return (
        quality.unrest_before <= criteria.max_unrest_before
        and quality.unrest_after <= criteria.max_unrest_after
    )
