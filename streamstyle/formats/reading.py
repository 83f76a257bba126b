"""Reads any supported file, recognised from its content."""

import csv
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.clips import to_clip
from streamstyle.formats.fields import Value
from streamstyle.formats.frame_files import read_folder
from streamstyle.formats.joint_tables import read_deeplabcut, read_table
from streamstyle.formats.json_poses import read_json
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.marker_tables import (
    VICON_SECTION,
    read_optitrack,
    read_qualisys,
    read_trc,
    read_vicon,
)
from streamstyle.formats.mocap import read_bvh, read_c3d
from streamstyle.formats.npz import read_npz
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.recording import MAGIC, is_recording, read_recording, recording_keypoints
from streamstyle.formats.text import printable, read_bytes, read_text
from streamstyle.formats.video import Progress, is_video, read_video
from streamstyle.limits import MAX_NAME_LENGTH
from streamstyle.messages import END, Frame
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import JOINT_NAMES

log = logging.getLogger(__name__)

NO_OPTIONS = ReadOptions()
OPENING_CHARACTERS = 16_384  # of a text file, by which its format is recognised

# Each format's reader, under a pattern for its first bytes or characters. The first that matches is used.
BINARY_READERS: dict[bytes, Callable[[Path], Keypoints]] = {
    rb"PK\x03\x04": read_npz,
    MAGIC: recording_keypoints,
    rb"(?s)[^\0]P.[\0-\x1f].{0,20}\0": read_c3d,
}
TEXT_READERS: dict[str, Callable[[str, ReadOptions], Keypoints]] = {
    r"\A(\{|\[\s*[\[\]{])": read_json,
    r"(?m)^\s*HIERARCHY\s+ROOT": read_bvh,
    r"(?i)pathfiletype": read_trc,
    r"(?im)^[ \"]*(NO_OF_FRAMES|MARKER_NAMES)\W": read_qualisys,
    r"(?im)^[ \"]*Format Version\W.*Take Name": read_optitrack,
    VICON_SECTION: read_vicon,
    r"(?im)^[ \"]*individuals\W": read_deeplabcut,
    r"": read_table,
}
REFUSALS = {
    rb"\x93NUMPY": "it is a bare array: save it with np.savez(file, joints=..., names=..., fps=...)",
    rb"\x1f\x8b": "it is compressed with gzip: unpack it",
    rb"\x89HDF": "it is an HDF5 file, such as DeepLabCut's or SLEAP's: export it as CSV",
    rb"MATLAB \d": "it is a MATLAB file: export the trial as C3D, TRC or CSV",
    rb"\x80[\x02-\x05]": "it is a Python pickle, which is not safe to open: save it as JSON or CSV",
}


def read_clip(
    path: str | Path, options: ReadOptions = NO_OPTIONS, progress: Progress | None = None, **settings: Any
) -> Clip:
    """Reads a file or folder of any supported format. Raises InputError, naming the file and the cause.

    `settings` are fields of ReadOptions, such as `fps=25` and `size=(1280, 720)`.
    """
    options = ReadOptions(**settings).over(options) if settings else options
    try:
        with np.errstate(all="ignore"):  # NaN is how a joint is missing
            keypoints = _read_keypoints(Path(path), options, progress)
            clip = to_clip(keypoints, options)
    except OSError as error:
        raise InputError(printable(f"{path}: {error.strerror or error}")) from error
    except MemoryError:
        raise InputError(printable(f"{path}: there is not enough memory to read it: split it")) from None
    except (InputError, csv.Error) as error:
        raise InputError(printable(f"{path}: {error}".replace(f"{path}: {path}", str(path), 1))) from error
    for note in keypoints.notes:
        log.warning("%s: %s", printable(path), note, extra={"notice": note})
    return clip


def _read_keypoints(path: Path, options: ReadOptions, progress: Progress | None) -> Keypoints:
    if path.is_dir():
        return read_folder(path, options)
    if is_video(start := read_bytes(path, 256)):
        return read_video(path, options, progress)
    if read_binary := _look_up(BINARY_READERS, start):
        return read_binary(path)
    if cause := _look_up(REFUSALS, start):
        raise InputError(cause)
    text = read_text(path)
    opening = text[:OPENING_CHARACTERS].lstrip()
    if not opening or "\0" in opening[:4096]:
        raise InputError("it is a binary file of a format that is not known" if opening else "it is empty")
    return next(read for pattern, read in TEXT_READERS.items() if re.search(pattern, opening))(text, options)


def _look_up(table: dict[bytes, Value], start: bytes) -> Value | None:
    return next((value for pattern, value in table.items() if re.match(pattern, start)), None)


def source_names(paths: Iterable[Path]) -> list[str]:
    """Names a source after each file's stem or folder, so that the names are valid and distinct."""
    names: dict[str, None] = {}
    copies: dict[str, int] = {}
    for path in paths:
        whole = Path(os.path.normpath(path.absolute()))
        is_folder = os.path.isdir(whole)  # noqa: PTH112 (pathlib's raises for a path that is out of reach)
        name = stem = printable(whole.name if is_folder else whole.stem)[:MAX_NAME_LENGTH] or "clip"
        while name in names:
            copies[stem] = copies.get(stem, 1) + 1
            suffix = f"-{copies[stem]}"
            name = stem[: MAX_NAME_LENGTH - len(suffix)] + suffix
        names[name] = None
    return list(names)


def clip_frames(clip: Clip) -> Iterator[Frame]:
    """Yields a 2D clip's frames, marked as recorded."""
    packed, times = clip.packed(), clip.times.tolist()
    data, size = packed.tobytes(), packed.strides[0]
    for seq, (start, stop) in enumerate(pairwise(clip.frame_bounds().tolist())):
        ids = None if clip.ids is None else clip.ids[start:stop]
        joints = data[start * size : stop * size]
        yield Frame(1, times[start], JOINT_NAMES, joints, ids, seq, recorded=True, tracker=clip.tracker)


def read_streams(
    paths: Iterable[str | Path],
    options: ReadOptions = NO_OPTIONS,
    view: View | None = None,
    progress: Progress | None = None,
) -> Iterator[tuple[str, Frame]]:
    """Yields (source, frame) for each file in turn, with END after each. 3D is filmed from `view`.

    A recording of the service is streamed from disk, under its own sources.
    """
    files = [Path(path) for path in paths]
    for path, source in zip(files, source_names(files), strict=True):
        if is_recording(path):
            yield from read_recording(path, options.tracker)
            continue
        for frame in clip_frames(film(read_clip(path, options, progress), view)):
            yield source, frame
        yield source, END
