"""The tracks of a site, gathered for calibration from labelled clips or from streams of anybody."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from streamstyle.engine.engine import Engine
from streamstyle.engine.state import LOG_RAW
from streamstyle.errors import InputError
from streamstyle.learning.calibration import Site
from streamstyle.learning.examples import Example, Progress, no_progress
from streamstyle.learning.observations import Observations, observe
from streamstyle.learning.training import CAMERAS
from streamstyle.messages import Frame
from streamstyle.model.model import Model
from streamstyle.pose.joints import Floats

BATCH_FRAMES = 512
MAX_TRACKS = 2000  # more would not move the mean, and a recording may be longer than memory
MAX_TRACK_REPETITIONS = 32


def site_of_examples(
    examples: Sequence[Example], model: Model, labelled: bool = True, progress: Progress = no_progress
) -> Site:
    """The main track of each clip. 3D clips are filmed from all round."""
    labels = None
    if labelled:
        if unknown := sorted({example.label for example in examples} - set(model.classes)):
            raise InputError(
                f"the label {unknown[0]!r} is not one of {model.name}'s classes ({', '.join(model.classes)})"
            )
        labels = np.array([model.classes.index(example.label) for example in examples], int)
    observations = observe(examples, model, CAMERAS[model.measure], other_trackers=False, progress=progress)
    return Site(
        observations, np.unique([example.person for example in examples], return_inverse=True)[1], labels
    )


def site_of_streams(frames: Iterable[tuple[str, Frame]], model: Model) -> Site:
    """Every track in which the action is found, each taken for a different person."""
    engine = Engine([replace(model, classifier=None, styles=None)], rate=1e-3, keep_repetitions=True)
    tracks: dict[tuple[str, str], list[Floats]] = {}

    def collect() -> None:
        for repetition in engine.repetitions:
            rows = tracks.setdefault((repetition.source, repetition.track), [])
            if len(rows) < MAX_TRACK_REPETITIONS:
                rows.append(repetition.row)
        engine.repetitions.clear()

    for count, (source, frame) in enumerate(frames, 1):
        engine.push(source, frame)
        if count % BATCH_FRAMES == 0:
            engine.flush()
            collect()
            if len(tracks) >= MAX_TRACKS:
                break
    engine.close()
    collect()
    owners = np.repeat(np.arange(len(tracks)), list(map(len, tracks.values())))
    rows = np.array([row for own in tracks.values() for row in own] or np.empty((0, LOG_RAW)), np.float32)
    return Site(Observations(rows, owners, owners), np.arange(len(tracks)))
