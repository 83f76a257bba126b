"""Whether a person is at rest on either side of an action that does not loop.

Half of a squat is much like sitting down, and one stride like a kick. What tells them apart is that the motion
goes on. So the motion of trunk and legs just outside the stretch is compared with their motion inside it.
After a change of posture, people shift and settle, so there only motion that undoes the change counts.
"""

import math

from streamstyle.compiled import inline, kernel
from streamstyle.pose.joints import Floats
from streamstyle.pose.sampling import HISTORY, PoseBuffer
from streamstyle.repetitions.repetition import Quality, Stretch
from streamstyle.repetitions.viewpoint import ANCHORS

REST_SAMPLES = 8
LEAST_SAMPLES = 3  # from which motion is carried on


@kernel
def pose_change(old: Floats, new: Floats) -> float:
    """The RMS distance between two poses, in the trunk and legs, apart from a shift."""
    count = x = y = squares = 0.0
    for joint in ANCHORS:
        dx, dy = new[joint, 0] - old[joint, 0], new[joint, 1] - old[joint, 1]
        if not math.isnan(dx):
            count, x, y, squares = count + 1, x + dx, y + dy, squares + dx * dx + dy * dy
    return math.sqrt(max(squares - (x * x + y * y) / count, 0.0) / count) if count else 0.0


@inline
def largest_change(buffer: PoseBuffer, origin: int, direction: int, count: int) -> float:
    """From one sample to any of the `count` before it (direction -1) or after it (1)."""
    largest, pose = 0.0, buffer.history[origin % HISTORY]
    for away in range(1, count + 1):
        largest = max(largest, pose_change(pose, buffer.history[(origin + direction * away) % HISTORY]))
    return largest


@kernel
def change_outside(buffer: PoseBuffer, edge: int, direction: int, available: int) -> float:
    """Over REST_SAMPLES beyond an edge of the stretch. If the track lacks them, its outermost motion is carried on:
    a walker who leaves the picture in mid-stride has not come to rest."""
    count = min(max(available, LEAST_SAMPLES), REST_SAMPLES)
    origin = edge - direction * max(count - available, 0)
    return largest_change(buffer, origin, direction, count) * REST_SAMPLES / count


@kernel
def rebound(buffer: PoseBuffer, edge: int, other_edge: int, direction: int, available: int) -> float:
    """The share of the way back to the other edge's pose that the samples beyond one edge go."""
    other = buffer.history[other_edge % HISTORY]
    nearest = whole = pose_change(other, buffer.history[edge % HISTORY])
    for away in range(1, min(available, REST_SAMPLES) + 1):
        change = pose_change(other, buffer.history[(edge + direction * away) % HISTORY])
        nearest = min(nearest, change) if change else nearest  # 0 if the sample is missing
    return 1 - nearest / (whole + 1e-9)


@kernel
def measure_rest(buffer: PoseBuffer, stretch: Stretch, changes_posture: bool, quality: Quality) -> None:
    """Fill the quality's `unrest_before` and `unrest_after`."""
    first, last = stretch.first, stretch.first + stretch.count - 1
    before, after = first - max(buffer.samples - HISTORY, 0), buffer.samples - 1 - last
    if changes_posture:
        quality.unrest_before = rebound(buffer, first, last, -1, before)
        quality.unrest_after = rebound(buffer, last, first, 1, after)
    else:
        inside = largest_change(buffer, first, 1, stretch.count - 1) + 1e-9
        quality.unrest_before = change_outside(buffer, first, -1, before) / inside
        quality.unrest_after = change_outside(buffer, last, 1, after) / inside
