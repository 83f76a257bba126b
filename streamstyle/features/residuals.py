"""How each joint's path differs from the reference's, in the body's own axes. Format 1 models use it.

The 2D residual is lifted back through the fitted camera, so it is zero along the line of sight and one
classifier serves every view. Each joint gives TERMS x 3 residuals, then 2 x 3 amplitudes (of each harmonic,
by axis). A symmetric action is averaged with its mirror image, which leaves the head and the left joints, and
lets a joint stand in for its hidden twin.
"""

import math

import numpy as np

from streamstyle.compiled import entry, inline
from streamstyle.features.family import Extractor, Family, Feature, path_features
from streamstyle.pose.joints import JOINT_NAMES, JOINTS, OPPOSITE, Floats, Integers
from streamstyle.reference import TERMS, Reference
from streamstyle.repetitions.repetition import Fit, Repetitions

ROWS = TERMS + 2
TRACKER_ERROR = 0.003


def described_joints(reference: Reference) -> Integers:
    return np.flatnonzero((np.arange(JOINTS) <= OPPOSITE) | (not reference.symmetric))


def describe(reference: Reference) -> list[Feature]:
    joints = [JOINT_NAMES[joint] for joint in described_joints(reference)]
    if reference.symmetric:
        joints = [f"{joint[5:]}s" if joint.startswith("left_") else joint for joint in joints]
    return path_features(joints, reference, TRACKER_ERROR)


@inline
def joint_feature(fit: Fit, joint: int, row: int, axis: int) -> float:
    if row < TERMS:
        return float(fit.residual[joint, row, axis])
    term = 1 + 2 * (row - TERMS)
    first = fit.residual[joint, term, axis] + fit.reference[joint, term, axis]
    second = fit.residual[joint, term + 1, axis] + fit.reference[joint, term + 1, axis]
    return math.sqrt(first * first + second * second)


@entry
def _fill(repetitions: Repetitions, joints: Integers, signs: Floats, features: Floats) -> None:
    """`signs` turn a joint's twin into its mirror image, and are NaN if the two are not to be averaged."""
    for index in range(len(repetitions)):
        fit, at = repetitions[index].fit, 0
        for joint in joints:
            for row in range(ROWS):
                for axis in range(3):
                    value = joint_feature(fit, joint, row, axis)
                    twin = joint_feature(fit, OPPOSITE[joint], row, axis) * signs[row, axis]
                    mean = twin if math.isnan(value) else value if math.isnan(twin) else (value + twin) / 2
                    features[index, at] = mean
                    at += 1


def extractor(reference: Reference) -> Extractor:
    joints = described_joints(reference)
    signs = np.vstack([reference.mirror_signs, np.ones((2, 3))]) * (1 if reference.symmetric else np.nan)

    def extract(repetitions: Repetitions) -> Floats:
        features = np.empty((len(repetitions), len(joints) * ROWS * 3), np.float32)
        _fill(repetitions, joints, signs, features)
        return features

    return extract


def as_paths(features: Floats, reference: Reference) -> Floats:
    joints, paths = described_joints(reference), np.zeros((JOINTS, TERMS, 3))
    blocks = features.reshape(len(joints), ROWS, 3)[:, :TERMS]
    if reference.symmetric:
        paths[OPPOSITE[joints]] = blocks * reference.mirror_signs
    paths[joints] = blocks
    return paths


RESIDUALS = Family("residuals", describe, extractor, as_paths)
