"""Linear algebra on small matrices. Unlike BLAS it starts no threads, and gives a row the same answer in any batch."""

import numpy as np

from streamstyle.compiled import entry, inline, kernel, local_array
from streamstyle.pose.joints import Floats


@inline
def solve(system: Floats, size: int, answers: int) -> None:
    """[A | B] becomes [. | A^-1 B], for a positive definite A of which only the upper half is read."""
    for pivot in range(size):
        inverse = 1 / system[pivot, pivot]
        for row in range(pivot + 1, size):
            factor = system[pivot, row] * inverse
            for column in range(row, size + answers):
                system[row, column] -= factor * system[pivot, column]
    for row in range(size - 1, -1, -1):
        for answer in range(size, size + answers):
            value = system[row, answer]
            for column in range(row + 1, size):
                value -= system[row, column] * system[column, answer]
            system[row, answer] = value / system[row, row]


@inline
def add_correspondence(moments: Floats, point: Floats, seen: Floats, weight: float) -> None:
    """Add a 3D point and its image to (3, 5) moments: those of the points with themselves, then with the images."""
    for a in range(3):
        for b in range(5):
            moments[a, b] += weight * point[a] * (point[b] if b < 3 else seen[b - 3])


@kernel
def solve_affine(moments: Floats, ridge: float, affine: Floats) -> None:
    """Write the (2, 3) matrix that best takes the points to their images."""
    system = local_array((3, 5), np.float64)
    for a in range(3):
        for b in range(5):
            system[a, b] = moments[a, b] + ridge * (a == b)
    solve(system, 3, 2)
    for a in range(3):
        affine[0, a], affine[1, a] = system[a, 3], system[a, 4]


@inline
def dot(left: Floats, right: Floats) -> np.float32:
    total = np.float32(0)
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@entry
def _fill_projection(rows: Floats, axes: Floats, projected: Floats) -> None:
    for row in range(len(rows)):
        for axis in range(len(axes)):
            projected[row, axis] = dot(rows[row], axes[axis])


def project(rows: Floats, axes: Floats) -> Floats:
    """rows @ axes.T, in float32."""
    projected = np.empty((len(rows), len(axes)), np.float32)
    _fill_projection(
        np.ascontiguousarray(rows, np.float32), np.ascontiguousarray(axes, np.float32), projected
    )
    return projected
