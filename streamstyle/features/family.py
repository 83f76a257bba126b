"""What a feature family is: a named way to turn repetitions into numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from streamstyle.pose.joints import Floats
from streamstyle.reference import Reference
from streamstyle.repetitions.repetition import Repetitions

# Gives (repetitions, features) in float32, with NaN for what was not seen.
Extractor = Callable[[Repetitions], Floats]


class Feature(NamedTuple):
    """What one feature stands for, in exports and explanations.

    A feature that belongs to certain phases has a `curve` over them, of unit length. The features of one `group`
    describe one quantity through the phases, and their curves are orthogonal.
    """

    name: str
    parts: tuple[str, ...]  # the joints that it describes, or some property of the whole body
    aspect: str = "other"  # or "posture" or "range", for a feature without a curve
    curve: Floats | None = None
    group: str = ""


@dataclass(frozen=True)
class Family:
    """Model files refer to a family by name, so one that changes its meaning must change its name."""

    name: str
    describe: Callable[[Reference], list[Feature]]
    extractor: Callable[[Reference], Extractor]
    needs_3d: bool = True
    tracker_error: float = 0.0  # by which two video trackers' values differ on one walk
