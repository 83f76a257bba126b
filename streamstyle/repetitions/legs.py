"""The gap between the legs: which one leads in a gait cycle, and how high a foot is lifted.

From the side, trackers often call the leg in front "left" on both steps, and change their minds as the legs
cross, where no jump betrays it. The distance between the legs is right all the same. So alignment accepts a
transition that fits half a cycle away, and here each sample's legs are put in the order that its phase asks for.
"""

import math

import numpy as np

from streamstyle.alignment import PHASES
from streamstyle.compiled import inline, kernel, local_array
from streamstyle.pose.joints import ANKLE, HIP, JOINTS, KNEE, SHOULDER, Floats
from streamstyle.pose.sampling import HISTORY

EXCHANGE_COST = 0.3  # the share of its extra cost that a phase keeps, where the opposite phase fits better
MIN_LEAD = 0.25  # of the longest step; legs closer than this are left as they are
STEP_LENGTH = 0.45  # in standing lengths
MAX_WIDTH = 0.55  # of the longest step: wider shoulders mean a view in which legs are not mistaken
MOSTLY = 0.4  # more samples against the alignment than for it, as a share of all
MIN_RHYTHM = 0.6  # the correlation between the legs' distance and the reference's


@inline
def allow_exchange(costs: Floats) -> None:
    """Let each phase of a cost row borrow from the phase half a cycle away."""
    for phase in range(PHASES // 2):
        own, other = costs[phase], costs[phase + PHASES // 2]
        least = np.float32(1 - EXCHANGE_COST) * min(own, other)
        costs[phase] = least + np.float32(EXCHANGE_COST) * own
        costs[phase + PHASES // 2] = least + np.float32(EXCHANGE_COST) * other


@inline
def gap(pose: Floats, left: int, axis: int) -> float:
    """From a right joint to its left one."""
    length: float = pose[left, axis] - pose[left + 1, axis]
    return length


@kernel
def fill_leads(shape: Floats, phases: Floats, leads: Floats) -> None:
    """Write how far a reference's left foot is ahead, from -1 to 1, at a cycle's evenly spaced phases."""
    first = 2 * math.pi * phases[0] - math.atan2(shape[ANKLE, 2, 2], shape[ANKLE, 1, 2])
    turn = 2 * math.pi * (phases[1] - phases[0])
    leads[0], leads[1], factor = math.cos(first), math.cos(first + turn), 2 * math.cos(turn)
    for sample in range(2, len(phases)):  # Chebyshev's recurrence, which saves a cosine for each
        leads[sample] = factor * leads[sample - 1] - leads[sample - 2]


@kernel
def forward_direction(poses: Floats) -> tuple[float, float]:
    """The image direction in which the ankles part, signed by the way that the knees bend."""
    cosine = sine = bend_x = bend_y = 0.0
    for sample in range(len(poses)):
        pose = poses[sample]
        x, y = gap(pose, ANKLE, 0), gap(pose, ANKLE, 1)
        if not math.isnan(x):
            cosine, sine = cosine + x * x - y * y, sine + 2 * x * y
        for side in range(2):
            x = 2 * pose[KNEE + side, 0] - pose[HIP + side, 0] - pose[ANKLE + side, 0]
            y = 2 * pose[KNEE + side, 1] - pose[HIP + side, 1] - pose[ANKLE + side, 1]
            if not math.isnan(x):
                bend_x, bend_y = bend_x + x, bend_y + y
    angle = math.atan2(sine, cosine) / 2
    x, y = math.cos(angle), math.sin(angle)
    return (x, y) if x * bend_x + y * bend_y >= 0 else (-x, -y)


@kernel
def rhythm(seen: Floats, expected: Floats) -> float:
    """The correlation between the sizes of two series, of which the first may have gaps."""
    count = a = b = aa = ab = bb = 0.0
    for sample in range(len(seen)):
        x, y = abs(float(seen[sample])), abs(float(expected[sample]))
        if not math.isnan(x):
            count, a, b, aa, ab, bb = count + 1, a + x, b + y, aa + x * x, ab + x * y, bb + y * y
    return (count * ab - a * b) / math.sqrt((count * aa - a * a) * (count * bb - b * b))


@kernel
def order_legs(poses: Floats, phases: Floats, shape: Floats) -> float:
    """Exchange knees and ankles wherever the wrong leg leads, and return the share of samples in which one did.

    If that would be nearly all of them, the phases move by half a cycle instead. `shape` is the reference's paths.
    """
    count, (x, y) = len(phases), forward_direction(poses)
    seen, expected = local_array((HISTORY,), np.float64), local_array((HISTORY,), np.float64)
    fill_leads(shape, phases, expected)
    agreement = step = width_x = width_y = exchanged = 0.0
    for sample in range(count):
        pose = poses[sample]
        seen[sample] = x * gap(pose, ANKLE, 0) + y * gap(pose, ANKLE, 1)
        overlap = seen[sample] * expected[sample]
        if not math.isnan(overlap):
            agreement, step = agreement + overlap, step + 2 * abs(overlap) / count
        if not math.isnan(gap(pose, SHOULDER, 0)):
            width_x, width_y = (
                width_x + gap(pose, SHOULDER, 0) / count,
                width_y + gap(pose, SHOULDER, 1) / count,
            )
    if not (
        width_x**2 + width_y**2 < (MAX_WIDTH * step) ** 2 and rhythm(seen[:count], expected) > MIN_RHYTHM
    ):
        return 0.0
    # Where the legs are wrong half of the time, only the arms, and so the alignment, can tell the halves apart.
    sign = -1 if 2 * agreement / count < -MOSTLY * step else 1
    for sample in range(count):
        phases[sample] += 0.5 * (sign < 0)
        wrong = seen[sample] * expected[sample] * sign < 0
        if wrong and min(abs(expected[sample]), abs(seen[sample]) / step) > MIN_LEAD:
            exchanged += 1
            for left in range(KNEE, JOINTS, 2):
                for axis in range(2):
                    pose = poses[sample]
                    pose[left, axis], pose[left + 1, axis] = pose[left + 1, axis], pose[left, axis]
    return exchanged / count


@kernel
def foot_lift(poses: Floats, camera: Floats, scale: float) -> float:
    """The most that one ankle is above the other, in standing lengths, beyond what a step shows to a high camera."""
    height = math.hypot(camera[0, 1], camera[1, 1])
    x, y, most = camera[0, 1] / height, camera[1, 1] / height, 0.0
    for sample in range(len(poses)):
        above = abs(x * gap(poses[sample], ANKLE, 0) + y * gap(poses[sample], ANKLE, 1))
        most = above if above > most else most
    return max(most / scale - STEP_LENGTH * abs(float(x * camera[0, 2] + y * camera[1, 2])), 0.0)
