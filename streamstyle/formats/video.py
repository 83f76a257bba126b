"""Video files, read by running the pose tracker over them."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.options import ReadOptions

# Wraps (items, description, total) to show how far a slow file has got.
Progress = Callable[[Iterable[Any], str, float | None], Iterable[Any]]

# MP4 and MOV, AVI, Matroska and WebM, FLV, Ogg, GIF, WMV, MPEG program streams and transport streams.
_SIGNATURE = re.compile(
    rb"\0...(ftyp|moov|mdat|wide|free)|RIFF....AVI |\x1aE\xdf\xa3|FLV\x01|OggS\0|GIF8[79]a|0&\xb2u"
    rb"|\0\0\x01[\xb3\xba]|(....)?G@[\0\x11].{185,189}G",
    re.DOTALL,
)
UNDECODABLE = "no picture can be decoded from it: the video is damaged, or its codec is not supported"


def is_video(start: bytes) -> bool:
    return _SIGNATURE.match(start) is not None


def read_video(path: Path, options: ReadOptions, progress: Progress | None) -> Keypoints:
    from streamstyle.video.capture import Capture
    from streamstyle.video.landmarks import SKELETON
    from streamstyle.video.tracker import Tracker

    with Capture(str(path.absolute())) as capture, Tracker(options.people or 1) as tracker:
        pictures = progress(capture, "Finding people", capture.length) if progress else capture
        seen = [(t, tracker.track(picture)) for t, picture in pictures]
    if not seen:
        raise InputError(UNDECODABLE)
    counts = [len(people) for _, people in seen]
    points = np.concatenate([people for _, people in seen])
    return Keypoints(
        points[..., :2],
        SKELETON,
        confidence=points[..., 2],
        frames=np.repeat(np.arange(float(len(seen))), counts),
        times=np.repeat([t for t, _ in seen], counts),
        time_unit=1.0,
        space="standard",
    )
