"""What a file may leave unsaid, as a user gives it in a flag or in a manifest's column."""

import math
import re
from dataclasses import dataclass, fields, replace
from pathlib import Path

from streamstyle.errors import InputError

MIN_FPS, MAX_FPS = 0.1, 10_000.0
MAX_IMAGE_SIDE = 100_000
BACKENDS = ("mediapipe", "rtmpose")


@dataclass(frozen=True)
class ReadOptions:
    """fps: frames a second. It stands in for times that the file lacks, and overrides those that it has.
    size: the image's width and height, for coordinates that are fractions of it.
    skeleton: a known skeleton's name, or the file's joints in order, for files that do not name them.
    joints: pairs of one of our joints and what the file calls it; `A+B` is the midpoint of two markers.
    tracker: whose convention places the joints. It overrides what the file states or implies.
    people: the most people to follow at once in a video. By default, everyone.
    backend: the pose model for a video, one of BACKENDS.
    weights: a folder with RTMPose's models.
    """

    fps: float | None = None
    size: tuple[float, float] | None = None
    skeleton: str | tuple[str, ...] | None = None
    joints: tuple[tuple[str, str], ...] | None = None
    people: int | None = None
    tracker: str | None = None
    backend: str | None = None
    weights: Path | None = None

    def __post_init__(self) -> None:
        if self.backend not in (None, *BACKENDS):
            raise InputError(f"the back end must be {' or '.join(BACKENDS)}, not {self.backend!r}")
        if self.fps is not None and not MIN_FPS <= self.fps <= MAX_FPS:
            raise InputError(f"the frame rate must be from {MIN_FPS:g} to {MAX_FPS:g}, not {self.fps:g}")
        if self.size is not None and not all(1 <= side <= MAX_IMAGE_SIDE for side in self.size):
            raise InputError(f"the image's width and height must be from 1 to {MAX_IMAGE_SIDE} pixels")

    def over(self, defaults: "ReadOptions") -> "ReadOptions":
        """Returns these options, with whatever they leave open taken from `defaults`."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(defaults, **{name: value for name, value in given.items() if value is not None})


def parse_fps(text: str) -> float:
    """Parses `30`, `29.97`, `29,97`, `30 fps` or `30000/1001`."""
    top, _, bottom = re.sub(r"(?i)\s*(fps|hz)\s*$", "", text).replace(",", ".").partition("/")
    try:
        fps = float(top) / float(bottom or 1)
    except (ValueError, ZeroDivisionError):
        fps = math.nan
    if not MIN_FPS <= fps <= MAX_FPS:
        raise InputError(f"{text!r} is not a frame rate from {MIN_FPS:g} to {MAX_FPS:g}, such as 29.97")
    return fps


def parse_size(text: str) -> tuple[float, float]:
    match = re.fullmatch(r"\s*(\d+)(?:[.,]0+)?\s*[xX\u00d7*]\s*(\d+)(?:[.,]0+)?\s*", text)
    if not match or not all(1 <= float(side) <= MAX_IMAGE_SIDE for side in match.groups()):
        raise InputError(f"{text!r} is not an image size in pixels, such as 1920x1080")
    return float(match[1]), float(match[2])


def parse_skeleton(text: str) -> str | tuple[str, ...]:
    """Parses a skeleton's name, or joint names with commas or semicolons between them."""
    from streamstyle.pose.skeletons import locate_joints

    names = tuple(name.strip() for name in re.split("[,;]", text))
    skeleton = names if len(names) > 1 else names[0]
    locate_joints(skeleton)
    return skeleton


def parse_joints(text: str) -> tuple[tuple[str, str], ...]:
    """Parses `left_hip=M7,left_knee=M8+M9`."""
    from streamstyle.pose.joints import JOINT_NAMES

    pairs = []
    for entry in filter(str.strip, re.split("[,;]", text)):
        ours, _, theirs = (part.strip() for part in entry.partition("="))
        if ours.lower() not in JOINT_NAMES or not theirs:
            raise InputError(f"{entry!r} is not JOINT=NAME, with JOINT one of {', '.join(JOINT_NAMES)}")
        pairs.append((ours.lower(), theirs))
    return tuple(pairs)
