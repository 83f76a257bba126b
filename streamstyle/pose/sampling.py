"""The pose-transition buffer: a person's poses at a fixed rate, whatever the tracker's."""

import math

import numpy as np

from streamstyle.compiled import Record, field, kernel
from streamstyle.pose.joints import JOINTS, OPPOSITE, Floats

SAMPLE_RATE = 15.0  # a second; a gait's second harmonic is near 2 Hz
TRANSITION_SAMPLES = 2  # between the poses of a transition; closer ones differ mostly by jitter
HISTORY = 128  # samples kept, which bounds the length of a repetition
MAX_BRIDGE_SECONDS = 0.35  # a longer gap between frames is left empty
NEAR_SECONDS = 0.02  # a joint seen this close to a sample's time needs no partner to interpolate with
TIME_TOLERANCE = 1e-4  # so that rounding of timestamps does not move a sample to the next frame


class PoseBuffer(Record):
    origin: float  # the time of sample 0
    samples: int
    previous_t: float
    previous: Floats = field("f4", JOINTS, 2)  # the last frame's pose
    history: Floats = field("f4", HISTORY, JOINTS, 2)  # sample n is at n % HISTORY


class Transition(Record):
    """Two poses TRANSITION_SAMPLES apart. Joints that are not visible are zero."""

    pair: Floats = field("f4", 2, JOINTS, 2)
    visible: Floats = field("f4", JOINTS)


@kernel
def start_buffer(buffer: PoseBuffer, t: float) -> None:
    """Begin sampling at time t. The first transitions reach back before it, where nothing was seen."""
    buffer.origin = buffer.previous_t = t
    for sample in range(HISTORY - TRANSITION_SAMPLES, HISTORY):
        for joint in range(JOINTS):
            buffer.history[sample, joint, 0] = buffer.history[sample, joint, 1] = math.nan


@kernel
def take_sample(buffer: PoseBuffer, pose: Floats, t: float) -> bool:
    """Add the next sample if it falls between the previous frame and this one. Call it until it returns False."""
    # Relative to the origin, so that the count ends even where t is too large to resolve a sample.
    before = (t - buffer.origin) - buffer.samples / SAMPLE_RATE
    if before < -TIME_TOLERANCE:
        buffer.previous_t = t
        for joint in range(JOINTS):
            buffer.previous[joint, 0], buffer.previous[joint, 1] = pose[joint, 0], pose[joint, 1]
        return False
    gap = t - buffer.previous_t
    after = gap - before
    share = min(after / gap, 1.0) if gap > 0 else 1.0
    sample = buffer.history[buffer.samples % HISTORY]
    for joint in range(JOINTS):
        for axis in range(2):
            old, new = buffer.previous[joint, axis], pose[joint, axis]
            value = old + share * (new - old) if gap <= MAX_BRIDGE_SECONDS else math.nan
            if math.isnan(value) and before <= NEAR_SECONDS:
                value = new
            if math.isnan(value) and after <= NEAR_SECONDS:
                value = old
            sample[joint, axis] = value
    buffer.samples += 1
    return True


@kernel
def copy_samples(buffer: PoseBuffer, first: int, mirrored: bool, poses: Floats) -> None:
    """Fill `poses` with the samples from number `first` on, or with their mirror images."""
    for row in range(len(poses)):
        stored = buffer.history[(first + row) % HISTORY]
        for joint in range(JOINTS):
            source = OPPOSITE[joint] if mirrored else joint
            poses[row, joint, 0] = -stored[source, 0] if mirrored else stored[source, 0]
            poses[row, joint, 1] = stored[source, 1]


@kernel
def make_transition(
    old: Floats, new: Floats, mirrored: bool, emphasis: float, transition: Transition
) -> None:
    """The transition between two poses, in the joints that both show: each pose centred, the motion between
    them multiplied by `emphasis`, and the pair scaled to unit length."""
    pair, visible = transition.pair, transition.visible
    count = squares = np.float32(0)
    for joint in range(JOINTS):
        source = OPPOSITE[joint] if mirrored else joint
        visible[joint] = not math.isnan(old[source, 0] + new[source, 0])
        count += visible[joint]
    for axis in range(2):
        half = np.float32(-0.5 if mirrored and axis == 0 else 0.5)
        half_emphasis = half * np.float32(emphasis)
        old_sum = new_sum = np.float32(0)
        for joint in range(JOINTS):
            source = OPPOSITE[joint] if mirrored else joint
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
