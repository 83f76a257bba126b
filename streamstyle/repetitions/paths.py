"""Each joint's 2D path through one repetition, as TERMS coefficients of the aligned phase.

The reference is projected onto the samples by the best affine camera and subtracted. What is left is fitted by
least squares, joint by joint, and the projected reference is added back. So where a joint is hidden for a while,
its path falls back on the reference's.
"""

import math

import numpy as np

from streamstyle.compiled import Record, field, inline, kernel, local, local_array, step
from streamstyle.linear import add_correspondence, solve, solve_affine
from streamstyle.pose.joints import JOINTS, Floats
from streamstyle.pose.sampling import HISTORY
from streamstyle.reference import TERMS, fill_basis

PULL = 0.2  # toward the reference, in samples; settles the coefficients that gaps leave open
MIN_SAMPLE_JOINTS = 4
SYSTEM_COLUMNS = TERMS + 2  # the normal equations, then their right sides for x and y


class Paths(Record):
    coefficients: Floats = field("f8", JOINTS, TERMS, 2)  # in pixels
    coverage: Floats = field("f8", JOINTS)  # the share of samples in which each joint was seen
    jitter: Floats = field("f8", JOINTS)  # each joint's mean squared distance from its path


class Samples(Record):
    """Each sample beside the reference's pose at its phase, both centred on the joints that were seen."""

    count: int
    basis: Floats = field("f8", HISTORY, TERMS)
    observed: Floats = field("f4", HISTORY, JOINTS, 2)
    present: Floats = field("f4", HISTORY, JOINTS)
    modelled: Floats = field("f8", HISTORY, JOINTS, 3)


@inline
def centre_pose(pose: Floats, centred: Floats, present: Floats) -> float:
    """Write the pose centred, with zeros for missing joints. Returns how many are present."""
    count = x = y = 0.0
    for joint in range(JOINTS):
        present[joint] = not math.isnan(pose[joint, 0])
        if present[joint]:
            count, x, y = count + 1, x + pose[joint, 0], y + pose[joint, 1]
    x, y = x / max(count, 1.0), y / max(count, 1.0)
    for joint in range(JOINTS):
        centred[joint, 0] = pose[joint, 0] - x if present[joint] else 0
        centred[joint, 1] = pose[joint, 1] - y if present[joint] else 0
    return count


@kernel
def pair_with_reference(poses: Floats, shape: Floats, samples: Samples) -> None:
    """Fill `observed`, `present` and `modelled`."""
    for sample in range(samples.count):
        present, modelled = samples.present[sample], samples.modelled[sample]
        seen = centre_pose(poses[sample], samples.observed[sample], present)
        for axis in range(3):
            centre = 0.0
            for joint in range(JOINTS):
                value = 0.0
                for term in range(TERMS):
                    value += samples.basis[sample, term] * shape[joint, term, axis]
                modelled[joint, axis] = value
                centre += value * present[joint]
            centre /= max(seen, 1.0)
            for joint in range(JOINTS):
                present[joint] *= seen >= MIN_SAMPLE_JOINTS
                modelled[joint, axis] = (modelled[joint, axis] - centre) * present[joint]


@kernel
def fit_affine(samples: Samples, affine: Floats) -> None:
    """Write the (2, 3) matrix that best takes the modelled points to the observed ones."""
    moments = local_array((3, 5), np.float64)
    for sample in range(samples.count):
        for joint in range(JOINTS):
            add_correspondence(moments, samples.modelled[sample, joint], samples.observed[sample, joint], 1.0)
    solve_affine(moments, 1e-6, affine)


@kernel
def subtract_reference(samples: Samples, affine: Floats) -> None:
    """Turn `observed` into what the projected reference leaves, undoing a steady approach or retreat."""
    weight = mean_at = mean_scale = spread = slope = 0.0
    for sample in range(samples.count):
        overlap = energy = 0.0
        for joint in range(JOINTS):
            point = samples.modelled[sample, joint]
            x, y, z = point[0], point[1], point[2]
            for axis in range(2):
                point[axis] = affine[axis, 0] * x + affine[axis, 1] * y + affine[axis, 2] * z
                overlap += point[axis] * samples.observed[sample, joint, axis]
                energy += point[axis] ** 2
        weight, mean_at, mean_scale = weight + energy, mean_at + energy * sample, mean_scale + overlap
        spread, slope = spread + energy * sample * sample, slope + overlap * sample
    mean_at, mean_scale = mean_at / weight, mean_scale / weight
    slope = (slope / weight - mean_at * mean_scale) / (spread / weight - mean_at**2)
    for sample in range(samples.count):
        shrink = 1 / max(1 + slope * (sample - mean_at), 0.5)
        for joint in range(JOINTS):
            for axis in range(2):
                seen = samples.observed[sample, joint, axis] * samples.present[sample, joint]
                samples.observed[sample, joint, axis] = seen * shrink - samples.modelled[sample, joint, axis]


@inline
def add_outer(matrix: Floats, vector: Floats, sign: float) -> None:
    for a in range(TERMS):
        for b in range(TERMS):
            matrix[a, b] += sign * vector[a] * vector[b]


@kernel
def fit_joints(samples: Samples, shape: Floats, affine: Floats, paths: Paths) -> None:
    """Fit each joint's remainder, and add the projected reference back."""
    moments, sums = local_array((TERMS, TERMS), np.float64), local_array((TERMS, 2), np.float64)
    system = local_array((TERMS, SYSTEM_COLUMNS), np.float64)
    for a in range(TERMS):
        moments[a, a] = PULL if a else 1e-3
    for sample in range(samples.count):
        add_outer(moments, samples.basis[sample], 1.0)
    for joint in range(JOINTS):
        for a in range(TERMS):
            x = y = 0.0
            for sample in range(samples.count):
                x += samples.basis[sample, a] * samples.observed[sample, joint, 0]
                y += samples.basis[sample, a] * samples.observed[sample, joint, 1]
            sums[a, 0], sums[a, 1] = system[a, TERMS], system[a, TERMS + 1] = x, y
            for b in range(TERMS):
                system[a, b] = moments[a, b]
        seen = squares = 0.0
        for sample in range(samples.count):
            seen += samples.present[sample, joint]
            squares += samples.observed[sample, joint, 0] ** 2 + samples.observed[sample, joint, 1] ** 2
            if not samples.present[sample, joint]:
                add_outer(system, samples.basis[sample], -1.0)
        solve(system, TERMS, 2)
        for term in range(TERMS):
            for axis in range(2):
                value = system[term, TERMS + axis]
                squares -= value * sums[term, axis]
                for a in range(3):
                    value += affine[axis, a] * shape[joint, term, a]
                paths.coefficients[joint, term, axis] = value
        paths.coverage[joint] = seen / samples.count
        paths.jitter[joint] = max(squares, 0.0) / max(seen, 1.0)


@step
def fit_paths(poses: Floats, phases: Floats, shape: Floats, cyclic: bool, paths: Paths) -> None:
    """Fit poses at these phases. `shape` holds the reference's (13, TERMS, 3) coefficients."""
    samples, affine = local(Samples), local_array((2, 3), np.float64)
    samples.count = len(phases)
    fill_basis(phases, cyclic, samples.basis)
    pair_with_reference(poses, shape, samples)
    fit_affine(samples, affine)
    subtract_reference(samples, affine)
    fit_joints(samples, shape, affine, paths)
