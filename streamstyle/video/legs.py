"""Tells a walker's left leg from the right, which pose models often cannot do from the side.

Seen from the side, the gap from the right leg to the left swings like a cosine. A model that calls the same leg
the front one at every step turns that into the cosine's absolute value, and the walk into a limp that matches no
reference. The gap's size is right either way. So a cosine is fitted to the size over a few steps, and the legs are
exchanged wherever the gap's sign is not the cosine's. Front views and irregular motion are left alone.
"""

import numpy as np

from streamstyle.pose.joints import ANKLE, HIP, KNEE, SHOULDER, WRIST, Floats

STEP_RATES = np.arange(1.1, 3.2, 0.04)  # a second, from a slow walk to a run
MIN_SECONDS, MIN_POSES = 0.7, 7
MIN_FIT = 0.3  # the share of the size's variance that the steps must explain
# In the length from the shoulders to the hips:
MIN_STRIDE = 0.8  # the largest gap
MAX_SHOULDERS = 0.6  # their width, which is larger from the front
NEAR_CROSSING = 0.25  # where the cosine is this small, its sign is not to be trusted
ARM_WEIGHT = 1.0
SETTLED_WEIGHT = 3.0


def are_exchanged(times: Floats, poses: Floats, now: int) -> bool:
    """Whether `poses[now]` has its legs the wrong way round.

    `poses` is (times, 13, 2) of one person. Those before `now` have been put right already.
    """
    if len(times) < MIN_POSES or times[-1] - times[0] < MIN_SECONDS:
        return False
    trunk = np.median((poses[:, HIP : HIP + 2] - poses[:, SHOULDER : SHOULDER + 2]).mean(axis=1), axis=0)
    across = np.array([trunk[1], -trunk[0]]) / max(trunk @ trunk, 1e-6)
    left_of_right = (poses[:, :-1] - poses[:, 1:]) @ across
    gap = left_of_right[:, KNEE] + left_of_right[:, ANKLE]
    size = np.abs(gap)
    if size.max() < MIN_STRIDE or np.median(np.abs(left_of_right[:, SHOULDER])) > MAX_SHOULDERS:
        return False

    angles = np.pi * STEP_RATES[:, None] * (times - times[now])
    waves = np.exp(-2j * angles)
    waves -= waves.mean(axis=1, keepdims=True)
    fits = waves @ size
    best = np.argmax(np.abs(fits))
    if not 2 * abs(fits[best]) ** 2 > MIN_FIT * len(size) ** 2 * size.var():
        return False
    cosine = np.cos(angles[best] + np.angle(fits[best]) / 2)

    # The size leaves the cosine's sign open. Earlier poses settle it, or else the model's majority and the
    # arms, each of which swings against its own leg.
    votes = gap * np.where(np.arange(len(gap)) < now, SETTLED_WEIGHT, 1)
    arms = left_of_right[:, WRIST] - left_of_right[:, WRIST].mean()
    expected = cosine[now] * np.sign(cosine @ (votes - ARM_WEIGHT * arms))
    return bool(abs(expected) > NEAR_CROSSING and expected * gap[now] < 0)
