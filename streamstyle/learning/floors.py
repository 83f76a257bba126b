"""Learning a fixed camera's floor from the people who walked on it, and how stature tells their classes apart."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from streamstyle.classifiers.stature import Floor
from streamstyle.errors import InputError
from streamstyle.learning.samples import LASTING_DOUBT, MIN_PEOPLE, Sample
from streamstyle.learning.sites import Site
from streamstyle.pose.joints import Floats, Integers

USUAL_SPREAD = 0.055  # of stature within a class: 4% between people, and the tracker's error
STEP_NOISE = 0.015  # of stature between one person's cycles
# What the plane's slopes are taken to be where people show too little of the floor. Down the picture it is a
# person's height over the camera's.
SLOPES, SLOPE_DOUBTS = np.array([0.0, 0.4]), np.array([0.1, 0.4])
ROBUST_SCALE = 1.5
# How far beyond the people seen the plane is trusted: sideways and down in heights, and as a share of their size.
SIDE_MARGIN, DEPTH_MARGIN, SIZE_MARGIN = 1.0, 0.25, 0.3
SEX_DIFFERENCE, DIFFERENCE_DOUBT = -0.09, 0.025  # women's stature less men's
MIN_DIFFERENCE = 0.02
MIN_STATURE_SPREAD, MAX_STATURE_SPREAD = 0.02, 0.15  # over all classes; real adults have about 0.06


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


def take_statures(site: Site, floor: Floor) -> Floats:
    """Each take's median. NaN if it has none."""
    observations = site.observations
    statures = np.array([floor.stature(*footing) for footing in observations.rows["footing"].tolist()])
    takes = np.split(statures, observations.last + 1)[:-1]
    return np.array([np.median(seen) if len(seen := own[np.isfinite(own)]) else np.nan for own in takes])


def find_floor(site: Site) -> Floor:
    """The floor of a typical walker, from everybody. Raises InputError with the reason if there is none."""
    footings, takes = site.observations.rows["footing"].astype(float), site.observations.take
    seen = np.isfinite(footings).all(axis=1)
    if len(set(takes[seen])) < MIN_PEOPLE:
        raise InputError("too few people show their shoulders and ankles")
    floor = fit_floor(footings[seen], np.unique(takes[seen], return_inverse=True)[1])
    statures = take_statures(site, floor)
    spread = robust_deviation(statures[np.isfinite(statures)])
    if not spread <= MAX_STATURE_SPREAD:
        raise InputError(
            f"heights at one place differ by {spread:.0%}, so the floor fits poorly: the camera must be fixed and"
            " the floor flat"
        )
    return replace(floor, spread=math.sqrt(max(spread**2 - SEX_DIFFERENCE**2 / 4, USUAL_SPREAD**2)))


def fit_stature(floor: Floor, site: Site, mix: Mapping[str, float] | None, classes: tuple[str, ...]) -> Floor:
    """The floor of the classes' midpoint, with their difference if stature shows one."""
    statures = take_statures(site, floor)
    usable = (floor.shortest <= statures) & (statures <= floor.tallest)
    statures, sample = (
        statures[usable],
        Sample.of(site, site.observations.take_examples[usable], mix, classes),
    )
    is_sex = classes == ("female", "male")
    if len(classes) > 2 or not (is_sex or sample.is_labelled) or statures.std() < MIN_STATURE_SPREAD:
        return floor
    # In these units the difference is the scale of the votes, and the midpoint their offset.
    votes = 0.5 + np.outer(statures, [1, -1])
    expected = SEX_DIFFERENCE * is_sex
    if not sample.is_labelled:  # where heights scatter less than usual, the classes cannot be as far apart
        expected *= min(sample.stretch(votes / expected, USUAL_SPREAD / -expected), 1) ** 2
    found = sample.measure(votes, USUAL_SPREAD, expected, DIFFERENCE_DOUBT)
    if abs(found.scale) < max(MIN_DIFFERENCE, found.scale_doubt):
        return floor
    x, y, level = (np.array(floor.plane) * math.exp(found.offset[0])).tolist()
    spread = max(found.spread, USUAL_SPREAD)  # the floor fits other people less well than these
    doubt = math.hypot(math.sqrt(found.noise) / spread, LASTING_DOUBT)
    return Floor(
        (x, y, level), floor.bounds, spread, found.scale, found.scale_doubt / abs(found.scale), doubt
    )
