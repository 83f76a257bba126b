"""Works out when each row of a file was captured, and puts the rows in that order.

A file's clock may be in any unit, wrap round at a minute, an hour or a day, restart between takes, or be too
coarse to tell frames apart. The times that come out are seconds, and never go back.
"""

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.body import median, sample
from streamstyle.formats.keypoints import Keypoints, MissingOption
from streamstyle.formats.options import MAX_FPS, MIN_FPS
from streamstyle.frames import MAX_TIME
from streamstyle.limits import MAX_PEOPLE
from streamstyle.pose.joints import Floats, Integers

# Times that are not in seconds are read in the first of these that gives 5 to 125 frames a second.
FINE_UNITS = {"milliseconds": 1e-3, "microseconds": 1e-6, "ticks of 100 ns": 1e-7, "nanoseconds": 1e-9}
CLOCK_PERIODS = (60, 3600, 12 * 3600, 24 * 3600)  # seconds
MAX_STEP = 2.0  # seconds; a clock that moves further between rows, even round its period, has jumped
MAX_LATENESS = 0.25  # a row further behind the last means that the clock restarted
RESTART_GAP = 10.0  # seconds put between two takes, which is enough to close every track


def row_times(keypoints: Keypoints, fps: float | None) -> Floats:
    """Returns each row's time in seconds, or NaN if it has none. The user's `fps` overrides the file."""
    if keypoints.frames is None and keypoints.times is not None:
        keypoints.frames = _frames_under_coarse_times(keypoints.times, keypoints.points)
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
    if keypoints.times is not None and len(_steps(keypoints.times)):
        raise MissingOption("its times are too coarse to tell frames apart, or in no known unit: pass --fps")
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
            return _repaired(np.where(np.isfinite(times), times * unit, np.nan), keypoints.notes)
    if keypoints.fps is None or not MIN_FPS <= keypoints.fps <= MAX_FPS:
        return None
    return (np.arange(len(keypoints.points)) if frames is None else frames) / keypoints.fps


def _repaired(times: Floats, notes: list[str]) -> Floats:
    """Unwraps a clock that goes round, and leaves out a stamp that is far from those on both sides of it."""
    timed = np.flatnonzero(np.isfinite(times))
    starts = np.diff(times[timed], prepend=np.nan) != 0
    stamps = times[timed][starts]
    steps, wraps = np.diff(stamps), np.zeros(len(stamps))
    for period in CLOCK_PERIODS:
        wraps[1:][(steps + period > 0) & (steps + period <= MAX_STEP)] = period
    if wraps.any():
        notes.append(f"its clock wraps round every {wraps.max():g} s, and was unwrapped")
    stamps += np.cumsum(wraps)
    jumps, across = np.abs(np.diff(stamps)) > MAX_STEP, stamps[2:] - stamps[:-2]
    strays = jumps[:-1] & jumps[1:] & (across > 0) & (across < MAX_STEP)
    if strays.sum() < len(stamps) / 10:  # more, and rows are in some other order than that of time
        stamps[1:-1][strays] = np.nan
    times[timed] = stamps[np.cumsum(starts) - 1]
    return times


def _frames_under_coarse_times(times: Floats, points: Floats) -> Floats | None:
    """Numbers the frames if rows that share a time are one person moving on, and not several people.

    The nearest earlier pose to a row is its own person's. That has the same time only under a coarse clock.
    """
    stamps = np.cumsum(np.diff(times, prepend=times[0]) != 0)
    sizes = np.bincount(stamps)
    if np.mean(sizes > 1) < 0.2:
        return None
    poses = points[:, :: points.shape[1] // 16 + 1, :2]
    some = sample(np.arange(min(sizes[0], len(times) // 2), len(times)))
    lags = _distances_back(poses, some, min(2 * sizes.max(), 2 * MAX_PEOPLE)).argmin(axis=0) + 1
    if np.mean(stamps[some - lags] == stamps[some]) < 0.2:
        return None
    # A frame starts with a new time, or with a person who is already in the last frame.
    distances = _distances_back(poses, np.arange(len(times)), min(int(np.median(lags)) + 4, MAX_PEOPLE))
    margin = 0.05 * median(np.fmax.reduce(poses, axis=1)[some, 1] - np.fmin.reduce(poses, axis=1)[some, 1])
    nearest = distances.min(axis=0)
    earlier = np.arange(len(times)) - 1 - np.argmax(distances <= nearest + margin, axis=0)
    earlier[nearest > 3 * median(nearest) + margin] = -1  # a newcomer
    is_start, start = np.diff(stamps, prepend=-1) != 0, 0
    for row, same_person in enumerate(earlier.tolist()):
        if is_start[row] or same_person >= start:
            is_start[row], start = True, row
    # Stamps that are missing are frames in which nobody was seen.
    skipped = np.round(np.diff(times, prepend=times[0]) / median(_steps(times))) - 1
    return np.asarray(np.cumsum(is_start + np.fmax(skipped, 0) * np.round(is_start.sum() / len(sizes))) - 1)


def _distances_back(poses: Floats, rows: Integers, count: int) -> Floats:
    """Returns (count, rows): how far each row's pose is from that of 1, 2, ... rows before, or infinity."""
    distances = np.full((count, len(rows)), np.inf)
    for lag in range(1, min(count, rows.max()) + 1):
        gaps = np.abs(poses[rows] - poses[rows - lag])
        seen = np.isfinite(gaps).sum(axis=(1, 2))
        known = (seen > 0) & (rows >= lag)
        distances[lag - 1, known] = np.nansum(gaps, axis=(1, 2))[known] / seen[known]
    return distances


def _unit(keypoints: Keypoints, step: float) -> float | None:
    if keypoints.time_unit or step < 1:
        return keypoints.time_unit or 1
    for name, unit in FINE_UNITS.items():
        if 1 / 125 <= step * unit <= 1 / 5:
            keypoints.notes.append(f"times read as {name}, which gives {1 / (step * unit):.4g} fps")
            return unit
    return None


def time_order(keypoints: Keypoints, times: Floats, rows: Integers) -> tuple[Integers, Floats]:
    """Returns `rows` in the order of time, and their times. A take whose clock restarts follows the last one."""
    if not len(rows):
        raise InputError("no row has both a time and a person")
    steps = np.diff(times[rows])
    if np.any(steps < 0):
        people = np.zeros(len(rows), int)
        if keypoints.ids is not None:
            people = np.unique(np.array(keypoints.ids)[rows], return_inverse=True)[1]
        by_person = np.argsort(people, kind="stable")
        back = (np.diff(times[rows][by_person]) < 0) & (np.diff(people[by_person]) == 0)
        restarts = steps < -MAX_LATENESS
        # A table that is listed by person or backward only needs sorting.
        if back.any() and np.mean(steps < 0) <= 0.25 and restarts.any():
            keypoints.notes.append(f"its clock restarts; each take is read {RESTART_GAP:g} s after the last")
            times = times.copy()
            times[rows[1:]] += np.cumsum(restarts * (RESTART_GAP - steps))
        rows = rows[np.argsort(times[rows], kind="stable")]
    if keypoints.frames is not None:
        # A new frame under the last one's stamp would pass for a second person.
        starts = np.diff(times[rows], prepend=np.nan) != 0
        frames = keypoints.frames[rows]
        rows = rows[~(np.abs(frames - frames[starts][np.cumsum(starts) - 1]) > 0)]
    return rows, times[rows]
