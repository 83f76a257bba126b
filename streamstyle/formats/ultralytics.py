"""Ultralytics labels: a line for each person, of class, box, keypoints, and perhaps a score and an id."""

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.fields import convert_each, person_name
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.table import Table
from streamstyle.pose.joints import Floats
from streamstyle.pose.skeletons import locate_joints

BOX_COLUMNS = 5
MAX_LIKELY_PEOPLE = 30  # more lines than this in one file are far likelier to be many frames


def _layout(width: int, options: ReadOptions) -> tuple[int, int] | None:
    """The number of joints, and of values for each."""
    for count in (locate_joints(options.skeleton or "coco17")[0], 17):
        values, spare = divmod(width - BOX_COLUMNS, count)
        if values in (2, 3) and spare <= 2:
            return count, values
    return None


def is_label(cells: list[str], options: ReadOptions) -> bool:
    return cells[0].isdecimal() and _layout(len(cells), options) is not None


def read_label_file(table: Table, options: ReadOptions) -> Keypoints:
    if len(table.rows) > MAX_LIKELY_PEOPLE:
        raise InputError(
            f"it holds {len(table.rows)} Ultralytics labels with no frame boundaries, as when frames are "
            "appended to one file. Save a file for each frame (save_txt=True) and pass their folder"
        )
    return read_labels(table.rows, np.zeros(len(table.rows)), options)


def read_labels(lines: list[str], frames: Floats, options: ReadOptions) -> Keypoints:
    # The id is left out for a person who is not followed yet, so lines differ in length.
    width = min(len(line.split()) for line in (lines[0], min(lines, key=lambda line: line.count(" "))))
    layout = _layout(width, options)
    if layout is None:
        raise InputError(
            f"a line has {width} values, where an Ultralytics pose label has a class, a box and 17 "
            "keypoints: use a pose model, or pass its --skeleton"
        )
    count, values = layout
    end = BOX_COLUMNS + count * values
    numbers, _ = Table(lines, None).read(range(BOX_COLUMNS, end))
    points = numbers.reshape(len(numbers), count, values)
    lasts = [line.rsplit(None, 1)[-1] for line in lines]
    followed = width > end and all(last.isdecimal() for last in lasts)
    return Keypoints(
        points[..., :2],
        candidates=("coco17",),
        confidence=points[..., 2] if values == 3 else None,
        ids=convert_each(person_name, lasts) if followed else None,
        frames=frames,
        space="fractions",
    )
