"""From Fisher's scores to probabilities that mean what they say. After n repetitions,

    p = floor / classes + (1 - floor) * softmax(gain * n / (n + patience) * trust * scores)

One person's repetitions are not independent, so confidence levels off. Trust falls below 1 when the features'
Mahalanobis distance, for each feature seen, is more than lasting_distance + passing_distance / (the repetitions'
total weight), as it is for two held-out training tracks in five. Steady input weighs more, so less of its distance
is put down to noise.
"""

from dataclasses import dataclass, replace

import numpy as np

from streamstyle.pose.joints import Floats, Integers

# Some people's gait is typical of the other class, however long they are watched. It is not fitted: one such
# person more or less in the training data would swing it.
FLOOR = 0.1
MAX_PATIENCE = 8.0
MAX_GAIN = 20.0
FAMILIAR_SHARE = 0.6  # of held-out tracks keep full trust; in 3D training, half are of other trackers


@dataclass(frozen=True)
class Confidence:
    gain: float
    patience: float
    floor: float
    lasting_distance: float
    passing_distance: float

    def trust(self, distances: Floats, weight: Floats) -> Floats:
        """From 0 to 1. `distances` are for each feature seen."""
        usual = self.lasting_distance + self.passing_distance / weight
        return np.asarray(np.minimum(usual / (distances + 1e-9), 1) ** 2)

    def probabilities(self, scores: Floats, repetitions: Floats, trust: Floats) -> Floats:
        """(rows, classes)."""
        sharpness = self.gain * trust * repetitions / (repetitions + self.patience)
        scaled = scores.astype(float) * sharpness[:, None]
        odds = np.exp(scaled - np.maximum.reduce(scaled, axis=1, keepdims=True))
        shares = odds / np.add.reduce(odds, axis=1, keepdims=True)
        return np.asarray(self.floor / scores.shape[1] + (1 - self.floor) * shares)


def usual_distances(distances: Floats, weight: Floats) -> tuple[float, float]:
    """a and b such that most held-out distances are under a + b / weight."""
    design = np.column_stack([np.ones(len(weight)), 1 / weight])
    relative = weight / (weight + np.median(weight))  # or the few feeblest rows would set the line
    line = np.maximum(np.linalg.lstsq(design * relative[:, None], distances * relative)[0], 1e-6)
    lasting, passing = line * np.quantile(distances / (design @ line), FAMILIAR_SHARE)
    return float(lasting), float(passing)


def fit_confidence(
    scores: Floats,
    distances: Floats,
    repetitions: Floats,
    weight: Floats,
    labels: Integers,
    importance: Floats,
    people: int,
) -> tuple[float, Confidence]:
    """The least log loss and its settings, from people whom the discriminant did not see."""
    from scipy.optimize import minimize

    # A few people cannot show that errors are rare, so they cannot earn a high probability.
    start = Confidence(0, 0, max(FLOOR, 4 / (people + 4)), *usual_distances(distances, weight))
    trust, repetitions = start.trust(distances, weight).astype(float), repetitions.astype(float)
    unit = np.sqrt(np.average(((scores[:, 0] - scores.mean(axis=1)) * trust) ** 2, weights=importance)) + 1e-9

    def with_settings(settings: Floats) -> Confidence:
        return replace(start, gain=float(settings[0] / unit), patience=float(settings[1]))

    def loss(settings: Floats) -> float:
        shares = with_settings(settings).probabilities(scores, repetitions, trust)
        return float(-np.average(np.log(shares[np.arange(len(labels)), labels]), weights=importance))

    best = minimize(loss, [1.0, 1.0], bounds=[(0, MAX_GAIN), (0, MAX_PATIENCE)], options={"ftol": 1e-6})
    return float(best.fun), with_settings(best.x)
