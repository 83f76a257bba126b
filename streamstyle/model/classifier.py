"""A fitted classifier, as plain arrays."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamstyle.pose.joints import Floats, Integers


class Calibration(NamedTuple):
    """From Fisher's scores to probabilities, after n repetitions:

    floor / classes + (1 - floor) * softmax(gain * n / (n + patience) * trust * scores)

    Trust falls below 1 when the features' Mahalanobis distance, for each feature seen, is more than
    lasting_distance + passing_distance / (the repetitions' total weight), as it is for two held-out
    training tracks in five. Steady input weighs more, so less of its distance is put down to noise.
    """

    gain: float
    patience: float
    floor: float
    lasting_distance: float
    passing_distance: float


@dataclass(frozen=True)
class Classifier:
    """Fisher's discriminant, and k-NN among eigenstyles, over one feature space.

    A repetition's raw features less `centre` become D features. With a (raw,) `transform` they are scaled
    by it and squashed into (-1, 1), so that no glitch weighs much. With a (D, raw) one they are projected.
    Everything else is relative to `mean`, the midpoint of the classes.
    """

    classes: tuple[str, ...]
    centre: Floats
    transform: Floats
    mean: Floats  # (D,)
    class_means: Floats  # (classes, D)
    precision: Floats  # (D, D): the inverse of the shrunken within-class scatter
    eigenstyles: Floats  # (d', D)
    points: Floats  # (n, d'): the k-NN's, as many of each class
    point_classes: Integers  # (n,)
    calibration: Calibration

    @property
    def weights(self) -> Floats:
        """(classes, D). The difference of two rows is Fisher's w = S_W^-1 (m_1 - m_2)."""
        return np.asarray(self.class_means @ self.precision)

    @property
    def biases(self) -> Floats:
        """(classes,). They put the threshold between two classes at the midpoint of their means."""
        return np.asarray(-np.sum(self.weights * self.class_means, axis=1) / 2)


def neighbour_count(points: int) -> int:
    """The odd number nearest the square root."""
    return 2 * int(np.sqrt(points) // 2) + 1
