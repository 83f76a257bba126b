"""Reference actions from clips: cut out the repetitions, bring them into step, and average them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d

from streamstyle.pose.cameras import leftward
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import ANKLE, HIP, KNEE, MIRROR, OPPOSITE, SHOULDER, Floats

POSES = 64  # in a stored reference
HEADING_SECONDS = 0.5  # smoothing of the way the person faces, so that the trunk's twist stays in the motion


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
