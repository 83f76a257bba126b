"""Measures a file's units and axes from the body's shape, since files state them seldom and not always truly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamstyle.pose.cameras import leftward
from streamstyle.pose.joints import ANKLE, BONES, HIP, SHOULDER, Floats

# An adult's, in metres, in the order of BONES.
BONE_LENGTHS = np.array([0.27, 0.27, 0.34, 0.28, 0.25, 0.28, 0.25, 0.5, 0.5, 0.19, 0.42, 0.4, 0.42, 0.4])
SAMPLE_ROWS = 64  # enough for a median, so that the cost does not grow with the file
_STARTS, _ENDS = np.array(BONES).T


def sample(rows: NDArray[Any]) -> NDArray[Any]:
    if len(rows) <= SAMPLE_ROWS:
        return rows
    return np.asarray(rows[np.arange(SAMPLE_ROWS) * len(rows) // SAMPLE_ROWS])


def median(values: Floats) -> float:
    """Returns the median of the finite values, or NaN, which fails every comparison, if there are none."""
    finite = np.sort(values[np.isfinite(values)])
    return float(finite[len(finite) // 2]) if len(finite) else np.nan


def _bones(joints: Floats) -> tuple[Floats, Floats]:
    """Returns (rows, bones) of the lengths seen and of an adult's, both zero where an end is missing."""
    lengths = np.linalg.norm(joints[:, _STARTS] - joints[:, _ENDS], axis=-1)
    seen = np.isfinite(lengths)
    return np.where(seen, lengths, 0), seen * BONE_LENGTHS


def body_scale(joints: Floats) -> float:
    """Returns the file's units to the metre, if this is an adult."""
    lengths, expected = _bones(joints)
    return median(lengths.sum(axis=1) / expected.sum(axis=1))


def proportion_error(joints: Floats) -> float:
    """Measures how far the proportions are from a human's: about 0.15, or over 0.4 if joints are misnamed."""
    lengths, expected = _bones(joints)
    shares = lengths / lengths.sum(axis=1, keepdims=True) - expected / expected.sum(axis=1, keepdims=True)
    return median(np.abs(shares[np.count_nonzero(expected, axis=1) >= 7]).sum(axis=1))


def upward(joints: Floats) -> Floats:
    """Returns the usual direction from ankles and hips to shoulders, as a unit vector."""
    spans = joints[:, [SHOULDER, SHOULDER + 1] * 2] - joints[:, [HIP, HIP + 1, ANKLE, ANKLE + 1]]
    total = np.nansum(spans / np.linalg.norm(spans, axis=-1, keepdims=True), axis=(0, 1))
    return np.asarray(total / np.linalg.norm(total))


def metres_per_unit(scale: float) -> float:
    """Picks metres, centimetres or millimetres if one gives a human size, or else what makes an adult."""
    if not scale > 0 or 0.4 < scale < 1.5:
        return 1.0
    return next((unit for unit in (0.01, 0.001) if 0.55 < scale * unit < 1.35), 1 / scale)


def standard_axes(joints: Floats) -> tuple[list[int], Floats]:
    """Returns the order and signs of axes that put y up and make them right-handed."""
    up = np.nan_to_num(upward(joints))
    axis = int(np.argmax(np.abs(up))) if up.any() else 1
    order = [(axis - 1) % 3, axis, (axis + 1) % 3]
    signs = np.array([1.0, -1.0, -1.0] if up[axis] < 0 else [1.0, 1.0, 1.0])
    if is_mirrored(joints[..., order] * signs):
        signs[2] *= -1
    return order, signs


def is_mirrored(joints: Floats) -> bool:
    """Says whether knees plainly bend back and elbows forward. A Kinect's joints are too rough to tell."""
    knees, elbows = _forward_bend(joints, HIP), np.nan_to_num(_forward_bend(joints, SHOULDER))
    return bool(knees < -0.015 and knees - elbows < -0.1)


def _forward_bend(joints: Floats, limb: int) -> float:
    """Measures how far the middle joints of a pair of limbs stand ahead of their ends, in limb lengths."""
    forward = np.cross(leftward(joints), [0, 1, 0])
    forward /= np.linalg.norm(forward, axis=-1, keepdims=True)
    root, middle, tip = (joints[:, at : at + 2] for at in (limb, limb + 2, limb + 4))
    upper, whole = middle - root, tip - root
    squares = np.sum(whole**2, axis=-1, keepdims=True)
    bends = upper - whole * np.sum(upper * whole, axis=-1, keepdims=True) / squares
    return median(np.sum(bends / np.sqrt(squares) * forward[:, None], axis=-1))
