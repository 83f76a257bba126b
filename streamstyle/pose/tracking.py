"""Which person is which: where a body is expected next, and how far a detection is from that.

Distances are in body sizes (about the head-to-ankle length), so nothing depends on the image's resolution.
"""

import math

import numpy as np

from streamstyle.compiled import Record, field, inline, kernel, local_array
from streamstyle.limits import MAX_SOURCE_TRACKS
from streamstyle.pose.joints import JOINTS, Floats, Integers

SIZE_PER_RADIUS = 3.3  # head to ankle over the joints' RMS distance from their centre, when upright
STRANGER = 1e9  # the distance to a detection that cannot be this person
MAX_SHIFT = 0.3  # from the expected position, between two frames
MAX_SHIFT_RATE = 1.5  # more for each second unseen, since people change course
MAX_GROWTH = 1.3  # of apparent size, between two frames
SAME_SIZE_DISTANCE = 0.03  # a detection this close cannot have grown so much, which saves measuring it
SETTLING_FRAMES = 4  # a tracker's first poses of a person are often the wrong size
MIN_COMPARED_JOINTS = 8
LIMB_SECONDS = 0.1  # how long a limb can be expected to keep its velocity
DRIFT_SECONDS = 0.3  # smoothing of the body's velocity
COURSE_SECONDS = 1.2
SIZE_SECONDS = 0.3


class Body(Record):
    """Where one person is, and how they are moving."""

    seen_at: float
    frames: int
    size: float = field("f4")
    drift: Floats = field("f4", 2)  # the whole body's velocity
    course: Floats = field("f4", 2)  # the same over a longer time
    known: Floats = field("f4", JOINTS, 2)  # each joint's last position, carried with the body while hidden
    velocity: Floats = field("f4", JOINTS, 2)  # each joint's, less the drift


@inline
def is_seen(pose: Floats, joint: int) -> bool:
    return not math.isnan(pose[joint, 0])


@inline
def expected(body: Body, joint: int, axis: int, elapsed: float) -> float:
    """One coordinate of where a joint should be, this long after it was last seen."""
    swing = body.velocity[joint, axis] * min(elapsed, LIMB_SECONDS)
    position: float = body.known[joint, axis] + body.drift[axis] * elapsed + swing
    return position


@kernel
def apparent_size(pose: Floats, among: Floats) -> float:
    """The body size of `pose`, judged from the joints that are also seen in `among`."""
    count = x = y = squares = 0.0
    for joint in range(JOINTS):
        if is_seen(pose, joint) and is_seen(among, joint):
            px, py = np.float64(pose[joint, 0]), np.float64(pose[joint, 1])
            count, x, y, squares = count + 1, x + px, y + py, squares + px * px + py * py
    count = max(count, 1.0)
    return SIZE_PER_RADIUS * math.sqrt(max(squares - (x * x + y * y) / count, 0.0) / count)


@kernel
def start_body(body: Body, pose: Floats, t: float) -> None:
    """Place a body, whose record is all zeros, at its first pose."""
    body.seen_at = t
    body.size = max(apparent_size(pose, pose), 1e-6)
    for joint in range(JOINTS):
        body.known[joint, 0], body.known[joint, 1] = pose[joint, 0], pose[joint, 1]


@kernel
def distance_to(body: Body, pose: Floats, t: float, most_slack: float) -> float:
    """The mean distance of the joints from where they are expected, or STRANGER.

    The gates on position and size widen with the time unseen, for at most `most_slack` seconds.
    """
    elapsed = max(t - body.seen_at, 0.0)
    slack = min(elapsed, most_slack)
    count = shift_x = shift_y = total = 0.0
    for joint in range(JOINTS):
        if is_seen(pose, joint) and is_seen(body.known, joint):
            dx = pose[joint, 0] - expected(body, joint, 0, elapsed)
            dy = pose[joint, 1] - expected(body, joint, 1, elapsed)
            count, shift_x, shift_y = count + 1, shift_x + dx, shift_y + dy
            total += math.sqrt(dx * dx + dy * dy)
    reach = (MAX_SHIFT + MAX_SHIFT_RATE * slack) * body.size * count
    if count == 0 or shift_x * shift_x + shift_y * shift_y > reach * reach:
        return STRANGER
    distance = float(total / (count * body.size))
    if distance > SAME_SIZE_DISTANCE and count > JOINTS // 2 and body.frames >= SETTLING_FRAMES:
        now, before = apparent_size(pose, body.known), apparent_size(body.known, pose)
        if max(now, before) > (MAX_GROWTH + slack) * min(now, before):
            return STRANGER
    return distance


@kernel
def shape_difference(first: Floats, second: Floats) -> float:
    """The mean distance in pixels between two poses' joints once their centres are put together. It is infinite
    if they have too few joints in common."""
    count = shift_x = shift_y = total = 0.0
    for joint in range(JOINTS):
        if is_seen(first, joint) and is_seen(second, joint):
            count += 1
            shift_x += first[joint, 0] - second[joint, 0]
            shift_y += first[joint, 1] - second[joint, 1]
    if count < MIN_COMPARED_JOINTS:
        return math.inf
    for joint in range(JOINTS):
        if is_seen(first, joint) and is_seen(second, joint):
            dx = first[joint, 0] - second[joint, 0] - shift_x / count
            dy = first[joint, 1] - second[joint, 1] - shift_y / count
            total += math.sqrt(dx * dx + dy * dy)
    return total / count


@kernel
def move_body(body: Body, pose: Floats, t: float) -> None:
    """Move a body to its next pose, and update its velocities and size."""
    elapsed = t - body.seen_at
    count = shift_x = shift_y = 0.0
    for joint in range(JOINTS):
        if is_seen(pose, joint) and is_seen(body.known, joint):
            count += 1
            shift_x += pose[joint, 0] - body.known[joint, 0]
            shift_y += pose[joint, 1] - body.known[joint, 1]
    blend, course_blend = elapsed / (elapsed + DRIFT_SECONDS), elapsed / (elapsed + COURSE_SECONDS)
    limb_blend = min(elapsed * 2 / LIMB_SECONDS, 1.0)
    for axis in range(2):
        shift = (shift_y if axis else shift_x) / max(count, 1.0)
        body.drift[axis] += blend * (shift / elapsed - body.drift[axis])
        body.course[axis] += course_blend * (body.drift[axis] - body.course[axis])
        for joint in range(JOINTS):
            step = pose[joint, axis] - body.known[joint, axis]
            if math.isnan(step):
                body.velocity[joint, axis] = 0
            else:
                swing = step / elapsed - body.drift[axis]
                body.velocity[joint, axis] += limb_blend * (swing - body.velocity[joint, axis])
            seen = pose[joint, axis]
            body.known[joint, axis] = body.known[joint, axis] + shift if math.isnan(seen) else seen
    size = max(apparent_size(body.known, body.known), 1e-6)
    body.size += (size - body.size) * elapsed / (elapsed + SIZE_SECONDS)
    body.seen_at = t


@kernel
def pair_nearest(distances: Floats, people: int, bodies: int, partner: Integers) -> None:
    """Give each person (a row) a body (a column) or -1, the closest pairs first."""
    for person in range(people):
        partner[person] = -1
    taken = local_array((MAX_SOURCE_TRACKS,), np.uint8)
    # A person and a body that are each other's nearest can be paired at once; every round finds some.
    progress = True
    while progress:
        progress = False
        for person in range(people):
            if partner[person] >= 0:
                continue
            nearest, least = -1, STRANGER
            for body in range(bodies):
                if not taken[body] and distances[person, body] < least:
                    nearest, least = body, distances[person, body]
            mutual = nearest >= 0
            for rival in range(people if mutual else 0):
                if partner[rival] < 0 and distances[rival, nearest] < least:
                    mutual = False
            if mutual:
                partner[person], taken[nearest], progress = nearest, 1, True
