"""Models that have one reference and measure share an alignment, whatever their classes and cadences."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from streamstyle.measures import MEASURES
from streamstyle.measures.measure import Measure
from streamstyle.model.model import Model
from streamstyle.reference import Reference


class SharedAlignment(NamedTuple):
    reference: Reference  # with a gate that admits every member's cadences
    measure: Measure
    members: list[int]  # places among the models


def share_alignments(models: Sequence[Model]) -> list[SharedAlignment]:
    groups: dict[object, list[int]] = {}
    for index, model in enumerate(models):
        plain = model.reference.lasting(0, 0)
        key = model.measure, plain.poses.tobytes(), repr(replace(plain, poses=plain.poses[:0]))
        groups.setdefault(key, []).append(index)
    shared = []
    for members in groups.values():
        first, gates = models[members[0]], [models[index].reference.gate for index in members]
        reference = first.reference.lasting(
            min(gate.shortest for gate in gates), max(gate.longest for gate in gates)
        )
        shared.append(SharedAlignment(reference, MEASURES[first.measure], members))
    return shared
