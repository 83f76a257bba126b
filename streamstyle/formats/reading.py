"""Reads any supported file, recognised from its content. Each format's reader is imported when needed."""

import csv
import logging
import os
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.clips import to_clip
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.npz import read_npz
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.recording import MAGIC, is_recording, read_recording
from streamstyle.formats.text import decode, printable, read_bytes
from streamstyle.formats.video import Progress, is_video, read_video
from streamstyle.limits import MAX_NAME_LENGTH
from streamstyle.messages import END, Frame
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import JOINT_NAMES

log = logging.getLogger(__name__)

NO_OPTIONS = ReadOptions()


def read_clip(path: str | Path, options: ReadOptions = NO_OPTIONS, progress: Progress | None = None) -> Clip:
    """A file or folder of any supported format. Raises InputError, naming the file and the cause."""
    try:
        with np.errstate(all="ignore"):  # NaN is how a joint is missing
            keypoints = _read_keypoints(Path(path), options, progress)
            clip = to_clip(keypoints, options)
    except OSError as error:
        raise InputError(printable(f"{path}: {error.strerror or error}")) from error
    except (InputError, csv.Error) as error:
        raise InputError(printable(f"{path}: {error}".replace(f"{path}: {path}", str(path), 1))) from error
    for note in keypoints.notes:
        log.warning("%s: %s", printable(path), note)
    return clip


def _read_keypoints(path: Path, options: ReadOptions, progress: Progress | None) -> Keypoints:
    if path.is_dir():
        from streamstyle.formats.folders import read_folder

        return read_folder(path, options)
    start = read_bytes(path, 256)
    if is_video(start):
        return read_video(path, options, progress)
    if start.startswith(b"PK\x03\x04"):
        return read_npz(path)
    if start.startswith(b"\x93NUMPY"):
        raise InputError("it is a bare array: save it with np.savez(file, joints=..., names=..., fps=...)")
    if start.startswith(b"\x1f\x8b"):
        raise InputError("it is compressed with gzip: unpack it")
    if start.startswith(MAGIC):
        from streamstyle.formats.json_poses import read_frames

        return read_frames(read_recording(path))
    if start[1:2] == b"P" and start[0] < 9:
        from streamstyle.formats.mocap import read_c3d

        return read_c3d(read_bytes(path))
    return _read_text(decode(read_bytes(path)), options)


def _read_text(text: str, options: ReadOptions) -> Keypoints:
    start = text[:4096].lstrip()
    if not start:
        raise InputError("it is empty")
    if "\0" in start:
        raise InputError("it is a binary file of a format that is not known")
    if re.match(r"\{|\[\s*[\[\]{]", start):
        from streamstyle.formats.json_poses import read_json

        return read_json(text)
    from streamstyle.formats import bare_tables, headers, joint_tables, mocap, table

    lines = table.split_lines(text)
    if re.search(r"(?m)^\s*HIERARCHY\s+ROOT", start):
        return mocap.read_bvh(lines)
    if "pathfiletype" in start.lower():
        return mocap.read_trc(lines)
    header = headers.find_header(lines)
    return joint_tables.read_joint_table(*header) if header else bare_tables.read_bare_table(lines, options)


def source_names(paths: Iterable[Path]) -> list[str]:
    """Each file's stem or folder's name, adjusted to be a valid source and distinct from the others."""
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
    """A 2D clip's frames, marked as recorded."""
    packed, times = clip.packed(), clip.times.tolist()
    data, size = packed.tobytes(), packed.strides[0]
    for seq, (start, stop) in enumerate(pairwise(clip.frame_bounds().tolist())):
        ids = None if clip.ids is None else clip.ids[start:stop]
        yield Frame(1, times[start], JOINT_NAMES, data[start * size : stop * size], ids, seq, None, True)


def read_streams(
    paths: Iterable[str | Path], options: ReadOptions = NO_OPTIONS, view: View | None = None
) -> Iterator[tuple[str, Frame]]:
    """(source, frame) for each file in turn, with END after each. 3D is filmed from `view`.

    A recording of the service is streamed from disk, under its own sources.
    """
    files = [Path(path) for path in paths]
    for path, source in zip(files, source_names(files), strict=True):
        if is_recording(path):
            yield from read_recording(path)
            continue
        for frame in clip_frames(film(read_clip(path, options), view)):
            yield source, frame
        yield source, END
