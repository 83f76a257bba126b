"""Linear algebra on small matrices. Unlike BLAS it starts no threads, and gives a row the same answer in any batch."""

import numpy as np

from streamstyle.compiled import entry, inline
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


@entry
def _fill_projection(rows: Floats, axes: Floats, projected: Floats) -> None:
    for row in range(len(rows)):
        for axis in range(len(axes)):
            total = np.float32(0)
            for index in range(rows.shape[1]):
                total += rows[row, index] * axes[axis, index]
            projected[row, axis] = total


def project(rows: Floats, axes: Floats) -> Floats:
    """rows @ axes.T, in float32."""
    projected = np.empty((len(rows), len(axes)), np.float32)
    _fill_projection(
        np.ascontiguousarray(rows, np.float32), np.ascontiguousarray(axes, np.float32), projected
    )
    return projected
