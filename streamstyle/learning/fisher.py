"""Fisher's discriminant at equal priors, and the calibration of its scores."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from streamstyle.pose.joints import Floats, Integers

# Some people's gait is typical of the other class, however long they are watched. It is not fitted: one such
# person more or less in the training data would swing it.
FLOOR = 0.1
MAX_PATIENCE = 8.0
MAX_GAIN = 20.0


class Moments(NamedTuple):
    """Weighted sums for each class, which add across folds."""

    weights: Floats  # (classes,)
    sums: Floats  # (classes, D)
    products: Floats  # (classes, D, D)

    @classmethod
    def of(cls, features: Floats, weights: Floats, labels: Integers, classes: int) -> "Moments":
        parts = []
        for label in range(classes):
            own, root = labels == label, np.sqrt(weights[labels == label], dtype=features.dtype)
            scaled = features[own] * root[:, None]
            parts.append((root @ root, root @ scaled, scaled.T @ scaled))
        return cls(*(np.array(part, float) for part in zip(*parts, strict=True)))

    def without(self, other: "Moments") -> "Moments":
        return Moments(*(own - theirs for own, theirs in zip(self, other, strict=True)))


class Discriminant(NamedTuple):
    mean: Floats
    class_means: Floats  # less `mean`
    precision: Floats

    def scores(self, features: Floats) -> Floats:
        weights = self.class_means @ self.precision
        return np.asarray(features @ weights.T - np.sum(weights * (self.mean + self.class_means / 2), axis=1))

    def distances(self, features: Floats) -> Floats:
        """Squared Mahalanobis distances from the midpoint, for each feature."""
        centred = (features - self.mean).astype(np.float32)
        return np.asarray(np.mean(centred @ self.precision.astype(np.float32) * centred, axis=1))


def fit_discriminant(moments: Moments, shrinkage: float) -> Discriminant:
    """S_W is singular with few people, so `shrinkage` of its mean variance is added to every feature's."""
    means = moments.sums / moments.weights[:, None]
    within = np.mean(
        moments.products / moments.weights[:, None, None] - means[:, :, None] * means[:, None], axis=0
    )
    ridge = shrinkage * np.trace(within) / len(within) + 1e-7
    precision = np.linalg.inv(within + ridge * np.eye(len(within)))
    return Discriminant(means.mean(axis=0), means - means.mean(axis=0), (precision + precision.T) / 2)


def fit_sharpness(
    scores: Floats, repetitions: Integers, labels: Integers, weights: Floats, people: int
) -> tuple[float, float, float, float]:
    """Gain, patience, floor and their log loss, from the scores of people whom the discriminant did not see."""
    scores = scores - scores.mean(axis=1, keepdims=True)
    unit = float(np.sqrt(np.average(scores[:, 0] ** 2, weights=weights))) + 1e-9
    classes, rows = scores.shape[1], np.arange(len(scores))

    # A few people cannot show that errors are rare, so they cannot earn a high probability.
    floor = max(FLOOR, 4 / (people + 4))

    def loss(parameters: Floats) -> float:
        gain, patience = parameters
        shares = softmax(scores * (gain / unit * repetitions / (repetitions + patience))[:, None], axis=1)
        return float(
            -np.average(np.log(floor / classes + (1 - floor) * shares[rows, labels]), weights=weights)
        )

    best = minimize(loss, [1.0, 1.0], bounds=[(0, MAX_GAIN), (0, MAX_PATIENCE)], options={"ftol": 1e-6})
    return float(best.x[0] / unit), float(best.x[1]), floor, float(best.fun)
