"""Each joint's 2D path through one repetition, as a few coefficients of the aligned phase."""

import math

import numpy as np

from streamstyle.compiled import Fields, Record, as_python, inline, kernel, step
from streamstyle.pose.joints import JOINTS, Floats
from streamstyle.pose.sampling import HISTORY, centred_sample

TERMS = 5  # a mean and two harmonics; or five cosines, for an action that does not loop
PULL = 0.2  # toward the reference, in samples; settles the coefficients that gaps leave open
MIN_SAMPLE_JOINTS = 4

PATH_TABLE: Fields = [("shape", "f8", (JOINTS, TERMS, 3))]
PATH_WORK: Fields = [
    ("phases", "f8", (HISTORY,)),  # of each sample, in repetitions
    ("basis", "f8", (HISTORY, TERMS)),
    ("basis_moments", "f8", (TERMS, TERMS)),
    ("observed", "f4", (HISTORY, JOINTS, 2)),
    ("present", "f4", (HISTORY, JOINTS)),
    ("modelled", "f8", (HISTORY, JOINTS, 3)),
    ("system", "f8", (TERMS, TERMS + 2)),
    ("affine", "f8", (2, 3)),
    ("paths", "f8", (JOINTS, TERMS, 2)),
    ("coverage", "f8", (JOINTS,)),  # the share of samples in which each joint was seen
    ("jitter", "f8", (JOINTS,)),  # each joint's mean squared distance from its path
]


def basis_at(phases: Floats, cyclic: bool) -> Floats:
    """(phases, TERMS)."""
    basis = np.empty((len(phases), TERMS))
    as_python(fill_basis)(np.asarray(phases, float), len(phases), cyclic, basis)
    return basis


@kernel
def fill_basis(phases: Floats, count: int, cyclic: bool, basis: Floats) -> None:
    for sample in range(count):
        angle = phases[sample] * (2 * math.pi if cyclic else math.pi)
        cos, sin = math.cos(angle), math.sin(angle)
        double = 2 * cos * cos - 1
        basis[sample, 0], basis[sample, 1] = 1, cos
        if cyclic:
            basis[sample, 2], basis[sample, 3], basis[sample, 4] = sin, double, 2 * sin * cos
        else:
            basis[sample, 2], basis[sample, 3], basis[sample, 4] = (
                double,
                cos * (2 * double - 1),
                2 * double**2 - 1,
            )


@kernel
def clear(matrix: Floats) -> None:
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            matrix[row, column] = 0


@inline
def solve(system: Floats, size: int, answers: int) -> None:
    """[A | B] becomes [. | A^-1 B], for a positive definite A of which only the upper half is read."""
    for pivot in range(size):
        inverse = 1 / system[pivot, pivot]
        for row in range(pivot + 1, size):
            factor = system[pivot, row] * inverse
            for column in range(row, size + answers):
                system[row, column] -= factor * system[pivot, column]
    for row in range(size - 1, -1, -1):
        for answer in range(size, size + answers):
            value = system[row, answer]
            for column in range(row + 1, size):
                value -= system[row, column] * system[column, answer]
            system[row, answer] = value / system[row, row]


@kernel
def pair_with_reference(track: Record, lane: Record, work: Record, first: int, count: int) -> None:
    """Each sample beside the reference's pose at its phase, both centred on the joints that were seen."""
    for sample in range(count):
        present, modelled = work.present[sample], work.modelled[sample]
        centred_sample(track, first + sample, lane.mirrored, work.observed[sample], present)
        seen = 0.0
        for joint in range(JOINTS):
            seen += present[joint]
        for axis in range(3):
            centre = 0.0
            for joint in range(JOINTS):
                value = 0.0
                for term in range(TERMS):
                    value += work.basis[sample, term] * lane.shape[joint, term, axis]
                modelled[joint, axis] = value
                centre += value * present[joint]
            centre /= max(seen, 1.0)
            for joint in range(JOINTS):
                present[joint] *= seen >= MIN_SAMPLE_JOINTS
                modelled[joint, axis] = (modelled[joint, axis] - centre) * present[joint]


@kernel
def fit_affine(work: Record, count: int) -> None:
    system = work.system
    for a in range(3):
        xx = xy = xz = xu = xv = 0.0
        for sample in range(count):
            for joint in range(JOINTS):
                point, seen = work.modelled[sample, joint], work.observed[sample, joint]
                value = point[a]
                xx, xy, xz = xx + value * point[0], xy + value * point[1], xz + value * point[2]
                xu, xv = xu + value * seen[0], xv + value * seen[1]
        system[a, 0], system[a, 1], system[a, 2], system[a, 3], system[a, 4] = xx, xy, xz, xu, xv
        system[a, a] += 1e-6
    solve(system, 3, 2)
    for a in range(3):
        work.affine[0, a], work.affine[1, a] = system[a, 3], system[a, 4]


@kernel
def subtract_reference(work: Record, count: int) -> None:
    """Turn `observed` into what the projected reference leaves, undoing a steady approach or retreat."""
    weight = mean_at = mean_scale = spread = slope = 0.0
    for sample in range(count):
        overlap = energy = 0.0
        for joint in range(JOINTS):
            point = work.modelled[sample, joint]
            x, y, z = point[0], point[1], point[2]
            for axis in range(2):
                point[axis] = work.affine[axis, 0] * x + work.affine[axis, 1] * y + work.affine[axis, 2] * z
                overlap += point[axis] * work.observed[sample, joint, axis]
                energy += point[axis] ** 2
        weight, mean_at, mean_scale = weight + energy, mean_at + energy * sample, mean_scale + overlap
        spread, slope = spread + energy * sample * sample, slope + overlap * sample
    mean_at, mean_scale = mean_at / weight, mean_scale / weight
    slope = (slope / weight - mean_at * mean_scale) / (spread / weight - mean_at**2)
    for sample in range(count):
        shrink = 1 / max(1 + slope * (sample - mean_at), 0.5)
        for joint in range(JOINTS):
            for axis in range(2):
                seen = work.observed[sample, joint, axis] * work.present[sample, joint]
                work.observed[sample, joint, axis] = seen * shrink - work.modelled[sample, joint, axis]


@kernel
def add_outer(matrix: Floats, vector: Floats, sign: float) -> None:
    for a in range(TERMS):
        for b in range(TERMS):
            matrix[a, b] += sign * vector[a] * vector[b]


@kernel
def fit_joint(lane: Record, work: Record, count: int, joint: int) -> None:
    system = work.system
    for a in range(TERMS):
        x = y = 0.0
        for sample in range(count):
            x += work.basis[sample, a] * work.observed[sample, joint, 0]
            y += work.basis[sample, a] * work.observed[sample, joint, 1]
        system[a, TERMS], system[a, TERMS + 1] = x, y
        for b in range(TERMS):
            system[a, b] = work.basis_moments[a, b]
    seen = squares = 0.0
    for sample in range(count):
        seen += work.present[sample, joint]
        squares += work.observed[sample, joint, 0] ** 2 + work.observed[sample, joint, 1] ** 2
        if not work.present[sample, joint]:
            add_outer(system, work.basis[sample], -1.0)
    for term in range(TERMS):
        system[term, term] += PULL if term else 1e-3
        work.paths[joint, term, 0], work.paths[joint, term, 1] = system[term, TERMS], system[term, TERMS + 1]
    solve(system, TERMS, 2)
    for term in range(TERMS):
        for axis in range(2):
            value = system[term, TERMS + axis]
            squares -= value * work.paths[joint, term, axis]
            for a in range(3):
                value += work.affine[axis, a] * lane.shape[joint, term, a]
            work.paths[joint, term, axis] = value
    work.coverage[joint] = seen / count
    work.jitter[joint] = max(squares, 0.0) / max(seen, 1.0)


@step
def fit_paths(track: Record, lane: Record, work: Record, first: int, count: int) -> None:
    """Fill `paths`, `coverage` and `jitter` for `count` samples from `first`, at `work.phases`."""
    fill_basis(work.phases, count, lane.cyclic, work.basis)
    pair_with_reference(track, lane, work, first, count)
    fit_affine(work, count)
    subtract_reference(work, count)
    clear(work.basis_moments)
    for sample in range(count):
        add_outer(work.basis_moments, work.basis[sample], 1.0)
    for joint in range(JOINTS):
        fit_joint(lane, work, count, joint)
