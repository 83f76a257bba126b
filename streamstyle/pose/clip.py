"""A recording held in memory, whatever file it came from."""

from dataclasses import dataclass

import numpy as np

from streamstyle.pose.joints import Floats, Integers


@dataclass(frozen=True)
class Clip:
    """One row for each person in each frame. Neighbouring rows with the same time are one frame.

    times: (rows,) seconds, float64.
    joints: (rows, 13, 2) pixels with y down, or (rows, 13, 3) metres with y up and right-handed axes,
        in the order of JOINT_NAMES. NaN is missing.
    confidence: (rows, 13) on the tracker's own scale, if it gave any.
    ids: the person in each row, if the file says.
    tracker: whose convention places the joints (see `tracker_of`), if that is known.
    """

    times: Floats
    joints: Floats
    confidence: Floats | None = None
    ids: tuple[str, ...] | None = None
    tracker: str | None = None

    @property
    def is_3d(self) -> bool:
        return bool(self.joints.shape[2] == 3)

    def frame_bounds(self) -> Integers:
        """Returns (frames + 1,) bounds: frame i is the rows from bounds[i] up to bounds[i + 1]."""
        return np.append(np.flatnonzero(np.diff(self.times, prepend=np.nan) != 0), len(self.times))

    def packed(self) -> Floats:
        """Returns a 2D clip's (rows, 13, 3) float32 of x, y and confidence, as frames carry them."""
        packed = np.empty((*self.joints.shape[:2], 3), "<f4")
        packed[..., :2] = self.joints
        packed[..., 2] = 1 if self.confidence is None else self.confidence
        return packed
