"""Learning a fixed camera's floor from the people who walked on it."""

import numpy as np

from streamstyle.classifiers.stature import Floor
from streamstyle.pose.joints import Floats, Integers

USUAL_SPREAD = 0.055  # of stature within a class: 4% between people, and the tracker's error
STEP_NOISE = 0.015  # of stature between one person's cycles
# What the plane's slopes are taken to be where people show too little of the floor. Down the picture it is a
# person's height over the camera's.
SLOPES, SLOPE_DOUBTS = np.array([0.0, 0.4]), np.array([0.1, 0.4])
ROBUST_SCALE = 1.5
# How far beyond the people seen the plane is trusted: sideways and down in heights, and as a share of their size.
SIDE_MARGIN, DEPTH_MARGIN, SIZE_MARGIN = 1.0, 0.25, 0.3


def fit_floor(footings: Floats, tracks: Integers) -> Floor:
    """The floor of a typical person, from each repetition's footing and its track, numbered from 0.

    Each track's own stature is noise to the plane, so its mean counts once, however long it is. How its height
    changes as it walks counts apart, and does not depend on who it is."""
    from scipy.optimize import least_squares

    centre, counts = np.median(footings, axis=0), np.bincount(tracks)
    design = np.column_stack([(footings[:, :2] - centre[:2]) / centre[2], np.ones(len(tracks))])
    heights = np.log(footings[:, 2] / centre[2])

    def misfits(plane: Floats) -> Floats:
        statures = heights - np.log(np.maximum(design @ plane, 0.01))
        means = np.bincount(tracks, statures) / counts
        within = (statures - means[tracks]) / (STEP_NOISE * np.sqrt(counts[tracks]))
        return np.concatenate([means / (1.3 * USUAL_SPREAD), within, (plane[:2] - SLOPES) / SLOPE_DOUBTS])

    *slopes, level = least_squares(misfits, [*SLOPES, 1.0], loss="soft_l1", f_scale=ROBUST_SCALE).x.tolist()
    (left, top, smallest), (right, bottom, largest) = np.quantile(footings, [0.01, 0.99], axis=0).tolist()
    reach = min(DEPTH_MARGIN, SIZE_MARGIN / max(abs(slopes[1]), 1e-9))
    side = SIDE_MARGIN * float(centre[2])
    bounds = left - side, top - reach * smallest, right + side, bottom + reach * largest
    return Floor((slopes[0], slopes[1], float(level * centre[2] - centre[:2] @ slopes)), bounds, USUAL_SPREAD)


def robust_deviation(values: Floats) -> float:
    return float(1.48 * np.median(np.abs(values - np.median(values))))
