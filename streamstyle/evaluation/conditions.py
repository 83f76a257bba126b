"""How a test clip is shown: the benchmark's cameras, and each way of making the input worse."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from streamstyle.learning.augmentation import (
    NOISE,
    OTHER_TRACKERS,
    TrackerRange,
    as_another_tracker,
    with_noise,
)
from streamstyle.learning.references import body_axes
from streamstyle.pose.cameras import View, film, followed_position
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import ELBOW, HEAD, JOINTS, KNEE, OPPOSITE, SHOULDER, WRIST

Damage = Callable[[Clip, View, np.random.Generator], Clip]
TEST_STREAM = 7919  # keeps the test cameras' random numbers apart from the training cameras'
BURST_SECONDS = 0.5


@dataclass(frozen=True)
class Condition:
    name: str = "benchmark"
    noise: float | None = None  # of the body's height; by default NOISE on a filmed clip and none on a 2D one
    damage: Damage | None = None
    azimuth: float | None = None  # to the person's left or right, held even while they turn
    tracker: TrackerRange | None = None

    @property
    def needs_3d(self) -> bool:
        return self.azimuth is not None or self.tracker is not None


def without_turns(clip: Clip) -> Clip:
    """A 3D clip turned to face one way throughout, as if the camera circled with the person."""
    centred = clip.joints - followed_position(clip)[:, None]
    return replace(clip, joints=centred @ body_axes(clip, turning=True))


def hide(clip: Clip, hidden: NDArray[np.bool_]) -> Clip:
    return replace(clip, joints=np.where(hidden[..., None], np.float32(np.nan), clip.joints))


def lose_at_random(share: float, clip: Clip, view: View, rng: np.random.Generator) -> Clip:
    return hide(clip, np.asarray(rng.random(clip.joints.shape[:2]) < share))


def lose_in_bursts(share: float, clip: Clip, view: View, rng: np.random.Generator) -> Clip:
    _, burst = np.unique(clip.times // BURST_SECONDS, return_inverse=True)
    return hide(clip, np.asarray(rng.random((burst.max() + 1, JOINTS)) < share)[burst])


def lose_head(clip: Clip, view: View, rng: np.random.Generator) -> Clip:
    return hide(clip, np.arange(JOINTS) == HEAD)


def lose_far(left_joints: tuple[int, ...], clip: Clip, view: View, rng: np.random.Generator) -> Clip:
    """For the whole clip, on the side that is mostly turned away. Of a 2D clip, on either side."""
    camera_on_left = view.azimuth % 360 < 180
    return hide(clip, np.asarray(np.isin(np.arange(JOINTS), np.add(left_joints, camera_on_left))))


def swap_legs(share: float, clip: Clip, view: View, rng: np.random.Generator) -> Clip:
    joints, swapped = clip.joints.copy(), rng.random(len(clip.times)) < share
    joints[swapped, KNEE:] = clip.joints[swapped][:, OPPOSITE[KNEE:]]
    return replace(clip, joints=joints)


def mirror(clip: Clip, view: View, rng: np.random.Generator) -> Clip:
    """As a tracker sees a mirrored video: x is flipped, and left is taken for right."""
    joints = clip.joints[:, OPPOSITE]
    joints[..., 0] = np.nan_to_num(joints[..., 0]).max() + 1 - joints[..., 0]
    confidence = None if clip.confidence is None else clip.confidence[:, OPPOSITE]
    return replace(clip, joints=joints, confidence=confidence)


def thin(fps: float, clip: Clip, view: View, rng: np.random.Generator) -> Clip:
    """The first frame of each 1 / fps seconds."""
    ticks = np.floor((clip.times - clip.times[0]) * fps + 1e-3)
    kept = np.flatnonzero(np.isin(clip.times, clip.times[np.diff(ticks, prepend=-1) != 0]))
    confidence = None if clip.confidence is None else clip.confidence[kept]
    ids = clip.ids and tuple(clip.ids[row] for row in kept)
    return replace(clip, times=clip.times[kept], joints=clip.joints[kept], confidence=confidence, ids=ids)


BENCHMARK = Condition()
SWEEPS = {
    "noise": [Condition(f"{share:.1%} of height", noise=share) for share in (0.005, 0.01, 0.02)],
    "missing-joints": [
        Condition("10% at random", damage=partial(lose_at_random, 0.1)),
        Condition("30% at random", damage=partial(lose_at_random, 0.3)),
        Condition("10% in bursts", damage=partial(lose_in_bursts, 0.1)),
        Condition("far arm", damage=partial(lose_far, (ELBOW, WRIST))),
        Condition("far shoulder", damage=partial(lose_far, (SHOULDER,))),
        Condition("head", damage=lose_head),
    ],
    "frame-rate": [Condition(f"{fps} fps", damage=partial(thin, fps)) for fps in (15, 10, 5)],
    "trackers": [
        Condition("5% leg swaps", damage=partial(swap_legs, 0.05)),
        Condition("mirrored video", damage=mirror),
        Condition("other trackers", tracker=OTHER_TRACKERS),
    ],
    "views": [
        Condition("from the front", azimuth=0),
        Condition("from 45 degrees", azimuth=45),
        Condition("from the side", azimuth=90),
        Condition("from behind", azimuth=180),
    ],
}


def show(
    clip: Clip, index: int, draw: int, seed: int = 0, conditions: Sequence[Condition] = (BENCHMARK,)
) -> Iterator[tuple[Clip, View]]:
    """Test clip number `index` in 2D under each condition. All share one camera and one pattern of noise,
    so that a difference between two conditions is not the luck of the draw."""

    def generator(purpose: int) -> np.random.Generator:
        return np.random.default_rng([TEST_STREAM, seed, index, draw, purpose])

    camera = View.random(generator(0))
    filmed = film(clip, camera)
    for condition in conditions:
        view, seen = camera, filmed
        if condition.needs_3d and clip.is_3d:
            altered = as_another_tracker(clip, generator(1), condition.tracker) if condition.tracker else clip
            if condition.azimuth is not None:
                view = replace(camera, azimuth=condition.azimuth * (1 if camera.azimuth < 180 else -1))
                altered = without_turns(altered)
            seen = film(altered, view)
        if noise := condition.noise or NOISE * clip.is_3d:
            seen = with_noise(seen, generator(2), noise)
        yield condition.damage(seen, view, generator(3)) if condition.damage else seen, view
