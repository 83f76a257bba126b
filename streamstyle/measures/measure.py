"""What a measure is: a way to say how unlike an observed pose transition is to each of a reference's.

The frame loop reaches a measure only through a function's address, so it is compiled once for all measures, and a
measure is compiled only if a model uses it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamstyle.alignment import PHASES
from streamstyle.compiled import Record, address_of, call, entry, field, inline, local
from streamstyle.pose.joints import Floats
from streamstyle.pose.sampling import SAMPLE_RATE, TRANSITION_SAMPLES, Transition, make_transition
from streamstyle.reference import Reference

MAX_TABLE_VALUES = 12_288


class CostRow(Record):
    costs: Floats = field("f4", PHASES)


class AnyTable(Record):
    values: Floats = field("f4", MAX_TABLE_VALUES)


class BoundMeasure(Record):
    """A measure with one reference's table."""

    function: int
    emphasis: float
    table: AnyTable


@dataclass(frozen=True)
class Measure:
    name: str
    make_table: Callable[
        [Floats, Floats], Any
    ]  # transitions and used joints, as one record of float32 values
    cost_row: Callable[[Any, Transition, CostRow], None]  # compiled for that record
    features: tuple[str, ...]  # the families that a new model learns from
    needs_3d: bool = False
    emphasis: float = 1.0  # of a transition's motion over its poses
    path_cost_power: float = 1.0  # to which a gate's `max_path_cost` is raised
    training_views: int = 8  # virtual cameras for each 3D clip

    def table(self, reference: Reference) -> Any:
        transitions = reference.transitions(PHASES, TRANSITION_SAMPLES / SAMPLE_RATE)
        middle = transitions.mean(axis=1, keepdims=True)
        return self.make_table(middle + self.emphasis * (transitions - middle), reference.used)

    def bind(self, reference: Reference) -> Any:
        """One BoundMeasure record."""
        bound, values = BoundMeasure.zeros(1), self.table(reference).view(np.float32)
        bound["function"], bound["emphasis"] = address_of(self.cost_row), self.emphasis
        bound["table"]["values"][0, : len(values)] = values
        return bound[0]


@inline
def fill_cost_row(measure: BoundMeasure, transition: Transition, row: CostRow) -> None:
    call(measure.function, measure.table, transition, row)


@entry
def _fill_cost_matrix(measure: BoundMeasure, poses: Floats, mirrored: bool, costs: Floats) -> None:
    transition, row = local(Transition), local(CostRow)
    for index in range(len(costs)):
        make_transition(
            poses[index], poses[index + TRANSITION_SAMPLES], mirrored, measure.emphasis, transition
        )
        fill_cost_row(measure, transition, row)
        for phase in range(PHASES):
            costs[index, phase] = row.costs[phase]


def cost_matrix(measure: BoundMeasure, poses: Floats, mirrored: bool = False) -> Floats:
    """(transitions, PHASES): the cost row of each transition in these (samples, 13, 2) poses."""
    costs = np.empty((max(len(poses) - TRANSITION_SAMPLES, 0), PHASES))
    _fill_cost_matrix(measure, np.ascontiguousarray(poses, np.float32), mirrored, costs)
    return costs
