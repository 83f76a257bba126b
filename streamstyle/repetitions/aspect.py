"""Whether a walker's image is squeezed or stretched, as it is when x and y have different units.

A true camera has one scale in every direction, however it is placed, rolled or mirrored. The scale along the
body comes from the affine camera. Across the body, the image shows the body's width times the cosine of the
azimuth and the stride times its sine, so the root of their squares, each against the reference's, is the other
scale. Their ratio is the *aspect*: about 1, or 0.5 for half-width pixels.

From the side, short strides look like a squeeze. But they also lift the legs less, and a squeeze does not.
"""

import math

import numpy as np

from streamstyle.compiled import Record, inline, kernel, local_array
from streamstyle.pose.joints import HIP, JOINTS, KNEE, SHOULDER, Floats
from streamstyle.reference import TERMS
from streamstyle.repetitions.repetition import Fit

LEAST_LIFT = 0.55  # some trackers hardly see the legs lift
MAX_PERCENT = 110.0  # a track whose coordinates stay below it may well be in percent of the image
PERCENT_TOLERANCE = 0.6  # the share of the usual tolerance that such a track gets


class Aspects(Record):
    """Weighted sums of the logarithms of a track's aspects."""

    weight: float
    total: float
    squares: float
    in_pixels: bool  # a coordinate has passed MAX_PERCENT


@inline
def along(x: float, y: float, point: Floats) -> float:
    length: float = x * point[0] + y * point[1]
    return length


@kernel
def relative_width(paths: Floats, shape: Floats, x: float, y: float) -> float:
    """How far apart left and right are in the direction (x, y): all pairs of joints, or the shoulders if wider."""
    own = expected = shoulders = 0.0
    for left in range(SHOULDER, JOINTS, 2):
        apart = abs(along(x, y, paths[left, 0]) - along(x, y, paths[left + 1, 0]))
        if not math.isnan(apart):
            own, expected = own + apart, expected + shape[left, 0, 0] - shape[left + 1, 0, 0]
            shoulders = own / expected if left == SHOULDER else shoulders
    return max(own / (expected + 1e-9), shoulders)


@kernel
def relative_stride(paths: Floats, shape: Floats, x: float, y: float) -> float:
    """How far the legs swing in the direction (x, y)."""
    own = expected = 0.0
    for joint in range(KNEE, JOINTS):
        for term in range(1, 3):
            if not math.isnan(paths[joint, term, 0]):
                own += along(x, y, paths[joint, term]) ** 2
                expected += shape[joint, term, 2] ** 2
    return math.sqrt(own / (expected + 1e-9))


@kernel
def relative_lift(paths: Floats, shape: Floats, x: float, y: float, camera_row: Floats) -> float:
    """How far thighs and shanks rise and fall. (x, y) is the image's upward direction, and `camera_row` its row."""
    own = expected = 0.0
    for upper in range(HIP, KNEE + 2):
        lower = upper + 2
        for term in range(1, TERMS):
            rise = along(x, y, paths[lower, term]) - along(x, y, paths[upper, term])
            if not math.isnan(rise):
                own += (rise - camera_row[2] * (shape[lower, term, 2] - shape[upper, term, 2])) ** 2
                expected += (camera_row[1] * (shape[lower, term, 1] - shape[upper, term, 1])) ** 2
    return math.sqrt(own / (expected + 1e-9))


@kernel
def measure_aspect(fit: Fit, affine: Floats) -> float:
    """The aspect of a gait cycle. `affine` takes the fit's reference to its pixels."""
    paths, shape = fit.paths, fit.reference
    height, row = math.hypot(affine[0, 1], affine[1, 1]), local_array((3,), np.float64)
    x, y = affine[0, 1] / height, affine[1, 1] / height
    for axis in range(3):
        row[axis] = (x * affine[0, axis] + y * affine[1, axis]) / fit.scale
    lift = min(max(relative_lift(paths, shape, x, y, row), LEAST_LIFT), 1.0)
    stride = relative_stride(paths, shape, -y, x)
    stride = max(stride, min(stride / math.sqrt(lift), 1.0))
    across = math.hypot(relative_width(paths, shape, -y, x), stride)
    return float(across / math.sqrt(row[0] ** 2 + row[1] ** 2 + row[2] ** 2))


@kernel
def widen(paths: Floats, affine: Floats, factor: float) -> None:
    """Stretch paths across the body's axis."""
    height = math.hypot(affine[0, 1], affine[1, 1])
    x, y = -affine[1, 1] / height, affine[0, 1] / height
    for joint in range(JOINTS):
        for term in range(TERMS):
            point = paths[joint, term]
            more = (factor - 1) * along(x, y, point)
            point[0], point[1] = point[0] + more * x, point[1] + more * y


@kernel
def add_aspect(aspects: Aspects, aspect: float, weight: float, poses: Floats) -> None:
    """Add a cycle, with its poses, to a track's sums."""
    if aspect > 0:
        aspects.weight += weight
        aspects.total += weight * math.log(aspect)
        aspects.squares += weight * math.log(aspect) ** 2
    for sample in range(0 if aspects.in_pixels else len(poses)):
        for joint in range(JOINTS):
            aspects.in_pixels |= max(abs(poses[sample, joint, 0]), abs(poses[sample, joint, 1])) > MAX_PERCENT


@kernel
def is_distorted(aspects: Aspects, least: float, most: float) -> bool:
    """Whether a track's mean aspect is outside these limits by more than the scatter between its cycles."""
    mean = aspects.total / aspects.weight
    scatter = math.sqrt(max(aspects.squares / aspects.weight - mean**2, 0.0))
    tolerance = 1.0 if aspects.in_pixels else PERCENT_TOLERANCE
    return math.exp((mean + scatter) / tolerance) < least or math.exp((mean - scatter) / tolerance) > most
