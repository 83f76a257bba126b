"""Test clips shown to the serving engine, and what a consumer would have received of each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamstyle.engine.engine import Engine
from streamstyle.evaluation.conditions import BENCHMARK, Condition, show
from streamstyle.learning.examples import Example, Progress, no_progress
from streamstyle.learning.observations import on_engines
from streamstyle.messages import END, Estimate
from streamstyle.model.model import Model
from streamstyle.pose.cameras import View
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import Integers

SECONDS = (2, 3, 4, 6, 8, 12, 16, 24, 32)
Shares = dict[str, float] | None


class Answer(NamedTuple):
    """What a clip's main track has come to. With no evidence there are no shares."""

    fda: Shares = None
    pca: Shares = None
    label: str | None = None
    reason: str | None = "nobody_in_view"
    published: frozenset[str] = frozenset()  # every label that the track has carried
    tracks: int = 0  # in the clip so far


@dataclass(frozen=True)
class Trial:
    """One clip through one camera. `early` holds the answer at each of SECONDS."""

    index: int
    example: Example
    view: View | None
    answer: Answer
    early: tuple[Answer, ...] = ()


def answers_at(estimates: Iterable[Estimate], times: Sequence[float]) -> list[Answer]:
    """The answer of the track with the most repetitions at each of the times, and then at the end."""
    latest: dict[str, Estimate] = {}
    published: dict[str, set[str]] = {}

    def answer() -> Answer:
        if not latest:
            return Answer()
        main = max(latest.values(), key=lambda estimate: (estimate.repetitions, estimate.seq))
        pca = main.classifiers["pca"] if main.classifiers else None
        labels = frozenset(published.get(main.track, ()))
        return Answer(main.probability, pca, main.label, main.reason, labels, len(latest))

    answers: list[Answer] = []
    for estimate in estimates:
        while len(answers) < len(times) and estimate.t > times[len(answers)]:
            answers.append(answer())
        latest[estimate.track] = estimate
        if estimate.label:
            published.setdefault(estimate.track, set()).add(estimate.label)
    return answers + [answer()] * (len(times) + 1 - len(answers))


def watch(engine: Engine, clip: Clip, seconds: Sequence[float] = ()) -> list[Answer]:
    engine.push_clip("clip", clip)
    return answers_at(engine.feed("clip", END), [clip.times[0] + second + 1e-3 for second in seconds])


def takes_of(
    examples: Sequence[Example], chosen: Integers | NDArray[np.bool_], draws: int
) -> list[tuple[int, int]]:
    """(example, draw). A 2D clip has its own camera, so it is shown once."""
    indices = np.arange(len(examples))[chosen].tolist()
    return [(index, draw) for index in indices for draw in range(draws if examples[index].clip.is_3d else 1)]


def run_trials(
    examples: Sequence[Example],
    models: Sequence[Sequence[Model]],
    folds: Integers,
    conditions: Sequence[Condition] = (BENCHMARK,),
    draws: int = 5,
    seed: int = 0,
    progress: Progress = no_progress,
) -> dict[str, list[Trial]]:
    """Each condition's trials, by its name. Example i is judged by `models[folds[i]]`, or not at all if its
    fold is -1."""

    def attempt(engine: Engine, job: tuple[int, int]) -> dict[str, Trial]:
        index, draw = job
        example, trials = examples[index], {}
        possible = [condition for condition in conditions if example.clip.is_3d or not condition.needs_3d]
        for condition, (clip, view) in zip(
            possible, show(example.clip, index, draw, seed, possible), strict=True
        ):
            *early, answer = watch(engine, clip, SECONDS if condition is BENCHMARK else ())
            trials[condition.name] = Trial(
                index, example, view if example.clip.is_3d else None, answer, tuple(early)
            )
        return trials

    jobs = [takes_of(examples, folds == fold, draws) for fold in range(len(models))]
    results = chain.from_iterable(
        on_engines(partial(Engine, loaded), attempt, own) for loaded, own in zip(models, jobs, strict=True)
    )
    done = list(progress(results, "Testing", sum(map(len, jobs))))
    return {c.name: [trials[c.name] for trials in done if c.name in trials] for c in conditions}
