"""The paper's measure: how far each joint triplet's cross-homography is from a homology.

For a target and a reference transition, a triplet's three joints and the epipole fix a homography for each of
the two poses. If the motions agree, H1 H2^-1 has two equal eigenvalues. The triplet's deviation is
|s_a / s_b - 1| for the closest pair, and the cost is the median over the triplets.

No 3x3 matrix is formed. The epipoles are at infinity (affine cameras), so let u be a joint's coordinate across
the epipolar lines. In a basis that starts with the epipole, H is block triangular: a 1, and a 2x2 block m with
m (u_i, 1) = d_i (u'_i, 1), where d_i is the ratio of the epipoles' barycentric coordinates. The eigenvalues of
H1 H2^-1 are 1 and those of m1 m2^-1, the roots of a quadratic.
"""

import math
from itertools import combinations
from typing import Any

import numpy as np

from streamstyle.alignment import PHASES
from streamstyle.compiled import Record, field, inline, kernel, local, local_array
from streamstyle.measures.epipoles import POINT_COUNT, POINTS, Epipolar, find_epipolar_geometry
from streamstyle.measures.measure import CostRow, Measure
from streamstyle.pose.joints import JOINTS, Floats, Integers
from streamstyle.pose.sampling import Transition
from streamstyle.reference import flatten

TRIPLETS = np.array(list(combinations(range(len(POINTS)), 3)))
TRIPLET_COUNT = len(TRIPLETS)

# With points scaled to an RMS radius of 1. Below these a triplet's homography is noise.
MIN_AREA = np.float32(1e-3)
MIN_SEPARATION = np.float32(1e-3)
MIN_TRIPLETS = 10  # for a median worth aligning by
MASKED = np.float32(16)  # above any squared deviation, which is at most 4
MASKED_BITS = int(MASKED.view(np.int32))
ONE, HALF = np.float32(1), np.float32(0.5)


class Table(Record):
    plane: Floats = field("f4", 2, POINT_COUNT, 2, PHASES)
    areas: Floats = field("f4", TRIPLET_COUNT, 2, PHASES)
    used: Floats = field("f4", JOINTS)


class Deviations(Record):
    squared: Floats = field("f4", TRIPLET_COUNT, PHASES)  # MASKED where a triplet is degenerate or unseen


def make_table(transitions: Floats, used: Floats) -> Any:
    """The reference's (PHASES, 2, 13, 2 or 3) transitions, laid out for `cost_row`."""
    table, points = Table.zeros(1), flatten(transitions)[:, :, POINTS]
    points = points - points.mean(axis=2, keepdims=True)
    points /= np.sqrt(np.mean(np.sum(points**2, axis=3, keepdims=True), axis=(1, 2), keepdims=True))
    table["used"] = used
    table["plane"] = points.transpose(1, 2, 3, 0)
    a, b = (points[:, :, TRIPLETS[:, corner]] - points[:, :, TRIPLETS[:, 0]] for corner in (1, 2))
    table["areas"] = (a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]).T
    return table


@inline
def twice_area(points: Floats, i: int, j: int, k: int) -> np.float32:
    ax, ay = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1]
    area: np.float32 = ax * (points[k, 1] - points[i, 1]) - ay * (points[k, 0] - points[i, 0])
    return area


@inline
def pencil_map(
    geometry: Epipolar,
    pose: int,
    i: int,
    j: int,
    k: int,
    phase: int,
    area: np.float32,
    reference_area: np.float32,
) -> tuple[np.float32, np.float32, np.float32, np.float32, bool]:
    """The block m, row by row, and whether the triplet is sound in this pose."""
    own, other = geometry.across, geometry.reference_across
    ui, uj, uk = own[pose, i, phase], own[pose, j, phase], own[pose, k, phase]
    vi, vj, vk = other[pose, i, phase], other[pose, j, phase], other[pose, k, phase]
    apart = min(abs(ui - uj), abs(uj - uk), abs(uk - ui), abs(vi - vj), abs(vj - vk), abs(vk - vi))
    scale = area / (reference_area * (ui - uj) * (uj - uk) * (uk - ui))
    di, dj = scale * (vj - vk) * (uk - ui), scale * (vk - vi) * (uj - uk)
    sound = (apart > MIN_SEPARATION) & (abs(reference_area) > MIN_AREA)
    return di * vi - dj * vj, dj * vj * ui - di * vi * uj, di - dj, dj * ui - di * uj, sound


@inline
def closest_pair(half_trace: np.float32, determinant: np.float32) -> np.float32:
    """The least |a - b|^2 / max(|a|, |b|)^2 among 1 and the roots of s^2 - 2 half_trace s + determinant."""
    discriminant = half_trace * half_trace - determinant
    real, imaginary = max(discriminant, np.float32(0)), max(-discriminant, np.float32(0))
    root = np.float32(math.sqrt(real))
    high, low = half_trace + root, half_trace - root
    high_size, low_size = high * high + imaginary, low * low + imaginary
    between = np.float32(4) * abs(discriminant) / max(high_size, low_size)
    high_to_one = ((high - ONE) * (high - ONE) + imaginary) / max(high_size, ONE)
    low_to_one = ((low - ONE) * (low - ONE) + imaginary) / max(low_size, ONE)
    least: np.float32 = min(between, high_to_one, low_to_one)
    return least


@kernel
def triplet_deviations(table: Table, transition: Transition, deviations: Deviations) -> None:
    """Every triplet's deviation from every phase of the reference."""
    geometry = local(Epipolar)
    find_epipolar_geometry(table.plane, transition, geometry)
    row = local_array((PHASES,), np.float32)  # apart from the inputs, so that the loop is vectorised
    for triplet in range(TRIPLET_COUNT):
        i, j, k = TRIPLETS[triplet, 0], TRIPLETS[triplet, 1], TRIPLETS[triplet, 2]
        first, second = twice_area(geometry.points[0], i, j, k), twice_area(geometry.points[1], i, j, k)
        # A missing joint is NaN, which fails this test too.
        whole = abs(first) > MIN_AREA and abs(second) > MIN_AREA
        for phase in range(PHASES):
            a, b, c, d, sound = pencil_map(geometry, 0, i, j, k, phase, first, table.areas[triplet, 0, phase])
            e, f, g, h, also = pencil_map(geometry, 1, i, j, k, phase, second, table.areas[triplet, 1, phase])
            inverse = ONE / (e * h - f * g)
            squared = closest_pair(
                HALF * (a * h - b * g - c * f + d * e) * inverse, (a * d - b * c) * inverse
            )
            row[phase] = squared if whole & sound & also & (squared < MASKED) else MASKED
        for phase in range(PHASES):
            deviations.squared[triplet, phase] = row[phase]


@inline
def count_below(bits: Integers, limits: Integers, counts: Integers) -> None:
    """For each phase, how many triplets lie under its limit."""
    for phase in range(PHASES):
        counts[phase] = 0
    for triplet in range(0, TRIPLET_COUNT, 5):
        for phase in range(PHASES):
            count = counts[phase]
            for offset in range(5):
                count = np.int32(count + (bits[triplet + offset, phase] < limits[phase]))
            counts[phase] = count


@kernel
def median_deviations(deviations: Deviations, row: CostRow) -> None:
    """Each phase's lower median; all zero if some phase has too few triplets.

    Floats that are not negative sort as their bits do, so all medians are found at once, a bit at a time.
    """
    bits, median = deviations.squared.view(np.int32), local_array((PHASES,), np.int32)
    usable, below = local_array((PHASES,), np.int32), local_array((PHASES,), np.int32)
    for phase in range(PHASES):
        median[phase] = MASKED_BITS
    count_below(bits, median, usable)
    fewest = TRIPLET_COUNT
    for phase in range(PHASES):
        median[phase], fewest = 0, min(fewest, usable[phase])
    for bit in range(30, 7, -1):  # the last 8 bits are below float32's error here
        for phase in range(PHASES):
            median[phase] += 1 << bit
        count_below(bits, median, below)
        for phase in range(PHASES):
            if 2 * below[phase] >= usable[phase]:
                median[phase] -= 1 << bit
    squared = median.view(np.float32)
    for phase in range(PHASES):
        row.costs[phase] = math.sqrt(squared[phase]) if fewest >= MIN_TRIPLETS else 0


def cost_row(table: Table, transition: Transition, row: CostRow) -> None:
    deviations, used = local(Deviations), local(Transition)
    for joint in range(JOINTS):
        used.visible[joint] = transition.visible[joint] * table.used[joint]
        for pose in range(2):
            for axis in range(2):
                used.pair[pose, joint, axis] = transition.pair[pose, joint, axis] * table.used[joint]
    triplet_deviations(table, used, deviations)
    median_deviations(deviations, row)


HOMOLOGY = Measure(
    name="homology",
    make_table=make_table,
    cost_row=cost_row,
    features=("matrices",),
    path_cost_power=0.4,  # its cost rows are noisy, so a true path stands out less
    training_views=4,  # it costs far more a frame, and its features fill twenty times the memory
)
