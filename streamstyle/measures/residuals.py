"""The resection features: how a repetition differs from the reference, in the body's own axes.

The 2D residual is lifted back through the fitted camera, so it is zero along the line of sight and one
classifier serves every view. Each joint gives TERMS x 3 residuals, then 2 x 3 amplitudes (of each harmonic,
by axis). The log of the duration and five terms of the view follow. A symmetric action is averaged with its
mirror image, which leaves the head and the left joints, and lets a joint stand in for its hidden twin.
"""

import math

import numpy as np

from streamstyle.compiled import Fields, Record, inline, kernel
from streamstyle.measures.matrices import MATRIX_FEATURES
from streamstyle.measures.paths import TERMS, basis_at
from streamstyle.measures.viewpoint import MIN_COVERAGE, VIEWPOINT_WORK, centre_on_anchors, fit_viewpoint
from streamstyle.pose.joints import JOINTS, MIRROR, OPPOSITE, Floats

JOINT_FEATURES = (TERMS + 2) * 3
WHOLE_BODY_FEATURES = 6
JITTER_FLOOR = 2e-4  # so that one very smooth repetition cannot outweigh the rest
# Weights of the mean pose against the motion in fitting a camera. A gait's motion shows the view better than
# the build does, which differs between people and trackers; but a camera fitted to motion flatters any motion.
WHOLE_BODY, MOSTLY_MOTION = 2.0, 0.05

RESIDUAL_TABLE: Fields = [
    ("symmetric", "?"),
    ("mirror_signs", "f8", (TERMS, 3)),
    ("gate_weights", "f8", (JOINTS, TERMS)),
]
RESIDUAL_WORK: Fields = [
    *VIEWPOINT_WORK,
    ("lifted", "f8", (JOINTS, TERMS, 3)),
    ("raw", "f4", (MATRIX_FEATURES,)),  # either measure's features
]


def feature_joints(symmetric: bool) -> list[int]:
    """The joint that each block of JOINT_FEATURES describes."""
    return [joint for joint in range(JOINTS) if not symmetric or joint <= OPPOSITE[joint]]


def residual_feature_count(symmetric: bool) -> int:
    return len(feature_joints(symmetric)) * JOINT_FEATURES + WHOLE_BODY_FEATURES


def mirror_signs(cyclic: bool) -> Floats:
    """(TERMS, 3). The mirror image of a cycle is half a cycle later, which negates its first harmonic."""
    return np.outer([1, -1, -1, 1, 1] if cyclic else np.ones(TERMS), MIRROR).astype(float)


def path_coefficients(poses: Floats, phases: Floats, cyclic: bool) -> Floats:
    """(13, TERMS, 3) from (phases, 13, 3)."""
    return np.asarray(np.einsum("tp,pja->jta", np.linalg.pinv(basis_at(phases, cyclic)), poses))


@inline
def seen_and_expected(work: Record, joint: int, term: int) -> tuple[float, float, float, float]:
    """One coefficient in the reference's units, and the reference's through the camera."""
    camera, point, shrink = work.camera, work.centred_shape[joint, term], 1 / work.scale
    px = camera[0, 0] * point[0] + camera[0, 1] * point[1] + camera[0, 2] * point[2]
    py = camera[1, 0] * point[0] + camera[1, 1] * point[1] + camera[1, 2] * point[2]
    return work.paths[joint, term, 0] * shrink, work.paths[joint, term, 1] * shrink, px, py


@kernel
def compare_with_reference(lane: Record, work: Record) -> None:
    """Measure how much the motion is like the reference's, through the camera that fits the whole body."""
    centre_on_anchors(lane, work)
    fit_viewpoint(work, WHOLE_BODY)
    overlap = own = expected = whole = seen = 0.0
    left = size = jitter = gate_jitter = 0.0
    for joint in range(JOINTS):
        visible = work.coverage[joint] > MIN_COVERAGE
        for term in range(TERMS):
            x, y, px, py = seen_and_expected(work, joint, term)
            whole += lane.gate_weights[joint, term] * (px * px + py * py)
            if visible:
                weight, power = lane.gate_weights[joint, term], 0.5 if term else 1.0
                overlap += weight * (x * px + y * py)
                own += weight * (x * x + y * y)
                expected += weight * (px * px + py * py)
                left += power * ((x - px) ** 2 + (y - py) ** 2)
                size += power * (x * x + y * y)
        if visible:
            seen += 1
            jitter += work.jitter[joint] / work.scale**2
            gate_jitter += work.jitter[joint] / work.scale**2 * lane.gate_weights[joint, 1]
    # With most of the telling motion hidden, what is left proves nothing.
    work.correlation = overlap / math.sqrt(own * expected) if expected > 0.3 * whole else 0.0
    work.gain = overlap / expected
    work.clarity = math.sqrt(own / 2 / (gate_jitter + 1e-12))
    work.misfit = math.sqrt((left + jitter) / size)
    work.weight = work.correlation**4 / (jitter / seen + JITTER_FLOOR)


@kernel
def lift_residual(lane: Record, work: Record) -> None:
    if lane.cyclic and lane.symmetric:
        fit_viewpoint(work, MOSTLY_MOTION)
    for joint in range(JOINTS):
        for term in range(TERMS):
            x, y, px, py = seen_and_expected(work, joint, term)
            for axis in range(3):
                lifted = (x - px) * work.camera[0, axis] + (y - py) * work.camera[1, axis]
                work.lifted[joint, term, axis] = lifted if work.coverage[joint] > MIN_COVERAGE else math.nan


@kernel
def joint_feature(lane: Record, work: Record, joint: int, row: int, axis: int) -> float:
    if row < TERMS:
        return float(work.lifted[joint, row, axis])
    term = 1 + 2 * (row - TERMS)
    first = work.lifted[joint, term, axis] + work.centred_shape[joint, term, axis]
    second = work.lifted[joint, term + 1, axis] + work.centred_shape[joint, term + 1, axis]
    return math.sqrt(first * first + second * second)


@kernel
def residual_features(lane: Record, work: Record) -> None:
    """Fill `work.raw`, with NaN for joints that were not seen."""
    at = 0
    for joint in range(JOINTS):
        if lane.symmetric and OPPOSITE[joint] < joint:
            continue
        for row in range(TERMS + 2):
            for axis in range(3):
                value = joint_feature(lane, work, joint, row, axis)
                if lane.symmetric:
                    twin = joint_feature(lane, work, OPPOSITE[joint], row, axis)
                    twin *= lane.mirror_signs[row, axis] if row < TERMS else 1.0
                    value = twin if math.isnan(value) else value if math.isnan(twin) else (value + twin) / 2
                work.raw[at] = value
                at += 1
    camera = work.camera
    x = camera[0, 1] * camera[1, 2] - camera[0, 2] * camera[1, 1]
    y = camera[0, 2] * camera[1, 0] - camera[0, 0] * camera[1, 2]
    z = camera[0, 0] * camera[1, 1] - camera[0, 1] * camera[1, 0]
    for offset, value in enumerate((math.log(work.seconds), x * x, y * y, y * z, abs(x * y), abs(x * z))):
        work.raw[at + offset] = value
