"""The thirteen joints that everything here works with, and their order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]

PAIRED = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
JOINT_NAMES = ("head", *(f"{side}_{part}" for part in PAIRED for side in ("left", "right")))
JOINTS = len(JOINT_NAMES)

# Each left joint is followed by its right one.
HEAD, SHOULDER, ELBOW, WRIST, HIP, KNEE, ANKLE = 0, 1, 3, 5, 7, 9, 11
OPPOSITE = np.array([0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11])
MIRROR = np.array([-1, 1, 1])  # for poses whose x is the person's left
BONES = (
    (0, 1),
    (0, 2),
    (1, 2),
    (1, 3),
    (3, 5),
    (2, 4),
    (4, 6),
    (1, 7),
    (2, 8),
    (7, 8),
    (7, 9),
    (9, 11),
    (8, 10),
    (10, 12),
)
