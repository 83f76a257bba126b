"""The resection cost: what is left of an observed transition after the best affine camera on the reference's.

With the reference's points r (3D) and the observed x (2D, unit length), the residual is
sqrt(1 - b' G^-1 b) for G = sum(r r') and b = sum(r x'), summed over the joints that are seen.
Every loop runs over the reference's phases innermost, so that it is vectorised.
"""

import math
from typing import Any

import numpy as np

from streamstyle.alignment import PHASES
from streamstyle.compiled import Record, field, inline, local_array
from streamstyle.measures.measure import CostRow, Measure
from streamstyle.pose.joints import JOINTS, Floats
from streamstyle.pose.sampling import Transition

MIN_JOINTS = 4  # fewer fit any phase
RIDGE = np.float32(1e-6)

UPPER = np.array([(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)])


class Table(Record):
    solid: Floats = field("f4", 2, JOINTS, 3, PHASES)
    gram: Floats = field("f4", 6, PHASES)  # G's UPPER entries
    used: Floats = field("f4", JOINTS)  # the others are zero in `solid`


def make_table(transitions: Floats, used: Floats) -> Any:
    """The reference's (PHASES, 2, 13, 3) transitions, laid out for `cost_row`."""
    table = Table.zeros(1)
    centred = (transitions - np.average(transitions, 2, used, keepdims=True)) * used[:, None]
    centred /= np.sqrt(np.sum(centred**2, axis=(1, 2, 3), keepdims=True))
    table["used"] = used
    table["solid"] = centred.transpose(1, 2, 3, 0)
    table["gram"] = np.einsum("pkja,pkjb->abp", centred, centred)[UPPER[:, 0], UPPER[:, 1]]
    return table


@inline
def leave_out_hidden(points: Floats, visible: Floats, seen: np.float32, gram: Floats) -> None:
    """Take a pose's missing joints out of G, and centre the reference on the rest."""
    hidden_sum = local_array((3, PHASES), np.float32)
    for joint in range(JOINTS):
        if not visible[joint]:
            point = points[joint]
            for axis in range(3):
                for phase in range(PHASES):
                    hidden_sum[axis, phase] += point[axis, phase]
            subtract_outer(gram, point, np.float32(1))
    subtract_outer(gram, hidden_sum, np.float32(1 / max(float(seen), 1.0)))


@inline
def subtract_outer(gram: Floats, point: Floats, weight: np.float32) -> None:
    for phase in range(PHASES):
        x, y, z = point[0, phase], point[1, phase], point[2, phase]
        gram[0, phase] -= weight * x * x
        gram[1, phase] -= weight * x * y
        gram[2, phase] -= weight * x * z
        gram[3, phase] -= weight * y * y
        gram[4, phase] -= weight * y * z
        gram[5, phase] -= weight * z * z


@inline
def used_energy(transition: Transition, used: Floats, seen: np.float32) -> np.float32:
    """The transition's squared length in the used joints, about their own centre."""
    energy = np.float32(0)
    for pose in range(2):
        for axis in range(2):
            total = np.float32(0)
            for joint in range(JOINTS):
                value = transition.pair[pose, joint, axis] * used[joint]
                total, energy = total + value, energy + value * value
            energy -= total * total / max(seen, np.float32(1))
    return max(energy, RIDGE)


def cost_row(table: Table, transition: Transition, row: CostRow) -> None:
    """The residual against each phase; all zero if too little is seen."""
    moments, gram = local_array((6, PHASES), np.float32), local_array((6, PHASES), np.float32)
    for entry in range(6):
        for phase in range(PHASES):
            gram[entry, phase] = table.gram[entry, phase]
    seen = used = np.float32(0)
    for joint in range(JOINTS):
        seen, used = seen + table.used[joint] * transition.visible[joint], used + table.used[joint]
    for pose in range(2 if seen < used else 0):
        leave_out_hidden(table.solid[pose], transition.visible, seen, gram)
    for joint in range(JOINTS):
        if not table.used[joint]:
            continue
        x0, y0 = transition.pair[0, joint, 0], transition.pair[0, joint, 1]
        x1, y1 = transition.pair[1, joint, 0], transition.pair[1, joint, 1]
        for phase in range(PHASES):
            for axis in range(3):
                first, second = table.solid[0, joint, axis, phase], table.solid[1, joint, axis, phase]
                moments[axis, phase] += first * x0 + second * x1
                moments[3 + axis, phase] += first * y0 + second * y1
    enough = np.float32(seen >= MIN_JOINTS)
    energy = used_energy(transition, table.used, seen) if used < JOINTS else np.float32(1)
    for phase in range(PHASES):
        # G = L D L', so that b' G^-1 b is a sum of squares.
        d0 = max(gram[0, phase], RIDGE)
        l10, l20 = gram[1, phase] / d0, gram[2, phase] / d0
        d1 = max(gram[3, phase] - l10 * gram[1, phase], RIDGE)
        l21 = (gram[4, phase] - l20 * gram[1, phase]) / d1
        d2 = max(gram[5, phase] - l20 * gram[2, phase] - l21 * l21 * d1, RIDGE)
        left = energy
        for axis in range(2):
            b0 = moments[3 * axis, phase]
            b1 = moments[3 * axis + 1, phase] - l10 * b0
            b2 = moments[3 * axis + 2, phase] - l20 * b0 - l21 * b1
            left -= b0 * b0 / d0 + b1 * b1 / d1 + b2 * b2 / d2
        row.costs[phase] = enough * math.sqrt(max(left / energy, np.float32(0)))


RESECTION = Measure(
    name="resection",
    make_table=make_table,
    cost_row=cost_row,
    features=("corrected_bones", "duration", "asymmetry"),
    needs_3d=True,
    emphasis=4.0,  # so that a person's build does not steer the alignment
)
