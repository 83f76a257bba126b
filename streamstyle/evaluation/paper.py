"""The paper's experiments: each class's rate as eigenstyles are added, against Fisher's discriminant.

Each test clip is aligned once, and its repetitions are scored again for every set of training people. As in the
paper, the k-NN votes among single training tracks and the discriminant is cut midway between the class means.
The paper is handed clips cut to the action, so here alone a trial in which it was not found is left out.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamstyle.engine.engine import Engine
from streamstyle.errors import InputError
from streamstyle.evaluation.conditions import show
from streamstyle.evaluation.folds import people_by_class
from streamstyle.evaluation.metrics import shared_credit
from streamstyle.evaluation.trials import takes_of
from streamstyle.learning.examples import Example, Progress, no_progress
from streamstyle.learning.observations import (
    Observations,
    aligning_engine,
    main_repetitions,
    on_engines,
    summarise,
)
from streamstyle.learning.training import best_trainer
from streamstyle.model.model import Model
from streamstyle.pose.joints import Floats, Integers

MOST_EIGENSTYLES = 13
METHODS = (*(f"PCA, d' = {count}" for count in range(1, MOST_EIGENSTYLES + 1)), "FDA")


@dataclass(frozen=True)
class Rates:
    balanced_accuracy: float
    class_rates: dict[str, float]
    spread: tuple[float, float] | None  # the middle 90% of the balanced accuracies of the training sets drawn


@dataclass(frozen=True)
class Experiment:
    training: str
    pca: list[Rates]  # for d' = 1, 2, ...
    fda: Rates


@dataclass(frozen=True)
class Aligned:
    """Every example as training sees it, and through the test cameras."""

    model: Model
    examples: Sequence[Example]
    training: Observations
    testing: Observations

    @classmethod
    def of(
        cls,
        model: Model,
        examples: Sequence[Example],
        training: Observations,
        draws: int = 5,
        seed: int = 0,
        progress: Progress = no_progress,
    ) -> "Aligned":
        def align(engine: Engine, job: tuple[int, int]) -> Any:
            clip, _ = next(show(examples[job[0]].clip, *job, seed))
            return summarise(main_repetitions(engine, clip), model)

        jobs = takes_of(examples, np.arange(len(examples)), draws)
        takes = progress(
            on_engines(lambda: aligning_engine(model), align, jobs), "Aligning test clips", len(jobs)
        )
        return cls(
            model, examples, training, Observations.of_takes(list(takes), [job[0] for job in jobs], model)
        )

    def tally(self, trained_on: Integers, tested: Integers, seed: int = 0) -> Floats:
        """(classes, METHODS + 1): how many trials each method gets right, and last how many there are."""
        classifier = best_trainer(self.model, self.training.of(trained_on), self.examples, seed).fit(
            as_paper=MOST_EIGENSTYLES
        )
        examples, _, scored = self.testing.of(tested).score(
            classifier, [e.clip.tracker for e in self.examples]
        )
        labels = np.array([self.examples[index].label for index in examples], str)
        truth = labels[:, None] == np.array(classifier.classes)
        choices = (classifier.pca.first(count + 1) for count in range(MOST_EIGENSTYLES))
        votes = [pca.vote(scored.offsets, len(classifier.classes)) for pca in choices]
        scores = [*votes, scored.scores]
        credit = np.transpose([*(shared_credit(score, truth) for score in scores), np.ones(len(labels))])
        return np.array([credit[labels == label].sum(axis=0) for label in people_by_class(self.examples)])


def experiment_of(training: str, examples: Sequence[Example], tallies: Floats) -> Experiment:
    """tallies: one for each training set."""
    rates = tallies[..., :-1] / np.maximum(tallies[..., -1:], 1)
    classes, results = list(people_by_class(examples)), []
    for method in np.moveaxis(rates, 2, 0):
        low, high = np.quantile(method.mean(axis=1), [0.05, 0.95]).tolist()
        by_class = dict(zip(classes, method.mean(axis=0).tolist(), strict=True))
        results.append(Rates(float(method.mean()), by_class, (low, high) if len(rates) > 1 else None))
    return Experiment(training, results[:-1], results[-1])


def across_folds(
    aligned: Aligned, folds: Integers, seed: int = 0, progress: Progress = no_progress
) -> Experiment:
    tallies = [
        aligned.tally(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold), seed)
        for fold in progress(np.unique(folds), "Adding eigenstyles")
    ]
    return experiment_of("the other folds", aligned.examples, np.sum(tallies, axis=0, keepdims=True))


def draw_people(
    examples: Sequence[Example], count: int, repeats: int, seed: int = 0
) -> Iterator[tuple[Integers, Integers]]:
    """The examples of `count` people of each class, and those of everyone else."""
    people, persons = people_by_class(examples), [example.person for example in examples]
    labels = np.array([example.label for example in examples])
    for repeat in range(repeats):
        rng = np.random.default_rng([seed, repeat])
        chosen, trained = np.zeros((2, len(examples)), bool)
        for label, names in people.items():
            drawn = np.isin(persons, rng.permutation(names)[:count])
            chosen, trained = chosen | drawn, trained | (drawn & (labels == label))
        if lacking := sorted(people.keys() - set(labels[~chosen])):
            raise InputError(
                f"too few people: training on {count} of each class leaves nobody of {lacking[0]!r} to test"
            )
        yield np.flatnonzero(trained), np.flatnonzero(~chosen)


def with_few_people(
    aligned: Aligned, count: int = 2, repeats: int = 30, seed: int = 0, progress: Progress = no_progress
) -> Experiment:
    examples, tallies = aligned.examples, []
    for trained, tested in progress(
        draw_people(examples, count, repeats, seed), "Drawing training sets", repeats
    ):
        with suppress(InputError):  # the action was never found in one of the training people
            tallies.append(aligned.tally(trained, tested, seed))
    if not (tallies := [tally for tally in tallies if tally[:, -1].all()]):
        raise InputError(
            f"the action was found in too few people to train on {count} of each class and test the rest"
        )
    return experiment_of(
        f"{count} people of each class, drawn {len(tallies)} times", examples, np.array(tallies)
    )
