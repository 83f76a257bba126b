"""Reference actions from clips: cut out the repetitions, bring them into step, and average them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from streamstyle.errors import InputError
from streamstyle.model.checks import LONGEST_REFERENCE, SHORTEST_REFERENCE
from streamstyle.pose.cameras import leftward
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import ANKLE, HIP, JOINT_NAMES, KNEE, MIRROR, OPPOSITE, SHOULDER, Floats
from streamstyle.reference import Gate, Reference

POSES = 64  # in a stored reference
HEADING_SECONDS = 0.5  # smoothing of the way the person faces, so that the trunk's twist stays in the motion
LOOP_OVERLAP_SECONDS = 0.3  # of motion that must recur for a clip to count as more than one cycle
MAX_LOOP_MISMATCH = 0.3
LEGS = (KNEE, KNEE + 1, ANKLE, ANKLE + 1)
GUIDE_WEIGHT = 2.0
WALKING_GATE = Gate(
    shortest=0.75,
    longest=1.8,
    joints=LEGS,
    min_correlation=0.75,
    max_gain=1.6,
    min_clarity=1.4,
    max_misfit=0.4,
    guide_weight=GUIDE_WEIGHT,
    mends_legs=True,
    rejects_runs=True,
    min_first_detail=0.86,
    min_aspect=0.69,
    max_aspect=1.42,
    max_reversal=0.04,
    build_weight=0.5,
)


def frame_rate(clip: Clip) -> float:
    return float((len(clip.times) - 1) / (clip.times[-1] - clip.times[0]))


def standing_length(joints: Floats) -> float:
    """Shoulder to ankle, along the bones."""
    chain = joints[:, [[SHOULDER, HIP, KNEE, ANKLE], [SHOULDER + 1, HIP + 1, KNEE + 1, ANKLE + 1]]]
    return float(np.nanmedian(np.linalg.norm(np.diff(chain, axis=2), axis=3).sum(axis=2)))


def body_axes(clip: Clip, turning: bool) -> Floats:
    """(frames, 3, 3), with the person's left, up and forward as columns: as they turn, or on average."""
    left = leftward(clip.joints)
    if turning:
        left = gaussian_filter1d(left, HEADING_SECONDS * frame_rate(clip), axis=0)
    else:
        left = np.broadcast_to(left.mean(axis=0), left.shape)
    left = left / np.maximum(np.linalg.norm(left, axis=1, keepdims=True), 1e-9)
    up = np.broadcast_to([0.0, 1.0, 0.0], left.shape)
    return np.stack([left, up, np.cross(left, up)], axis=2)


def in_body_frame(clip: Clip, turning: bool) -> Floats:
    """The poses centred, of unit standing length and, in 3D, facing +z."""
    joints = clip.joints - np.nanmean(clip.joints, axis=1, keepdims=True)
    joints = joints / standing_length(joints)
    return np.asarray(joints @ body_axes(clip, turning) if clip.is_3d else joints)


def poses_at(times: Floats, joints: Floats, wanted: Floats) -> Floats:
    columns = [np.interp(wanted, times, column) for column in joints.reshape(len(joints), -1).T]
    return np.transpose(columns).reshape(len(wanted), *joints.shape[1:])


def mirror_image(poses: Floats, cyclic: bool = False) -> Floats:
    mirrored: Floats = poses[:, OPPOSITE] * MIRROR[: poses.shape[2]]
    return np.roll(mirrored, len(poses) // 2 if cyclic else 0, axis=0)


def gait_cycles(clip: Clip) -> list[tuple[Floats, float]]:
    """Each cycle of a 3D walk, from the left foot passing the right, with its length in seconds."""
    joints = in_body_frame(clip, turning=True)
    lead = gaussian_filter1d(joints[:, ANKLE, 2] - joints[:, ANKLE + 1, 2], 0.05 * frame_rate(clip))
    before = np.flatnonzero((lead[:-1] < 0) & (lead[1:] >= 0))
    passes = clip.times[before] + lead[before] / (lead[before] - lead[before + 1]) / frame_rate(clip)
    return [
        (poses_at(clip.times, joints, np.linspace(start, stop, POSES, endpoint=False)), float(stop - start))
        for start, stop in pairwise(passes)
        if 0.85 < stop - start < 1.5
    ]


def mean_of_people(people: Sequence[Sequence[tuple[Floats, float]]]) -> tuple[Floats, float]:
    """The mean motion and length, each person counting once."""
    people = [repetitions for repetitions in people if repetitions]
    poses = np.mean([np.mean([poses for poses, _ in repetitions], axis=0) for repetitions in people], axis=0)
    return poses, float(np.mean([np.mean([seconds for _, seconds in repetitions]) for repetitions in people]))


def single_motion(clip: Clip, start: float, stop: float) -> tuple[Floats, float]:
    """The stretch between two times, and its length."""
    return poses_at(
        clip.times, in_body_frame(clip, turning=False), np.linspace(start, stop, POSES)
    ), stop - start


def without_gaps(clip: Clip) -> Clip:
    """One person's clip with every joint in every frame; short gaps are bridged."""
    if len(clip.times) < 4 or not np.all(np.diff(clip.times) > 0):
        raise InputError("a reference must show one person, in at least 4 frames")
    seen = np.asarray(np.isfinite(clip.joints).all(axis=2))
    if hidden := [name for name, share in zip(JOINT_NAMES, seen.mean(axis=0), strict=True) if share < 0.8]:
        raise InputError(f"a reference must show every joint; this one lacks {', '.join(hidden)}")
    paths = [
        poses_at(clip.times[own], clip.joints[own, joint], clip.times) for joint, own in enumerate(seen.T)
    ]
    return Clip(clip.times, np.stack(paths, axis=1))


def one_period(clip: Clip) -> tuple[Floats, float]:
    """One cycle of a looping action: the stretch after which the moving poses best repeat, or else all of it."""
    rate, joints = frame_rate(clip), in_body_frame(clip, turning=True)
    times = np.arange(clip.times[0], clip.times[-1], 1 / rate)
    motion = poses_at(clip.times, joints, times).reshape(len(times), -1)
    start, frames, least = 0, len(times), MAX_LOOP_MISMATCH
    overlap = round(LOOP_OVERLAP_SECONDS * rate) + 1
    for lag in range(
        int(SHORTEST_REFERENCE * rate), min(int(LONGEST_REFERENCE * rate), len(times) - overlap)
    ):
        # Over whole cycles, the squared difference of two unrelated poses is twice their variance.
        variance = np.sum(uniform_filter1d(motion**2, lag, 0) - uniform_filter1d(motion, lag, 0) ** 2, axis=1)
        apart = sliding_window_view(np.sum((motion[lag:] - motion[:-lag]) ** 2, axis=1), overlap).mean(axis=1)
        mismatch = apart / (2 * variance[lag // 2 :][: len(apart)] + 1e-4)
        # A multiple of the period repeats as well as the period does, and must not replace it.
        if mismatch.min() < least * (1 if frames == len(times) or lag < 1.5 * frames else 0.1):
            start, frames, least = int(mismatch.argmin()), lag, float(mismatch.min())
    wanted = times[start] + np.linspace(0, frames / rate, POSES, endpoint=False)
    return poses_at(clip.times, joints, wanted), frames / rate


def reference_from_clip(clip: Clip, action: str, cyclic: bool) -> Reference:
    """A user's own reference: the whole clip as one repetition, or one cycle of it if the action loops."""
    clip = without_gaps(clip)
    poses, seconds = one_period(clip) if cyclic else single_motion(clip, clip.times[0], clip.times[-1])
    gate = Gate(seconds / 1.6, seconds * 1.6) if cyclic else Gate(seconds / 2.5, min(seconds * 2.5, 8.0))
    gate = replace(gate, min_early_correlation=0.85, guide_weight=GUIDE_WEIGHT)
    symmetric = clip.is_3d and action == "walk" and cyclic
    if symmetric:
        poses, gate = (poses + mirror_image(poses, cyclic)) / 2, WALKING_GATE
    return Reference(action, poses.astype(np.float32), float(seconds), cyclic, symmetric, gate)
