"""What a feature family is: a named way to turn repetitions into numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamstyle.pose.joints import Floats
from streamstyle.reference import Reference, basis_at
from streamstyle.repetitions.repetition import COLUMNS, Repetitions

# Gives (repetitions, features) in float32, with NaN for what was not seen.
Extractor = Callable[[Repetitions], Floats]
# Times the usual tracker error. Each tracker smooths away some of a cycle's second harmonic, and adds its jitter to
# the amplitude, which so gets next to no weight. It still shows when a motion is unlike any in training.
SECOND_HARMONIC_ERRORS = {"cos2": 1.5, "sin2": 1.5, "amplitude2": 10.0}


class Feature(NamedTuple):
    """What one feature stands for, in exports and explanations.

    A feature that belongs to certain phases has a `curve` over them, of unit length. The features of one `group`
    describe one quantity through the phases, and their curves are orthogonal.
    """

    name: str
    parts: tuple[str, ...]  # the joints or bone that it describes, or some property of the whole body
    aspect: str = "other"  # or "posture" or "range", for a feature without a curve
    curve: Floats | None = None
    group: str = ""
    tracker_error: float = 0.0  # by which another tracker's value may be off


@dataclass(frozen=True)
class Family:
    """Model files refer to a family by name, so one that changes its meaning must change its name."""

    name: str
    describe: Callable[[Reference], list[Feature]]
    extractor: Callable[[Reference], Extractor]
    # Gives (13, TERMS, 3): the change to every joint's path that one row of its features stands for.
    as_paths: Callable[[Floats, Reference], Floats] | None = None
    needs_3d: bool = True
    optional: bool = False  # training keeps it only if it helps; a model lists such families last


def path_features(parts: Sequence[str], reference: Reference, tracker_error: float) -> list[Feature]:
    """For each part, its path's TERMS coefficients and then two amplitudes, each on three axes."""
    waves = ("cos1", "sin1", "cos2", "sin2") if reference.cyclic else ("cos1", "cos2", "cos3", "cos4")
    curves = basis_at((np.arange(COLUMNS) + 0.5) / COLUMNS, reference.cyclic).T[1:] * np.sqrt(2 / COLUMNS)
    rows = [
        ("mean", "posture", None),
        *((wave, "", curve) for wave, curve in zip(waves, curves, strict=True)),
    ]
    rows += [("amplitude1", "range", None), ("amplitude2", "range", None)]
    errors = SECOND_HARMONIC_ERRORS if reference.cyclic else {}
    return [
        Feature(
            f"{part}.{row}.{axis}",
            (part,),
            aspect,
            curve,
            f"{part}.{axis}",
            errors.get(row, 1) * tracker_error,
        )
        for part in parts
        for row, aspect, curve in rows
        for axis in ("lateral", "vertical", "forward")
    ]
