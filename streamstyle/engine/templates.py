"""The references that every track is aligned to, a track's progress along each, and the DP step that advances it."""

from collections.abc import Sequence
from typing import Any

from streamstyle.alignment import MAX_STEP, PHASES, Alignment, align_row, step_penalties
from streamstyle.compiled import Record, field, inline, kernel, local, step
from streamstyle.measures.measure import BoundMeasure, CostRow, Measure, fill_cost_row
from streamstyle.measures.resection import RESECTION
from streamstyle.pose.joints import Floats
from streamstyle.pose.sampling import (
    HISTORY,
    SAMPLE_RATE,
    TRANSITION_SAMPLES,
    PoseBuffer,
    Transition,
    make_transition,
)
from streamstyle.reference import Reference
from streamstyle.repetitions.aspect import Aspects
from streamstyle.repetitions.gate import Criteria, make_criteria
from streamstyle.repetitions.legs import allow_exchange

EARLY_PHASE = 17  # a little past the middle, where a kick has reached its height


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
