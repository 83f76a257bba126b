"""The shapes in which JSON holds one person's joints."""

from itertools import chain
from typing import Any

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats import fields
from streamstyle.formats.body import sample, typical
from streamstyle.formats.headers import find_points
from streamstyle.formats.keypoints import Keypoints
from streamstyle.limits import MAX_JOINTS
from streamstyle.pose.joints import Floats
from streamstyle.pose.skeletons import locate_joints


def stack_points(people: list[Any], scores: list[Any], skeleton: Any) -> Keypoints:
    """One row for each of `people`, who all have the shape of the first."""
    if not people:
        return Keypoints(np.empty((0, 0, 2)))
    if not isinstance(skeleton, str):
        listed = isinstance(skeleton, list | tuple) and all(isinstance(name, str) for name in skeleton)
        skeleton = tuple(skeleton) if listed and skeleton else None  # in COCO, `skeleton` lists the bones
    first = people[0]
    if isinstance(first, dict) and isinstance(first.get("x"), list):
        return _from_axes(people, skeleton)
    if isinstance(first, dict) or any(isinstance(joint, dict) for joint in first):
        return _from_objects(people, skeleton)
    lengths = set(map(len, people))
    if len(lengths) > 1:
        raise InputError(f"its people differ in their number of keypoints ({min(lengths)}, {max(lengths)})")
    if any(isinstance(joint, list) for joint in first) or all(joint is None for joint in first):
        values = _from_lists(list(chain.from_iterable(people))).reshape(len(people), len(first), -1)
    else:
        count = locate_joints(skeleton)[0] if skeleton else len(first) // (2 if len(first) % 3 else 3)
        values = _floats(people, len(first)).reshape(len(people), count, -1)
    if isinstance(scores[0], list) and len(scores[0]) == values.shape[1]:
        return Keypoints(values[..., :3], skeleton, confidence=np.array(scores, float))
    return _split_confidence(values, skeleton)


def _floats(lists: list[Any], length: int) -> Floats:
    return np.fromiter(chain.from_iterable(lists), float, len(lists) * length).reshape(len(lists), length)


def _from_lists(joints: list[Any]) -> Floats:
    lengths = {len(joint) for joint in joints if joint}
    width = max(lengths, default=2)
    if width not in (2, 3, 4, 5):
        raise InputError(f"a joint has {width} values, not x, y and perhaps z and a confidence")
    if len(lengths) > 1 or not all(joints):
        joints = [[*(joint or ()), *[None] * width][:width] for joint in joints]
    return _floats(joints, width)


def _split_confidence(values: Floats, skeleton: Any) -> Keypoints:
    """A third value is a confidence, unless it often leaves the range of one, as only a depth does."""
    if values.shape[2] < 2:
        raise InputError("a joint has one value, not x and y")
    if values.shape[2] > 3:
        return Keypoints(values[..., :3], skeleton, confidence=values[..., 3])
    last = sample(values)[..., -1]
    in_metres = typical(np.abs(sample(values)[..., :2])) < 10
    if (
        values.shape[2] == 2
        or np.mean(((last < 0) & (last != -1)) | (last > (1.5 if in_metres else 100))) > 0.1
    ):
        return Keypoints(values, skeleton)
    return Keypoints(values[..., :2], skeleton, confidence=values[..., 2])


def _from_axes(people: list[dict[str, Any]], skeleton: Any) -> Keypoints:
    """`{"x": [...], "y": [...], "visible": [...]}`, as Ultralytics writes."""
    score = fields.Fields(people[0]).find(fields.CONFIDENCE)
    axes = [axis for axis in "xyz" if axis in people[0]]
    points = np.array([[person[axis] for axis in axes] for person in people], float).transpose(0, 2, 1)
    confidence = (
        np.array([person[score] for person in people], float).reshape(points.shape[:2]) if score else None
    )
    return Keypoints(points, skeleton, confidence=confidence)


def _from_objects(people: list[Any], skeleton: Any) -> Keypoints:
    """A list or map of `{"name": ..., "x": ..., "y": ...}`, a map of lists, or flat keys such as `nose_x`."""
    first = people[0]
    if isinstance(first, dict) and len(flat := find_points(list(first))) > 4:
        keys = list(first)
        parts = [{"x": point.x, "y": point.y, "z": point.z, "c": point.confidence} for point in flat]
        people = [
            {
                point.name: {axis: person.get(keys[at]) for axis, at in part.items() if at is not None}
                for point, part in zip(flat, parts, strict=True)
            }
            for person in people
        ]
    elif isinstance(first, list):
        label = fields.Fields(next(filter(None, first))).find([*fields.JOINT, "id", "index"])
        people = [
            {str(joint[label] if label else at): joint for at, joint in enumerate(person) if joint}
            for person in people
        ]
    names = tuple(
        dict.fromkeys(
            name for person in people for name, joint in person.items() if isinstance(joint, dict | list)
        )
    )
    if not 0 < len(names) <= MAX_JOINTS:
        raise InputError(f"it is JSON, but has no list of up to {MAX_JOINTS} keypoints, landmarks or joints")
    joints = [person.get(name) for person in people for name in names]
    model = next(filter(None, joints))
    numbered = skeleton and all(name.isdecimal() for name in names)
    if isinstance(model, list):
        return _split_confidence(_from_lists(joints).reshape(len(people), len(names), -1), names)
    find = fields.Fields(model).find
    axes, score = [axis for axis in map(find, (["x"], ["y"], ["z"])) if axis], find(fields.CONFIDENCE)
    if len(axes) < 2:
        raise InputError("it is JSON, but its joints have no x and y")
    columns = [[joint.get(key) if joint else None for joint in joints] for key in (*axes, score) if key]
    values = np.array(columns, float).T.reshape(len(people), len(names), -1)
    confidence = values[..., -1] if score else None
    return Keypoints(values[..., : len(axes)], skeleton if numbered else names, confidence=confidence)
