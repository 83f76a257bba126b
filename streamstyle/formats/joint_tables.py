"""Tables of joints: wide (a row for each person in each frame), long (a row for each joint), and TRC."""

import unicodedata
from dataclasses import replace

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats import fields
from streamstyle.formats.headers import Point, find_joint_column, find_points
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.table import Table
from streamstyle.limits import MAX_JOINTS
from streamstyle.pose.joints import Floats, Integers
from streamstyle.pose.spellings import plain

MAX_SPARSENESS = 20  # a long table's grid of frames by joints, in multiples of its rows


def read_joint_table(columns: list[str], table: Table) -> Keypoints:
    points, find = find_points(columns), fields.Fields(columns).find
    if joint_field := find_joint_column(columns, points):
        points = [min(points, key=lambda point: len(point.name))]  # x before world_x
        if score := find(fields.CONFIDENCE):
            points = [replace(points[0], confidence=columns.index(score))]
    else:
        points = [point for point in points if point.name]
    if not points:
        raise InputError("it has x and y columns, but no column called joint, landmark or keypoint")
    person_field = fields.Fields(set(columns) - {joint_field or ""}).find(fields.PERSON)
    meanings = {
        "frame": fields.FRAME,
        "time": fields.TIME,
        "fps": fields.FPS,
        "width": fields.WIDTH,
        "height": fields.HEIGHT,
    }
    named = {meaning: name for meaning, spellings in meanings.items() if (name := find(spellings))}
    if "time" in named and not table.holds_numbers(columns.index(named["time"])):
        del named["time"]  # a date in some local form; --fps will do instead
    # Frames are sometimes named after their images.
    frame_field = named.pop("frame", None)
    texts = [name for name in (joint_field, person_field, frame_field) if name]
    coordinates, scores = _coordinate_columns(points)
    numbers, words = table.read(
        [*coordinates, *scores, *map(columns.index, named.values())], list(map(columns.index, texts))
    )
    text = dict(zip(texts, words, strict=True))
    extra = dict(zip(named, numbers[:, len(coordinates) + len(scores) :].T, strict=True))
    keypoints = Keypoints(
        numbers[:, : len(coordinates)].reshape(len(numbers), len(points), -1),
        tuple(point.name for point in points),
        confidence=numbers[:, len(coordinates) : len(coordinates) + len(scores)] if scores else None,
        ids=fields.convert_each(fields.person_name, text[person_field]) if person_field else None,
        frames=fields.frame_numbers(text[frame_field]) if frame_field else None,
        times=extra.get("time"),
        time_unit=fields.TIME[plain(named["time"])] if "time" in named else None,
        fps=float(np.fmax.reduce(extra["fps"])) if "fps" in extra else None,
    )
    if "width" in extra and "height" in extra:
        keypoints.size = fields.image_size(np.fmax.reduce(extra["width"]), np.fmax.reduce(extra["height"]))
    return _widen(keypoints, text[joint_field]) if joint_field else keypoints


def _coordinate_columns(points: list[Point]) -> tuple[list[int], list[int]]:
    """Boxes and face meshes beside the joints may lack a z or a score; x stands in, and is never used."""
    deep = sum(point.z is not None for point in points) > len(points) / 2
    coordinates = [
        column
        for point in points
        for column in (point.x, point.y, point.x if point.z is None else point.z)[: 3 if deep else 2]
    ]
    scores = [point.confidence for point in points]
    spare = next((score for score in scores if score is not None), None)
    return coordinates, [] if spare is None else [spare if score is None else score for score in scores]


def _joint_label(cell: str) -> str:
    """One spelling for what is plainly one joint: `Head`, `HEAD.`, or `11` and `11.0`."""
    return fields.person_name(unicodedata.normalize("NFKC", cell)).lower().rstrip(".")


def _widen(long: Keypoints, labels: list[str]) -> Keypoints:
    """Gathers the rows of each person in each frame into one."""
    spelled = fields.convert_each(_joint_label, labels)
    names = {name: at for at, name in enumerate(dict.fromkeys(spelled))}
    if len(names) > MAX_JOINTS:
        raise InputError(f"it names {len(names)} joints, over the limit of {MAX_JOINTS}")
    joints = np.fromiter(map(names.__getitem__, spelled), int, len(spelled))
    first, rows = _poses(long, joints)
    if len(first) * len(names) > MAX_SPARSENESS * len(joints) + 100_000:
        raise InputError("its rows do not form frames: nearly every frame lacks nearly every joint")

    def gathered(values: Floats) -> Floats:
        grid = np.full((len(first), len(names), *values.shape[2:]), np.nan)
        grid[rows, joints] = values[:, 0]
        return grid[:, [at for name, at in names.items() if name]]  # a frame without a person names no joint

    long.skeleton = tuple(name for name in names if name)
    long.points = gathered(long.points)
    long.confidence = None if long.confidence is None else gathered(long.confidence)
    long.ids = None if long.ids is None else [long.ids[row] for row in first.tolist()]
    long.frames = None if long.frames is None else long.frames[first]
    long.times = None if long.times is None else long.times[first]
    return long


def _poses(long: Keypoints, joints: Integers) -> tuple[Integers, Integers]:
    """The first row of each pose, and the pose of each row. A pose is one person in one frame."""
    moments = long.frames if long.frames is not None else long.times
    keys = np.zeros(len(joints), int) if moments is None else np.unique(moments, return_inverse=True)[1]
    if moments is None or (long.frames is None and keys.max() > len(joints) / 4):
        keys = np.cumsum(joints == joints[0])  # each row has its own time, or none
    if long.ids is not None:
        codes = {name: at for at, name in enumerate(dict.fromkeys(long.ids))}
        keys = keys * len(codes) + np.fromiter(map(codes.__getitem__, long.ids), int, len(joints))
    # A joint that comes again under the same key belongs to the next person, or the next take.
    order = np.argsort(keys * MAX_JOINTS + joints, kind="stable")
    places = np.arange(len(order))
    fresh = (np.diff(keys[order], prepend=-1) != 0) | (np.diff(joints[order], prepend=-1) != 0)
    repeats = np.empty_like(places)
    repeats[order] = places - np.maximum.accumulate(places * fresh)
    _, first, rows = np.unique(keys * (repeats.max() + 1) + repeats, return_index=True, return_inverse=True)
    if np.count_nonzero(np.diff(joints)) < len(joints) / 2:
        return first, rows  # listed joint by joint, so the file's order is not that of time
    return np.sort(first), np.argsort(np.argsort(first))[rows]
