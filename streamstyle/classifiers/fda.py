"""Fisher's discriminant at equal priors.

Features that were never seen are marginalised. Setting them to their mean given the seen ones makes the
full discriminant equal, exactly, the one that would have been fitted without them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamstyle.linear import project
from streamstyle.pose.joints import Floats, Integers

FILLING_ROUNDS = 3
FILLING_RIDGE = 1e-3
REMEMBERED_PATTERNS = 128  # of missing joints


class Imputer:
    """Replaces missing values by their expectation given the rest of the row, under a Gaussian of mean zero."""

    def __init__(self, precision: Floats) -> None:
        self._precision = precision
        self._regressions: dict[bytes, tuple[Integers, Floats]] = {}

    def complete(self, rows: Floats) -> Floats:
        missing = np.isnan(rows)
        if not missing.any():
            return rows
        rows, patterns = np.where(missing, np.float32(0), rows), dict[bytes, list[int]]()
        for row in np.flatnonzero(missing.any(axis=1)).tolist():
            patterns.setdefault(missing[row].tobytes(), []).append(row)
        for pattern, members in patterns.items():
            gaps, regression = self._regressions.get(pattern) or self._regress(pattern)
            rows[np.array(members)[:, None], gaps] = project(rows[members], regression)
        return rows

    def marginal(self, unseen: NDArray[np.bool_]) -> Floats:
        """The precision of the other features alone, with zeros for the unseen ones."""
        gaps, regression = self._regress(unseen.tobytes())
        return np.asarray(self._precision + self._precision[:, gaps] @ regression)

    def _regress(self, pattern: bytes) -> tuple[Integers, Floats]:
        if len(self._regressions) >= REMEMBERED_PATTERNS:
            self._regressions.clear()
        gaps = np.flatnonzero(np.frombuffer(pattern, bool))
        block = self._precision[gaps].astype(float)
        found = self._regressions[pattern] = gaps, -np.linalg.solve(block[:, gaps], block).astype(np.float32)
        return found


def filled(features: Floats) -> Floats:
    """Training features with their missing values inferred, so that clips of a skeleton with no head can train
    beside clips with one."""
    guess = np.nan_to_num(features)
    for _ in range(FILLING_ROUNDS if np.isnan(features).any() else 0):
        mean = guess.mean(axis=0)
        scatter = guess.T @ guess / len(guess) - np.outer(mean, mean)
        guess = mean + Imputer(np.linalg.inv(scatter + FILLING_RIDGE * np.eye(len(mean)))).complete(
            features - mean
        )
    return guess


@dataclass(frozen=True)
class Discriminant:
    """Its methods take *offsets*: complete features, less `mean`."""

    mean: Floats  # (D,): the midpoint of the classes
    class_means: Floats  # (classes, D), less `mean`
    precision: Floats  # (D, D): the inverse of the shrunken within-class scatter

    @cached_property
    def weights(self) -> Floats:
        """(classes, D). The difference of two rows is Fisher's w = S_W^-1 (m_1 - m_2)."""
        return np.asarray(self.class_means @ self.precision)

    @cached_property
    def biases(self) -> Floats:
        """(classes,). They put the threshold between two classes at the midpoint of their means."""
        return np.asarray(-np.sum(self.weights * self.class_means, axis=1) / 2)

    @cached_property
    def _imputer(self) -> Imputer:
        return Imputer(self.precision)

    def offsets(self, features: Floats) -> Floats:
        return self._imputer.complete(features - self.mean)

    def scores(self, offsets: Floats) -> Floats:
        """(rows, classes): log likelihoods, up to a constant for each row."""
        return project(offsets, self.weights) + self.biases

    def direction(self, toward: int, away: int, unseen: NDArray[np.bool_]) -> Floats:
        """Fisher's w for one class over another, with no weight on the features that were not seen."""
        return np.asarray(
            self._imputer.marginal(unseen) @ (self.class_means[toward] - self.class_means[away])
        )

    def distances(self, offsets: Floats) -> Floats:
        """Squared Mahalanobis distances from the midpoint."""
        return np.asarray(np.add.reduce(project(offsets, self.precision) * offsets, axis=1))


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


def fit_discriminant(moments: Moments, shrinkage: float) -> Discriminant:
    """S_W is singular with few people, so `shrinkage` of its mean variance is added to every feature's."""
    means = moments.sums / moments.weights[:, None]
    scatters = moments.products / moments.weights[:, None, None] - means[:, :, None] * means[:, None]
    within = scatters.mean(axis=0)
    ridge = shrinkage * np.trace(within) / len(within) + 1e-7
    precision = np.linalg.inv(within + ridge * np.eye(len(within)))
    arrays = means.mean(axis=0), means - means.mean(axis=0), (precision + precision.T) / 2
    return Discriminant(*(array.astype(np.float32) for array in arrays))
