"""A file's content as its reader found it, before units, joint order and time are settled."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from streamstyle.errors import InputError
from streamstyle.pose.joints import Floats, Integers


@dataclass
class Keypoints:
    """One row for each person in each frame.

    points: (rows, joints, 2 or 3), in the file's own units and axes.
    skeleton: a known skeleton, or a name for each joint, or None.
    candidates: the skeletons that this format can hold, where that is fewer than all.
    frames, times: (rows,) frame numbers and times, where the file has them.
    time_unit: seconds in one unit of `times`, if the file says.
    space: what the format promises. `standard` is pixels with y down or metres with y up, `markers` is
        a TRC or C3D file, `rig` a BVH file, and `fractions` is fractions of the image.
    confidence_may_be_z: whether `confidence` is only the third of three unnamed values.
    tracker: the tracker that the file states, or that its format implies.
    notes: what was worked out and not read, to be told to the user.
    """

    points: Floats
    skeleton: str | tuple[str, ...] | None = None
    candidates: tuple[str, ...] | None = None
    confidence: Floats | None = None
    ids: Sequence[str] | None = None
    frames: Floats | None = None
    times: Floats | None = None
    time_unit: float | None = None
    fps: float | None = None
    size: tuple[float, float] | None = None
    space: str = "unknown"
    confidence_may_be_z: bool = False
    tracker: str | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.confidence is not None and self.confidence.shape != self.points.shape[:2]:
            raise InputError(
                f"'confidence' must have the shape {self.points.shape[:2]}, not {self.confidence.shape}"
            )

    def take(self, rows: Integers) -> Self:
        """Returns a copy with these rows, in this order."""
        return replace(
            self,
            points=self.points[rows],
            confidence=None if self.confidence is None else self.confidence[rows],
            ids=None if self.ids is None else [self.ids[row] for row in rows.tolist()],
            frames=None if self.frames is None else self.frames[rows],
            times=None if self.times is None else self.times[rows],
        )


class MissingOption(Exception):
    """The file leaves out something that a flag must give. The text says what, and names the flag."""
