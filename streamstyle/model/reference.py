"""A reference action: the motion that people are aligned to and compared with."""

from dataclasses import dataclass

import numpy as np

from streamstyle.pose.cameras import View
from streamstyle.pose.joints import JOINTS, Floats


@dataclass(frozen=True)
class Gate:
    """What an aligned stretch must be like to count as a repetition."""

    shortest: float  # seconds
    longest: float
    joints: tuple[int, ...] = tuple(range(JOINTS))  # whose motion shows the action
    min_correlation: float = 0.7  # of that motion with the projected reference's
    min_gain: float = 0.4  # its size against the reference's
    max_gain: float = 2.5
    min_clarity: float = 1.0  # its size against the jitter around it
    max_misfit: float = 0.5  # of the whole body, as a share of its size
    max_path_cost: float = 0.45  # of the alignment, as a share of a path through average cells


@dataclass(frozen=True)
class Reference:
    """poses: (phases, 13, 3) at even steps of time, facing +z; or (phases, 13, 2) as a camera saw them.

    A symmetric action is its own mirror image (half a cycle later, if it loops). Any other is also looked
    for mirrored, so that either leg may kick.
    """

    action: str
    poses: Floats
    seconds: float
    cyclic: bool
    symmetric: bool
    gate: Gate

    @property
    def is_3d(self) -> bool:
        return bool(self.poses.shape[2] == 3)

    def phases(self, count: int) -> Floats:
        return np.linspace(0, 1, count, endpoint=not self.cyclic)

    def at(self, phases: Floats) -> Floats:
        """The poses at any phases from 0 to 1."""
        count = len(self.poses)
        position = phases % 1 * count if self.cyclic else np.clip(phases, 0, 1) * (count - 1)
        before = np.floor(position).astype(int)
        share = (position - before)[..., None, None]
        return np.asarray((1 - share) * self.poses[before % count] + share * self.poses[(before + 1) % count])

    def transitions(self, count: int, gap_seconds: float) -> Floats:
        """(count, 2, 13, 2 or 3): each phase's pose, after the one `gap_seconds` earlier."""
        return self.at(self.phases(count)[:, None] - np.array([gap_seconds / self.seconds, 0]))


def flatten(poses: Floats) -> Floats:
    """3D poses as a distant camera at the default view sees them; 2D ones unchanged."""
    return poses if poses.shape[-1] == 2 else poses @ View().axes()[:2].T
