"""The affine epipolar geometry between an observed transition and each of the reference's.

The affine fundamental matrix is the smallest eigenvector n of the 4x4 scatter S of (x, y, x', y'). It is the
largest of (S + ridge)^-1, which repeated squaring isolates with no branch, for all phases at once.
"""

import math

import numpy as np

from streamstyle.alignment import PHASES
from streamstyle.compiled import Record, field, inline, kernel, local_array
from streamstyle.pose.joints import HIP, JOINTS, Floats
from streamstyle.pose.sampling import Transition

POINTS = np.array([joint for joint in range(JOINTS) if joint not in (HIP, HIP + 1)])  # the paper's eleven
POINT_COUNT = len(POINTS)
SQUARINGS = 11  # separates eigenvalues that differ by 1%
RIDGE = 1e-9


class Epipolar(Record):
    """An observed transition's points, and each one's distance across the epipolar lines of either image."""

    points: Floats = field("f4", 2, POINT_COUNT, 2)
    across: Floats = field("f4", 2, POINT_COUNT, PHASES)
    reference_across: Floats = field("f4", 2, POINT_COUNT, PHASES)


@inline
def centre_points(transition: Transition, points: Floats) -> None:
    """The eleven points, each pose centred and the pair at an RMS radius of 1. Missing ones are NaN."""
    squares = total = 0.0
    for pose in range(2):
        for axis in range(2):
            count = centre = 0.0
            for joint in POINTS:
                count += float(transition.visible[joint])
                centre += transition.pair[pose, joint, axis]
            for point in range(POINT_COUNT):
                seen = transition.visible[POINTS[point]] > 0
                value = transition.pair[pose, POINTS[point], axis] - centre / count if seen else math.nan
                points[pose, point, axis] = value
                squares += value * value if seen else 0.0
            total += count / 2
    scale = math.sqrt(total / max(squares, 1e-12))
    for pose in range(2):
        for point in range(POINT_COUNT):
            points[pose, point, 0] *= scale
            points[pose, point, 1] *= scale


@inline
def stack_pairs(points: Floats, visible: Floats, reference: Floats, stacked: Floats) -> None:
    """(x, y, x', y') of each point, the reference centred on the points that are seen. Missing ones are 0."""
    count = np.float32(0)
    for joint in POINTS:
        count += np.float32(visible[joint])
    for axis in range(2):
        centre = local_array((PHASES,), np.float32)
        for point in range(POINT_COUNT):
            share = visible[POINTS[point]] / max(count, np.float32(1))
            for phase in range(PHASES):
                centre[phase] += share * reference[point, axis, phase]
        for point in range(POINT_COUNT):
            seen = visible[POINTS[point]]
            value = points[point, axis] if seen else np.float32(0)
            for phase in range(PHASES):
                stacked[point, axis, phase] = value
                stacked[point, 2 + axis, phase] = seen * (reference[point, axis, phase] - centre[phase])


@inline
def invert_scatter(stacked: Floats, matrix: Floats) -> None:
    """Build S + ridge and invert it in place by Gauss-Jordan elimination."""
    for a in range(4):
        for b in range(a + 1):
            factor = local_array((PHASES,), np.float64)
            for pose in range(2):
                for point in range(POINT_COUNT):
                    values = stacked[pose, point]
                    for phase in range(PHASES):
                        factor[phase] += np.float64(values[a, phase]) * values[b, phase]
            for phase in range(PHASES):
                matrix[a, b, phase] = matrix[b, a, phase] = factor[phase] + RIDGE * (a == b)
    for pivot in range(4):
        for phase in range(PHASES):
            factor[phase], matrix[pivot, pivot, phase] = 1 / matrix[pivot, pivot, phase], 1.0
        for b in range(4):
            for phase in range(PHASES):
                matrix[pivot, b, phase] *= factor[phase]
        for a in range(4):
            if a != pivot:
                for phase in range(PHASES):
                    factor[phase], matrix[a, pivot, phase] = matrix[a, pivot, phase], 0.0
                for b in range(4):
                    for phase in range(PHASES):
                        matrix[a, b, phase] -= factor[phase] * matrix[pivot, b, phase]


@inline
def square_repeatedly(matrix: Floats) -> None:
    """Raise each phase's matrix to a high power, up to scale. Only the upper half is kept."""
    for _ in range(SQUARINGS):
        for phase in range(PHASES):
            a, b, c, d = matrix[0, 0, phase], matrix[0, 1, phase], matrix[0, 2, phase], matrix[0, 3, phase]
            e, f, g = matrix[1, 1, phase], matrix[1, 2, phase], matrix[1, 3, phase]
            h, i, j = matrix[2, 2, phase], matrix[2, 3, phase], matrix[3, 3, phase]
            scale = 1 / (a + e + h + j) ** 2
            matrix[0, 0, phase] = scale * (a * a + b * b + c * c + d * d)
            matrix[0, 1, phase] = scale * (a * b + b * e + c * f + d * g)
            matrix[0, 2, phase] = scale * (a * c + b * f + c * h + d * i)
            matrix[0, 3, phase] = scale * (a * d + b * g + c * i + d * j)
            matrix[1, 1, phase] = scale * (b * b + e * e + f * f + g * g)
            matrix[1, 2, phase] = scale * (b * c + e * f + f * h + g * i)
            matrix[1, 3, phase] = scale * (b * d + e * g + f * i + g * j)
            matrix[2, 2, phase] = scale * (c * c + f * f + h * h + i * i)
            matrix[2, 3, phase] = scale * (c * d + f * g + h * i + i * j)
            matrix[3, 3, phase] = scale * (d * d + g * g + i * i + j * j)


@kernel
def find_epipolar_geometry(reference: Floats, transition: Transition, geometry: Epipolar) -> None:
    """Between a transition and each of the reference's, which are (2, POINT_COUNT, 2, PHASES)."""
    stacked = local_array((2, POINT_COUNT, 4, PHASES), np.float32)
    matrix, normal = local_array((4, 4, PHASES), np.float64), local_array((4, PHASES), np.float32)
    centre_points(transition, geometry.points)
    for pose in range(2):
        stack_pairs(geometry.points[pose], transition.visible, reference[pose], stacked[pose])
    invert_scatter(stacked, matrix)
    square_repeatedly(matrix)
    for phase in range(PHASES):
        # The matrix is now n n', upper half only; its largest column is the most exact multiple of n.
        column = 0
        for a in range(1, 4):
            if matrix[a, a, phase] > matrix[column, column, phase]:
                column = a
        for a in range(0, 4, 2):
            x = matrix[min(a, column), max(a, column), phase]
            y = matrix[min(a + 1, column), max(a + 1, column), phase]
            length = math.sqrt(x * x + y * y)
            normal[a, phase], normal[a + 1, phase] = x / length, y / length
    for pose in range(2):
        for point in range(POINT_COUNT):
            values = stacked[pose, point]
            for phase in range(PHASES):
                geometry.across[pose, point, phase] = (
                    normal[0, phase] * values[0, phase] + normal[1, phase] * values[1, phase]
                )
                geometry.reference_across[pose, point, phase] = (
                    normal[2, phase] * values[2, phase] + normal[3, phase] * values[3, phase]
                )
