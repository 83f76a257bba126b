"""Each bone's path through a repetition, in the body's own axes.

Trackers put joints in different places. A joint's position carries the offsets of every joint between it and the
body's centre, and a bone only those of its two ends, so bones carry over to other trackers better.

The paths are the reference's plus the lifted residual, and so are the reference's along the line of sight. A gait is
first moved in phase until its legs best match the reference's. A symmetric action is averaged with its mirror image,
which leaves the middle and the left, and lets a joint stand in for its hidden twin. Each bone gives TERMS x 3
coefficients, then 2 x 3 amplitudes (of each harmonic, by axis), less those that symmetry makes zero.

`corrected_bones` vary less between views. A limb and its twin are seen from opposite sides, so their mean shows a
part of each axis, and what was foreshortened is partly stretched back.

What the average leaves out is a family of its own, `asymmetry`: half the difference between an action and its mirror
image. It tells a stiff left leg from a stiff right one, and its amplitudes tell either from neither.
"""

import math
from functools import partial

import numpy as np

from streamstyle.compiled import entry, inline, local_array
from streamstyle.features.family import Extractor, Family, Feature, path_features
from streamstyle.pose.joints import (
    ANKLE,
    ELBOW,
    HEAD,
    HIP,
    JOINTS,
    KNEE,
    OPPOSITE,
    SHOULDER,
    WRIST,
    Floats,
    Integers,
)
from streamstyle.reference import TERMS, Reference
from streamstyle.repetitions.repetition import Fit, Repetitions

NECK, PELVIS, POINTS = JOINTS, JOINTS + 1, JOINTS + 2  # midway between the shoulders, and between the hips
# Each bone's start and end, a parent before its children. A limb's is the left one.
MIDDLE = {"trunk": (PELVIS, NECK), "head": (NECK, HEAD)}
LIMBS = {
    "shoulder": (NECK, SHOULDER),
    "upper_arm": (SHOULDER, ELBOW),
    "forearm": (ELBOW, WRIST),
    "hip": (PELVIS, HIP),
    "thigh": (HIP, KNEE),
    "shank": (KNEE, ANKLE),
}
TWIN = np.append(OPPOSITE, [NECK, PELVIS])
TRACKER_ERROR = 0.004
DAMPING = 1.0  # of the stretch, which would otherwise blow up the noise of an axis that is hardly seen


def bones_of(reference: Reference) -> dict[str, tuple[int, int]]:
    if reference.symmetric:
        return MIDDLE | {f"{name}s": ends for name, ends in LIMBS.items()}
    left = {f"left_{name}": ends for name, ends in LIMBS.items()}
    return MIDDLE | left | {f"right_{name}": (TWIN[start], TWIN[end]) for name, (start, end) in LIMBS.items()}


def varying(reference: Reference, parity: int = 1) -> Integers:
    """A row of (start, end, term or TERMS + harmonic, axis) for each feature, and its place among all.
    `parity` is 1 for the mean with the mirror image, and -1 for the difference from it."""
    bones = list(bones_of(reference).values())
    kept = np.full((len(bones), TERMS + 2, 3), reference.symmetric or parity > 0)
    for index, (start, end) in enumerate(bones if reference.symmetric else ()):
        if TWIN[end] == end:
            kept[index, :TERMS] = parity * reference.mirror_signs > 0
        elif TWIN[start] == start:
            kept[index, :TERMS] = parity * reference.mirror_signs < 0
        kept[index, TERMS:] = kept[index, 1:TERMS:2]
    places = np.argwhere(kept)
    return np.column_stack([np.array(bones)[places[:, 0]], places[:, 1:], np.flatnonzero(kept)])


def describe(reference: Reference, parity: int = 1) -> list[Feature]:
    parts = [name if parity > 0 else f"{name}_asymmetry" for name in bones_of(reference)]
    every = path_features(parts, reference, TRACKER_ERROR)
    return [every[place] for place in varying(reference, parity)[:, -1]]


@inline
def expected_path(fit: Fit, joint: int, term: int, axis: int) -> float:
    """The part of one of the reference's coefficients that the camera can see."""
    x, y = fit.paths[joint, term, 0], fit.paths[joint, term, 1]
    return float(x * fit.camera[0, axis] + y * fit.camera[1, axis] - fit.residual[joint, term, axis])


@inline
def leg_lag(fit: Fit) -> float:
    """The angle by which the first harmonic of the knees and ankles is behind the reference's."""
    along = across = 0.0
    for joint in range(KNEE, JOINTS):
        for axis in range(0 if math.isnan(fit.residual[joint, 0, 0]) else 3):
            cos, sin = expected_path(fit, joint, 1, axis), expected_path(fit, joint, 2, axis)
            own_cos, own_sin = cos + fit.residual[joint, 1, axis], sin + fit.residual[joint, 2, axis]
            along, across = along + own_cos * cos + own_sin * sin, across + own_sin * cos - own_cos * sin
    return math.atan2(across, along)


@inline
def fill_paths(fit: Fit, lag: float, paths: Floats) -> None:
    """Write each joint's 3D path, with the part that was seen moved forward by `lag`."""
    for joint in range(JOINTS):
        for axis in range(3):
            paths[joint, 0, axis] = fit.reference[joint, 0, axis] + fit.residual[joint, 0, axis]
    for harmonic in range(1, 3):
        term, turn_cos, turn_sin = 2 * harmonic - 1, math.cos(harmonic * lag), math.sin(harmonic * lag)
        for joint in range(JOINTS):
            for axis in range(3):
                cos, sin = expected_path(fit, joint, term, axis), expected_path(fit, joint, term + 1, axis)
                own_cos, own_sin = (
                    cos + fit.residual[joint, term, axis],
                    sin + fit.residual[joint, term + 1, axis],
                )
                moved_cos, moved_sin = (
                    own_cos * turn_cos + own_sin * turn_sin,
                    own_sin * turn_cos - own_cos * turn_sin,
                )
                paths[joint, term, axis] = fit.reference[joint, term, axis] + moved_cos - cos
                paths[joint, term + 1, axis] = fit.reference[joint, term + 1, axis] + moved_sin - sin


@inline
def undo_foreshortening(camera: Floats, shape: Floats, paths: Floats) -> None:
    """Stretch symmetric paths' difference from the reference's by the damped inverse of the part that was seen."""
    xx = DAMPING + camera[0, 0] ** 2 + camera[1, 0] ** 2
    yy = DAMPING + camera[0, 1] ** 2 + camera[1, 1] ** 2
    zz = DAMPING + camera[0, 2] ** 2 + camera[1, 2] ** 2
    yz = camera[0, 1] * camera[0, 2] + camera[1, 1] * camera[1, 2]
    across, along = (1 + DAMPING) / xx, (1 + DAMPING) / (yy * zz - yz * yz)
    for joint in range(JOINTS):
        for term in range(TERMS):
            own, usual = paths[joint, term], shape[joint, term]
            x, y, z = own[0] - usual[0], own[1] - usual[1], own[2] - usual[2]
            own[0] = usual[0] + across * x
            own[1], own[2] = usual[1] + along * (zz * y - yz * z), usual[2] + along * (yy * z - yz * y)


@entry
def _fill(
    repetitions: Repetitions,
    is_gait: bool,
    parity: int,
    stretches: bool,
    signs: Floats,
    wanted: Integers,
    features: Floats,
) -> None:
    """`signs` turn a joint's twin into its mirror image, and are NaN if the two are not to be averaged."""
    own, paths = local_array((JOINTS, TERMS, 3), np.float64), local_array((POINTS, TERMS, 3), np.float64)
    for index in range(len(repetitions)):
        fit = repetitions[index].fit
        fill_paths(fit, leg_lag(fit) if is_gait else 0.0, own)
        if stretches:  # the stretch is its own mirror image, so it may come before the mean
            undo_foreshortening(fit.camera, fit.reference, own)
        for term in range(TERMS):
            for axis in range(3):
                for joint in range(JOINTS):
                    value, twin = own[joint, term, axis], own[OPPOSITE[joint], term, axis] * signs[term, axis]
                    mean = (value + parity * twin) / 2
                    if parity > 0 and math.isnan(mean):
                        mean = twin if math.isnan(value) else value
                    paths[joint, term, axis] = mean
                paths[NECK, term, axis] = (paths[SHOULDER, term, axis] + paths[SHOULDER + 1, term, axis]) / 2
                paths[PELVIS, term, axis] = (paths[HIP, term, axis] + paths[HIP + 1, term, axis]) / 2
        for column in range(len(wanted)):
            start, end, row, axis = wanted[column, 0], wanted[column, 1], wanted[column, 2], wanted[column, 3]
            term = row if row < TERMS else 1 + 2 * (row - TERMS)
            value = paths[end, term, axis] - paths[start, term, axis]
            if row >= TERMS:
                value = math.sqrt(value**2 + (paths[end, term + 1, axis] - paths[start, term + 1, axis]) ** 2)
            features[index, column] = value


def extractor(reference: Reference, parity: int = 1, corrected: bool = False) -> Extractor:
    symmetric, wanted = reference.symmetric, varying(reference, parity)
    signs = reference.mirror_signs * (1 if symmetric else np.nan)
    is_gait, stretches = symmetric and reference.cyclic, symmetric and corrected

    def extract(repetitions: Repetitions) -> Floats:
        features = np.empty((len(repetitions), len(wanted)), np.float32)
        _fill(repetitions, is_gait, parity, stretches, signs, wanted, features)
        return features

    return extract


def as_paths(features: Floats, reference: Reference) -> Floats:
    bones = bones_of(reference).values()
    changes, paths = np.zeros((len(bones), TERMS + 2, 3)), np.zeros((POINTS, TERMS, 3))
    changes.flat[varying(reference)[:, -1]] = features
    for (start, end), change in zip(bones, changes, strict=True):
        paths[end] = paths[start] + change[:TERMS]
        if reference.symmetric:
            paths[TWIN[end]] = paths[end] * reference.mirror_signs
    return paths[:JOINTS]


BONES = Family("bones", describe, extractor, as_paths)
CORRECTED_BONES = Family("corrected_bones", describe, partial(extractor, corrected=True), as_paths)
ASYMMETRY = Family("asymmetry", partial(describe, parity=-1), partial(extractor, parity=-1), optional=True)
