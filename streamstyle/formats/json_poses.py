"""JSON and JSON lines: OpenPose, AlphaPose, MMPose, Ultralytics, this project's frames, and their like.

All are lists of records. A record is a frame with a list of people, or one person with the frame's number.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats import fields
from streamstyle.formats.json_points import stack_points
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.table import split_lines
from streamstyle.messages import Frame
from streamstyle.pose.skeletons import locate_joints
from streamstyle.pose.spellings import plain

Record = dict[str, Any]

LISTS = ("instanceinfo", "frames", "annotations", "results", "predictions", "data")
PEOPLE = ("people", "instances", "persons", "poses", "bodies", "detections", "predictions")
POINTS = ("posekeypoints2d", "posekeypoints", "keypoints", "poselandmarks", "landmarks", "joints", "pose")
SCORES = ("keypointscores", "keypointsscores", "scores", "confidence")
OPENPOSE = ("body25", "body25b", "coco18", "coco17", "halpe26", "halpe136", "wholebody133")
_NOT_A_NUMBER = re.compile(r"(?i)(?<=[,:\[\s])-?(?:nan(?:\(ind\))?|inf(?:inity)?)(?=\s*[,\]}])")


class Keys(NamedTuple):
    """What one kind of record calls each field."""

    frame: str | None
    time: str | None
    person: str | None
    people: str | None
    points: str | None
    scores: str | None


@lru_cache(maxsize=64)
def _keys(names: tuple[str, ...]) -> Keys:
    find = fields.Fields(names).find
    return Keys(*map(find, (fields.FRAME, fields.TIME, [*fields.PERSON, "idx"], PEOPLE, POINTS, SCORES)))


@contextmanager
def _any_shape() -> Iterator[None]:
    """Any value may be of any type, and checking each one first would double the time."""
    try:
        yield
    except InputError:
        raise
    except (
        TypeError,
        ValueError,
        LookupError,
        AttributeError,
        ArithmeticError,
        StopIteration,
        RecursionError,
    ) as error:
        raise InputError(f"its records are not poses in a known layout ({error!r:.100})") from error


@_any_shape()
def parse_json(text: str, notes: list[str] | None = None) -> Any:
    """One value, or the list of values if there is one on each line.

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
    values, lines = [], split_lines(text)
    for number, line in enumerate(lines, 1):
        try:
            values += [msgspec.json.decode(line)] if line.strip() else []
        except msgspec.DecodeError as error:
            if notes is None or number < len(lines):
                raise InputError(f"line {number} is not valid JSON: {error}") from error
            notes.append(f"line {number}, its last, is cut short and was left out")
    return values


def read_frames(frames: Iterable[tuple[str, Frame]]) -> Keypoints:
    """A recording of the service, as one clip."""
    records = []
    with _any_shape():
        for source, frame in frames:
            record = {"source": source, **msgspec.structs.asdict(frame)}
            if isinstance(frame.joints, bytes) and frame.skeleton:
                count = locate_joints(frame.skeleton)[0]
                record["joints"] = np.frombuffer(frame.joints, "<f4").reshape(-1, count, 3).tolist()
            records.append(record)
    return read_records(records, {})


@_any_shape()
def read_json(text: str) -> Keypoints:
    notes: list[str] = []
    document = parse_json(text, notes)
    if not isinstance(document, dict):
        keypoints = read_records(document, {})
        keypoints.notes += notes
        return keypoints
    name = fields.Fields(document).find(LISTS)
    if not name and len(document) > 1 and all(re.search(r"\d", key) for key in document):
        numbers = fields.frame_numbers(list(document))  # a map from each image's name to its record
        if numbers is not None and all(isinstance(value, dict | list) for value in document.values()):
            order, values = np.argsort(numbers), list(document.values())
            return read_records([values[at] for at in order], {}, numbers[order].astype(int).tolist())
    records = document[name] if name and isinstance(document[name], list) else [document]
    if name == "instance_info" and records and "instances" not in records[0]:
        records = [{"instances": records}]  # MMPose on a single image
    return read_records(records, document)


@_any_shape()
def read_records(records: list[Any], header: Record, numbers: Iterable[int] | None = None) -> Keypoints:
    """`header` is what the file says beside its records; `numbers` are their frames, from file names."""
    people = _People()
    for number, record in zip(numbers or range(len(records)), records, strict=True):
        people.add(number, record, numbered=numbers is not None)
    if records and not people.recognised:
        raise InputError("it is JSON, but has no list of keypoints, landmarks or joints")
    about = _about(header, records)
    is_ours = "v" in about and "skeleton" in about
    keypoints = stack_points(people.points, people.scores, about.get("skeleton"))
    keypoints.ids = people.ids if any(people.ids) else None
    # Without numbers of its own, a record with a time may be one of several people at that time.
    if people.numbered or None in people.times:
        keypoints.frames = fields.frame_numbers(people.frames)
    if people.time_field and None not in people.times:
        keypoints.times = np.array([_seconds(time) for time in people.times])
        keypoints.time_unit = 1.0 if is_ours else fields.TIME[plain(people.time_field)]
    find = fields.Fields(about).find
    if rate := find(fields.FPS):
        keypoints.fps = float(about[rate] or 0)
    width, height = find([*fields.WIDTH, "width"]), find([*fields.HEIGHT, "height"])
    if sides := about.get("size") or (width and height and (about[width], about[height])):
        keypoints.size = fields.image_size(*sides)
    if is_ours:
        keypoints.space = "fractions" if keypoints.size else "standard"
    if people.openpose:
        keypoints.candidates = OPENPOSE
    if keypoints.frames is not None and people.by_image:
        _sort_by_frame(keypoints, keypoints.frames)
    return keypoints


def _about(header: Record, records: list[Any]) -> Record:
    """What holds for the whole file, from its header or its first records."""
    frames = [record for record in records if isinstance(record, dict)]
    for key in ("source", "skeleton", "size"):
        stated = [record[key] for record in frames if record.get(key)]
        if any(value != stated[0] for value in stated):
            raise InputError(f"its records differ in their {key}: put each {key} in a file of its own")
        header = {**header, key: stated[0]} if stated else header
    meta = header.get("meta_info") or header.get("metadata") or header.get("meta") or {}
    about = {**(frames[0] if frames else {}), **meta, **header}
    if names := about.get("keypoint_id2name"):
        about["skeleton"] = [names[key] for key in sorted(names, key=int)]
    elif names := about.get("keypoint_names") or about.get("joint_names") or about.get("names"):
        about["skeleton"] = names
    return about


def _seconds(time: float | str) -> float:
    return fields.clock_seconds(time) if isinstance(time, str) and ":" in time else float(time)


def _sort_by_frame(keypoints: Keypoints, frames: np.ndarray) -> None:
    """AlphaPose lists its images in the order of their names as text."""
    order = np.argsort(frames, kind="stable")
    keypoints.points, keypoints.frames = keypoints.points[order], frames[order]
    keypoints.confidence = None if keypoints.confidence is None else keypoints.confidence[order]
    keypoints.times = None if keypoints.times is None else keypoints.times[order]
    keypoints.ids = None if keypoints.ids is None else [keypoints.ids[row] for row in order.tolist()]


class _People:
    """Collects a row for each person of each record."""

    def __init__(self) -> None:
        self.points: list[Any] = []
        self.scores: list[Any] = []
        self.ids: list[str] = []
        self.frames: list[str] = []
        self.times: list[Any] = []
        self.time_field: str | None = None
        self.recognised = self.numbered = self.openpose = self.by_image = False

    def add(self, number: int, record: Record | list[Record], numbered: bool) -> None:
        if isinstance(record, list):
            has_people = not record or (isinstance(record[0], dict) and "x" not in record[0])
            record = {"people" if has_people else "keypoints": record}
        keys = _keys(tuple(record))
        self.time_field = self.time_field or keys.time
        self.numbered |= numbered or keys.frame is not None
        self.by_image |= keys.frame == "image_id"
        frame = str(record[keys.frame] if keys.frame and not numbered else number)
        before = len(self.points)
        if keys.people:
            self.recognised = True
            for person in record[keys.people] or ():
                self._add_person(person)
        elif keys.points and _holds_several(record[keys.points], record):
            self._add_several(record[keys.points], record.get("ids"))
        else:
            self._add_person(record)
        self.frames += [frame] * (len(self.points) - before)
        self.times += [record.get(keys.time or "")] * (len(self.points) - before)

    def _add_several(self, people: list[Any], ids: list[Any] | None) -> None:
        if ids and len(ids) != len(people):
            raise InputError(f"a frame has {len(people)} people but {len(ids)} ids")
        for points, name in zip(people, ids or [None] * len(people), strict=True):
            self._add_row(points, None, name)

    def _add_person(self, person: Record | list[Any]) -> None:
        if isinstance(person, list):
            self._add_row(person, None, None)
            return
        keys = _keys(tuple(person))
        self.openpose |= keys.points in ("pose_keypoints_2d", "pose_keypoints")
        if keys.points or (
            len(person) >= 8 and "v" not in person
        ):  # or else the record is itself a row of joints
            points = person[keys.points] if keys.points else person
            self._add_row(points, person.get(keys.scores or ""), person.get(keys.person or ""))

    def _add_row(self, points: Any, scores: Any, name: Any) -> None:
        self.recognised = True
        if points:
            self.points.append(points)
            self.scores.append(scores)
            self.ids.append(fields.person_name(name))


def _holds_several(points: Any, record: Record) -> bool:
    """Whether this is people x joints x values, and not one person's joints x values."""
    if not isinstance(points, list) or not points or not isinstance(points[0], list) or not points[0]:
        return False
    return (
        len(points[0]) > 5
        or isinstance(points[0][0], list | dict)
        or ("v" in record and "skeleton" in record)
    )
