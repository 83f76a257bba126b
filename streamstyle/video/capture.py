"""Pictures, with their media time, from a file, a device or a stream."""

import os
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamstyle.optional import import_extra

# FFmpeg's own messages would repeat a stream's address, password and all.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
cv2 = import_extra("cv2", "camera")

Picture = NDArray[np.uint8]  # (height, width, 3) blue, green, red

TIMEOUT_MS = 5000  # a stream that is silent for this long has dropped


class Capture:
    """Iterates over (seconds, picture) until the source ends; a source that did not open has none."""

    def __init__(self, origin: int | str) -> None:
        timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, TIMEOUT_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, TIMEOUT_MS]
        self._video: Any = (
            cv2.VideoCapture(origin)
            if isinstance(origin, int)
            else cv2.VideoCapture(origin, cv2.CAP_FFMPEG, timeouts)
        )
        self._video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # phones store upright video on its side
        self.is_open = bool(self._video.isOpened())
        self.length: int | None = max(int(self._video.get(cv2.CAP_PROP_FRAME_COUNT)), 0) or None
        # A run of JPEGs has no clock; FFmpeg makes one up at 25 a second.
        codec = int(self._video.get(cv2.CAP_PROP_FOURCC)).to_bytes(8, "little", signed=True)[:4]
        self.has_clock = isinstance(origin, str) and (self.length is not None or codec.upper() != b"MJPG")

    def __iter__(self) -> Iterator[tuple[float, Picture]]:
        rate = self._video.get(cv2.CAP_PROP_FPS)
        step, last = 1 / rate if rate > 0 else 0.0, -np.inf
        while (picture := self._video.read()[1]) is not None:
            stamp = self._video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            last = stamp if stamp > last else last + step  # some containers leave frames unstamped
            yield last, picture

    def close(self) -> None:
        self._video.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
