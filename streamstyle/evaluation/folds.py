"""Who is held out from which model."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from streamstyle.errors import InputError
from streamstyle.learning.examples import Example, Progress, no_progress
from streamstyle.learning.fitting import MIN_PEOPLE, assign_folds, check_classes, numbered
from streamstyle.learning.observations import Observations
from streamstyle.learning.training import fit_model
from streamstyle.model.model import Model
from streamstyle.pose.joints import Integers

MAX_FITS_AT_ONCE = 4  # each holds a copy of the training features


def people_by_class(examples: Sequence[Example]) -> dict[str, list[str]]:
    people: dict[str, list[str]] = {}
    for label, person in sorted({(example.label, example.person) for example in examples}):
        people.setdefault(label, []).append(person)
    return people


def split_people(examples: Sequence[Example], folds: int = 5, seed: int = 0) -> Integers:
    """Each example's fold. No person is in two, and each class is spread over them evenly."""
    people = people_by_class(examples)
    if len(people) > 1 and min(map(len, people.values())) <= MIN_PEOPLE:
        label = min(people, key=lambda label: len(people[label]))
        raise InputError(
            f"too few people: the class {label!r} has {len(people[label])}, and cross-validation needs"
            f" {MIN_PEOPLE + 1} of each class, to train on {MIN_PEOPLE} while another is held out"
        )
    check_classes(examples)
    persons, labels = numbered([e.person for e in examples]), numbered([e.label for e in examples])
    return assign_folds(persons, labels, folds, np.random.default_rng(seed))


def split_sites(examples: Sequence[Example]) -> Integers:
    """Each example's fold, which is its site."""
    folds = numbered([example.site for example in examples])
    if not folds.any():
        raise InputError("leaving out sites needs two or more: give the manifests a site column")
    for site in sorted({example.site for example in examples}):
        check_classes(
            [example for example in examples if example.site != site], f" outside the site {site!r}"
        )
    return folds


def shuffle_labels(examples: Sequence[Example], seed: int = 0) -> list[Example]:
    """Each site's labels dealt out afresh. A person's clips of one class still share a label, so a model that could
    recognise a test person would still beat chance: that is the leak which this is meant to show."""
    dealt: dict[tuple[str, str], str] = {}
    for site in sorted({example.site for example in examples}):
        cells = sorted({(example.person, example.label) for example in examples if example.site == site})
        order = np.random.default_rng([seed, len(cells)]).permutation(len(cells))
        dealt |= {cell: cells[other][1] for cell, other in zip(cells, order, strict=True)}
    return [replace(example, label=dealt[example.person, example.label]) for example in examples]


def fit_folds(
    model: Model,
    observations: Observations,
    examples: Sequence[Example],
    folds: Integers,
    seed: int = 0,
    progress: Progress = no_progress,
) -> list[Model]:
    """For each fold, a model whose every weight and setting comes from the other folds."""

    def fit(fold: int) -> Model:
        try:
            return fit_model(model, observations.of(np.flatnonzero(folds != fold)), examples, seed)
        except InputError as error:
            raise InputError(f"with fold {fold + 1} of {count} held out: {error}") from error

    count = int(folds.max()) + 1
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_FITS_AT_ONCE)) as pool:
        return list(progress(pool.map(fit, range(count)), "Fitting folds", count))
