"""Recordings of simulated walkers."""

import heapq
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import cycle
from pathlib import Path

import numpy as np

from streamstyle.formats.reading import clip_frames
from streamstyle.formats.recording import RecordingWriter
from streamstyle.model.file import load_model
from streamstyle.model.model import Model
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip

SPACING = 190  # pixels between the people of one scene
ROW = 40  # people, before the next row begins


def simulate_scene(
    model: Model, views: Sequence[View], classes: Sequence[str], seconds: float, first_seed: int
) -> Clip:
    """A walker for each view, side by side in one picture, without ids."""
    people = []
    for place, view in enumerate(views):
        walker = film(simulate_walker(model, classes[place], seconds, seed=first_seed + place), view)
        people.append(walker.joints + SPACING * np.array([place % ROW, place // ROW * 2.5]))
    return Clip(
        np.repeat(walker.times, len(views)), np.stack(people, axis=1).reshape(-1, *people[0].shape[1:])
    )


def write_scenes(path: Path, scenes: Mapping[str, Sequence[View]], seconds: float) -> dict[str, list[str]]:
    """A recording of all the scenes at once, each as a source. Returns the classes that were drawn in each."""
    model, streams, walkers = load_model("walk-resection"), [], 0
    turns, drawn_as = cycle(model.classes), {}
    for source, views in scenes.items():
        drawn_as[source] = [next(turns) for _ in views]
        clip = simulate_scene(model, views, drawn_as[source], seconds, walkers)
        streams.append([(source, frame) for frame in clip_frames(clip)])
        walkers += len(views)
    with closing(RecordingWriter(path)) as recording:
        recording.write(list(heapq.merge(*streams, key=lambda pair: pair[1].t or 0.0)))
    return drawn_as
