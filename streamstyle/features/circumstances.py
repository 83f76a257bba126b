"""How long a repetition took, and from where it was seen."""

import numpy as np

from streamstyle.compiled import entry
from streamstyle.features.family import Family, Feature
from streamstyle.pose.joints import Floats
from streamstyle.repetitions.repetition import Repetitions

VIEW_TERMS = 5
CAMERA_ANGLE = "camera angle"


def log_seconds(repetitions: Repetitions) -> Floats:
    return np.asarray(np.log(repetitions["stretch"]["seconds"], dtype=np.float32)[:, None])


@entry
def _fill_view_terms(repetitions: Repetitions, terms: Floats) -> None:
    for row in range(len(repetitions)):
        camera = repetitions[row].fit.camera
        x = camera[0, 1] * camera[1, 2] - camera[0, 2] * camera[1, 1]
        y = camera[0, 2] * camera[1, 0] - camera[0, 0] * camera[1, 2]
        z = camera[0, 0] * camera[1, 1] - camera[0, 1] * camera[1, 0]
        for term, value in enumerate((x * x, y * y, y * z, abs(x * y), abs(x * z))):
            terms[row, term] = value


def view_terms(repetitions: Repetitions) -> Floats:
    """Products of the line of sight's components, which are the same from the person's left and right."""
    terms = np.empty((len(repetitions), VIEW_TERMS), np.float32)
    _fill_view_terms(repetitions, terms)
    return terms


def side_on(repetitions: Repetitions) -> Floats:
    """The first view term: 0 from the front or back, 1 from the side. It is 0 against a 2D reference."""
    return view_terms(repetitions)[:, 0]


DURATION = Family(
    "duration", lambda _: [Feature("log_seconds", ("duration",))], lambda _: log_seconds, needs_3d=False
)
VIEW = Family(
    "view",
    lambda _: [Feature(f"view{term + 1}", (CAMERA_ANGLE,)) for term in range(VIEW_TERMS)],
    lambda _: view_terms,
)
