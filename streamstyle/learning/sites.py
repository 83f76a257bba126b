"""The tracks of a site, gathered for calibration from labelled clips or from streams of anybody."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streamstyle.errors import InputError
from streamstyle.learning.calibration import Site
from streamstyle.learning.examples import Example, Progress, no_progress
from streamstyle.learning.observations import Observations, aligning_engine, observe, summarise
from streamstyle.messages import Frame
from streamstyle.model.model import Model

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
    observations = observe(examples, model, other_trackers=False, progress=progress)
    return Site(
        observations, np.unique([example.person for example in examples], return_inverse=True)[1], labels
    )


def site_of_streams(frames: Iterable[tuple[str, Frame]], model: Model) -> Site:
    """Every track in which the action is found, each taken for a different person."""
    engine, tracks = aligning_engine(model), dict[tuple[str, str], Any]()

    def collect() -> None:
        for key, repetitions in engine.take_repetitions().items():
            rows = summarise(repetitions, model)
            tracks[key] = np.concatenate([tracks.get(key, rows[:0]), rows])[:MAX_TRACK_REPETITIONS]

    for count, (source, frame) in enumerate(frames, 1):
        engine.push(source, frame)
        if count % BATCH_FRAMES == 0:
            engine.flush()
            collect()
            if len(tracks) >= MAX_TRACKS:
                break
    engine.close()
    collect()
    return Site(Observations.of_takes([*tracks.values()], range(len(tracks)), model), np.arange(len(tracks)))
