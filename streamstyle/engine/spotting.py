"""Action spotting: where along a track's alignments a repetition begins and ends.

An action that loops is cut whenever the best path has gone once round, from wherever it began.

Any other is cut where its open-begin path is best ended. If that stretch passes the gate it becomes its
template's *candidate*, and waits a moment. It counts unless a candidate or repetition that is more like its own
reference covers the same samples: a stride is also a poor kick, and a kick a poor stride.

Its beginning is cut and gated in the same way, so that it can be reported while it is under way.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamstyle.alignment import MAX_STEP, PHASES, Alignment, align_row, step_penalties, trace_back
from streamstyle.compiled import Record, field, inline, kernel, local, local_array, step
from streamstyle.measures.measure import BoundMeasure, CostRow, Measure, fill_cost_row
from streamstyle.measures.resection import RESECTION
from streamstyle.pose.joints import Floats
from streamstyle.pose.sampling import (
    HISTORY,
    SAMPLE_RATE,
    TRANSITION_SAMPLES,
    PoseBuffer,
    Transition,
    copy_samples,
    make_transition,
)
from streamstyle.reference import Reference
from streamstyle.repetitions.aspect import Aspects, add_aspect, is_distorted
from streamstyle.repetitions.gate import (
    ACCEPTED,
    CLEAR_CORRELATION,
    DISTORTED,
    OFF_PACE,
    REJECTED,
    Criteria,
    examine,
    make_criteria,
)
from streamstyle.repetitions.legs import allow_exchange
from streamstyle.repetitions.repetition import MIN_SAMPLES, Repetition, Stretch
from streamstyle.repetitions.rest import measure_rest

SETTLE_SAMPLES = 2  # a path's newest cells may still change, so a cycle is cut this far behind
RETRY_PHASES = PHASES // 4  # after a cycle that fails, the next try is this much later
MIN_LAST_CYCLE = 0.8  # of a cycle; enough when a track closes before its first whole one
RUN_GAP_SAMPLES = 6  # two cycles this close are one after the other
OVERLAP_SAMPLES = 3  # that two such cycles may share
WALKER_RUNNING = 1.5  # the running score that it takes to doubt someone who was just walking
MAX_PACE_CHANGE = 1.25
STEADY_SAMPLES = 24  # after a steady cycle, for which the person is taken to be still at it
WAIT_SAMPLES = 8
EARLY_PHASE = 17  # a little past the middle, where a kick has reached its height
LONGEST_SINGLE = HISTORY - 2 * WAIT_SAMPLES
OFFERING, SETTLING, ANTICIPATING = range(3)


class Template(Record):
    """A model's reference, or its mirror image if that differs. Every track is aligned to all of them."""

    model: int
    action: int  # the first model of the same action
    mirrored: bool
    penalties: Floats = field("f4", MAX_STEP + 1)
    criteria: Criteria
    early_criteria: Criteria  # of the phases up to EARLY_PHASE
    measure: BoundMeasure
    guide_weight: float = field("f4")
    guide: BoundMeasure


def make_templates(models: Sequence[tuple[Reference, Measure]]) -> Any:
    """Mirrored templates come last, so that an observed transition is mirrored once for them all."""
    wanted = [(index, False) for index in range(len(models))]
    wanted += [(index, True) for index, (reference, _) in enumerate(models) if not reference.symmetric]
    templates, actions = Template.zeros(len(wanted)), [reference.action for reference, _ in models]
    for row, (index, mirrored) in enumerate(wanted):
        reference, measure = models[index]
        template = templates[row]
        template["model"], template["action"] = index, actions.index(reference.action)
        template["mirrored"], template["criteria"] = mirrored, make_criteria(reference)
        template["penalties"] = step_penalties(PHASES / (reference.seconds * SAMPLE_RATE))
        template["measure"] = measure.bind(reference)
        if reference.gate.guide_weight and reference.is_3d and measure is not RESECTION:
            template["guide_weight"], template["guide"] = (
                reference.gate.guide_weight,
                RESECTION.bind(reference),
            )
        else:
            template["criteria"]["max_path_cost"] **= measure.path_cost_power
        template["early_criteria"] = make_criteria(reference.beginning(EARLY_PHASE / (PHASES - 1)))
        template["early_criteria"]["is_part"] = True
    return templates


class Cycle(Record):
    travelled: int  # phases, since the last cut
    last_phase: int
    moved_at: int  # the sample at which the path last advanced
    clear_seconds: float  # the length of the last cycle, if it was clear
    rough_until: int  # the sample after the last cycle that was too rough to count
    rough_seconds: float


class Ending(Record):
    """The cost of the path that ends at one phase, as a share of a path through average cells."""

    cost: float
    previous_cost: float
    falling: bool
    turned: bool  # it has just stopped falling


class Candidate(Record):
    score: float  # its correlation; 0 if there is none
    path_cost: float
    first: int
    last: int


class Progress(Record):
    """A track along one template."""

    done_until: int  # the sample after its last repetition
    cycle: Cycle
    ending: Ending
    early_ending: Ending
    candidate: Candidate
    alignment: Alignment


class UnderWay(Record):
    """An action whose beginning has passed its gate."""

    template: int
    score: float
    phase: int
    until: int  # the sample at which it is given up


class Spotted(Record):
    """What a track has done on all templates together."""

    template: int  # of the latest repetition, or -1
    until: int  # the sample after it
    score: float  # its correlation
    steady_until: int
    under_way: UnderWay
    off_pace: int  # clear cycles of an impossible length
    is_distorted: bool  # by the aspects of its gait cycles
    aspects: Aspects


@kernel
def add_guide(template: Template, old: Floats, new: Floats, row: CostRow) -> None:
    """Steady a noisy measure's cost row with the guide's."""
    transition, guide = local(Transition), local(CostRow)
    make_transition(old, new, template.mirrored, template.guide.emphasis, transition)
    fill_cost_row(template.guide, transition, guide)
    for phase in range(PHASES):
        row.costs[phase] += template.guide_weight * guide.costs[phase]


@step
def align_sample(buffer: PoseBuffer, templates: Sequence[Template], progresses: Sequence[Progress]) -> None:
    """Take one DP step on every template, for the newest sample."""
    sample, transition, row = buffer.samples - 1, local(Transition), local(CostRow)
    old, new = buffer.history[(sample - TRANSITION_SAMPLES) % HISTORY], buffer.history[sample % HISTORY]
    mirrored, emphasis = False, 0.0
    for index in range(len(templates)):
        template, progress = templates[index], progresses[index]
        if template.mirrored != mirrored or template.measure.emphasis != emphasis:
            mirrored, emphasis = template.mirrored, template.measure.emphasis
            make_transition(old, new, mirrored, emphasis, transition)
        fill_cost_row(template.measure, transition, row)
        if template.guide_weight:
            add_guide(template, old, new, row)
        if template.criteria.mends_legs:
            allow_exchange(row.costs)
        align_row(progress.alignment, row.costs, template.penalties, template.criteria.cyclic, sample)
        if template.criteria.cyclic:
            follow_cycle(progress.cycle, progress.alignment.best, sample, template.criteria.mends_legs)
        else:
            follow_ending(progress.ending, progress.alignment, PHASES - 1)
            follow_ending(progress.early_ending, progress.alignment, EARLY_PHASE)


@kernel
def follow_cycle(cycle: Cycle, phase: int, sample: int, either_leg: bool) -> None:
    """Add the best path's advance. With `either_leg`, a leap of half a cycle is none."""
    period = PHASES // 2 if either_leg else PHASES
    moved = (phase - cycle.last_phase + period // 2) % period - period // 2 if sample else 0
    cycle.travelled, cycle.last_phase = max(cycle.travelled + moved, 0), phase
    if moved > 0:
        cycle.moved_at = sample


@inline
def relative_cost(alignment: Alignment, phase: int) -> float:
    cost: float = alignment.total[phase] / (alignment.chance[phase] + 1e-6)
    return cost


@kernel
def follow_ending(ending: Ending, alignment: Alignment, phase: int) -> None:
    cost = relative_cost(alignment, phase)
    ending.turned, ending.previous_cost = ending.falling and cost >= ending.cost, ending.cost
    ending.falling, ending.cost = cost < ending.cost, cost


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
    if criteria.rejects_runs and cycle.quality.running > (WALKER_RUNNING if follows else 0):
        return True
    if follows or cycle.quality.detail >= criteria.min_first_detail:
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


@kernel
def spot_repetitions(
    buffer: PoseBuffer,
    templates: Sequence[Template],
    progresses: Sequence[Progress],
    spotted: Spotted,
    closing: bool,
    found: Sequence[Repetition],
) -> int:
    """Write whatever the newest sample has completed or, if the track is closing, whatever is nearly done.

    Returns how many. The row of `found` after them is used as scratch space.
    """
    count, sample = 0, buffer.samples - 1
    if sample < spotted.under_way.until:
        follow_under_way(spotted.under_way, progresses[spotted.under_way.template].alignment)
    # Every template offers what is new before any candidate is settled.
    for stage in (OFFERING, SETTLING, ANTICIPATING):
        for index in range(len(templates)):
            if count == len(found):
                return count
            template, progress, repetition = templates[index], progresses[index], found[count]
            criteria, candidate, stretch = template.criteria, progress.candidate, repetition.stretch
            if criteria.cyclic:
                due = stage == OFFERING and cut_cycle(progress, sample, closing, stretch)
            elif stage == OFFERING:
                due = cut_candidate(progress, spotted, criteria.max_path_cost, sample, closing, stretch)
            elif stage == SETTLING:
                due = candidate.score > 0 and (closing or sample >= candidate.last + WAIT_SAMPLES)
                due = due and candidate_wins(index, templates, progresses, spotted)
                due = due and cut_single(
                    progress.alignment, candidate.last, PHASES - 1, candidate.path_cost, stretch
                )
            else:
                criteria = template.early_criteria
                due = not closing and cut_beginning(progress, spotted, criteria, sample, stretch)
            if not due:
                continue

            poses = repetition.poses[: TRANSITION_SAMPLES + stretch.count]
            copy_samples(buffer, stretch.first - TRANSITION_SAMPLES, template.mirrored, poses)
            repetition.model, repetition.mirrored = template.model, template.mirrored
            repetition.steady, repetition.distorted = False, spotted.is_distorted
            outcome, until = examine(repetition, criteria, template.measure), stretch.first + stretch.count
            score = repetition.quality.correlation
            if criteria.cyclic:
                if outcome != REJECTED and (
                    is_stray(repetition, criteria, progress)
                    or cycle_loses(repetition, templates, progresses, spotted)
                ):
                    outcome = REJECTED
                finish_cycle(repetition, outcome, criteria, progress, spotted)
            elif stage != OFFERING and not is_at_rest(buffer, criteria, repetition):
                outcome = REJECTED
            if outcome != ACCEPTED:
                continue
            if stage == ANTICIPATING:
                announce(spotted.under_way, index, repetition, sample)
            elif criteria.cyclic or stage == SETTLING:
                progress.done_until = spotted.until = until
                spotted.template, spotted.score, count = index, score, count + 1
                spotted.under_way.until = 0
                if repetition.steady:
                    spotted.steady_until = until + STEADY_SAMPLES
            elif score > candidate.score:
                candidate.score, candidate.path_cost = score, stretch.path_cost
                candidate.first, candidate.last = stretch.first, until - 1
    return count
