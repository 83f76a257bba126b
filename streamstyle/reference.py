"""A reference action: the motion that people are aligned to and compared with.

A joint's path through one repetition is described by TERMS coefficients: a mean and two harmonics for an action
that loops, or five cosines for one that does not.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from streamstyle.compiled import as_python, kernel
from streamstyle.pose.cameras import View
from streamstyle.pose.joints import JOINTS, MIRROR, Floats

TERMS = 5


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
    # The limits below were added later, and their defaults let everything through.
    ignored: tuple[int, ...] = ()  # joints that people hold as they like: left out of alignment and misfit
    min_foot_lift: float = (
        0.0  # in standing lengths, asked for unless the whole action's correlation is clear
    )
    max_unrest_before: float = 1e6  # motion just before an action that does not loop, against that inside it
    max_unrest_after: float = 1e6
    min_early_correlation: float = 2.0  # of the first half, for the action to be reported while under way
    guide_weight: float = 0.0  # of the resection cost, added to another measure's if the reference is 3D
    mends_legs: bool = False  # a gait's legs are put in order, where the tracker has exchanged them
    rejects_runs: bool = False
    min_first_detail: float = 0.0  # the correlation in every term, for a cycle that follows no other
    min_aspect: float = 0.0  # of a gait's image, over a track; 1 is true, and 0.5 is half as wide
    max_aspect: float = 1e6
    max_reversal: float = (
        1e6  # by which a gait's correlation may be higher with the reference played backwards
    )
    build_weight: float = 0.05  # of the mean pose against the motion, in the camera for a gait's features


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

    @property
    def coefficients(self) -> Floats:
        """(13, TERMS, 3): each joint's path."""
        basis = basis_at(self.phases(len(self.poses)), self.cyclic)
        return np.asarray(np.einsum("tp,pja->jta", np.linalg.pinv(basis), self.poses))

    @property
    def mirror_signs(self) -> Floats:
        """(TERMS, 3). The mirror image of a cycle is half a cycle later, which negates its first harmonic."""
        return np.outer([1, -1, -1, 1, 1] if self.cyclic else np.ones(TERMS), MIRROR).astype(float)

    @property
    def used(self) -> Floats:
        """(13,): 0 for the joints that the gate ignores, and 1 for the others."""
        return np.isin(np.arange(JOINTS), self.gate.ignored, invert=True).astype(float)

    def lasting(self, shortest: float, longest: float) -> "Reference":
        """The same, with a gate for repetitions of these lengths."""
        return replace(self, gate=replace(self.gate, shortest=shortest, longest=longest))

    def phases(self, count: int) -> Floats:
        return np.linspace(0, 1, count, endpoint=not self.cyclic)

    def at(self, phases: Floats) -> Floats:
        """The poses at any phases from 0 to 1."""
        count = len(self.poses)
        position = phases % 1 * count if self.cyclic else np.clip(phases, 0, 1) * (count - 1)
        before = np.floor(position).astype(int)
        share = (position - before)[..., None, None]
        return np.asarray((1 - share) * self.poses[before % count] + share * self.poses[(before + 1) % count])

    def beginning(self, share: float) -> "Reference":
        """The first part of an action that does not loop, with the gate that this part must pass."""
        gate = replace(
            self.gate,
            shortest=self.gate.shortest * share,
            min_correlation=self.gate.min_early_correlation,
            max_unrest_before=self.gate.max_unrest_before / share,
            max_unrest_after=Gate.max_unrest_after,
        )
        return replace(
            self, poses=self.at(self.phases(len(self.poses)) * share), seconds=self.seconds * share, gate=gate
        )

    def transitions(self, count: int, gap_seconds: float) -> Floats:
        """(count, 2, 13, 2 or 3): each phase's pose, after the one `gap_seconds` earlier."""
        return self.at(self.phases(count)[:, None] - np.array([gap_seconds / self.seconds, 0]))


def flatten(poses: Floats) -> Floats:
    """3D poses as a distant camera at the default view sees them; 2D ones unchanged."""
    return poses if poses.shape[-1] == 2 else poses @ View().axes()[:2].T


@kernel
def fill_basis(phases: Floats, cyclic: bool, basis: Floats) -> None:
    """Write the value of each term at each phase."""
    for row in range(len(phases)):
        angle = phases[row] * (2 * math.pi if cyclic else math.pi)
        cos, sin = math.cos(angle), math.sin(angle)
        double = 2 * cos * cos - 1
        basis[row, 0], basis[row, 1] = 1, cos
        if cyclic:
            basis[row, 2], basis[row, 3], basis[row, 4] = sin, double, 2 * sin * cos
        else:
            basis[row, 2], basis[row, 3], basis[row, 4] = double, cos * (2 * double - 1), 2 * double**2 - 1


def basis_at(phases: Floats, cyclic: bool) -> Floats:
    """(phases, TERMS)."""
    basis = np.empty((len(phases), TERMS))
    as_python(fill_basis)(np.asarray(phases, float), cyclic, basis)
    return basis
