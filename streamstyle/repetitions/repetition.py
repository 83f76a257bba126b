"""A repetition: what the compiled frame loop hands to features and classifiers."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from streamstyle.alignment import PHASES
from streamstyle.compiled import Record, field, kernel
from streamstyle.pose.joints import JOINTS, Floats
from streamstyle.pose.sampling import HISTORY, TRANSITION_SAMPLES
from streamstyle.reference import TERMS

MIN_SAMPLES = 6
PHASE_STRIDE = 2  # matrices over the phases keep every second one; neighbours say the same
COLUMNS = PHASES // PHASE_STRIDE


class Stretch(Record):
    """Consecutive samples of a track, aligned to a reference."""

    first: int  # the number of its first sample
    count: int
    seconds: float
    path_cost: float  # as a share of a path through average cells; 0 for an action that loops
    phases: Floats = field("f8", HISTORY)  # of each sample, in repetitions


class Fit(Record):
    """A stretch against a 3D reference. Lengths are the reference's, from the centre of the trunk and legs."""

    camera: Floats = field("f8", 2, 3)  # from the reference's axes to the image's
    scale: float  # pixels for each unit of length
    paths: Floats = field("f8", JOINTS, TERMS, 2)  # the person's, in the image
    reference: Floats = field("f8", JOINTS, TERMS, 3)
    residual: Floats = field(
        "f8", JOINTS, TERMS, 3
    )  # their difference in the reference's axes; NaN if unseen


class Quality(Record):
    """How much a stretch is like the reference. `Gate` explains the first four."""

    correlation: float
    gain: float
    clarity: float
    misfit: float
    weight: float  # as evidence
    foot_lift: float
    unrest_before: float
    unrest_after: float
    detail: float  # the correlation in every term of the motion, which for a gait adds the second harmonic
    running: float  # above 0 if a gait is a run
    aspect: float  # of a gait's image: its scale across the body over that along it
    exchanged: float  # the share of a gait's samples whose legs were put in order


class Repetition(Record):
    track: int  # the engine's serial number
    model: int  # its place among the engine's alignments
    mirrored: bool  # the poses were mirrored to match the reference
    steady: bool  # it is a clear cycle that follows another of the same pace
    distorted: bool  # the aspects of the track's cycles so far are outside the gate's limits
    origin: float  # the time of the track's sample 0
    stretch: Stretch
    quality: Quality
    fit: Fit  # only with a 3D reference
    # The stretch's samples in pixels, after the TRANSITION_SAMPLES before them.
    poses: Floats = field("f4", TRANSITION_SAMPLES + HISTORY, JOINTS, 2)


Repetitions = NDArray[np.void]  # an array of Repetition records


def each(repetitions: Repetitions) -> Sequence[Repetition]:
    """The records, with their fields as attributes."""
    return cast(Sequence[Repetition], repetitions.view(np.recarray))


@kernel
def matched_sample(stretch: Stretch, cyclic: bool, column: int) -> int:
    """The place in the stretch of the sample that is aligned nearest to a column's phase."""
    wanted = column * PHASE_STRIDE / (PHASES if cyclic else PHASES - 1)
    nearest, least = 0, math.inf
    for sample in range(stretch.count):
        apart = stretch.phases[sample] - wanted
        apart = abs(apart - math.floor(apart + 0.5) if cyclic else apart)
        if apart < least:
            nearest, least = sample, apart
    return nearest
