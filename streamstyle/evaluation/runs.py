"""The two kinds of evaluation: cross-validation by site or by person, and a given model on given clips."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamstyle.engine.engine import Engine
from streamstyle.errors import InputError
from streamstyle.evaluation import paper
from streamstyle.evaluation.conditions import BENCHMARK, SWEEPS, Condition
from streamstyle.evaluation.folds import fit_folds, people_by_class, shuffle_labels, split_people, split_sites
from streamstyle.evaluation.results import Evaluation, Protocol, gather
from streamstyle.evaluation.trials import run_trials
from streamstyle.learning.examples import Example, Progress, no_progress
from streamstyle.learning.training import observe_for_training
from streamstyle.model.model import Model

FEW_PEOPLE = 10  # of a class
MOSTLY_ANSWERED = 0.9


@dataclass(frozen=True)
class Settings:
    """The defaults are the walking benchmark."""

    hold_out: str | None = None  # "sites" or "people"; by default sites, if there are several
    folds: int = 5  # of people
    draws: int = 5
    seed: int = 0
    sweeps: tuple[str, ...] = ()  # keys of SWEEPS
    shuffled: bool = False
    paper: bool = False
    train_people: int = 2  # of each class, in the paper's experiment
    repeats: int = 30  # of that experiment

    def holds_out_sites(self, examples: Sequence[Example]) -> bool:
        return self.hold_out == "sites" if self.hold_out else len({example.site for example in examples}) > 1

    @property
    def conditions(self) -> list[Condition]:
        return [
            BENCHMARK,
            *(condition for sweep in dict.fromkeys(self.sweeps) for condition in SWEEPS[sweep]),
        ]


DEFAULTS = Settings()


def describe(
    examples: Sequence[Example], model: Model, settings: Settings, name: str | None, folds: int | None
) -> Protocol:
    draws = settings.draws if any(example.clip.is_3d for example in examples) else 0
    people = {label: len(names) for label, names in people_by_class(examples).items()}
    return Protocol(
        model.action,
        model.measure,
        name,
        folds,
        draws,
        settings.seed,
        settings.shuffled,
        len(examples),
        people,
        len({example.site for example in examples}),
        None if folds is None else "sites" if settings.holds_out_sites(examples) else "people",
    )


def repeated_clips(examples: Sequence[Example]) -> tuple[str, str] | None:
    """Two clips that hold the same motion under different people's names."""
    first: dict[bytes, Example] = {}
    for example in examples:
        other = first.setdefault(hashlib.sha256(example.clip.joints.tobytes()).digest(), example)
        if other.person != example.person:
            return other.name, example.name
    return None


def caveats(found: Evaluation, examples: Sequence[Example], settings: Settings) -> list[str]:
    """What a reader must know before trusting the figures."""
    notes, people = [], found.protocol.people
    if found.protocol.held_out == "people":
        notes.append("Each test person's site was in training, so these figures say nothing of a new site.")
    if settings.shuffled:
        notes.append("The labels were shuffled among the people, so the figures should be those of chance.")
    if len(people) < len(found.classes):
        notes.append("Not every class of the model is in these clips, so calibration cannot be measured.")
    elif found.overall.interval[0] <= 1 / len(people) and not settings.shuffled:
        notes.append(f"The interval reaches down to chance, which is {1 / len(people):.2f}.")
    if min(people.values()) < FEW_PEOPLE:
        notes.append(f"A class has fewer than {FEW_PEOPLE} people: read the interval, not the single figure.")
    if found.overall.answered < MOSTLY_ANSWERED:
        notes.append(
            f"{1 - found.overall.answered:.0%} of the trials got no probability at all, and count as wrong."
            " The reasons for not deciding say why."
        )
    if twins := repeated_clips(examples):
        notes.append(
            f"{twins[0]!r} and {twins[1]!r} hold the same motion but name different people. Copies can fall on"
            " both sides of a split, and flatter every figure."
        )
    if settings.sweeps and not all(example.clip.is_3d for example in examples):
        notes.append(
            "Other views and other trackers can be simulated only from 3D clips; 2D ones are left out there."
        )
    return notes


def cross_validate(
    examples: Sequence[Example], model: Model, settings: Settings = DEFAULTS, progress: Progress = no_progress
) -> Evaluation:
    """Train `model`, which has no classifier yet, for each fold, and test it on the site or people left out."""
    seed = settings.seed
    examples = shuffle_labels(examples, seed) if settings.shuffled else examples
    by_site = settings.holds_out_sites(examples)
    folds = split_sites(examples) if by_site else split_people(examples, settings.folds, seed)
    if settings.paper:  # fail now, if it is going to
        list(paper.draw_people(examples, settings.train_people, settings.repeats, seed))
    observations = observe_for_training(examples, model, seed, progress)
    fitted = [[own] for own in fit_folds(model, observations, examples, folds, seed, progress)]
    trials = run_trials(examples, fitted, folds, settings.conditions, settings.draws, seed, progress)
    found = gather(
        describe(examples, model, settings, None, len(fitted)), tuple(people_by_class(examples)), trials
    )
    if settings.paper:
        aligned = paper.Aligned.of(model, examples, observations, settings.draws, seed, progress)
        few = paper.with_few_people(aligned, settings.train_people, settings.repeats, seed, progress)
        found = replace(found, paper=[paper.across_folds(aligned, folds, seed, progress), few])
    return replace(found, notes=caveats(found, examples, settings))


def classifier_for(models: Sequence[Model], action: str | None = None) -> Model:
    """The first model that can label the action, or any action."""
    for model in models:
        if model.classes and action in (None, model.action):
            return model
    names, wanted = ", ".join(model.name for model in models), f" for {action!r}" if action else ""
    raise InputError(f"{names}: no classifier{wanted} is there; make one with `streamstyle train`")


def assess(
    examples: Sequence[Example],
    models: Sequence[Model],
    settings: Settings = DEFAULTS,
    progress: Progress = no_progress,
    action: str | None = None,
) -> Evaluation:
    """Test trained models, loaded together as the service would load them, on clips of one action."""
    judge, seed = classifier_for(models, action), settings.seed
    if not examples:
        raise InputError("no clip has a label")
    if unknown := sorted({example.label for example in examples} - set(judge.classes)):
        raise InputError(
            f"the label {unknown[0]!r} is not one of {judge.name}'s classes ({', '.join(judge.classes)}):"
            " check --label, or spell the labels as the model does"
        )
    examples = shuffle_labels(examples, seed) if settings.shuffled else examples
    protocol = describe(examples, judge, settings, Engine(models).model_id, None)
    everyone = np.zeros(len(examples), int)
    trials = run_trials(examples, [models], everyone, settings.conditions, settings.draws, seed, progress)
    found, data = gather(protocol, judge.classes, trials), judge.card.get("data")
    source = f" It was trained on {', '.join(data)}." if data and isinstance(data, dict) else ""
    warning = f"These figures are held out only if the model has seen none of these people.{source}"
    return replace(found, notes=[warning, *caveats(found, examples, settings)])
