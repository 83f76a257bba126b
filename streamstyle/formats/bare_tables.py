"""Tables without a header: Kinect's two text forms, Ultralytics labels, and plain rows of coordinates."""

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.headers import MAX_TITLE_LINES
from streamstyle.formats.joint_tables import read_joint_table
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.table import Table, find_delimiter, is_number, split_cells
from streamstyle.formats.ultralytics import is_label, read_label_file
from streamstyle.limits import MAX_JOINTS
from streamstyle.pose.joints import Floats
from streamstyle.pose.skeletons import locate_joints
from streamstyle.pose.spellings import plain

KINECT_FPS = 30.0  # the only rate at which the sensor tracks skeletons
MIN_ROW_NUMBERS = 12
KINECT_NAMES = {"shouldercenter", "spineshoulder"}  # in the first Kinect and in the second


def read_bare_table(lines: list[str], options: ReadOptions) -> Keypoints:
    for number, line in enumerate(lines[:MAX_TITLE_LINES]):
        delimiter = find_delimiter(line)
        cells = split_cells(line.rstrip(" \t,;|"), delimiter)
        numeric = list(map(is_number, cells[: 4 * MAX_JOINTS]))
        table = Table(lines[number:], delimiter, number + 1)
        if len(cells) == 4 and not numeric[0] and sum(numeric) > 1:
            return _read_kinect_text(table)
        if len(cells) < MIN_ROW_NUMBERS or np.mean(numeric) < 0.5:
            continue
        if cells[1:] in ([str(at + start) for at in range(len(cells) - 1)] for start in (0, 1)):
            continue  # the header that pandas writes for unnamed columns
        if delimiter is None and is_label(cells, options):
            return read_label_file(table, options)
        width = max(len(split_cells(row.rstrip(" \t,;|"), delimiter)) for row in table.rows[:100] or [line])
        return _read_rows(table.read(range(width))[0], options)
    raise InputError(
        "its format is not one that is known. A table needs a header with columns such as left_hip_x and "
        "left_hip_y, or frame, joint, x and y"
    )


def _read_kinect_text(table: Table) -> Keypoints:
    keypoints = read_joint_table(["joint", "x", "y", "z"], table)
    if KINECT_NAMES.intersection(map(plain, keypoints.skeleton or ())):
        keypoints.fps = KINECT_FPS
        keypoints.notes.append(f"read as a Kinect's file, whose frame rate is {KINECT_FPS:g}")
    return keypoints


def _read_rows(numbers: Floats, options: ReadOptions) -> Keypoints:
    """Each joint's values in turn, perhaps after one column of times or frame numbers."""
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
        raise InputError(
            f"its {width} columns are not 2, 3 or 4 for each of the {count} joints of --skeleton"
        )
    points = numbers[:, lead:].reshape(len(numbers), count, values)
    keypoints = Keypoints(points[..., :3], times=numbers[:, 0] if lead else None)
    # Any real depth, from the hips or from a camera, leaves the range of a score somewhere.
    if values == 4 or (values == 3 and not np.any((points[..., 2] < 0) | (points[..., 2] > 1))):
        keypoints.points, keypoints.confidence = points[..., :-1], points[..., -1]
    return keypoints
