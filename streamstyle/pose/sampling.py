"""The pose-transition buffer: a track's poses at a fixed rate, whatever the tracker's."""

import math

import numpy as np

from streamstyle.compiled import Fields, Record, kernel
from streamstyle.pose.joints import JOINTS, OPPOSITE, Floats

SAMPLE_RATE = 15.0  # a second; a gait's second harmonic is near 2 Hz
TRANSITION_SAMPLES = 2  # between the poses of a transition; closer ones differ mostly by jitter
HISTORY = 128  # samples kept, which bounds the length of a repetition
MAX_BRIDGE_SECONDS = 0.35  # a longer gap between frames is left empty
NEAR_SECONDS = 0.02  # a joint seen this close to a sample's time needs no partner to interpolate with
TIME_TOLERANCE = 1e-4  # so that rounding of timestamps does not move a sample to the next frame

BUFFER: Fields = [
    ("origin", "f8"),
    ("samples", "i8"),
    ("previous", "f4", (JOINTS, 2)),
    ("history", "f4", (HISTORY, JOINTS, 2)),
]
TRANSITION: Fields = [("pair", "f4", (2, JOINTS, 2)), ("visible", "f4", (2, JOINTS))]


@kernel
def take_sample(track: Record, previous_t: float, pose: Floats, t: float) -> bool:
    """Add the next sample if it falls between the previous frame and this one."""
    # Relative to the origin, so that the count ends even where t is too large to resolve a sample.
    before = (t - track.origin) - track.samples / SAMPLE_RATE
    if before < -TIME_TOLERANCE:
        return False
    gap = t - previous_t
    after = gap - before
    share = min(after / gap, 1.0) if gap > 0 else 1.0
    sample = track.history[track.samples % HISTORY]
    for joint in range(JOINTS):
        for axis in range(2):
            old, new = track.previous[joint, axis], pose[joint, axis]
            value = old + share * (new - old) if gap <= MAX_BRIDGE_SECONDS else math.nan
            if math.isnan(value) and before <= NEAR_SECONDS:
                value = new
            if math.isnan(value) and after <= NEAR_SECONDS:
                value = old
            sample[joint, axis] = value
    track.samples += 1
    return True


@kernel
def centred_sample(track: Record, sample: int, mirrored: bool, pose: Floats, visible: Floats) -> None:
    """Copy a sample, centred, with zeros for missing joints."""
    stored = track.history[sample % HISTORY]
    count = x = y = 0.0
    for joint in range(JOINTS):
        source = OPPOSITE[joint] if mirrored else joint
        seen = sample >= 0 and not math.isnan(stored[source, 0])
        visible[joint] = seen
        pose[joint, 0] = (-stored[source, 0] if mirrored else stored[source, 0]) if seen else 0
        pose[joint, 1] = stored[source, 1] if seen else 0
        count, x, y = count + seen, x + pose[joint, 0], y + pose[joint, 1]
    x, y = x / max(count, 1.0), y / max(count, 1.0)
    for joint in range(JOINTS):
        pose[joint, 0] = (pose[joint, 0] - x) * visible[joint]
        pose[joint, 1] = (pose[joint, 1] - y) * visible[joint]


@kernel
def load_transition(track: Record, sample: int, lane: Record, work: Record) -> None:
    """The transition that ends at a sample, each pose centred, the motion between them multiplied by the lane's
    `emphasis`, and the pair scaled to unit length."""
    pair, visible = work.pair, work.visible
    centred_sample(track, sample - TRANSITION_SAMPLES, lane.mirrored, pair[0], visible[0])
    centred_sample(track, sample, lane.mirrored, pair[1], visible[1])
    squares = np.float32(0)
    for joint in range(JOINTS):
        stretch = np.float32((lane.emphasis - 1) / 2) * visible[0, joint] * visible[1, joint]
        for axis in range(2):
            extra = stretch * (pair[1, joint, axis] - pair[0, joint, axis])
            pair[0, joint, axis] -= extra
            pair[1, joint, axis] += extra
            squares += (
                pair[0, joint, axis] * pair[0, joint, axis] + pair[1, joint, axis] * pair[1, joint, axis]
            )
    scale = 1 / math.sqrt(squares) if squares > 1e-12 else 0.0
    for pose in range(2):
        for joint in range(JOINTS):
            work.pair[pose, joint, 0] *= scale
            work.pair[pose, joint, 1] *= scale
            work.visible[pose, joint] *= scale > 0
