"""What the tracker needs of a pose model: to detect people in a region, and to estimate one person's pose."""

import math
import os
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from streamstyle.pose.joints import Floats
from streamstyle.video.capture import Picture, cv2

MARGIN = 1.45  # the side of a standing person's region, in their height
MAX_THREADS = 8


def thread_count() -> int:
    """How many threads call a back end at once."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


@dataclass(frozen=True)
class Region:
    """A square of a picture: its middle and side in pixels, and its clockwise turn in radians."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    def to_picture(self, pixels: int) -> Floats:
        """The (2, 3) matrix that takes a point of a crop with this many pixels a side to the picture."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        turn = np.array([[cos, -sin], [sin, cos]]) * (self.side / pixels)
        return np.column_stack([turn, (self.x, self.y) - turn @ (pixels / 2, pixels / 2)])

    def crop(self, picture: Picture, pixels: int, border: int = cv2.BORDER_REPLICATE) -> Picture:
        """The region, upright and scaled to this many pixels a side."""
        # Sampling a much larger region directly would skip most of its pixels, and keep their noise.
        if self.side > 2 * pixels:
            return np.asarray(cv2.resize(self.crop(picture, 2 * pixels, border), (pixels, pixels)))
        matrix = self.to_picture(pixels)
        matrix[:, 2] += matrix[:, :2] @ (0.5, 0.5) - 0.5  # OpenCV counts from the middle of a pixel
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(picture, matrix, (pixels, pixels), flags=flags, borderMode=border))


@dataclass(frozen=True)
class Pose:
    """joints: (joints, 3) of x and y in pixels, and confidence.
    region: where the model would like this person cropped.
    clarity: from 0 to 1, how sharply the model saw a body. It is above 0.5 for a person in plain view.
    """

    joints: Floats
    region: Region
    clarity: float


class Backend(Protocol):
    """A pose model. It remembers nothing between calls, and several threads may call it at once."""

    skeleton: str  # the order of a pose's joints, which also names the tracker's convention
    legs: tuple[tuple[int, int], ...]  # its left and right joints from the knees down
    reach: float  # the side of the widest region in which it detects a person, in their height

    def detect(self, picture: Picture, region: Region) -> list[Region]:
        """A region around each person who may be in this one."""

    def estimate(self, picture: Picture, region: Region) -> Pose | None:
        """The pose of the person in the middle of the region, if there is one."""
