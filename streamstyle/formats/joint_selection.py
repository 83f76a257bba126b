"""Picks our thirteen joints out of a file's points."""

import re
from functools import lru_cache

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.body import proportion_error, sample
from streamstyle.formats.keypoints import Keypoints, MissingOption
from streamstyle.formats.markers import is_marker_set, place_joints
from streamstyle.formats.options import ReadOptions
from streamstyle.limits import MAX_NAME_LENGTH
from streamstyle.pose.joints import HEAD, JOINT_NAMES, JOINTS, Floats
from streamstyle.pose.skeletons import (
    SKELETONS,
    TRACKERS,
    NameIndex,
    Skeleton,
    locate_joints,
    name_key,
    tracker_of,
)

# A skeleton is taken only if it gives a human shape, and every other one a far worse shape.
HUMAN_ERROR, ERROR_MARGIN = 0.3, 1.5
USUAL_SKELETONS = [name for name in SKELETONS if not name.startswith("zed")]  # ZED's files say that they are
MIN_NUMBERED = 6  # fewer are the parts of something, as `ankle1` and `ankle2` are


def pick_joints(keypoints: Keypoints, options: ReadOptions) -> tuple[Floats, Floats | None, str | None]:
    """Returns (rows, 13, 2 or 3) in the file's units, their confidence, and the tracker."""
    points = keypoints.points
    chosen = {
        JOINT_NAMES.index(ours): _mapped_points(keypoints, theirs) for ours, theirs in options.joints or ()
    }
    try:
        skeleton, found_at = _locate(keypoints, options)
        index = np.array(found_at)
    except MissingOption:
        if not chosen:
            raise
        skeleton, index = None, np.full(JOINTS, -1)
    tracker = _tracker(skeleton, options.tracker or keypoints.tracker)
    joints = _take(points, index)
    if keypoints.space == "markers" and isinstance(keypoints.skeleton, tuple):
        place_joints(joints, index, points, keypoints.skeleton)
        if has_markers(keypoints.skeleton) and tracker not in TRACKERS:
            tracker = "markers"
    for joint, found in chosen.items():
        joints[:, joint], index[joint] = points[:, found].mean(axis=1), found[0]
    absent = [name for name, at in zip(JOINT_NAMES, index, strict=True) if at < 0]
    if len(absent) == JOINTS:
        raise MissingOption(
            f"none of its joints' names is known ({_first_names(keypoints.skeleton)}): "
            "say which is which with --joints left_hip=NAME,... or pass --skeleton"
        )
    if limbs := [name for name in absent if name != JOINT_NAMES[HEAD]]:
        keypoints.notes.append(
            f"no joint or marker gives {', '.join(limbs)}; "
            f"if some do, name them with --joints {limbs[0]}=NAME"
        )
    return joints, None if keypoints.confidence is None else keypoints.confidence[:, index], tracker


def _take(points: Floats, index: np.ndarray | tuple[int, ...]) -> Floats:
    joints: Floats = points.take(index, axis=1)
    joints[:, np.less(index, 0)] = np.nan
    return joints


def _first_names(names: Skeleton | None) -> str:
    return ", ".join(repr(name[:30]) for name in (names or ())[:5]) + ", ..."


def _mapped_points(keypoints: Keypoints, theirs: str) -> list[int]:
    named = isinstance(keypoints.skeleton, tuple)
    names = keypoints.skeleton if named else tuple(map(str, range(keypoints.points.shape[1])))
    found = []
    for wanted in theirs.split("+"):
        # The subject's prefix may be left out.
        matches = [
            index
            for index, name in enumerate(names or ())
            if name_key(wanted) in (name_key(name), name_key(name.rpartition(":")[2]))
        ]
        if not matches:
            raise InputError(
                f"--joints names {wanted!r}, which is not among its joints ({_first_names(names)})"
            )
        found.append(matches[0])
    return found


@lru_cache(maxsize=16)  # the files of a training set share their names
def has_markers(names: tuple[str, ...]) -> bool:
    """Says whether these are skin markers' names, with or without a subject's prefix."""
    return any(is_marker_set(NameIndex(own)) for own in (names, [name.partition("_")[2] for name in names]))


@lru_cache(maxsize=16)
def _by_name(names: tuple[str, ...]) -> tuple[int, ...]:
    # In a rig a thigh starts at the hip, but a marker of that name is halfway down it.
    return NameIndex(names).joints(rigs=not has_markers(names))


_tracker = lru_cache(maxsize=16)(tracker_of)


def _locate(keypoints: Keypoints, options: ReadOptions) -> tuple[Skeleton | None, tuple[int, ...]]:
    """Returns the file's skeleton and where our joints are in it.

    The user's list comes first, then the file's own names, then the user's skeleton, then a likely one.
    """
    count, own = keypoints.points.shape[1], keypoints.skeleton
    if isinstance(options.skeleton, tuple) and len(options.skeleton) == count:
        return options.skeleton, locate_joints(options.skeleton)[1]
    if isinstance(own, str):
        return own, _matching(own, count)
    if own and (max(_by_name(own)) >= 0 or keypoints.space == "markers"):
        return own, _by_name(own)
    places = _numbered(own) if own else dict(enumerate(range(count)))
    if not places and not options.skeleton:
        return None, (-1,) * JOINTS
    places = places or dict(enumerate(range(count)))
    if min(places) <= 1 and max(places) - min(places) == len(places) - 1:
        order = [places[number] for number in sorted(places)]
        skeleton = options.skeleton or _recognise(keypoints, order)
        return skeleton, tuple(order[at] if at >= 0 else -1 for at in _matching(skeleton, len(order)))
    if not options.skeleton:
        raise MissingOption("it numbers only some joints of a skeleton: pass --skeleton, such as mediapipe33")
    return options.skeleton, tuple(places.get(at, -1) for at in locate_joints(options.skeleton)[1])


def _numbered(names: tuple[str, ...]) -> dict[int, int]:
    """Maps each number to its column, in names such as `L0` and `L1` that are not of a face or a hand."""
    series: dict[str, dict[int, int]] = {}
    for at, name in enumerate(names):
        if match := re.fullmatch(r"(?i)(?!.*(?:face|hand))(\D*)(\d{1,4})", name[:MAX_NAME_LENGTH]):
            series.setdefault(match[1], {})[int(match[2])] = at
    return max((own for own in series.values() if len(own) >= MIN_NUMBERED), key=len, default={})


def _matching(skeleton: Skeleton, count: int) -> tuple[int, ...]:
    expected, index = locate_joints(skeleton)
    if expected != count:
        name = skeleton if isinstance(skeleton, str) else "the list"
        raise InputError(f"it has {count} joints, but {name} has {expected}: pass the right --skeleton")
    return index


def _recognise(keypoints: Keypoints, order: list[int]) -> str:
    """Picks, among the skeletons with this many joints, the only one that gives human proportions."""
    count = len(order)
    names = [name for name in keypoints.candidates or USUAL_SKELETONS if SKELETONS[name][0] == count]
    points = sample(keypoints.points)[:, order]
    if len(names) == 1:
        return names[0]
    errors = {name: proportion_error(_take(points, SKELETONS[name][1])) for name in names}
    for name, own in errors.items():
        others = [other for rival, other in errors.items() if rival != name]
        if own < HUMAN_ERROR and all(other > own * ERROR_MARGIN for other in others):
            keypoints.notes.append(f"read as --skeleton {name}, the only one that gives a human shape")
            return name
    choices = " or ".join(names) if names else "with their names in order, such as nose,left_shoulder,..."
    raise MissingOption(f"it does not name its {count} joints: pass --skeleton {choices}")
