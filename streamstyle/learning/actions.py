"""The five bundled actions: where each lies in a 3D clip of it, and what counts as a repetition."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from streamstyle.learning.references import (
    LEGS,
    WALKING_GATE,
    frame_rate,
    gait_cycles,
    in_body_frame,
    mean_of_people,
    mirror_image,
    single_motion,
)
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import ANKLE, HIP, SHOULDER, WRIST, Floats
from streamstyle.reference import Gate, Reference

Repetitions = list[tuple[Floats, float]]
TRUNK = (SHOULDER, SHOULDER + 1, HIP, HIP + 1)
UP, FORWARD = 1, 2
SEAT_GATE = Gate(0.7, 4.0, TRUNK + LEGS, 0.85, min_gain=0.5, max_gain=2.0, max_misfit=0.4, max_path_cost=0.3)


def around_peak(clip: Clip, signal: Floats, before: float, after: float) -> Repetitions:
    """signal: (frames, left and right). The stretch around its peak, mirrored if need be to use the right limb."""
    frame, side = np.unravel_index(
        np.argmax(gaussian_filter1d(signal, 0.06 * frame_rate(clip), axis=0)), signal.shape
    )
    poses, seconds = single_motion(clip, clip.times[frame] - before, clip.times[frame] + after)
    return [(poses if side else mirror_image(poses), seconds)]


def kicks(clip: Clip) -> Repetitions:
    """Around the foot's farthest reach."""
    ankles = in_body_frame(clip, turning=False)[:, ANKLE : ANKLE + 2]
    return around_peak(clip, ankles[..., FORWARD] + ankles[..., UP] / 2, 0.5, 0.7)


def throws(clip: Clip) -> Repetitions:
    """Around the raised hand's fastest move forward."""
    wrists = in_body_frame(clip, turning=False)[:, WRIST : WRIST + 2]
    return around_peak(
        clip, np.gradient(wrists[..., FORWARD], axis=0) * np.maximum(wrists[..., UP], 0), 0.8, 0.7
    )


def whole_clip(clip: Clip) -> Repetitions:
    return [single_motion(clip, clip.times[0], clip.times[-1])]


@dataclass(frozen=True)
class Action:
    find: Callable[[Clip], Repetitions]
    gate: Gate
    cyclic: bool = False
    symmetric: bool = False


ACTIONS = {
    "walk": Action(gait_cycles, WALKING_GATE, cyclic=True, symmetric=True),
    "kick": Action(kicks, Gate(0.6, 3.0, LEGS, min_correlation=0.85, max_path_cost=0.5)),
    "throw": Action(throws, Gate(0.7, 3.0, min_correlation=0.5, max_path_cost=0.35)),
    "sit_down": Action(whole_clip, SEAT_GATE, symmetric=True),
    "stand_up": Action(whole_clip, SEAT_GATE, symmetric=True),
}


def action_reference(name: str, people: Mapping[str, Sequence[Clip]]) -> Reference:
    """The mean of several people's 3D clips of one of ACTIONS."""
    action = ACTIONS[name]
    poses, seconds = mean_of_people(
        [[r for clip in clips for r in action.find(clip)] for clips in people.values()]
    )
    if action.symmetric:
        poses = (poses + mirror_image(poses, action.cyclic)) / 2
    return Reference(name, poses.astype(np.float32), seconds, action.cyclic, action.symmetric, action.gate)
