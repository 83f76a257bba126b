"""The paper's features of one repetition: x = [T, P], indexed by the reference's phase so that x has one length.

T (TDM) is triplets x matched transitions. P (PDM) is matched transitions x the reference's transitions.
"""

import math
from functools import cache

import numpy as np

from streamstyle.compiled import entry, local
from streamstyle.features.family import Extractor, Family, Feature
from streamstyle.measures.epipoles import POINTS
from streamstyle.measures.homology import (
    HOMOLOGY,
    MASKED,
    TRIPLET_COUNT,
    TRIPLETS,
    Deviations,
    Table,
    median_deviations,
    triplet_deviations,
)
from streamstyle.measures.measure import CostRow
from streamstyle.pose.joints import JOINT_NAMES, Floats
from streamstyle.pose.sampling import TRANSITION_SAMPLES, Transition, make_transition
from streamstyle.reference import Reference
from streamstyle.repetitions.repetition import COLUMNS, PHASE_STRIDE, Repetitions, matched_sample

TRIPLET_JOINTS = POINTS[TRIPLETS]
TDM_SIZE = TRIPLET_COUNT * COLUMNS


@cache
def _features() -> list[Feature]:
    at_phase, features = np.eye(COLUMNS), []
    for triplet in TRIPLET_JOINTS:
        joints = tuple(JOINT_NAMES[joint] for joint in triplet)
        group = f"tdm.{'+'.join(joints)}"
        features += [Feature(f"{group}.{own}", joints, "", at_phase[own], group) for own in range(COLUMNS)]
    return features + [
        Feature(f"pdm.{own}.{other}", ("whole pose (PDM)",), "", at_phase[own], f"pdm.{other}")
        for own in range(COLUMNS)
        for other in range(COLUMNS)
    ]


@entry
def _fill(repetitions: Repetitions, table: Table, cyclic: bool, features: Floats) -> None:
    transition, deviations, row = local(Transition), local(Deviations), local(CostRow)
    for index in range(len(repetitions)):
        poses = repetitions[index].poses
        for column in range(COLUMNS):
            sample = matched_sample(repetitions[index].stretch, cyclic, column)
            make_transition(poses[sample], poses[sample + TRANSITION_SAMPLES], False, 1.0, transition)
            triplet_deviations(table, transition, deviations)
            median_deviations(deviations, row)
            for triplet in range(TRIPLET_COUNT):
                squared = deviations.squared[triplet, column * PHASE_STRIDE]
                features[index, triplet * COLUMNS + column] = (
                    math.sqrt(squared) if squared < MASKED else math.nan
                )
            for other in range(COLUMNS):
                cost = row.costs[other * PHASE_STRIDE]
                features[index, TDM_SIZE + column * COLUMNS + other] = cost if cost > 0 else math.nan


def extractor(reference: Reference) -> Extractor:
    table = HOMOLOGY.table(reference)[0]

    def extract(repetitions: Repetitions) -> Floats:
        features = np.empty((len(repetitions), TDM_SIZE + COLUMNS * COLUMNS), np.float32)
        _fill(repetitions, table, reference.cyclic, features)
        return features

    return extract


def split_matrices(features: Floats) -> tuple[Floats, Floats]:
    """One row as the TDM (triplets, phases) and the PDM (the person's phases, the reference's)."""
    return features[:TDM_SIZE].reshape(TRIPLET_COUNT, COLUMNS), features[TDM_SIZE:].reshape(COLUMNS, COLUMNS)


MATRICES = Family("matrices", lambda _: _features(), extractor, needs_3d=False)
