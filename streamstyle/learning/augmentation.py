"""Clips as other cameras and trackers might have seen them: the same motion, with noise and displaced joints."""

from dataclasses import dataclass, replace

import numpy as np

from streamstyle.learning.references import body_axes, standing_length
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import ANKLE, HEAD, HIP, JOINTS, MIRROR, OPPOSITE, SHOULDER, Floats

NOISE = 0.003  # of the head-to-ankle distance; the jitter of a good tracker
HEAD_OVER_SHOULDER = 1.18  # their distances from the ankle
ADULT_STANDING_LENGTH = 1.3  # metres; offsets shrink with the person


@dataclass(frozen=True)
class TrackerRange:
    """Ranges of an adult's offsets, in metres or as factors."""

    head_forward: tuple[float, float] = (-0.03, 0.15)
    head_lower: tuple[float, float] = (0.0, 0.0)
    hip_width: tuple[float, float] = (0.7, 1.7)
    hip_lower: tuple[float, float] = (-0.04, 0.12)
    shoulder_width: tuple[float, float] = (0.85, 1.15)
    elsewhere: tuple[float, float] = (0.015, 0.03)  # RMS length of every joint's own offset


OTHER_TRACKERS = TrackerRange()


def as_another_tracker(clip: Clip, rng: np.random.Generator, ranges: TrackerRange = OTHER_TRACKERS) -> Clip:
    offsets = rng.normal(size=(JOINTS, 3)) * rng.uniform(*ranges.elsewhere) / np.sqrt(3)
    offsets = (offsets + offsets[OPPOSITE] * MIRROR) / np.sqrt(2)
    offsets[HEAD] += (0, -rng.uniform(*ranges.head_lower), rng.uniform(*ranges.head_forward))
    offsets[HIP : HIP + 2, 1] -= rng.uniform(*ranges.hip_lower)
    offsets *= standing_length(clip.joints) / ADULT_STANDING_LENGTH
    axes = body_axes(clip, turning=True)
    joints = clip.joints + offsets @ axes.swapaxes(1, 2)
    for left, widths in ((HIP, ranges.hip_width), (SHOULDER, ranges.shoulder_width)):
        extra = (
            np.nan_to_num(clip.joints[:, left] - clip.joints[:, left + 1]) * (rng.uniform(*widths) - 1) / 2
        )
        joints[:, left] += extra
        joints[:, left + 1] -= extra
    return replace(clip, joints=joints.astype(np.float32))


def body_height(joints: Floats) -> float:
    """The median head-to-ankle distance in a 2D clip, judged from the shoulders if it has no head."""
    ankles = (joints[:, ANKLE] + joints[:, ANKLE + 1]) / 2
    for top, factor in ((joints[:, HEAD], 1.0), (joints[:, SHOULDER], HEAD_OVER_SHOULDER)):
        distances = np.hypot(*(top - ankles).T)
        if np.isfinite(distances).any():
            return factor * float(np.median(distances[np.isfinite(distances)]))
    return 0.0


def with_noise(clip: Clip, rng: np.random.Generator, share: float = NOISE) -> Clip:
    noise = rng.standard_normal(clip.joints.shape, np.float32) * np.float32(share * body_height(clip.joints))
    return replace(clip, joints=clip.joints + noise)


def training_view(clip: Clip, camera: int, cameras: int, rng: np.random.Generator) -> Clip:
    """A 3D clip from one of several cameras spread around it; a 2D clip as it is."""
    if not clip.is_3d:
        return clip
    view = replace(View.random(rng), azimuth=360 * (camera + rng.uniform()) / cameras)
    return with_noise(film(clip, view), rng)
