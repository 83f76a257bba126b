"""Whether an aligned stretch is the action. A low path cost does not tell, since DP finds a path in anything.

Against a 3D reference, the joint paths and one camera are fitted, and the motion is compared with the projected
reference's. A 2D reference gives no camera, so there the matched phases must only stand out from the others.
"""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from streamstyle.compiled import Record, field, inline, kernel, local, local_array, step
from streamstyle.linear import solve_affine
from streamstyle.measures.measure import BoundMeasure, CostRow, fill_cost_row
from streamstyle.pose.joints import JOINTS, Floats
from streamstyle.pose.sampling import TRANSITION_SAMPLES, Transition, make_transition
from streamstyle.reference import TERMS, Reference
from streamstyle.repetitions.aspect import measure_aspect, widen
from streamstyle.repetitions.legs import foot_lift, order_legs
from streamstyle.repetitions.paths import Paths, fit_paths
from streamstyle.repetitions.repetition import COLUMNS, PHASE_STRIDE, Fit, Quality, Repetition, matched_sample
from streamstyle.repetitions.reversal import reversal
from streamstyle.repetitions.running import running_score
from streamstyle.repetitions.viewpoint import (
    MIN_COVERAGE,
    add_anchors,
    centre_on_anchors,
    fit_camera,
    weigh_anchors,
)

REJECTED, DISTORTED, OFF_PACE, ACCEPTED = range(4)
CLEAR_CORRELATION = 0.85
JITTER_FLOOR = 2e-4  # so that one very smooth repetition cannot outweigh the rest
# The weight of the mean pose against the motion in the gate's camera: one fitted to motion flatters any motion.
# A gait's features use a smaller one, since builds differ between people and trackers.
WHOLE_BODY = 2.0


class Criteria(Record):
    """A reference and its Gate, for kernels."""

    cyclic: bool
    is_3d: bool
    is_gait: bool  # it loops, and is its own mirror image
    is_part: bool  # only the beginning of an action
    changes_posture: bool  # it ends about as far from its first pose as it ever gets
    shortest: float
    longest: float
    min_correlation: float
    min_gain: float
    max_gain: float
    min_clarity: float
    max_misfit: float
    max_path_cost: float
    min_foot_lift: float
    max_unrest_before: float
    max_unrest_after: float
    mends_legs: bool
    rejects_runs: bool
    min_first_detail: float
    min_aspect: float
    max_aspect: float
    max_reversal: float
    build_weight: float
    used: Floats = field("f8", JOINTS)
    shape: Floats = field("f8", JOINTS, TERMS, 3)
    telling: Floats = field("f8", JOINTS, TERMS)  # 1 for the coefficients that show the action


def make_criteria(reference: Reference) -> Any:
    """One Criteria record."""
    criteria, gate = Criteria.zeros(1)[0], reference.gate
    criteria["cyclic"], criteria["is_3d"] = reference.cyclic, reference.is_3d
    criteria["is_gait"] = reference.cyclic and reference.symmetric
    for name in asdict(gate).keys() - {"joints", "ignored", "guide_weight", "min_early_correlation"}:
        criteria[name] = getattr(gate, name)
    distances = np.linalg.norm(reference.poses - reference.poses[0], axis=(1, 2))
    criteria["changes_posture"] = distances[-1] > 0.9 * distances.max()
    criteria["used"] = reference.used
    criteria["mends_legs"] &= criteria["is_gait"] and reference.is_3d
    if reference.is_3d:
        criteria["shape"] = reference.coefficients
        # A gait is told by its first harmonic; its second is small and noisy.
        criteria["telling"][list(gate.joints), 1 : 3 if criteria["is_gait"] else None] = 1
    return criteria


@kernel
def compare_paths(paths: Paths, fit: Fit, projected: Floats) -> None:
    """Write the reference's coefficients through the fit's camera, and fill the fit's `paths` and `residual`."""
    camera = fit.camera
    for joint in range(JOINTS):
        shrink = 1 / fit.scale if paths.coverage[joint] > MIN_COVERAGE else math.nan
        for term in range(TERMS):
            point, own, expected = fit.reference[joint, term], fit.paths[joint, term], projected[joint, term]
            for row in range(2):
                own[row] = paths.coefficients[joint, term, row] * shrink
                expected[row] = (
                    camera[row, 0] * point[0] + camera[row, 1] * point[1] + camera[row, 2] * point[2]
                )
            x, y = own[0] - expected[0], own[1] - expected[1]
            for axis in range(3):  # so the residual is zero along the line of sight
                fit.residual[joint, term, axis] = x * camera[0, axis] + y * camera[1, axis]


@kernel
def measure_quality(paths: Paths, fit: Fit, projected: Floats, criteria: Criteria, quality: Quality) -> None:
    """Compare the paths with the reference's, through the fit's camera."""
    telling = criteria.telling
    overlap = own = expected = whole = seen = 0.0
    left = size = jitter = telling_jitter = 0.0
    for joint in range(JOINTS):
        visible = paths.coverage[joint] > MIN_COVERAGE and criteria.used[joint] > 0
        for term in range(TERMS):
            x, y = fit.paths[joint, term, 0], fit.paths[joint, term, 1]
            px, py = projected[joint, term, 0], projected[joint, term, 1]
            weight, power = telling[joint, term], 0.5 if term else 1.0
            whole += weight * (px * px + py * py)
            if visible:
                overlap += weight * (x * px + y * py)
                own += weight * (x * x + y * y)
                expected += weight * (px * px + py * py)
                left += power * ((x - px) ** 2 + (y - py) ** 2)
                size += power * (x * x + y * y)
        if visible:
            seen += 1
            jitter += paths.jitter[joint] / fit.scale**2
            telling_jitter += paths.jitter[joint] / fit.scale**2 * telling[joint, 1]
    # With most of the telling motion hidden, what is left proves nothing.
    quality.correlation = overlap / math.sqrt(own * expected) if expected > 0.3 * whole else 0.0
    quality.gain = overlap / expected
    quality.clarity = math.sqrt(own / 2 / (telling_jitter + 1e-12))
    quality.misfit = math.sqrt((left + jitter) / size)
    quality.weight = quality.correlation**4 / (jitter / seen + JITTER_FLOOR)


@kernel
def detail(fit: Fit, projected: Floats, telling: Floats) -> float:
    """The correlation of the telling joints' motion with the reference's, in every term."""
    overlap = own = expected = 0.0
    for joint in range(JOINTS):
        for term in range(1, TERMS if telling[joint, 1] and not math.isnan(fit.paths[joint, 0, 0]) else 0):
            for axis in range(2):
                seen, wanted = fit.paths[joint, term, axis], projected[joint, term, axis]
                overlap, own, expected = (
                    overlap + seen * wanted,
                    own + seen * seen,
                    expected + wanted * wanted,
                )
    return max(overlap, 0.0) / math.sqrt(own * expected)


@inline
def passes(quality: Quality, criteria: Criteria) -> bool:
    return (
        quality.correlation >= criteria.min_correlation
        and criteria.min_gain <= quality.gain <= criteria.max_gain
        and quality.clarity >= criteria.min_clarity
        and quality.misfit <= criteria.max_misfit
    )


@kernel
def fit_view(paths: Paths, weights: Floats, criteria: Criteria, repetition: Repetition) -> bool:
    """Fit the camera to centred paths, fill the fit and the quality, and say whether that passes."""
    fit, projected = repetition.fit, local_array((JOINTS, TERMS, 2), np.float64)
    fit.scale = fit_camera(paths.coefficients, fit.reference, weights, WHOLE_BODY, fit.camera)
    compare_paths(paths, fit, projected)
    measure_quality(paths, fit, projected, criteria, repetition.quality)
    repetition.quality.detail = detail(fit, projected, criteria.telling)
    return passes(repetition.quality, criteria)


@step
def examine_in_3d(repetition: Repetition, criteria: Criteria) -> int:
    """Fill the repetition's fit and quality. Returns ACCEPTED, REJECTED, or DISTORTED for a gait that would be
    clear in an image of another shape."""
    paths, weights = local(Paths), local_array((JOINTS,), np.float64)
    fit, quality, count = repetition.fit, repetition.quality, repetition.stretch.count
    poses, phases = repetition.poses[TRANSITION_SAMPLES:][:count], repetition.stretch.phases[:count]
    quality.exchanged = order_legs(poses, phases, criteria.shape) if criteria.mends_legs else 0.0
    fit_paths(poses, phases, criteria.shape, criteria.cyclic, paths)
    weigh_anchors(paths.coverage, weights)
    centre_on_anchors(criteria.shape, weights, fit.reference)
    centre_on_anchors(paths.coefficients, weights, paths.coefficients)
    alike = fit_view(paths, weights, criteria, repetition)
    if not criteria.is_gait:
        quality.foot_lift = foot_lift(poses, fit.camera, fit.scale)
        clear = quality.correlation >= CLEAR_CORRELATION and not criteria.is_part
        return ACCEPTED if alike and (clear or quality.foot_lift >= criteria.min_foot_lift) else REJECTED

    moments, affine = local_array((3, 5), np.float64), local_array((2, 3), np.float64)
    add_anchors(paths.coefficients, fit.reference, weights, 1.0, moments)
    solve_affine(moments, 1e-9, affine)
    quality.aspect, quality.running = measure_aspect(fit, affine), 0
    if alike and reversal(fit) > criteria.max_reversal:
        return REJECTED
    if alike:
        seconds = max(repetition.stretch.seconds, criteria.shortest)  # any shorter, and the clock is in doubt
        quality.running = running_score(poses, phases, fit, seconds, quality.misfit)
        fit.scale = fit_camera(paths.coefficients, fit.reference, weights, criteria.build_weight, fit.camera)
        compare_paths(paths, fit, local_array((JOINTS, TERMS, 2), np.float64))
        return ACCEPTED
    if not criteria.min_aspect <= quality.aspect <= criteria.max_aspect:
        widen(paths.coefficients, affine, 1 / quality.aspect)
        if fit_view(paths, weights, criteria, repetition) and quality.correlation >= CLEAR_CORRELATION:
            return DISTORTED
    return REJECTED


@kernel
def contrast(repetition: Repetition, measure: BoundMeasure, cyclic: bool) -> float:
    """The mean cost of the transitions at their matched phases, over their mean cost at all phases."""
    transition, row, poses = local(Transition), local(CostRow), repetition.poses
    matched = total = 0.0
    for column in range(COLUMNS):
        sample = matched_sample(repetition.stretch, cyclic, column)
        make_transition(
            poses[sample], poses[sample + TRANSITION_SAMPLES], False, measure.emphasis, transition
        )
        fill_cost_row(measure, transition, row)
        for other in range(COLUMNS):
            total += row.costs[other * PHASE_STRIDE] / COLUMNS
        matched += row.costs[column * PHASE_STRIDE]
    return matched / total


@step
def examine(repetition: Repetition, criteria: Criteria, measure: BoundMeasure) -> int:
    """One of the four outcomes, for a repetition that has its stretch and poses."""
    if criteria.is_3d:
        outcome = examine_in_3d(repetition, criteria)
    else:
        repetition.quality.weight, repetition.quality.correlation = 1, 1 - repetition.stretch.path_cost / 2
        alike = contrast(repetition, measure, criteria.cyclic) <= criteria.max_path_cost
        outcome = ACCEPTED if alike else REJECTED
    if criteria.shortest <= repetition.stretch.seconds <= criteria.longest:
        return outcome
    return OFF_PACE if outcome == ACCEPTED else REJECTED
