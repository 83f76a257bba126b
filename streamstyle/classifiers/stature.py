"""How tall someone is against the other people at a fixed camera, whatever the tracker.

On a flat floor, the height in pixels from shoulders to ankles is close to a linear function of where the feet are
in the picture. A `Floor` holds that function for the midpoint of the classes. A person's *stature* is the log of
their height over it.
"""

import math
from dataclasses import dataclass

import numpy as np

from streamstyle.pose.joints import ANKLE, SHOULDER, Floats
from streamstyle.pose.sampling import HISTORY, TRANSITION_SAMPLES
from streamstyle.repetitions.repetition import Repetitions

CHILD_BELOW = 0.2  # of stature: 82% of the height of the site's adults, or about a ten-year-old's
CHILD_DEVIATIONS = (
    3.0  # below the shorter class's mean, so that where statures scatter an adult is not taken for one
)
TALLER_ALLOWANCE = 0.05  # the tallest men are further from the midpoint than the shortest women
MOST_DEVIATIONS = 1.5  # beyond a class's mean, stature says no more


def footings(repetitions: Repetitions) -> Floats:
    """(n, 3): the x and y of each repetition's feet, and its height, in pixels. NaN if those were never all seen."""
    poses = repetitions["poses"][:, TRANSITION_SAMPLES:]
    feet, shoulders = ((poses[:, :, joint] + poses[:, :, joint + 1]) / 2 for joint in (ANKLE, SHOULDER))
    heights = np.hypot(*(feet - shoulders).transpose(2, 0, 1))
    seen = (np.arange(HISTORY) < repetitions["stretch"]["count"][:, None]) & (heights > 0)
    with np.errstate(invalid="ignore"):
        means = (
            np.where(seen[..., None], np.dstack([feet, heights]), 0).sum(axis=1) / seen.sum(axis=1)[:, None]
        )
    means[repetitions["mirrored"], 0] *= -1
    return np.asarray(means)


@dataclass(frozen=True)
class Floor:
    plane: tuple[float, float, float]  # the usual height is plane . (x, y, 1)
    bounds: tuple[float, float, float, float]  # left, top, right and bottom of where that holds
    spread: float  # of stature within a class
    difference: float = 0.0  # the first class's mean stature less the second's; 0 if stature tells nothing
    difference_doubt: float = 0.0  # as a share of it
    doubt: float = 0.0  # about the midpoint, over `spread`

    @property
    def shortest(self) -> float:
        """The least stature of an adult."""
        return -max(CHILD_BELOW, abs(self.difference) / 2 + CHILD_DEVIATIONS * self.spread)

    @property
    def tallest(self) -> float:
        return TALLER_ALLOWANCE - self.shortest

    def stature(self, x: float, y: float, height: float) -> float:
        """Of one footing. NaN outside the bounds."""
        left, top, right, bottom = self.bounds
        usual = self.plane[0] * x + self.plane[1] * y + self.plane[2]
        return (
            math.log(height / usual) if left <= x <= right and top <= y <= bottom and usual > 0 else math.nan
        )

    def is_telling(self, stature: float) -> bool:
        """Whether a stature is an adult's, and says something of their class."""
        return bool(self.difference) and self.shortest <= stature <= self.tallest

    def log_odds(self, stature: float) -> float:
        """Of the first class over the second."""
        if not self.is_telling(stature):
            return 0.0
        most = abs(self.difference) / 2 + MOST_DEVIATIONS * self.spread
        return min(max(stature, -most), most) * self.difference / (self.spread**2 * (1 + self.doubt**2))
