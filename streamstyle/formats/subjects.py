"""Sorts out a file's columns where their names repeat: several people side by side, or one marker twice."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.markers import is_marker_set
from streamstyle.formats.text import canonical
from streamstyle.pose.skeletons import NameIndex, name_key

MIN_BODY_MARKERS = 12  # a subject with fewer, none of which is known, is a prop
MIN_BODY_JOINTS = 4


def merge_repeats(keypoints: Keypoints) -> None:
    """Fills a marker's gaps from later columns of the same name. Repeats that may be a second person are refused."""
    labels = keypoints.skeleton if isinstance(keypoints.skeleton, tuple) else ()
    keys = [name_key(label) for label in labels]
    if len(set(keys)) == len(keys):
        return
    points, first, doubled = keypoints.points.copy(), dict[str, int](), set[str]()
    for at, key in enumerate(keys):
        if first.setdefault(key, at) != at and key:
            own, other = points[:, first[key]], points[:, at]
            if np.isfinite(own + other).any():
                doubled.add(key)
            np.copyto(own, other, where=np.isnan(own))
    is_joint = keypoints.space != "markers" and max(NameIndex(list(doubled)).joints()) >= 0
    if is_joint or len(doubled) > len(first) / 2:
        name = next(label for label, key in zip(labels, keys, strict=True) if key in doubled)
        raise InputError(
            f"the columns of {name[:40]!r} stand twice in its header: give each person rows of their own, "
            "with a person_id column"
        )
    keypoints.points = points


def split_subjects(keypoints: Keypoints) -> Keypoints:
    """Gives each subject rows of their own, where names start with one, as `Ann:LASI` and `Bob_LASI` do."""
    labels = keypoints.skeleton or ()
    separator = ":" if any(":" in label for label in labels) else "_"
    subjects: dict[str, dict[str, int]] = {}
    for at, label in enumerate(labels):
        if match := re.fullmatch("(.+):(.*)" if separator == ":" else "(.+?)_(.*)", label):
            subjects.setdefault(canonical(match[1]), {}).setdefault(match[2], at)
    sets = Counter(map(frozenset, subjects.values()))
    bodies = {
        subject: own
        for subject, own in subjects.items()
        if _is_body(list(own))
        or (separator == ":" and (len(own) >= MIN_BODY_MARKERS or sets[frozenset(own)] > 1))
    }
    if len(bodies) < 2 or keypoints.ids is not None:
        return keypoints
    names = tuple(dict.fromkeys(name for own in bodies.values() for name in own))
    if len(names) * len(bodies) > 4 * len(labels):
        raise InputError("its subjects wear different marker sets: export each to a file of its own")
    index = np.array([[own.get(name, -1) for name in names] for own in bodies.values()])
    points = np.where(index[..., None] < 0, np.nan, keypoints.points[:, index])
    scores = keypoints.confidence
    frames = np.arange(float(len(points))) if keypoints.frames is None else keypoints.frames
    return replace(
        keypoints,
        points=points.reshape(-1, *points.shape[2:]),
        skeleton=names,
        confidence=None if scores is None else scores[:, index].reshape(-1, len(names)),
        ids=list(bodies) * len(points),
        frames=np.repeat(frames, len(bodies)),
        times=None if keypoints.times is None else np.repeat(keypoints.times, len(bodies)),
    )


def _is_body(labels: list[str]) -> bool:
    if len(labels) < MIN_BODY_JOINTS:
        return False
    names = NameIndex(labels)
    return is_marker_set(names) or sum(at >= 0 for at in names.joints()) >= MIN_BODY_JOINTS
