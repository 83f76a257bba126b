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
TRANSITION: Fields = [("pair", "f4", (2, JOINTS, 2)), ("visible", "f4", (JOINTS,))]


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
        seen = not math.isnan(stored[source, 0])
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
    """The transition that ends at a sample, in the joints that both its poses show: each pose centred, the
    motion between them multiplied by the lane's `emphasis`, and the pair scaled to unit length."""
    old, new = track.history[(sample - TRANSITION_SAMPLES) % HISTORY], track.history[sample % HISTORY]
    pair, visible = work.pair, work.visible
    count = squares = np.float32(0)
    for joint in range(JOINTS):
        source = OPPOSITE[joint] if lane.mirrored else joint
        visible[joint] = sample >= TRANSITION_SAMPLES and not math.isnan(old[source, 0] + new[source, 0])
        count += visible[joint]
    for axis in range(2):
        half = np.float32(-0.5 if lane.mirrored and axis == 0 else 0.5)
        half_emphasis = half * np.float32(lane.emphasis)
        old_sum = new_sum = np.float32(0)
        for joint in range(JOINTS):
            source = OPPOSITE[joint] if lane.mirrored else joint
            middle = half * (new[source, axis] + old[source, axis]) if visible[joint] else np.float32(0)
            motion = (
                half_emphasis * (new[source, axis] - old[source, axis]) if visible[joint] else np.float32(0)
            )
            pair[0, joint, axis], pair[1, joint, axis] = middle - motion, middle + motion
            old_sum, new_sum = old_sum + (middle - motion), new_sum + (middle + motion)
        for pose in range(2):
            centre = (new_sum if pose else old_sum) / max(count, np.float32(1))
            for joint in range(JOINTS):
                pair[pose, joint, axis] -= centre * visible[joint]
                squares += pair[pose, joint, axis] * pair[pose, joint, axis]
    scale = np.float32(1 / math.sqrt(squares) if squares > 1e-12 else 0)
    for joint in range(JOINTS):
        visible[joint] *= scale > 0
        for pose in range(2):
            pair[pose, joint, 0] *= scale
            pair[pose, joint, 1] *= scale
