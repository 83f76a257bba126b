"""Pictures, with their media time, from a file, a device or a stream."""

import logging
import math
import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streamstyle.errors import InputError
from streamstyle.optional import import_extra

# FFmpeg's own messages would repeat a stream's address, password and all.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
cv2 = import_extra("cv2", "camera")

log = logging.getLogger(__name__)

Picture = NDArray[np.uint8]  # (height, width, 3) blue, green, red

TIMEOUT_MS = 5000  # a stream that is silent for this long has dropped
MAX_SAMPLE_GAP = 0.085  # seconds: every second picture of 24, 25 or 30 a second. More add nothing to a gait.
READ_AHEAD = 4  # pictures
MAX_PIXEL_ASPECT = 4.0  # a file that claims more is wrong about it


class Shot(NamedTuple):
    """A picture, its place among all of the source's pictures, and its time in seconds."""

    number: int
    t: float
    picture: Picture


class Sampler:
    """Chooses the fewest pictures that leave no gap over MAX_SAMPLE_GAP.

    >>> sampler = Sampler()
    >>> [sampler.takes(number / 25) for number in range(5)]
    [True, False, True, False, True]
    """

    def __init__(self) -> None:
        self._taken = self._previous = -math.inf

    def takes(self, t: float, least_gap: float = 0.0) -> bool:
        """Whether to take the picture with this time. A tracker under load sets `least_gap`."""
        expected_next, self._previous = 2 * t - self._previous, t
        if expected_next - self._taken <= MAX_SAMPLE_GAP or t - self._taken < least_gap:
            return False
        self._taken = t
        return True


class Capture:
    """A source of pictures; one that did not open has none. `fps` overrides the source's own times."""

    def __init__(self, origin: int | str, fps: float | None = None) -> None:
        timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, TIMEOUT_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, TIMEOUT_MS]
        self._video: Any = (
            cv2.VideoCapture(origin)
            if isinstance(origin, int)
            else cv2.VideoCapture(origin, cv2.CAP_FFMPEG, timeouts)
        )
        self._video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # phones store upright video on its side
        self._given_fps = fps
        self._stretch = self._stretch_to_square_pixels()
        self._reader = ThreadPoolExecutor(1, "decoder")
        self.fps: float = fps or max(self._video.get(cv2.CAP_PROP_FPS), 0)
        self.length: int | None = max(int(self._video.get(cv2.CAP_PROP_FRAME_COUNT)), 0) or None
        # A run of JPEGs has no clock; FFmpeg makes one up at 25 a second.
        codec = int(self._video.get(cv2.CAP_PROP_FOURCC)).to_bytes(8, "little", signed=True)[:4]
        self.has_clock = isinstance(origin, str) and (self.length is not None or codec.upper() != b"MJPG")

    @property
    def samples(self) -> float | None:
        """About how many pictures a Sampler takes."""
        return self.length and self.length / max(int(MAX_SAMPLE_GAP * self.fps), 1)

    def _stretch_to_square_pixels(self) -> tuple[float, float]:
        wide, tall = self._video.get(cv2.CAP_PROP_SAR_NUM), self._video.get(cv2.CAP_PROP_SAR_DEN)
        aspect = wide / tall if wide > 0 and tall > 0 else 1.0
        if not 1 / MAX_PIXEL_ASPECT <= aspect <= MAX_PIXEL_ASPECT:
            return 1.0, 1.0
        is_on_its_side = self._video.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90
        return (1.0, aspect) if is_on_its_side else (aspect, 1.0)

    def times(self) -> Iterator[float]:
        """Steps through the source. `picture` converts the picture that belongs to the latest time."""
        step, last, number = 1 / self.fps if self.fps else 0.0, -math.inf, 0
        while self._video.grab():
            stamp = number * step if self._given_fps else self._video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            last = stamp if stamp > last else last + step  # some containers leave frames unstamped
            number += 1
            yield last

    def picture(self) -> Picture | None:
        """Upright and with square pixels, as a player shows it. None if it is damaged."""
        picture: Picture | None = self._video.retrieve()[1]
        if picture is None or self._stretch == (1, 1):
            return picture
        return np.asarray(cv2.resize(picture, None, fx=self._stretch[0], fy=self._stretch[1]))

    def shots(self, *, sampled: bool) -> Iterator[Shot]:
        """Every picture, or those that a Sampler takes. Another thread decodes a few ahead."""
        sampler = Sampler()
        shots = (
            Shot(number, t, picture)
            for number, t in enumerate(self.times())
            if (not sampled or sampler.takes(t)) and (picture := self.picture()) is not None
        )
        ahead = deque(self._reader.submit(next, shots, None) for _ in range(READ_AHEAD))
        reached = 0.0
        while shot := ahead.popleft().result():
            ahead.append(self._reader.submit(next, shots, None))
            reached = shot.t
            yield shot
        if self.length and self.fps and reached < 0.9 * self.length / self.fps - 1:
            log.warning("the video is damaged: it ends at %.0f s of %.0f", reached, self.length / self.fps)

    def close(self) -> None:
        self._reader.shutdown(cancel_futures=True)
        self._video.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_video(path: Path, fps: float | None = None) -> Capture:
    """A video file, or InputError if not even its first picture can be decoded."""
    with Capture(str(path.absolute())) as trial:
        if next(trial.times(), None) is None:
            raise InputError(
                "no picture can be decoded from it: the video is damaged, or its codec is not supported. "
                "H.264, H.265, VP9 and MJPEG are"
            )
    return Capture(str(path.absolute()), fps)
