"""Output with a file for each frame: OpenPose's JSON, and Ultralytics labels.

A label is a line for one person: class, box, keypoints, and perhaps a score and an id.
"""

import os
import re
from collections import Counter
from itertools import chain
from pathlib import Path

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.fields import convert_each, person_name
from streamstyle.formats.json_poses import parse_json, read_records
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.table import Table
from streamstyle.formats.text import check_size, decode, read_bytes
from streamstyle.pose.joints import Floats
from streamstyle.pose.skeletons import locate_joints

MAX_FOLDER_FILES = 500_000  # over four hours at 30 fps
BOX_COLUMNS = 5
MAX_LIKELY_PEOPLE = 30  # more labels than this in one file are far likelier to be many frames
_FRAME_FILE = re.compile(r"(?i)(?!\.).*\d.*\.(json|txt)")


def read_folder(folder: Path, options: ReadOptions) -> Keypoints:
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if _FRAME_FILE.fullmatch(entry.name)]
    if not names and (folder / "labels").is_dir() and not (folder / "labels").is_symlink():
        return read_folder(folder / "labels", options)
    if not names:
        raise InputError("it has no numbered .json or .txt file for each frame: pass other files by name")
    if len(names) > MAX_FOLDER_FILES:
        raise InputError(f"it has more than the limit of {MAX_FOLDER_FILES} files: split it")
    frames, texts, size = _number_frames(names), {}, 0
    for number, name in sorted(frames.items()):
        data = read_bytes(folder / name)
        check_size(size := size + len(data))
        if text := decode(data).strip():
            texts[number] = text
    if not texts:
        return Keypoints(np.empty((0, 0, 2)))
    if next(iter(texts.values()))[0] not in "{[":
        lines = {frame: list(filter(str.strip, text.splitlines())) for frame, text in texts.items()}
        numbers = np.array([frame for frame, own in lines.items() for _ in own], float)
        return _read_labels(list(chain.from_iterable(lines.values())), numbers, options)
    records = []
    for number, text in texts.items():
        try:
            records.append(parse_json(text))
        except InputError as error:
            raise InputError(f"{frames[number]!r}: {error}") from error
    return read_records(records, {}, list(texts))


def _number_frames(names: list[str]) -> dict[int, str]:
    """Numbers the files by the one number that differs between their names."""
    parts = {name: re.split(r"(\d+)", name.lower()) for name in sorted(names)}
    patterns = Counter(tuple(split[::2]) for split in parts.values())
    main, count = patterns.most_common(1)[0]
    # One file of another pattern, such as a calibration, is no sequence.
    kept = {name: split for name, split in parts.items() if count == 1 or patterns[tuple(split[::2])] > 1}
    first = next(name for name, split in kept.items() if tuple(split[::2]) == main)
    alike = [split for split in kept.values() if tuple(split[::2]) == main]
    place = max(range(1, len(main) * 2 - 1, 2), key=lambda at: (len({split[at] for split in alike}), at))
    frames: dict[int, str] = {}
    rest = kept[first][:place] + kept[first][place + 1 :]
    for name, split in kept.items():
        if split[:place] + split[place + 1 :] != rest or frames.setdefault(int(split[place]), name) != name:
            raise InputError(
                f"it mixes the frames of several cameras or videos, such as {first!r} and {name!r}: "
                "give each a folder of its own"
            )
    return frames


def _label_layout(width: int, options: ReadOptions) -> tuple[int, int] | None:
    """Returns the number of joints in a label of this width, and of values for each."""
    for count in (locate_joints(options.skeleton or "coco17")[0], 17):
        values, spare = divmod(width - BOX_COLUMNS, count)
        if values in (2, 3) and spare <= 2:
            return count, values
    return None


def is_label(cells: list[str], options: ReadOptions) -> bool:
    return cells[0].isdecimal() and _label_layout(len(cells), options) is not None


def read_label_file(table: Table, options: ReadOptions) -> Keypoints:
    if len(rows := table.first_rows) > MAX_LIKELY_PEOPLE:
        raise InputError(
            "it holds many Ultralytics labels with no frame boundaries, as when frames are "
            "appended to one file. Save a file for each frame (save_txt=True) and pass their folder"
        )
    return _read_labels(rows, np.zeros(len(rows)), options)


def _read_labels(lines: list[str], frames: Floats, options: ReadOptions) -> Keypoints:
    # The id is left out for a person who is not followed yet, so lines differ in length.
    width = min(len(line.split()) for line in (lines[0], min(lines, key=lambda line: line.count(" "))))
    layout = _label_layout(width, options)
    if layout is None:
        raise InputError(
            f"a line has {width} values, where an Ultralytics pose label has a class, a box and 17 "
            "keypoints: use a pose model, or pass its --skeleton"
        )
    count, values = layout
    end = BOX_COLUMNS + count * values
    numbers = Table("\n".join(lines), None).read(range(BOX_COLUMNS, end)).to_numpy(float)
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
