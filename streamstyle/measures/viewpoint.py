"""The scaled orthographic camera that best takes the reference's path coefficients to a person's."""

import math

import numpy as np

from streamstyle.compiled import Fields, Record, kernel
from streamstyle.measures.paths import TERMS, clear, solve
from streamstyle.pose.joints import ANKLE, HIP, JOINTS, KNEE, OPPOSITE, SHOULDER, Floats

# The head and arms take no part, so their absence or a tracker's idea of them moves no other feature.
ANCHORS = np.array([left + side for left in (SHOULDER, HIP, KNEE, ANKLE) for side in (0, 1)])
MIN_COVERAGE = 0.5  # of a repetition's samples, for a joint to count as seen
NEWTON_STEPS = 2

VIEWPOINT_WORK: Fields = [
    ("anchor_weights", "f8", (JOINTS,)),
    ("centred_shape", "f8", (JOINTS, TERMS, 3)),
    ("shape_moments", "f8", (3, 3)),
    ("cross_moments", "f8", (2, 3)),
    ("tangents", "f8", (4, 2, 3)),
    ("camera", "f8", (2, 3)),  # orthonormal rows
    ("scale", "f8"),
]


@kernel
def centre_on_anchors(lane: Record, work: Record) -> None:
    """Move the paths and the reference to their anchors' centres. A joint stands in for its hidden twin."""
    total = 1e-9
    for joint in ANCHORS:
        seen, twin_seen = work.coverage[joint] > MIN_COVERAGE, work.coverage[OPPOSITE[joint]] > MIN_COVERAGE
        work.anchor_weights[joint] = seen * (1.0 if twin_seen else 2.0)
        total += work.anchor_weights[joint]
    for term in range(TERMS):
        for axis in range(5):
            source = lane.shape[:, term, axis] if axis < 3 else work.paths[:, term, axis - 3]
            target = work.centred_shape[:, term, axis] if axis < 3 else source
            centre = 0.0
            for joint in ANCHORS:
                centre += work.anchor_weights[joint] * source[joint] / total
            for joint in range(JOINTS):
                target[joint] = source[joint] - centre


@kernel
def gather_moments(work: Record, build_weight: float) -> None:
    clear(work.shape_moments)
    clear(work.cross_moments)
    for joint in ANCHORS:
        for term in range(TERMS):
            for a in range(3):
                value = (
                    work.anchor_weights[joint]
                    * (1.0 if term else build_weight)
                    * work.centred_shape[joint, term, a]
                )
                for b in range(3):
                    work.shape_moments[b, a] += value * work.centred_shape[joint, term, b]
                for b in range(2):
                    work.cross_moments[b, a] += value * work.paths[joint, term, b]


@kernel
def moment_product(work: Record, left: Floats, right: Floats) -> tuple[float, float]:
    """<left G, right> and <left, K>, for the shape's moments G and the cross moments K."""
    quadratic = linear = 0.0
    for row in range(2):
        for a in range(3):
            linear += left[row, a] * work.cross_moments[row, a]
            for b in range(3):
                quadratic += left[row, a] * work.shape_moments[a, b] * right[row, b]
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
def turn_camera(work: Record) -> None:
    """One Gauss-Newton step over the scale and three small rotations."""
    camera, tangents, system = work.camera, work.tangents, work.system
    for row in range(2):
        for a in range(3):
            b, c = (a + 1) % 3, (a + 2) % 3
            tangents[3, row, a] = camera[row, a]
            tangents[a, row, a], tangents[a, row, b], tangents[a, row, c] = 0, camera[row, c], -camera[row, b]
    for a in range(4):
        for b in range(a, 4):
            system[a, b], system[a, 4] = moment_product(work, tangents[a], tangents[b])
        system[a, a] += 1e-9
    solve(system, 4, 1)
    for row in range(2):
        for axis in range(3):
            camera[row, axis] = 0
            for a in range(4):
                camera[row, axis] += system[a, 4] * tangents[a, row, axis]
    make_orthonormal(camera)


@kernel
def fit_viewpoint(work: Record, build_weight: float) -> None:
    """Set `camera` and `scale`, weighting the mean pose against the motion. NaN if the paths fix no camera."""
    gather_moments(work, build_weight)
    for a in range(3):
        for b in range(3):
            work.system[a, b] = work.shape_moments[a, b] + (1e-9 if a == b else 0.0)
        work.system[a, 3], work.system[a, 4] = work.cross_moments[0, a], work.cross_moments[1, a]
    solve(work.system, 3, 2)
    for a in range(3):
        work.camera[0, a], work.camera[1, a] = work.system[a, 3], work.system[a, 4]
    make_orthonormal(work.camera)
    for _ in range(NEWTON_STEPS):
        turn_camera(work)
    quadratic, linear = moment_product(work, work.camera, work.camera)
    work.scale = linear / quadratic
