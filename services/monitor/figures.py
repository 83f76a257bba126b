"""A frame's people as stick figures, each with the track that it belongs to."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from streamstyle.frames import decode_joints
from streamstyle.messages import Frame
from streamstyle.pose.joints import JOINTS, Floats
from streamstyle.pose.skeletons import locate_joints

from .state import Track

MAX_DRIFT = 1.0  # of a box's corners since the last estimate, in its diagonals
NO_MATCH = 1e3


class Figure(NamedTuple):
    track: int | None  # its number
    points: list[float]  # x and y of each of the 13 joints, in pixels; NaN becomes JSON's null


def frame_poses(frame: Frame) -> tuple[Floats, tuple[float, float]]:
    """Returns (people, 13, 2) in the frame's coordinates, NaN where missing, and the factors to pixels."""
    if not frame.joints:
        return np.empty((0, JOINTS, 2)), (1, 1)
    values, scale = decode_joints(frame)
    indices = locate_joints(frame.skeleton or ())[1]
    joints = values[:, indices].astype(float)
    points = joints[..., :2]
    seen = np.isfinite(points).all(axis=2) & points.any(axis=2) & (joints[..., 2] > 0)
    return np.where((seen & (np.array(indices) >= 0))[..., None], points, np.nan), scale


def owners(poses: Floats, ids: tuple[int | str, ...] | None, tracks: list[Track]) -> dict[int, Track]:
    """Frames do not name tracks. An id does so almost, and otherwise the nearest box."""
    if not tracks:
        return {}
    boxes = np.hstack([np.fmin.reduce(poses, axis=1), np.fmax.reduce(poses, axis=1)])
    known = np.array([track.estimate.box for track in tracks])
    diagonals = np.hypot(*(known[:, 2:] - known[:, :2]).T) + 1e-9
    drift = np.abs(boxes[:, None] - known).mean(axis=2) / diagonals
    costs = np.where(drift <= MAX_DRIFT, drift, NO_MATCH)
    if ids:
        rows = {str(person): row for row, person in enumerate(ids[: len(poses)])}
        for column, track in enumerate(tracks):
            name = track.estimate.track
            row = rows.get(name, rows.get(name.rpartition("~")[0]))
            own = 0 if row is None else np.fmin(drift[row, column], NO_MATCH / 2)
            costs[:, column] = NO_MATCH
            if row is not None:
                costs[row, column] = own
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    return {int(row): tracks[column] for row, column in pairs if costs[row, column] < NO_MATCH}


def stick_figures(frame: Frame, tracks: list[Track]) -> list[Figure]:
    with np.errstate(all="ignore"):
        try:
            poses, scale = frame_poses(frame)
        except ValueError:
            return []
        owned = owners(poses, frame.ids, tracks)
        pixels = poses * scale
        # Fractions sent without a size need their decimals.
        digits = 1 if np.fmax.reduce(np.abs(pixels), axis=None, initial=0) > 100 else 4
        rows = pixels.round(digits).reshape(-1, 2 * JOINTS).tolist()
    return [Figure(owned[row].number if row in owned else None, points) for row, points in enumerate(rows)]
