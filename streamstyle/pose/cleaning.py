"""A tracker's raw joints made fit to use: missing ones masked, swapped sides restored, outliers dropped."""

import math

import numpy as np

from streamstyle.compiled import Record, field, kernel
from streamstyle.pose.joints import ANKLE, ELBOW, HIP, JOINTS, KNEE, SHOULDER, WRIST, Floats, Integers
from streamstyle.pose.tracking import Body, expected, is_seen

# Left joints that trackers swap with their right ones together, as (first, last).
SWAP_GROUPS = np.array([(KNEE, ANKLE), (ELBOW, WRIST), (HIP, HIP), (SHOULDER, SHOULDER)])

MAX_COORDINATE = 1e6  # pixels; beyond it float32 cannot hold a pose
MIN_CONFIDENCE = 0.1  # of the person's best joint, since trackers' scales differ
SWAP_ADVANTAGE = 0.3  # exchanging sides must cut the squared error to this share
MIN_SWAP_JUMP = 0.04  # body sizes; a smaller jump is jitter
MAX_SWAP_SECONDS = 0.4  # a tracker that insists for longer is believed
OUTLIER_JUMP = 0.08  # body sizes from the expected position
OUTLIER_JUMP_RATE = 1.5  # more for each second between frames


class Repairs(Record):
    """The repairs that are under way on one person."""

    swapped_for: Floats = field("f4", len(SWAP_GROUPS))  # seconds
    dropped: Integers = field("u1", JOINTS)


@kernel
def read_pose(values: Floats, layout: Integers, width: float, height: float, pose: Floats) -> int:
    """Pick our joints from one person's flat (x, y, confidence) values, and count those that are present."""
    best = 0.0
    for joint in range(JOINTS):
        if layout[joint] >= 0 and best < values[3 * layout[joint] + 2] < math.inf:
            best = values[3 * layout[joint] + 2]
    count = 0
    for joint in range(JOINTS):
        pose[joint, 0] = pose[joint, 1] = math.nan
        if layout[joint] >= 0:
            at = 3 * layout[joint]
            x, y = values[at] * width, values[at + 1] * height
            if 0 < abs(x) + abs(y) < MAX_COORDINATE and values[at + 2] > MIN_CONFIDENCE * best:
                pose[joint, 0], pose[joint, 1] = x, y
                count += 1
    return count


@kernel
def restore_sides(pose: Floats, body: Body, elapsed: float, repairs: Repairs) -> None:
    """Exchange left and right joints wherever that puts them far nearer to where they are expected."""
    for group in range(len(SWAP_GROUPS)):
        first, last = SWAP_GROUPS[group, 0], SWAP_GROUPS[group, 1]
        kept = exchanged = count = 0.0
        for left in range(first, last + 1, 2):
            if is_seen(body.known, left) and is_seen(body.known, left + 1):
                for side in range(2):
                    if is_seen(pose, left + side):
                        count += 1
                        for axis in range(2):
                            position = pose[left + side, axis]
                            kept += (position - expected(body, left + side, axis, elapsed)) ** 2
                            exchanged += (position - expected(body, left + 1 - side, axis, elapsed)) ** 2
        jumped = kept > count * (MIN_SWAP_JUMP * body.size) ** 2 and exchanged < SWAP_ADVANTAGE * kept
        if not jumped or repairs.swapped_for[group] + elapsed > MAX_SWAP_SECONDS:
            repairs.swapped_for[group] = 0
            continue
        repairs.swapped_for[group] += elapsed
        for left in range(first, last + 1, 2):
            for axis in range(2):
                pose[left, axis], pose[left + 1, axis] = pose[left + 1, axis], pose[left, axis]


@kernel
def drop_outliers(pose: Floats, body: Body, elapsed: float, repairs: Repairs) -> None:
    """Mask a joint that leaps for one frame. If it stays away, it really moved."""
    reach = (OUTLIER_JUMP + OUTLIER_JUMP_RATE * elapsed) * body.size
    for joint in range(JOINTS):
        dx = pose[joint, 0] - expected(body, joint, 0, elapsed)
        dy = pose[joint, 1] - expected(body, joint, 1, elapsed)
        if dx * dx + dy * dy > reach * reach and not repairs.dropped[joint]:
            pose[joint, 0] = pose[joint, 1] = math.nan
            repairs.dropped[joint] = 1
        elif dx * dx + dy * dy <= reach * reach:
            repairs.dropped[joint] = 0
