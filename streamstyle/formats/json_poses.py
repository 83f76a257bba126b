"""JSON and JSON lines: OpenPose, AlphaPose, MMPose, Ultralytics, PoseNet, Azure Kinect, ZED and their like.

All are lists of records. A record is a frame with a list of people, or one person with the frame's number.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, repeat
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats import fields
from streamstyle.formats.body import median, sample
from streamstyle.formats.fields import Fields, find_points
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.options import ReadOptions
from streamstyle.frames import are_pixels
from streamstyle.limits import MAX_JOINTS
from streamstyle.pose.joints import Floats
from streamstyle.pose.skeletons import locate_joints, name_key

Record = dict[str, Any]

LISTS = ("instanceinfo", "frames", "annotations", "results", "predictions", "data")
PEOPLE = (
    "people",
    "instances",
    "persons",
    "poses",
    "bodies",
    "bodylist",
    "objectlist",
    "detections",
    "predictions",
)
POINTS = (
    *("posekeypoints2d", "posekeypoints", "keypoints", "poselandmarks", "landmarks", "joints", "pose"),
    *("jointpositions", "keypoint", "keypoint2d", "recognizedpoints"),
)
SCORES = ("keypointscores", "keypointsscores", "keypointconfidence", "scores", "confidence")
POSITION = ("position", "location", "point")  # a joint's x and y may be nested under one of these
ZED = ("coco18", "zed34", "zed38")
EARLIEST_UNIX_TIME = 1e9
OPENPOSE = ("body25", "body25b", "coco18", "coco17", "halpe26", "halpe136", "wholebody133")
_LAYOUT_ERRORS = (
    TypeError,
    ValueError,
    LookupError,
    AttributeError,
    ArithmeticError,
    StopIteration,
    RuntimeError,
)
_NOT_A_NUMBER = re.compile(r"(?i)(?<=[,:\[\s])-?(?:nan(?:\(ind\))?|inf(?:inity)?)(?=\s*[,\]}])")


class Keys(NamedTuple):
    """What one kind of record calls each field."""

    frame: str | None
    time: str | None
    person: str | None
    people: str | None
    points: str | None
    scores: str | None


class Person(NamedTuple):
    points: Any
    id: Any = None
    scores: Any = None
    points_key: str | None = None


@lru_cache(maxsize=64)
def _keys(names: tuple[str, ...]) -> Keys:
    find = Fields(names).find
    return Keys(*map(find, (fields.FRAME, fields.TIME, [*fields.PERSON, "idx"], PEOPLE, POINTS, SCORES)))


@contextmanager
def _refusing_odd_layouts() -> Iterator[None]:
    """Turns an error from a value of the wrong type into InputError. Checking first would double the time."""
    try:
        yield
    except InputError:
        raise
    except _LAYOUT_ERRORS as error:
        raise InputError(f"its records are not poses in a known layout ({error!r:.100})") from error


@_refusing_odd_layouts()
def parse_json(text: str, notes: list[str] | None = None) -> Any:
    """Parses one value, or a list of values if there is one on each line.

    Given `notes`, a last line that was cut short, as by a tracker that was stopped, is left out and noted.
    """
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        text = _NOT_A_NUMBER.sub("null", text)  # Python and C write these bare
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError as error:
        if "trailing characters" not in str(error):
            raise InputError(f"it is not valid JSON: {error}") from error
    values, lines = [], text.split("\n")
    for number, line in enumerate(lines, 1):
        try:
            values += [msgspec.json.decode(line)] if line.strip() else []
        except msgspec.DecodeError as error:
            if notes is None or number < len(lines):
                raise InputError(f"line {number} is not valid JSON: {error}") from error
            notes.append(f"line {number}, its last, is cut short and was left out")
    return values


@_refusing_odd_layouts()
def read_json(text: str, options: ReadOptions) -> Keypoints:
    notes: list[str] = []
    document = parse_json(text, notes)
    if not isinstance(document, dict):
        keypoints = read_records(document, {})
        keypoints.notes += notes
        return keypoints
    name = Fields(document).find(LISTS)
    if not name and len(document) > 1 and all(re.search(r"\d", key) for key in document):
        numbers = fields.frame_numbers(list(document))  # a map from each image's name to its record
        if numbers is not None and all(isinstance(value, dict | list) for value in document.values()):
            order, values = np.argsort(numbers), list(document.values())
            if numbers.min() > EARLIEST_UNIX_TIME:  # ZED's keys are times
                return read_records([{"datetime": numbers[at], **_as_frame(values[at])} for at in order], {})
            return read_records([values[at] for at in order], {}, numbers[order].astype(int).tolist())
    records = document[name] if name and isinstance(document[name], list) else [document]
    if name == "instance_info" and records and "instances" not in records[0]:
        records = [{"instances": records}]  # MMPose on a single image
    return read_records(records, document)


@_refusing_odd_layouts()
def read_records(records: list[Any], header: Record, numbers: list[int] | None = None) -> Keypoints:
    """Reads records, given what the file says beside them and any frame numbers from file names."""
    frames = [_as_frame(record) for record in records]
    found = [_people(frame) for frame in frames]
    if records and found.count(None) == len(found):
        raise InputError("it is JSON, but has no list of keypoints, landmarks or joints")
    people = [person for listed in found for person in listed or () if person.points]
    counts = [sum(1 for person in listed or () if person.points) for listed in found]
    stated = _metadata(header, records)
    is_ours = "v" in stated and "skeleton" in stated
    keypoints = _stack_points(people, stated.get("skeleton"))
    ids = [fields.person_name(person.id) for person in people]
    keypoints.ids = ids if any(ids) else None

    keys = [_keys(tuple(frame)) for frame in frames]
    times = [
        frame.get(own.time or "") for frame, own, count in zip(frames, keys, counts, strict=True) if count
    ]
    # Without numbers of its own, a record with a time may be one of several people at that time.
    is_timed = times.count(None) < len(times)
    if numbers or not is_timed or any(own.frame for own in keys):
        labels = numbers or [frames[at][own.frame] if own.frame else at for at, own in enumerate(keys)]
        keypoints.frames = fields.frame_numbers(np.repeat(list(map(str, labels)), counts).tolist())
    if is_timed:
        keypoints.times = np.repeat(list(map(_seconds, times)), list(filter(None, counts)))
        time_field = next(own.time for own in keys if own.time)
        keypoints.time_unit = 1.0 if is_ours else fields.TIME[name_key(time_field)]

    find = Fields(stated).find
    if rate := find(fields.FPS):
        keypoints.fps = float(stated[rate] or 0)
    width, height = find([*fields.WIDTH, "width"]), find([*fields.HEIGHT, "height"])
    if sides := stated.get("size") or (width and height and (stated[width], stated[height])):
        keypoints.size = fields.image_size(*sides)
    if isinstance(stated.get("tracker"), str):
        keypoints.tracker = stated["tracker"]
    if is_ours:
        values = np.insert(sample(keypoints.points)[..., :2], 2, 1, axis=2).ravel().tolist()
        keypoints.space = "fractions" if keypoints.size and not are_pixels(values) else "standard"
    if people and people[0].points_key in ("pose_keypoints_2d", "pose_keypoints"):
        keypoints.candidates = OPENPOSE
    if keys and keys[0].people in ("body_list", "object_list"):
        keypoints.candidates = ZED
    if keypoints.frames is not None and keys[0].frame == "image_id":
        # AlphaPose lists its images in the order of their names as text.
        return keypoints.take(np.argsort(keypoints.frames, kind="stable"))
    return keypoints


def _metadata(header: Record, records: list[Any]) -> Record:
    """Gathers what holds for the whole file, from its header or its first records."""
    frames = [record for record in records if isinstance(record, dict)]
    for key in ("source", "skeleton", "size", "tracker"):
        values = [record[key] for record in frames if record.get(key)]
        if any(value != values[0] for value in values):
            raise InputError(f"its records differ in their {key}: put each {key} in a file of its own")
        header = {**header, key: values[0]} if values else header
    meta = header.get("meta_info") or header.get("metadata") or header.get("meta") or {}
    stated = {**(frames[0] if frames else {}), **meta, **header}
    if names := stated.get("keypoint_id2name"):
        stated["skeleton"] = [names[key] for key in sorted(names, key=int)]
    elif names := stated.get("keypoint_names") or stated.get("joint_names") or stated.get("names"):
        stated["skeleton"] = names
    return stated


def _seconds(time: Any) -> float:
    if time is None:
        return np.nan
    return fields.clock_seconds(time) if isinstance(time, str) and ":" in time else float(time)


def _as_frame(record: Record | list[Any]) -> Record:
    """Names a bare list as a frame's people, or as one person's keypoints."""
    if not isinstance(record, list):
        return record
    has_people = not record or (isinstance(record[0], dict) and "x" not in record[0])
    return {"people" if has_people else "keypoints": record}


def _people(frame: Record) -> list[Person] | None:
    """Returns the people in a record, or None if it is not a record of poses."""
    keys = _keys(tuple(frame))
    if keys.people:
        return list(filter(None, map(_person, frame[keys.people] or ())))
    if keys.points and _holds_several(frame[keys.points], frame):
        people, ids = frame[keys.points], frame.get("ids")
        if ids and len(ids) != len(people):
            raise InputError(f"a frame has {len(people)} people but {len(ids)} ids")
        return list(map(Person, people, ids or repeat(None)))
    return [person] if (person := _person(frame)) else None


def _person(record: Record | list[Any]) -> Person | None:
    if isinstance(record, list):
        return Person(record)
    keys = _keys(tuple(record))
    is_row_of_joints = len(record) >= 8 and "v" not in record
    if not keys.points and not is_row_of_joints:
        return None
    points = record[keys.points] if keys.points else record
    if keys.points and isinstance(points, dict) and isinstance(points.get("keypoints"), list):
        points = points["keypoints"]  # ml5's PoseNet
    return Person(points, record.get(keys.person or ""), record.get(keys.scores or ""), keys.points)


def _holds_several(points: Any, record: Record) -> bool:
    """Says whether this is people x joints x values, and not one person's joints x values."""
    if not isinstance(points, list) or not points or not isinstance(points[0], list) or not points[0]:
        return False
    return (
        len(points[0]) > 5
        or isinstance(points[0][0], list | dict)
        or ("v" in record and "skeleton" in record)
    )


def _stack_points(persons: list[Person], skeleton: Any) -> Keypoints:
    """Makes a row for each person, all of whom have their points in the same form as the first."""
    people, scores = [person.points for person in persons], [person.scores for person in persons]
    if not people:
        return Keypoints(np.empty((0, 0, 2)))
    if not isinstance(skeleton, str):
        listed = isinstance(skeleton, list | tuple) and all(isinstance(name, str) for name in skeleton)
        skeleton = tuple(skeleton) if listed and skeleton else None  # in COCO, `skeleton` lists the bones
    if isinstance(people[0], list) and len(people[0]) == 1 and _holds_several(people[0], {}):
        people = [batch[0] for batch in people]  # MoveNet's output is a batch of one
    first = people[0]
    if isinstance(first, dict) and isinstance(first.get("x"), list):
        # Ultralytics writes a list for each axis.
        score = Fields(first).find(fields.CONFIDENCE)
        points = np.array([[person[axis] for axis in "xyz" if axis in first] for person in people], float)
        confidence = np.array([person[score] for person in people], float) if score else None
        return Keypoints(points.transpose(0, 2, 1), skeleton, confidence=confidence)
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
    """Takes a third value for a confidence, unless it often leaves the range of one, as only a depth does."""
    if values.shape[2] < 2:
        raise InputError("a joint has one value, not x and y")
    if values.shape[2] > 3:
        return Keypoints(values[..., :3], skeleton, confidence=values[..., 3])
    last = sample(values)[..., -1]
    highest = 1.5 if median(np.abs(sample(values)[..., :2])) < 10 else 100  # beside metres, and beside pixels
    if values.shape[2] == 2 or np.mean(((last < 0) & (last != -1)) | (last > highest)) > 0.1:
        return Keypoints(values, skeleton)
    return Keypoints(values[..., :2], skeleton, confidence=values[..., 2], confidence_may_be_z=True)


def _from_objects(people: list[Any], skeleton: Any) -> Keypoints:
    """Reads a list or map of `{"name": ..., "x": ..., "y": ...}`, a map of lists, or keys such as `nose_x`."""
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
        label = Fields(next(filter(None, first))).find([*fields.JOINT, "id", "index"])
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
    if (nested := Fields(model).find(POSITION)) and isinstance(model[nested], dict | list):
        joints = [joint and {**joint, **_as_axes(joint[nested])} for joint in joints]
        model = next(filter(None, joints))
    find = Fields(model).find
    axes, score = [axis for axis in map(find, (["x"], ["y"], ["z"])) if axis], find(fields.CONFIDENCE)
    if len(axes) < 2:
        raise InputError("it is JSON, but its joints have no x and y")
    columns = [[joint.get(key) if joint else None for joint in joints] for key in (*axes, score) if key]
    values = np.array(columns, float).T.reshape(len(people), len(names), -1)
    confidence = values[..., -1] if score else None
    return Keypoints(values[..., : len(axes)], skeleton if numbered else names, confidence=confidence)


def _as_axes(position: Record | list[float] | None) -> Record:
    return position if isinstance(position, dict) else dict(zip("xyz", position or (), strict=False))
