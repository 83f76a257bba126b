"""Training clips shown to the serving engine, and the repetitions that it finds in them."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from streamstyle.engine import state
from streamstyle.engine.engine import Engine
from streamstyle.learning.examples import Example, Progress, no_progress
from streamstyle.learning.trackers import TRAINING_TRACKERS, as_another_tracker
from streamstyle.measures.residuals import WHOLE_BODY_FEATURES
from streamstyle.model.model import Model
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import ANKLE, HEAD, SHOULDER, Floats, Integers

Job = TypeVar("Job")
Result = TypeVar("Result")

NOISE = 0.003  # of the head-to-ankle distance; the jitter of a good tracker
TRACKER_BIAS = 0.003  # standing lengths by which two video trackers' path coefficients differ on one walk
HEAD_OVER_SHOULDER = 1.18  # their distances from the ankle
MIN_FILMED_SECONDS = 40.0  # short clips get more cameras, up to MAX_EXTRA times as many
MAX_EXTRA = 3
JOBS_AT_ONCE = 16


def body_height(joints: Floats) -> float:
    """The median head-to-ankle distance in a 2D clip, judged from the shoulders if it has no head."""
    ankles = (joints[:, ANKLE] + joints[:, ANKLE + 1]) / 2
    for top, factor in ((joints[:, HEAD], 1.0), (joints[:, SHOULDER], HEAD_OVER_SHOULDER)):
        distances = np.hypot(*(top - ankles).T)
        if np.isfinite(distances).any():
            return factor * float(np.median(distances[np.isfinite(distances)]))
    return 0.0


def with_noise(clip: Clip, rng: np.random.Generator, share: float = NOISE) -> Clip:
    noise = rng.standard_normal(clip.joints.shape, np.float32) * np.float32(share * body_height(clip.joints))
    return replace(clip, joints=clip.joints + noise)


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


@dataclass(frozen=True)
class Observations:
    """A row for each repetition. The rows of one showing (one clip through one camera) are adjacent, in order."""

    rows: Floats  # as the engine logs them
    showing: Integers
    example: Integers

    @property
    def features(self) -> Floats:
        return self.rows[:, state.LOG_RAW :]

    def measured(self, name: str) -> Floats:
        return self.rows[:, state.LOGGED.index(name)]

    def of(self, examples: Sequence[int] | Integers) -> "Observations":
        kept = np.isin(self.example, examples)
        return Observations(self.rows[kept], self.showing[kept], self.example[kept])


def main_repetitions(engine: Engine, clip: Clip) -> list[Floats]:
    """The log rows of the track that repeats the action most: the clip's label is that person's."""
    engine.classify(clip)
    found, engine.repetitions = engine.repetitions, []
    main = Counter(repetition.track for repetition in found).most_common(1)
    return [repetition.row for repetition in found if repetition.track == main[0][0]]


def training_view(clip: Clip, camera: int, cameras: int, altered: bool, rng: np.random.Generator) -> Clip:
    """A 3D clip from one of several cameras spread around it; a 2D clip as it is."""
    if not clip.is_3d:
        return clip
    if altered:
        clip = as_another_tracker(clip, rng, TRAINING_TRACKERS)
    view = replace(View.random(rng), azimuth=360 * (camera + rng.uniform()) / cameras)
    return with_noise(film(clip, view), rng)


def observe(
    examples: Sequence[Example],
    model: Model,
    cameras: int = 8,
    other_trackers: bool = True,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Observations:
    """Align every example to the model's reference. A 2D clip is shown once, as it is.

    A 3D clip is shown through `cameras` random cameras spread around it, and with `other_trackers` every second
    one sees its joints as some other tracker would place them.
    """

    def count(clip: Clip) -> int:
        extra = MIN_FILMED_SECONDS / max(float(np.ptp(clip.times)) * cameras, 1.0)
        return cameras * int(np.clip(np.ceil(extra), 1, MAX_EXTRA)) if clip.is_3d else 1

    def show(engine: Engine, job: tuple[int, int, int]) -> list[Floats]:
        index, camera, total = job
        clip, rng = examples[index].clip, np.random.default_rng([seed, index, camera])
        altered = clip.is_3d and other_trackers and (camera + index) % 2
        rows = main_repetitions(engine, training_view(clip, camera, total, bool(altered), rng))
        if altered and rows and model.measure == "resection":
            bias = rng.normal(0, TRACKER_BIAS, len(rows[0]) - state.LOG_RAW - WHOLE_BODY_FEATURES)
            for row in rows:
                paths = row[state.LOG_RAW : -WHOLE_BODY_FEATURES]
                paths += bias * (paths != 0)  # symmetry makes some features zero for everyone
        return rows

    counts = [count(example.clip) for example in examples]
    jobs = [(index, camera, total) for index, total in enumerate(counts) for camera in range(total)]
    bare = replace(model, classifier=None, styles=None)
    results = on_engines(lambda: Engine([bare], rate=1e-3, keep_repetitions=True), show, jobs)
    found = list(progress(results, "Aligning clips", len(jobs)))
    showing = np.repeat(np.arange(len(jobs)), [len(rows) for rows in found])
    rows = np.array([row for rows in found for row in rows] or np.empty((0, state.LOG_RAW)), np.float32)
    return Observations(rows, showing, np.array([job[0] for job in jobs], int)[showing])
