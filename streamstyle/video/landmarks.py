"""MediaPipe's pose model, which follows one person."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from streamstyle.errors import InputError
from streamstyle.optional import import_extra
from streamstyle.pose.joints import Floats
from streamstyle.video.capture import Picture, cv2

SKELETON = "mediapipe33"
LANDMARKS = 33

warnings.filterwarnings("ignore", "SymbolDatabase.GetPrototype")


@contextmanager
def _quiet() -> Iterator[None]:
    """MediaPipe logs its start from C++, straight to the descriptor, and has no setting against it."""
    sys.stderr.flush()
    kept = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


class Landmarker:
    """With `follows`, it looks where the person last was; without, it searches each picture afresh."""

    def __init__(self, follows: bool = True) -> None:
        with _quiet():
            mediapipe = import_extra("mediapipe", "camera")
            if not hasattr(mediapipe, "solutions"):
                raise InputError(
                    "this MediaPipe has no pose model of its own: pip install mediapipe==0.10.14"
                )
            self._pose = mediapipe.solutions.pose.Pose(static_image_mode=not follows)
            self.forget()

    def find(self, picture: Picture) -> Floats | None:
        """(33, 3): x and y in pixels, and visibility."""
        colours = cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)
        colours.flags.writeable = False  # so that it is not copied
        found = self._pose.process(colours).pose_landmarks
        if found is None:
            return None
        height, width = picture.shape[:2]
        return np.array([(mark.x * width, mark.y * height, mark.visibility) for mark in found.landmark])

    def forget(self) -> None:
        self.find(np.zeros((64, 64, 3), np.uint8))

    def close(self) -> None:
        self._pose.close()
