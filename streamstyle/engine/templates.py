"""Templates: each model's reference, and its mirror image if that differs. Every track is aligned to all."""

from collections.abc import Sequence
from typing import Any

from streamstyle.alignment import MAX_STEP, PHASES, step_penalties
from streamstyle.compiled import Record, field
from streamstyle.measures.measure import BoundMeasure, Measure
from streamstyle.pose.joints import Floats
from streamstyle.pose.sampling import SAMPLE_RATE
from streamstyle.reference import Reference
from streamstyle.repetitions.gate import Criteria, make_criteria


class Template(Record):
    model: int
    action: int  # the first model of the same action
    mirrored: bool
    penalties: Floats = field("f4", MAX_STEP + 1)
    criteria: Criteria
    measure: BoundMeasure


def make_templates(models: Sequence[tuple[Reference, Measure]]) -> Any:
    """Mirrored templates come last, so that an observed transition is mirrored once for them all."""
    wanted = [(index, False) for index in range(len(models))]
    wanted += [(index, True) for index, (reference, _) in enumerate(models) if not reference.symmetric]
    templates, actions = Template.zeros(len(wanted)), [reference.action for reference, _ in models]
    for row, (index, mirrored) in enumerate(wanted):
        reference, measure = models[index]
        penalties = step_penalties(PHASES / (reference.seconds * SAMPLE_RATE))
        criteria, bound = make_criteria(reference, measure), measure.bind(reference)
        templates[row] = index, actions.index(reference.action), mirrored, penalties, criteria, bound
    return templates
