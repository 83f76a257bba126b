"""The five bundled actions: which recordings show each, where it lies in them, and what counts as a repetition."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from streamstyle.formats.manifest import read_manifest
from streamstyle.formats.reading import read_clip
from streamstyle.learning.references import (
    GUIDE_WEIGHT,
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
from streamstyle.pose.joints import ANKLE, ELBOW, HEAD, HIP, SHOULDER, WRIST, Floats
from streamstyle.reference import Gate, Reference

People = Mapping[str, Sequence[Clip]]
TRUNK = (SHOULDER, SHOULDER + 1, HIP, HIP + 1)
ARMS = (ELBOW, ELBOW + 1, WRIST, WRIST + 1)
THROWING_ARM = (SHOULDER, SHOULDER + 1, ELBOW + 1, WRIST + 1)
UP, FORWARD = 1, 2
SMOOTHING_SECONDS = 0.06
SEAT_MARGIN_SECONDS = 0.3


class Event(NamedTuple):
    """One performance in a clip."""

    start: float
    stop: float
    left: bool = False  # with the left limb


def smoothed(clip: Clip, signal: Floats) -> Floats:
    return np.asarray(gaussian_filter1d(signal, SMOOTHING_SECONDS * frame_rate(clip), axis=0))


def kicks(clip: Clip) -> list[Event]:
    """Around each of the foot's far reaches."""
    ankles = in_body_frame(clip, turning=True)[:, ANKLE : ANKLE + 2]
    reach = ankles[..., FORWARD] + ankles[..., UP] / 2
    lead = smoothed(clip, reach[:, 0] - reach[:, 1])
    peaks = find_peaks(np.abs(lead), 0.8 * np.abs(lead).max(), distance=1.5 * frame_rate(clip))[0]
    return [Event(clip.times[peak] - 0.5, clip.times[peak] + 0.6, lead[peak] > 0) for peak in peaks]


def throws(clip: Clip) -> list[Event]:
    """Around the raised hand's fastest move forward."""
    wrists = in_body_frame(clip, turning=False)[:, WRIST : WRIST + 2]
    thrust = smoothed(clip, np.gradient(wrists[..., FORWARD], axis=0) * np.maximum(wrists[..., UP], 0))
    frame, side = np.unravel_index(np.argmax(thrust), thrust.shape)
    return [Event(clip.times[frame] - 0.6, clip.times[frame] + 0.6, side == 0)]


def seat_changes(clip: Clip, rising: bool) -> list[Event]:
    """Wherever the hips go from near their highest over the ankles to near their lowest, or back."""
    height = smoothed(clip, np.mean(clip.joints[:, HIP : HIP + 2, UP] - clip.joints[:, ANKLE:, UP], axis=1))
    share = (height - height.min()) / np.ptp(height)
    settled = np.flatnonzero((share < 0.15) | (share > 0.85))
    return [
        Event(clip.times[before] - SEAT_MARGIN_SECONDS, clip.times[after] + SEAT_MARGIN_SECONDS)
        for before, after in pairwise(settled)
        if (share[after] - share[before]) * (1 if rising else -1) > 0.5
    ]


def performances(clip: Clip, events: Sequence[Event]) -> list[tuple[Floats, float]]:
    """Each event's poses, as if done with the right limb, and its length."""
    found = []
    for start, stop, left in events:
        inside = (clip.times >= start) & (clip.times <= stop)
        poses, seconds = single_motion(Clip(clip.times[inside], clip.joints[inside]), start, stop)
        found.append((mirror_image(poses) if left else poses, seconds))
    return found


@dataclass(frozen=True)
class Action:
    """`sets` has, for each data set, a pattern that its clips' action and description match."""

    sets: Mapping[str, str]
    gate: Gate
    find: Callable[[Clip], list[Event]] | None = None  # None for a gait
    symmetric: bool = False


STOOL = "sit_stand sit on stepstool, stand up"
COMMON_GATE = Gate(
    0.7, 3.0, min_gain=0.5, min_clarity=2.0, min_early_correlation=0.85, guide_weight=GUIDE_WEIGHT
)
KICK_GATE = replace(
    COMMON_GATE,
    joints=LEGS,
    ignored=ARMS,
    min_foot_lift=0.16,
    min_early_correlation=0.91,
    max_unrest_after=0.55,
)
THROW_GATE = replace(
    COMMON_GATE,
    joints=THROWING_ARM,
    min_correlation=0.52,
    min_gain=0.62,
    max_path_cost=0.21,
    min_early_correlation=0.8,
)
SEAT_GATE = replace(
    COMMON_GATE,
    longest=4.0,
    joints=TRUNK + LEGS,
    ignored=(HEAD, *ARMS),
    min_correlation=0.7,
    max_gain=2.0,
    min_clarity=3.3,
    max_misfit=0.35,
    max_unrest_before=0.3,
    max_unrest_after=0.2,
)
ACTIONS = {
    "walk": Action({"cmu": "walk .*", "accad": "walk .*"}, WALKING_GATE, symmetric=True),
    "kick": Action(
        {"kinder_gator": "kick .*", "cmu": "kick Front Kick|mixed jumps kicks.*"},
        KICK_GATE,
        kicks,
    ),
    "throw": Action(
        {"kinder_gator": "throw .*", "utd_mhad": "throw .*"},
        THROW_GATE,
        throws,
    ),
    "sit_down": Action(
        {"ui_prmd": "sit_down .*", "utd_mhad": "sit_down .*", "cmu": STOOL},
        SEAT_GATE,
        partial(seat_changes, rising=False),
        symmetric=True,
    ),
    "stand_up": Action(
        {"ui_prmd": "stand_up .*", "utd_mhad": "stand_up .*", "cmu": STOOL},
        SEAT_GATE,
        partial(seat_changes, rising=True),
        symmetric=True,
    ),
}


def adults_clips(data: Path, sets: Mapping[str, str]) -> dict[str, list[Clip]]:
    """The clips that match each set's pattern, by `set/person`."""
    people: dict[str, list[Clip]] = {}
    for name, pattern in sets.items():
        for row in read_manifest(data / name / "manifest.csv"):
            content = f"{row.columns['action']} {row.columns.get('description', '')}"
            if re.fullmatch(pattern, content) and row.columns.get("group") != "child":
                people.setdefault(f"{name}/{row.columns['subject']}", []).append(read_clip(row.path))
    return people


def action_reference(name: str, people: People) -> Reference:
    """The mean of several people's 3D clips of one of ACTIONS."""
    action = ACTIONS[name]
    cyclic = action.find is None

    def cut(clip: Clip) -> list[tuple[Floats, float]]:
        return performances(clip, action.find(clip)) if action.find else gait_cycles(clip)

    poses, seconds = mean_of_people([[r for clip in clips for r in cut(clip)] for clips in people.values()])
    if action.symmetric:
        poses = (poses + mirror_image(poses, cyclic)) / 2
    return Reference(name, poses.astype(np.float32), seconds, cyclic, action.symmetric, action.gate)
