"""Reads any supported file, recognised from its content."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions
from streamstyle.limits import MAX_NAME_LENGTH
from streamstyle.messages import END, Frame
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import JOINT_NAMES
from streamstyle.pose.skeletons import locate_joints

NO_OPTIONS = ReadOptions()


def read_clip(path: str | Path, options: ReadOptions = NO_OPTIONS) -> Clip:
    try:
        with np.load(path) as arrays:
            joints, names, fps = arrays["joints"], arrays["names"], float(arrays["fps"])
            confidence = arrays.get("confidence")
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path}: {error}") from error
    index = np.array(locate_joints(tuple(names.tolist()))[1])
    joints = joints[:, index].astype(np.float32)
    joints[:, index < 0] = np.nan
    times = np.arange(len(joints)) / (options.fps or fps)
    return Clip(times, joints, None if confidence is None else confidence[:, index])


def source_names(paths: Iterable[Path]) -> list[str]:
    """Each file's stem, adjusted to be a valid source and distinct from the others."""
    names: dict[str, None] = {}
    for path in paths:
        stem = "".join(letter if letter.isprintable() else "_" for letter in path.stem) or "clip"
        name, copy = stem[:MAX_NAME_LENGTH], 1
        while name in names:
            copy += 1
            name = f"{stem[: MAX_NAME_LENGTH - 1 - len(str(copy))]}-{copy}"
        names[name] = None
    return list(names)


def clip_frames(clip: Clip) -> Iterator[Frame]:
    """A 2D clip's frames, marked as recorded."""
    packed, times = clip.packed(), clip.times.tolist()
    for seq, (start, stop) in enumerate(pairwise(clip.frame_bounds().tolist())):
        ids = None if clip.ids is None else clip.ids[start:stop]
        yield Frame(1, times[start], JOINT_NAMES, packed[start:stop].tobytes(), ids, seq, recorded=True)


def read_streams(
    paths: Iterable[str | Path], options: ReadOptions = NO_OPTIONS, view: View | None = None
) -> Iterator[tuple[str, Frame]]:
    """(source, frame) for each file in turn, with END after each. 3D is filmed from `view`."""
    files = [Path(path) for path in paths]
    for path, source in zip(files, source_names(files), strict=True):
        for frame in clip_frames(film(read_clip(path, options), view)):
            yield source, frame
        yield source, END
