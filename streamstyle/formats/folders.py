"""Folders with a file for each frame, as OpenPose and Ultralytics write."""

import os
import re
from collections import Counter
from pathlib import Path

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.json_poses import parse_json, read_records
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.text import check_size, decode, read_bytes
from streamstyle.formats.ultralytics import read_labels

MAX_FOLDER_FILES = 500_000  # over four hours at 30 fps
_FRAME_FILE = re.compile(r"(?i)(?!\.).*\d.*\.(json|txt)")


def read_folder(folder: Path, options: ReadOptions) -> Keypoints:
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if _FRAME_FILE.fullmatch(entry.name)]
    if not names and (folder / "labels").is_dir() and not (folder / "labels").is_symlink():
        return read_folder(folder / "labels", options)
    if not names:
        raise InputError(
            "a folder must hold a numbered .json or .txt file for each frame; pass other files by name"
        )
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
        rows = [
            (number, line) for number, text in texts.items() for line in text.splitlines() if line.strip()
        ]
        return read_labels(
            [line for _, line in rows], np.array([number for number, _ in rows], float), options
        )
    records = []
    for number, text in texts.items():
        try:
            records.append(parse_json(text))
        except InputError as error:
            raise InputError(f"{frames[number]!r}: {error}") from error
    return read_records(records, {}, list(texts))


def _number_frames(names: list[str]) -> dict[int, str]:
    """The frame's number is the one number that differs between the names."""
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
