"""Training clips shown to the serving engine, and the repetitions that it finds in them."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamstyle.classifiers.classifier import Classifier, Scored
from streamstyle.classifiers.evidence import Evidence, running_evidence
from streamstyle.classifiers.stature import footings
from streamstyle.engine.engine import Engine
from streamstyle.features.circumstances import side_on
from streamstyle.learning.augmentation import training_view
from streamstyle.learning.examples import Example, Progress, no_progress
from streamstyle.measures import MEASURES
from streamstyle.model.model import Model
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import JOINTS, Floats, Integers
from streamstyle.reference import TERMS
from streamstyle.repetitions.repetition import Repetition, Repetitions

Job = TypeVar("Job")
Result = TypeVar("Result")

MIN_FILMED_SECONDS = 40.0  # short clips get more cameras, up to MAX_EXTRA times as many
MAX_EXTRA = 3
JOBS_AT_ONCE = 16


def on_engines(
    make_engine: Callable[[], Engine], work: Callable[[Engine, Job], Result], jobs: Sequence[Job]
) -> Iterator[Result]:
    """`work` for each job, in order, on every core. The kernels release the GIL."""
    make_engine()  # compile once, before the threads would each try
    local = threading.local()

    def run(start: int) -> list[Result]:
        if not hasattr(local, "engine"):
            local.engine = make_engine()
        return [work(local.engine, job) for job in jobs[start : start + JOBS_AT_ONCE]]

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        for results in pool.map(run, range(0, len(jobs), JOBS_AT_ONCE)):
            yield from results
    finally:
        pool.shutdown(cancel_futures=True)


def aligning_engine(model: Model) -> Engine:
    """An engine that only finds the model's repetitions, and keeps them."""
    return Engine([replace(model, classifier=None, styles=None)], rate=1e-3, keep_repetitions=True)


def main_repetitions(engine: Engine, clip: Clip) -> Repetitions:
    """Those of the track that repeats the action most: the clip's label is that person's."""
    engine.classify(clip)
    return max(engine.take_repetitions().values(), key=len, default=Repetition.zeros(0))


def summarise(repetitions: Repetitions, model: Model) -> Any:
    """A record for each repetition, with only what training needs of it."""
    features, fit = model.feature_set.extract(repetitions), repetitions["fit"]
    kinds = [
        ("features", "f4", features.shape[1:]),
        ("weight", "f4"),
        ("seconds", "f4"),
        ("view", "f4"),
        ("steady", "?"),
        ("footing", "f4", (3,)),
    ]
    rows = np.empty(len(features), [*kinds, ("camera", "f4", (2, 3)), ("residual", "f4", (JOINTS, TERMS, 3))])
    rows["features"], rows["camera"], rows["residual"] = features, fit["camera"], fit["residual"]
    rows["weight"], rows["seconds"] = repetitions["quality"]["weight"], repetitions["stretch"]["seconds"]
    rows["view"], rows["steady"] = side_on(repetitions), repetitions["steady"]
    rows["footing"] = footings(repetitions)
    return rows


@dataclass(frozen=True)
class Observations:
    """A row for each repetition. The rows of one *take* (one clip through one camera) are adjacent, in order."""

    rows: Any  # from `summarise`
    take: Integers
    example: Integers

    @classmethod
    def of_takes(cls, takes: Sequence[Any], examples: Sequence[int], model: Model) -> "Observations":
        """From each take's rows and example."""
        take = np.repeat(np.arange(len(takes)), [len(rows) for rows in takes])
        rows = np.concatenate([summarise(Repetition.zeros(0), model), *takes])
        return cls(rows, take, np.array(examples, int)[take])

    @property
    def last(self) -> Integers:
        """The last row of each take."""
        return np.flatnonzero(np.diff(self.take, append=-1))

    @property
    def take_examples(self) -> Integers:
        """The example of each take."""
        return self.example[self.last]

    def features(self, count: int) -> Floats:
        """The first so many; optional families come last."""
        return np.asarray(self.rows["features"][:, :count])

    def by_take(self, values: Floats) -> Floats:
        """The sum of each take's rows."""
        return np.diff(np.cumsum(values)[self.last], prepend=0)

    def of(self, examples: Sequence[int] | Integers) -> "Observations":
        return self.where(np.isin(self.example, examples))

    def where(self, chosen: NDArray[np.bool_]) -> "Observations":
        kept = np.flatnonzero(chosen)
        return Observations(self.rows.take(kept), self.take[kept], self.example[kept])

    def evidence(self, features: Floats) -> Evidence:
        """Each take's evidence after each of its repetitions, given a row of features for each."""
        return running_evidence(self.take, features, self.rows["view"], self.rows["weight"])

    def score(
        self, classifier: Classifier, trackers: Sequence[str | None]
    ) -> tuple[Integers, Evidence, Scored]:
        """Each take's example, evidence and scores, as the engine would have them after its last repetition.
        `trackers` names each example's."""
        evidence = self.evidence(classifier.space.apply(self.features(len(classifier.space.centre)))).rows(
            self.last
        )
        examples = self.take_examples
        return examples, evidence, classifier.score(evidence, [trackers[example] for example in examples])


def observe(
    examples: Sequence[Example],
    model: Model,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Observations:
    """Align every example to the model's reference. A 2D clip is shown once, as it is, and a 3D clip through random
    cameras spread around it."""
    cameras = MEASURES[model.measure].training_views

    def count(clip: Clip) -> int:
        extra = MIN_FILMED_SECONDS / max(float(np.ptp(clip.times)) * cameras, 1.0)
        return cameras * int(np.clip(np.ceil(extra), 1, MAX_EXTRA)) if clip.is_3d else 1

    def show(engine: Engine, job: tuple[int, int, int]) -> Any:
        index, camera, total = job
        clip, rng = examples[index].clip, np.random.default_rng([seed, index, camera])
        return summarise(main_repetitions(engine, training_view(clip, camera, total, rng)), model)

    counts = [count(example.clip) for example in examples]
    jobs = [(index, camera, total) for index, total in enumerate(counts) for camera in range(total)]
    takes = progress(on_engines(lambda: aligning_engine(model), show, jobs), "Aligning clips", len(jobs))
    return Observations.of_takes(list(takes), [job[0] for job in jobs], model)
