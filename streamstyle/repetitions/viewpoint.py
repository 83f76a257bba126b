"""The scaled orthographic camera that best takes the reference's path coefficients to a person's."""

import math

import numpy as np

from streamstyle.compiled import Record, field, inline, kernel, local, local_array
from streamstyle.linear import solve
from streamstyle.pose.joints import ANKLE, HIP, JOINTS, KNEE, OPPOSITE, SHOULDER, Floats
from streamstyle.reference import TERMS

# The head and arms take no part, so their absence or a tracker's idea of them moves no other feature.
ANCHORS = np.array([left + side for left in (SHOULDER, HIP, KNEE, ANKLE) for side in (0, 1)])
MIN_COVERAGE = 0.5  # of a repetition's samples, for a joint to count as seen
NEWTON_STEPS = 2


class Moments(Record):
    shape: Floats = field("f8", 3, 3)  # G: of the reference's coefficients with themselves
    cross: Floats = field("f8", 2, 3)  # K: of the person's with the reference's


@kernel
def weigh_anchors(coverage: Floats, weights: Floats) -> None:
    """Write each anchor's weight, which is double if it stands in for a hidden twin."""
    for joint in ANCHORS:
        seen, twin_seen = coverage[joint] > MIN_COVERAGE, coverage[OPPOSITE[joint]] > MIN_COVERAGE
        weights[joint] = seen * (1.0 if twin_seen else 2.0)


@inline
def centre_on_anchors(coefficients: Floats, weights: Floats, centred: Floats) -> None:
    """Write (13, TERMS, axes) coefficients as seen from the anchors' centre."""
    total = 1e-9
    for joint in ANCHORS:
        total += float(weights[joint])
    for term in range(TERMS):
        for axis in range(coefficients.shape[2]):
            centre = 0.0
            for joint in ANCHORS:
                centre += weights[joint] * coefficients[joint, term, axis] / total
            for joint in range(JOINTS):
                centred[joint, term, axis] = coefficients[joint, term, axis] - centre


@inline
def gather_moments(
    paths: Floats, shape: Floats, weights: Floats, build_weight: float, moments: Moments
) -> None:
    for a in range(3):
        x = y = z = u = v = 0.0
        for joint in ANCHORS:
            for term in range(TERMS):
                point, seen = shape[joint, term], paths[joint, term]
                value = weights[joint] * (1.0 if term else build_weight) * point[a]
                x, y, z = x + value * point[0], y + value * point[1], z + value * point[2]
                u, v = u + value * seen[0], v + value * seen[1]
        moments.shape[0, a], moments.shape[1, a], moments.shape[2, a] = x, y, z
        moments.cross[0, a], moments.cross[1, a] = u, v


@inline
def moment_product(moments: Moments, left: Floats, right: Floats) -> tuple[float, float]:
    """<left G, right> and <left, K>."""
    quadratic = linear = 0.0
    for row in range(2):
        for a in range(3):
            linear += left[row, a] * moments.cross[row, a]
            for b in range(3):
                quadratic += left[row, a] * moments.shape[a, b] * right[row, b]
    return quadratic, linear


@kernel
def make_orthonormal(camera: Floats) -> None:
    """The nearest matrix with orthonormal rows: (A A')^(-1/2) A, in closed form for two rows."""
    p = q = r = 0.0
    for a in range(3):
        p, q, r = p + camera[0, a] ** 2, q + camera[0, a] * camera[1, a], r + camera[1, a] ** 2
    root = math.sqrt(p * r - q * q)
    inverse = 1 / (root * math.sqrt(p + r + 2 * root))
    for a in range(3):
        x, y = camera[0, a], camera[1, a]
        camera[0, a], camera[1, a] = ((r + root) * x - q * y) * inverse, ((p + root) * y - q * x) * inverse


@kernel
def turn_camera(camera: Floats, moments: Moments) -> None:
    """One Gauss-Newton step over the scale and three small rotations."""
    tangents, system = local_array((4, 2, 3), np.float64), local_array((4, 5), np.float64)
    for row in range(2):
        for a in range(3):
            b, c = (a + 1) % 3, (a + 2) % 3
            tangents[3, row, a] = camera[row, a]
            tangents[a, row, a], tangents[a, row, b], tangents[a, row, c] = 0, camera[row, c], -camera[row, b]
    for a in range(4):
        for b in range(a, 4):
            system[a, b], system[a, 4] = moment_product(moments, tangents[a], tangents[b])
        system[a, a] += 1e-9
    solve(system, 4, 1)
    for row in range(2):
        for axis in range(3):
            camera[row, axis] = 0
            for a in range(4):
                camera[row, axis] += system[a, 4] * tangents[a, row, axis]
    make_orthonormal(camera)


@kernel
def fit_camera(paths: Floats, shape: Floats, weights: Floats, build_weight: float, camera: Floats) -> float:
    """Write the camera's two orthonormal rows and return its scale, or NaN if the paths fix no camera.

    `build_weight` is that of the mean pose against the motion.
    """
    moments, system = local(Moments), local_array((3, 5), np.float64)
    gather_moments(paths, shape, weights, build_weight, moments)
    for a in range(3):
        for b in range(3):
            system[a, b] = moments.shape[a, b] + (1e-9 if a == b else 0.0)
        system[a, 3], system[a, 4] = moments.cross[0, a], moments.cross[1, a]
    solve(system, 3, 2)
    for a in range(3):
        camera[0, a], camera[1, a] = system[a, 3], system[a, 4]
    make_orthonormal(camera)
    for _ in range(NEWTON_STEPS):
        turn_camera(camera, moments)
    quadratic, linear = moment_product(moments, camera, camera)
    return linear / quadratic
