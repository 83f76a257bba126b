"""Video files, read by running the pose tracker over them. OpenCV and the models are imported on first use."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.text import read_bytes

if TYPE_CHECKING:
    from streamstyle.video.backend import Backend
    from streamstyle.video.capture import Shot
    from streamstyle.video.people import People

# Wraps (items, description, total) to show how far a slow file has got.
Progress = Callable[[Iterable[Any], str, float | None], Iterable[Any]]

# MP4 and MOV, AVI, Matroska and WebM, FLV, Ogg, GIF, WMV, MPEG program streams and transport streams.
_SIGNATURE = re.compile(
    rb"\0...(ftyp|moov|mdat|wide|free)|RIFF....AVI |\x1aE\xdf\xa3|FLV\x01|OggS\0|GIF8[79]a|0&\xb2u"
    rb"|\0\0\x01[\xb3\xba]|(....)?G@[\0\x11].{185,189}G",
    re.DOTALL,
)


def is_video(start: bytes) -> bool:
    return _SIGNATURE.match(start) is not None


def is_video_file(path: Path) -> bool:
    try:
        return is_video(read_bytes(path, 256))
    except (OSError, InputError):
        return False


@lru_cache(maxsize=1)
def load_backend(name: str | None = None, weights: Path | None = None) -> "Backend":
    """Returns the pose model with this name. The default is MediaPipe, unless only RTMPose is installed."""
    from streamstyle.video.blazepose import BlazePose, weights_folder

    if name == "mediapipe" and weights:
        raise InputError("--weights is for --backend rtmpose; MediaPipe carries its own")
    bundled = weights_folder()
    if name == "rtmpose" or weights or (not name and not bundled and find_spec("rtmlib")):
        from streamstyle.video.rtmpose import RTMPose

        return RTMPose(Path(weights) if weights else None)
    if not bundled:
        raise InputError(
            "MediaPipe 0.10.14 is not installed: pip install 'streamstyle[camera]'. "
            "From Python 3.13 on, that installs --backend rtmpose in its place"
        )
    return BlazePose(bundled)


def track_video(
    path: Path, options: ReadOptions, progress: Progress | None = None
) -> Iterator[tuple["Shot", "People"]]:
    """Yields each picture of a video file that the tracker takes, with the people in it."""
    from streamstyle.video.capture import open_video
    from streamstyle.video.people import find_people

    backend = load_backend(options.backend, options.weights)
    with open_video(path, options.fps) as video:
        shots: Iterable[Shot] = video.shots(sampled=True)
        if progress:
            shots = progress(shots, "Finding people", video.samples)
        yield from find_people(shots, backend, options.people)


def read_video(path: Path, options: ReadOptions, progress: Progress | None) -> Keypoints:
    return to_keypoints(track_video(path, options, progress), options)


def to_keypoints(tracked: Iterable[tuple["Shot", "People"]], options: ReadOptions) -> Keypoints:
    """Gathers what the tracker found, and lets each picture go."""
    rows = [
        (shot.number, shot.t, str(person), joints)
        for shot, people in tracked
        for person, joints in zip(people.ids, people.joints, strict=True)
    ]
    if not rows:
        raise InputError("nobody is seen in it")
    numbers, times, ids, joints = zip(*rows, strict=True)
    points = np.array(joints)
    return Keypoints(
        points[..., :2],
        load_backend(options.backend, options.weights).skeleton,
        confidence=points[..., 2],
        ids=ids,
        frames=np.array(numbers, float),
        times=np.array(times),
        time_unit=1.0,
        space="standard",
    )
