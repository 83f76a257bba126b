"""Tables of joints: wide (a row for each person in each frame) or long (a row for each joint).

The header is the first line that names x and y columns, alone (`nose_x`) or with the line above it (`Nose` over
`X, Y, Z`). A table without one is Kinect text, Ultralytics labels, or plain rows of coordinates.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats import fields
from streamstyle.formats.fields import Fields, Point, find_points
from streamstyle.formats.frame_files import is_label, read_label_file
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.subjects import split_subjects
from streamstyle.formats.table import MAX_TITLE_LINES, Table, find_delimiter, is_number, split_cells
from streamstyle.formats.text import first_lines
from streamstyle.limits import MAX_JOINTS
from streamstyle.pose.joints import Floats, Integers
from streamstyle.pose.skeletons import locate_joints, name_key

MAX_SPARSENESS = 20  # a long table's grid of frames by joints, in multiples of its rows
MIN_ROW_NUMBERS = 12
KINECT_FPS = 30.0  # the only rate at which the sensor tracks skeletons
KINECT_NAMES = {"shouldercenter", "spineshoulder"}  # in the first Kinect and in the second


def read_table(text: str, options: ReadOptions) -> Keypoints:
    header = find_header(text)
    return read_joint_table(*header) if header else _read_headerless(text, options)


def _joint_column(columns: Sequence[str], points: list[Point]) -> str | None:
    """Finds the column that says which joint a row is, if the table is a long one."""
    return Fields(columns).find([*fields.JOINT, "id", "index"]) if 0 < len(points) < 5 else None


def find_header(text: str, start: int = 0) -> tuple[list[str], Table] | None:
    """Returns the columns' names and the table under them, skipping any title from line `start` on."""
    lines = first_lines(text, start + MAX_TITLE_LINES)
    above: list[str] = []
    for number, line in enumerate(lines[start:], start):
        if not re.search("[xX]", line):
            above = [line] if line.strip(' \t,;|"') else above
            continue
        delimiter = find_delimiter(line)
        columns = split_cells(line.lstrip("# "), delimiter)
        if above and _is_axis_row(columns, split_cells(above[0], delimiter)):
            columns = _join_header_rows(split_cells(above[0], delimiter), columns)
        points = find_points(columns)
        if len(points) > 1 or (points and not points[0].name) or _joint_column(columns, points):
            under = next((at for at in range(number + 1, len(lines)) if lines[at].strip(' \t,;|"')), number)
            has_units = not re.search(r"\d|nan", lines[under])
            return columns, Table(text, delimiter, (under if has_units else number) + 1, header=line)
        above = [line]
    return None


def _is_axis_row(columns: list[str], above: list[str]) -> bool:
    """Says whether this is `X, Y, Z, X, Y, Z` under a row of joints, as TRC, Vicon and DeepLabCut write."""
    axes = sum(bool(re.fullmatch(r"[xX]\d*", name)) for name in columns)
    bare = sum(name in ("x", "X") for name in columns)
    return axes > 1 and (bare > 1 or name_key(above[0]) == "frame")


def _join_header_rows(above: list[str], axes: list[str]) -> list[str]:
    """Puts a joint's name before each axis. Names that are out of line with their columns are taken in turn."""
    starts = [at for at, axis in enumerate(axes) if axis[:1] in ("x", "X")]
    first = next(at for at, axis in enumerate(axes) if re.fullmatch(r"[xX]\d*", axis))
    above = above + [""] * len(axes)
    named = [
        at for at in range(first, len(above)) if above[at] and (at == first or above[at] != above[at - 1])
    ]
    in_line = len(set(named).difference(starts)) <= len(named) / 4
    names = iter([above[at] for at in starts if at >= first] if in_line else filter(None, above[first:]))
    columns = [own or name for own, name in zip(axes[:first], above, strict=False)]
    for at, axis in enumerate(axes[first:]):
        if axis[:1] in ("x", "X"):
            joint = next(names, "") or f"unnamed{at}_"
        is_position = axis and "'" not in axis  # Vicon's velocities are X', Y' and Z'
        columns.append(f"{joint}_{axis.rstrip('0123456789')}" if is_position else "")
    return columns


def read_deeplabcut(text: str, options: ReadOptions) -> Keypoints:
    """Reads a table of several people, whose header has rows of individuals, body parts and coordinates."""
    lines = first_lines(text, MAX_TITLE_LINES)
    places = [
        at for at, line in enumerate(lines) if re.match(r'(?i)[ "]*(individuals|bodyparts|coords)', line)
    ]
    if len(places) < 3:
        return read_table(text, options)
    delimiter = find_delimiter(lines[places[0]])
    header = zip(*(split_cells(lines[at], delimiter)[1:] for at in places[:3]), strict=False)
    columns = ["frame", *(f"{person}:{part}_{axis}" for person, part, axis in header)]
    return split_subjects(read_joint_table(columns, Table(text, delimiter, places[2] + 1)))


def read_joint_table(columns: list[str], table: Table) -> Keypoints:
    points, names = find_points(columns), Fields(columns)
    if joint_field := _joint_column(columns, points):
        if len({point.name for point in points}) < len(points):
            raise InputError(
                "its x and y columns stand twice in its header: give each person rows of their own"
            )
        points = [min(points, key=lambda point: len(point.name))]  # x before world_x
        if score := names.find(fields.CONFIDENCE):
            points = [points[0]._replace(confidence=columns.index(score))]
    else:
        points = [point for point in points if point.name]
    if not points:
        raise InputError("it has x and y columns, but no column called joint, landmark or keypoint")
    person = Fields(set(columns) - {joint_field or ""}).find(fields.PERSON)
    time, fps, width, height = map(names.find, (fields.TIME, fields.FPS, fields.WIDTH, fields.HEIGHT))
    if time and not table.holds_numbers(columns.index(time)):
        time = None  # a date in some local form; --fps will do instead
    frame = names.find(fields.FRAME)  # text, since frames are sometimes named after their images
    coordinates, scores = _coordinate_columns(points)
    cells = table.read(
        [*coordinates, *scores, *(columns.index(name) for name in (time, fps, width, height) if name)],
        [columns.index(name) for name in (joint_field, person, frame) if name],
    )

    def column(name: str) -> Any:
        return cells[columns.index(name)]

    keypoints = Keypoints(
        cells[coordinates].to_numpy(float).reshape(len(cells), len(points), -1),
        tuple(point.name for point in points),
        confidence=cells[scores].to_numpy(float) if scores else None,
        ids=fields.convert_each(fields.person_name, column(person).tolist()) if person else None,
        frames=fields.frame_numbers(column(frame).tolist()) if frame else None,
        times=column(time).to_numpy(float) if time else None,
        time_unit=fields.TIME[name_key(time)] if time else None,
        fps=float(column(fps).max()) if fps else None,
        size=fields.image_size(column(width).max(), column(height).max()) if width and height else None,
    )
    return _pivot(keypoints, column(joint_field).tolist()) if joint_field else keypoints


def _coordinate_columns(points: list[Point]) -> tuple[list[int], list[int]]:
    """Returns the columns of coordinates and of scores. Where a box or a face point lacks one, another stands in."""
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
    """Returns one spelling for what is plainly one joint: `Head`, `HEAD.`, or `11` and `11.0`."""
    return fields.person_name(cell).lower().rstrip(".")


def _pivot(long: Keypoints, labels: list[str]) -> Keypoints:
    """Gathers the rows of each person in each frame into one."""
    import pandas

    joints, names = pandas.factorize(np.array(fields.convert_each(_joint_label, labels), object))
    if len(names) > MAX_JOINTS:
        raise InputError(f"it names {len(names)} joints, over the limit of {MAX_JOINTS}")
    first, rows = _poses(long, joints)
    if len(first) * len(names) > MAX_SPARSENESS * len(joints) + 100_000:
        raise InputError("its rows do not form frames: nearly every frame lacks nearly every joint")

    def gathered(values: Floats) -> Floats:
        grid = np.full((len(first), len(names), *values.shape[2:]), np.nan)
        grid[rows, joints] = values[:, 0]
        return grid[:, names != ""]  # a frame without a person names no joint

    return replace(
        long.take(first),
        skeleton=tuple(name for name in names if name),
        points=gathered(long.points),
        confidence=None if long.confidence is None else gathered(long.confidence),
    )


def _poses(long: Keypoints, joints: Integers) -> tuple[Integers, Integers]:
    """Returns the first row of each pose (one person in one frame), and the pose of each row."""
    import pandas

    moments = long.frames if long.frames is not None else long.times
    if moments is None or (long.frames is None and len(np.unique(moments)) - 1 > len(joints) / 4):
        moments = np.cumsum(joints == joints[0], dtype=float)  # each row has its own time, or none
    people = pandas.factorize(np.array(long.ids, object))[0] if long.ids else 0
    rows = pandas.DataFrame({"moment": moments, "person": people, "joint": joints})
    # A joint that comes again at the same moment belongs to the next person, or the next take.
    rows["repeat"] = rows.groupby(list(rows), dropna=False).cumcount()
    by_joint = bool(np.count_nonzero(np.diff(joints)) < len(joints) / 2)  # so not in the order of time
    poses = rows.groupby(["moment", "person", "repeat"], sort=by_joint, dropna=False).ngroup().to_numpy()
    return np.unique(poses, return_index=True)[1], poses


def _read_headerless(text: str, options: ReadOptions) -> Keypoints:
    for number, line in enumerate(first_lines(text, MAX_TITLE_LINES)):
        delimiter = find_delimiter(line)
        cells = split_cells(line.rstrip(" \t,;|"), delimiter)
        numeric = list(map(is_number, cells[: 4 * MAX_JOINTS]))
        table = Table(text, delimiter, number)
        if len(cells) == 4 and not numeric[0] and sum(numeric) > 1:
            return _read_kinect_text(table)
        if len(cells) < MIN_ROW_NUMBERS or np.mean(numeric) < 0.5:
            continue
        if cells[1:] in ([str(at + start) for at in range(len(cells) - 1)] for start in (0, 1)):
            continue  # the header that pandas writes for unnamed columns
        if delimiter is None and is_label(cells, options):
            return read_label_file(table, options)
        width = max(
            len(split_cells(row.rstrip(" \t,;|"), delimiter)) for row in table.first_rows[:100] or [line]
        )
        return _read_rows(table.read(range(width)).to_numpy(float), options)
    raise InputError(
        "its format is not one that is known. A table needs a header with columns such as left_hip_x and "
        "left_hip_y, or frame, joint, x and y"
    )


def _read_kinect_text(table: Table) -> Keypoints:
    keypoints = read_joint_table(["joint", "x", "y", "z"], table)
    if KINECT_NAMES.intersection(map(name_key, keypoints.skeleton or ())):
        keypoints.fps = KINECT_FPS
        keypoints.notes.append(f"read as a Kinect's file, whose frame rate is {KINECT_FPS:g}")
    return keypoints


def _read_rows(numbers: Floats, options: ReadOptions) -> Keypoints:
    """Reads each joint's values in turn, perhaps after one column of times or frame numbers."""
    width = numbers.shape[1]
    lead = width % 4
    if lead <= 1 and np.all(numbers[:, lead::4] == np.arange(width // 4), axis=1).any():
        points = numbers[:, lead:].reshape(len(numbers), -1, 4)[..., 1:]  # each joint's number, x, y and z
        return Keypoints(points, times=numbers[:, 0] if lead else None)
    if options.skeleton is None:
        raise InputError(f"it has {width} columns of numbers and no header to name them: pass --skeleton")
    count = locate_joints(options.skeleton)[0]
    values, lead = divmod(width, count)
    if values not in (2, 3, 4) or lead > 1:
        raise InputError(f"its {width} columns are not 2, 3 or 4 for each of --skeleton's {count} joints")
    points = numbers[:, lead:].reshape(len(numbers), count, values)
    keypoints = Keypoints(points[..., :3], times=numbers[:, 0] if lead else None)
    # Any real depth, from the hips or from a camera, leaves the range of a score somewhere.
    if values == 4 or (values == 3 and not np.any((points[..., 2] < 0) | (points[..., 2] > 1))):
        keypoints.points, keypoints.confidence = points[..., :-1], points[..., -1]
        keypoints.confidence_may_be_z = values == 3
    return keypoints
