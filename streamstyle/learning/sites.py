"""The tracks of a site, gathered for calibration from labelled clips or from streams of anybody."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import mode
from typing import Any

import numpy as np

from streamstyle.classifiers.classifier import Classifier, Scored
from streamstyle.classifiers.evidence import Evidence
from streamstyle.errors import InputError
from streamstyle.formats.labels import TrackLabels
from streamstyle.learning.examples import Example, Progress, no_progress
from streamstyle.learning.fitting import numbered
from streamstyle.learning.observations import Observations, aligning_engine, observe, summarise
from streamstyle.messages import Estimate, Frame
from streamstyle.model.model import Model
from streamstyle.pose.joints import Integers
from streamstyle.pose.skeletons import tracker_of

UNLABELLED = -1
BATCH_FRAMES = 512
MAX_TRACKS = 2000  # of a source: more would not move the mean, and a recording may be longer than memory
MAX_TRACK_REPETITIONS = 32


@dataclass(frozen=True)
class Site:
    """`people` and `labels` have an entry for each example of `observations`. A label indexes the model's classes,
    or is UNLABELLED for someone who shows only the floor."""

    observations: Observations
    people: Integers
    tracker: str | None
    labels: Integers | None = None

    def score(self, classifier: Classifier) -> tuple[Integers, Evidence, Scored]:
        return self.observations.score(classifier, [self.tracker] * len(self.people))

    def of(self, examples: Integers) -> "Site":
        return replace(self, observations=self.observations.of(examples))


def class_numbers(examples: Sequence[Example], model: Model) -> Integers:
    """The place of each example's label among the model's classes."""
    if unknown := sorted({example.label for example in examples} - set(model.classes)):
        raise InputError(
            f"the label {unknown[0]!r} is not among the model's classes, {', '.join(model.classes)}"
        )
    return np.array([model.classes.index(example.label) for example in examples], int)


def site_of_examples(
    examples: Sequence[Example], model: Model, labelled: bool = True, progress: Progress = no_progress
) -> Site:
    """The main track of each clip. 3D clips are filmed from all round."""
    labels = class_numbers(examples, model) if labelled else None
    tracker = mode([example.clip.tracker for example in examples] or [None])
    return Site(
        observe(examples, model, progress=progress), numbered([e.person for e in examples]), tracker, labels
    )


@dataclass
class Walk:
    """A track in which the action was found."""

    source: str
    track: str
    start: float
    tracker: str | None
    rows: Any = field(repr=False)  # from `summarise`


def find_walks(frames: Iterable[tuple[str, Frame]], model: Model) -> list[Walk]:
    engine, walks = aligning_engine(model), dict[str, list[Walk]]()
    trackers: dict[str, str | None] = {}
    unfinished: dict[tuple[str, str], Any] = {}

    def collect(estimates: list[Estimate]) -> None:
        for key, repetitions in engine.take_repetitions().items():
            rows = summarise(repetitions, model)
            unfinished[key] = np.concatenate([unfinished.get(key, rows[:0]), rows])[:MAX_TRACK_REPETITIONS]
        for estimate in estimates:
            source, track = key = estimate.source, estimate.track
            if estimate.final and key in unfinished:
                walk = Walk(source, track, estimate.start or 0.0, trackers[source], unfinished.pop(key))
                walks.setdefault(source, []).append(walk)

    for count, (source, frame) in enumerate(frames, 1):
        if len(walks.get(source, ())) < MAX_TRACKS:
            engine.push(source, frame)
            if frame.joints and source not in walks:
                trackers[source] = tracker_of(frame.skeleton, frame.tracker)
        if count % BATCH_FRAMES == 0:
            collect(engine.flush())
    collect(engine.close())
    return [walk for own in walks.values() for walk in own]


def site_of_walks(walks: Sequence[Walk], model: Model, labels: TrackLabels | None = None) -> Site:
    """Each walk is taken for a different person, unless the labels name them."""
    observations = Observations.of_takes([walk.rows for walk in walks], range(len(walks)), model)
    tracker = mode([walk.tracker for walk in walks] or [None])
    if labels is None:
        return Site(observations, np.arange(len(walks)), tracker)
    found = [labels.find(walk.source, walk.track, walk.start) for walk in walks]
    people = [f"/{row.person}" if row and row.person else str(place) for place, row in enumerate(found)]
    numbers = [model.classes.index(row.label) if row else UNLABELLED for row in found]
    return Site(observations, numbered(people), tracker, np.array(numbers, int))
