"""Works out when each row of a file was captured, and puts the rows in that order."""

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.body import median
from streamstyle.formats.keypoints import Keypoints, MissingOption
from streamstyle.formats.options import MAX_FPS, MIN_FPS
from streamstyle.frames import MAX_TIME
from streamstyle.pose.joints import Floats, Integers

# Times that are not in seconds are read in the first of these that gives 5 to 125 frames a second.
FINE_UNITS = {"milliseconds": 1e-3, "microseconds": 1e-6, "ticks of 100 ns": 1e-7, "nanoseconds": 1e-9}


def row_times(keypoints: Keypoints, fps: float | None) -> Floats:
    """Returns each row's time in seconds, or NaN if it has none. The user's `fps` overrides the file."""
    frames, own = keypoints.frames, _own_times(keypoints)
    if own is not None and not fps:
        if (latest := np.fmax.reduce(np.abs(own))) >= MAX_TIME:
            raise MissingOption(
                f"a time of {latest:g} s cannot be right: correct it, or pass --fps to count frames"
            )
        return own
    if own is not None and fps:
        own_rate = 1 / median(_steps(own) if frames is None else np.diff(own) / np.diff(frames))
        if abs(fps / own_rate - 1) > 0.1:
            keypoints.notes.append(f"read at --fps {fps:g}, though its own times say {own_rate:.4g}")
    if frames is None:
        frames = np.arange(float(len(keypoints.points)))
        if own is not None:
            frames = np.cumsum(np.diff(own, prepend=own[0]) != 0, dtype=float)
    if fps:
        return frames / fps
    if np.all(frames == frames[0]):
        raise InputError(
            "it holds a single frame, and an estimate needs some seconds of motion. "
            "If there is a file for each frame, pass their folder"
        )
    raise MissingOption("it does not store its frame rate: pass --fps, such as --fps 30")


def _steps(times: Floats) -> Floats:
    steps = np.abs(np.diff(times))
    return np.asarray(steps[steps > 0])


def _own_times(keypoints: Keypoints) -> Floats | None:
    times, frames = keypoints.times, keypoints.frames
    if times is not None and np.isfinite(times).any():
        steps = _steps(times)
        # Stamps cut to whole seconds, or left at zero, do not tell frames apart.
        coarse = frames is not None and len(steps) < 0.6 * len(_steps(frames))
        unit = None if coarse else _unit(keypoints, median(steps))
        if unit:
            return times * unit
    if keypoints.fps is None or not MIN_FPS <= keypoints.fps <= MAX_FPS:
        return None
    return (np.arange(len(keypoints.points)) if frames is None else frames) / keypoints.fps


def _unit(keypoints: Keypoints, step: float) -> float | None:
    if keypoints.time_unit or step < 1:
        return keypoints.time_unit or 1
    for name, unit in FINE_UNITS.items():
        if 1 / 125 <= step * unit <= 1 / 5:
            keypoints.notes.append(f"times read as {name}, which gives {1 / (step * unit):.4g} fps")
            return unit
    return None


def time_order(keypoints: Keypoints, times: Floats, rows: Integers) -> Integers:
    """Returns `rows` sorted by time if they were listed by person or backward, but not if the clock restarts."""
    if not len(rows):
        raise InputError("no row has both a time and a person")
    people = np.zeros(len(rows), int)
    steps = np.diff(times[rows])
    if np.any(steps < 0):
        if keypoints.ids is not None:
            people = np.unique(np.array(keypoints.ids)[rows], return_inverse=True)[1]
        by_person = np.argsort(people, kind="stable")
        back = (np.diff(times[rows][by_person]) < 0) & (np.diff(people[by_person]) == 0)
        if not back.any() or np.mean(steps < 0) > 0.25:
            rows = rows[np.argsort(times[rows], kind="stable")]
    if keypoints.frames is None:
        return rows
    # A new frame under the last one's stamp would pass for a second person.
    starts = np.diff(times[rows], prepend=np.nan) != 0
    frames = keypoints.frames[rows]
    return np.asarray(rows[~(np.abs(frames - frames[starts][np.cumsum(starts) - 1]) > 0)])
