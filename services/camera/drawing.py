"""Pictures with skeletons, track names and estimates drawn on them: a video's copy, or a live window."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from streamstyle.errors import InputError
from streamstyle.messages import Estimate, Frame
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import BONES, Floats
from streamstyle.pose.skeletons import locate_joints
from streamstyle.reasons import reason_for
from streamstyle.video.capture import Picture, Shot, cv2
from streamstyle.video.people import People

from ..console.wording import describe_probability

if TYPE_CHECKING:
    from streamstyle.engine.engine import Engine

# Blue, green, red. A colour stands for a track, never for a class.
COLOURS = ((0, 200, 255), (255, 200, 80), (120, 230, 60), (230, 140, 255), (90, 130, 255), (90, 255, 240))
CODECS = {".mp4": "mp4v", ".m4v": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
MIN_CONFIDENCE = 0.1  # the engine ignores a joint below this
MAX_GAP_SECONDS = 0.35  # a skeleton moves on between two poses that are this close, and is otherwise left out
QUIT_KEYS = (ord("q"), 27)


def caption(estimate: Estimate) -> str:
    """Such as `3 female 0.93`, or `3 uncertain`. A guess too weak to be a label is not put on a person."""
    if estimate.label:
        return f"{estimate.track} {describe_probability(estimate.probability)}"
    verdict = "uncertain" if estimate.probability else reason_for(estimate.reason or estimate.state).summary
    return f"{estimate.track} {verdict}"


def draw_person(picture: Picture, person: int, joints: Floats, text: str) -> None:
    """`joints` is (13, 3) of x, y and confidence."""
    seen = (joints[:, 2] > MIN_CONFIDENCE) & np.isfinite(joints[:, 0])
    if not seen.any():
        return
    points = np.nan_to_num(joints[:, :2]).round().astype(np.int32)
    colour, (height, width) = COLOURS[(person - 1) % len(COLOURS)], picture.shape[:2]
    stature = int(np.ptp(points[seen], axis=0).max())
    bones = [points[list(bone)] for bone in BONES if seen[list(bone)].all()]
    cv2.polylines(picture, bones, False, colour, 1 + stature // 150, cv2.LINE_AA)

    font = (cv2.FONT_HERSHEY_SIMPLEX, max(min(height, width) / 1100, 0.35))
    (text_width, text_height), below = cv2.getTextSize(text, *font, 1)
    left = max(min(int(points[seen, 0].mean()) - text_width // 2, width - text_width - 2), 2)
    base = max(int(points[seen, 1].min()) - stature // 8 - below, text_height + 2)
    cv2.rectangle(
        picture, (left - 2, base - text_height - 2), (left + text_width + 2, base + below), colour, -1
    )
    cv2.putText(picture, text, (left, base), *font, (0, 0, 0), 1, cv2.LINE_AA)


def _person_of(estimate: Estimate) -> str:
    """The tracker's id. The engine adds ~2, ~3 and so on when it splits a track."""
    return estimate.track.partition("~")[0]


def annotated(shots: Iterable[Shot], clip: Clip, estimates: Sequence[Estimate]) -> Iterator[Picture]:
    """Each picture with the people of the video's clip, under their tracks' final estimates."""
    finals = defaultdict(list)
    for estimate in sorted(estimates, key=lambda estimate: estimate.t):
        finals[_person_of(estimate)].append(estimate)
    bounds, joints, ids = clip.frame_bounds(), clip.packed(), clip.ids or ()
    times = clip.times[bounds[:-1]]

    def people_in(frame: int) -> dict[str, Floats]:
        rows = slice(bounds[frame], bounds[frame + 1])
        return dict(zip(ids[rows], joints[rows], strict=False))

    for _, t, picture in shots:
        after = int(np.searchsorted(times, t - 1e-6))
        before = int(np.searchsorted(times, t + 1e-6)) - 1
        if before >= 0 and after < len(times) and (gap := times[after] - times[before]) <= MAX_GAP_SECONDS:
            share, later = (t - times[before]) / gap if gap else 0, people_in(after)
            for person, pose in people_in(before).items():
                if person in later and (tracks := finals[person]):
                    final = next((each for each in tracks if each.t >= t - 1e-6), tracks[-1])
                    draw_person(picture, int(person), pose + share * (later[person] - pose), caption(final))
        yield picture


def check_video_name(path: Path) -> None:
    if path.suffix.lower() not in CODECS:
        raise InputError(f"{path}: a video's name must end in one of {', '.join(CODECS)}")


class VideoWriter:
    """Writes pictures at a fixed rate, in the size of the first."""

    def __init__(self, path: Path, fps: float) -> None:
        self._path, self._fps = path, fps
        self._writer: Any = None
        self.count = 0

    def write(self, picture: Picture) -> None:
        if self._writer is None:
            self._size = picture.shape[1::-1]
            codec = cv2.VideoWriter_fourcc(*CODECS[self._path.suffix.lower()])
            self._writer = cv2.VideoWriter(str(self._path.absolute()), codec, round(self._fps, 2), self._size)
            if not self._writer.isOpened():
                raise InputError(f"{self._path} cannot be written")
        self._writer.write(picture if picture.shape[1::-1] == self._size else cv2.resize(picture, self._size))
        self.count += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer is not None:
            self._writer.release()


class Window:
    """Shows a camera's pictures, with the estimates so far from an engine of its own."""

    def __init__(self, title: str, skeleton: str, engine: "Engine") -> None:
        self._title, self._skeleton, self._engine = title, skeleton, engine
        self._body = list(locate_joints(skeleton)[1])
        self._captions: dict[str, str] = {}
        try:
            cv2.namedWindow(title, cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)
        except cv2.error as error:
            raise InputError(
                "--show needs an OpenCV with windows, and this one is a headless build"
            ) from error
        self._is_sized = False

    @staticmethod
    def check_screen() -> None:
        """Without a screen OpenCV aborts the process."""
        if sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise InputError("--show needs a screen, and DISPLAY is not set; `classify --out` writes a video")

    def show(self, shot: Shot, people: People) -> bool:
        """Returns False once the user has closed the window."""
        frame = Frame.of(shot.t, people.joints, self._skeleton, ids=people.ids)
        for estimate in self._engine.feed("window", frame):
            self._captions[_person_of(estimate)] = caption(estimate)
            if estimate.final:
                del self._captions[_person_of(estimate)]
        for person, joints in zip(people.ids, people.joints, strict=True):
            draw_person(
                shot.picture, person, joints[self._body], self._captions.get(str(person), str(person))
            )
        if not self._is_sized:
            height, width = shot.picture.shape[:2]
            zoom = min(1280 / width, 720 / height)
            cv2.resizeWindow(self._title, round(width * zoom), round(height * zoom))
            self._is_sized = True
        cv2.imshow(self._title, shot.picture)
        return self.is_open()

    def is_open(self) -> bool:
        """Also lets the window answer the user."""
        is_quit = cv2.waitKey(1) in QUIT_KEYS
        return not is_quit and cv2.getWindowProperty(self._title, cv2.WND_PROP_VISIBLE) != 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        cv2.destroyAllWindows()
