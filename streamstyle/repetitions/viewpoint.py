"""The scaled orthographic camera that best takes the reference's path coefficients to a person's."""

import math

import numpy as np

from streamstyle.compiled import inline, kernel, local_array
from streamstyle.linear import add_correspondence, solve, solve_affine
from streamstyle.pose.joints import ANKLE, HIP, JOINTS, KNEE, OPPOSITE, SHOULDER, Floats
from streamstyle.reference import TERMS

# The head and arms take no part, so their absence or a tracker's idea of them moves no other feature.
ANCHORS = np.array([left + side for left in (SHOULDER, HIP, KNEE, ANKLE) for side in (0, 1)])
MIN_COVERAGE = 0.5  # of a repetition's samples, for a joint to count as seen
NEWTON_STEPS = 2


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


@kernel
def add_anchors(paths: Floats, shape: Floats, weights: Floats, build_weight: float, moments: Floats) -> None:
    """Add the anchors' coefficients to an affine camera's moments."""
    for joint in ANCHORS:
        for term in range(TERMS):
            weight = float(weights[joint]) * (1.0 if term else build_weight)
            add_correspondence(moments, shape[joint, term], paths[joint, term], weight)


@inline
def moment_product(moments: Floats, left: Floats, right: Floats) -> tuple[float, float]:
    """<left G, right> and <left, K>, for moments [G | K']."""
    quadratic = linear = 0.0
    for row in range(2):
        for a in range(3):
            linear += left[row, a] * moments[a, 3 + row]
            for b in range(3):
                quadratic += left[row, a] * moments[a, b] * right[row, b]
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
def turn_camera(camera: Floats, moments: Floats) -> None:
    """One Gauss-Newton step over the scale and three small rotations."""
    tangents, system = local_array((4, 2, 3), np.float64), local_array((4, 5), np.float64)
    for row in range(2):
        for a in range(3):
            b, c = (a + 1) % 3, (a + 2) % 3
            tangents[3, row, a] = camera[row, a]
            tangents[a, row, b], tangents[a, row, c] = camera[row, c], -camera[row, b]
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
    moments = local_array((3, 5), np.float64)
    add_anchors(paths, shape, weights, build_weight, moments)
    solve_affine(moments, 1e-9, camera)
    make_orthonormal(camera)
    for _ in range(NEWTON_STEPS):
        turn_camera(camera, moments)
    quadratic, linear = moment_product(moments, camera, camera)
    return linear / quadratic
