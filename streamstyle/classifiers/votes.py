"""Fisher's scores as votes, which average 1 over the people of their class and 0 over the rest.

Class j's mean scores are row j of a matrix that the discriminant gives, shrunk to the separation that held-out
people showed. Votes are the scores times its inverse. With two classes, that is 1/2 plus the difference of the
scores over the separation. Stature votes in the same way, and the two are weighted by their precision.
"""

import math
from collections.abc import Sequence

import numpy as np

from streamstyle.classifiers.classifier import Classifier
from streamstyle.classifiers.stature import Floor
from streamstyle.messages import Tally
from streamstyle.pose.joints import Floats

UNMEASURED_DOUBT = 1.5  # for a model that was never tried at another site; such thresholds moved by up to 2
LEAST_SEPARATION = 0.05  # over the spread
CORRELATION = 0.3  # allowed between the errors of gait and stature
RANK_TOLERANCE = 1e-4


class Voter:
    """`spread` and `separation` are in the scores' units, and `doubt` is over the spread."""

    def __init__(self, classifier: Classifier) -> None:
        fda, confidence, count = classifier.fda, classifier.confidence, len(classifier.classes)
        self._classes, self._confidence = classifier.classes, confidence
        products = (fda.class_means[0].astype(float) @ fda.weights[0].swapaxes(1, 2)).mean(axis=0)
        fitted = 2 * float(np.trace(products)) / (count - 1) + 1e-12
        # A model of format 1 holds neither figure, but its gain is the separation over the variance.
        self.spread = confidence.spread or math.sqrt(fitted)
        measured = confidence.separation if confidence.spread else confidence.gain * fitted
        self.separation = max(measured, LEAST_SEPARATION * self.spread)
        self.doubt = max(confidence.doubt, confidence.foreign_doubt) or UNMEASURED_DOUBT
        self.class_scores = products * self.separation / fitted  # (classes, classes), less the midpoint's
        self._inverse = np.linalg.pinv(self.class_scores, rcond=RANK_TOLERANCE)
        self._origin = 1 / count + np.diag(products) / 2 @ self._inverse
        self.vote_spread = self.spread * math.sqrt(np.diag(self._inverse).max() / self.separation)
        self._mix = dict(zip(self._classes, confidence.mix or [1 / count] * count, strict=True))

    def votes(self, scores: Floats | Sequence[float]) -> Floats:
        return np.asarray(scores @ self._inverse + self._origin)

    def tally(self, scores: Sequence[float], floor: Floor | None = None, stature: float = math.nan) -> Tally:
        votes, spread = self.votes(scores).tolist(), self.vote_spread
        threshold_doubt, separation_doubt = self.doubt * spread, self._confidence.separation_doubt
        if floor and floor.is_telling(stature):
            own_spread = floor.spread / abs(floor.difference)
            weight = spread**2 / (spread**2 + own_spread**2)
            first = (1 - weight) * votes[0] + weight * (0.5 + stature / floor.difference)
            votes = [first, 1 - first]
            threshold_doubt = _blended(threshold_doubt, floor.doubt * own_spread, weight)
            separation_doubt = _blended(separation_doubt, floor.difference_doubt, weight)
            spread = _blended(spread, own_spread, weight)
        return {
            "votes": dict(zip(self._classes, votes, strict=True)),
            "spread": spread,
            "threshold_doubt": threshold_doubt,
            "separation_doubt": separation_doubt,
            "mix": self._mix,
        }


def _blended(first: float, second: float, weight: float) -> float:
    """The standard deviation of a weighted mean of two errors; `weight` is the second's."""
    first, second = (1 - weight) * first, weight * second
    return math.sqrt(first**2 + second**2 + 2 * CORRELATION * first * second)
