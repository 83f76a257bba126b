"""Examples in, a model out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from streamstyle.classifiers.probability import PRECISION
from streamstyle.errors import InputError
from streamstyle.learning.examples import Example, Progress, no_progress, plain
from streamstyle.learning.fitting import Trainer, check_classes, fit_styles
from streamstyle.learning.observations import Observations, observe
from streamstyle.model.checks import check_model
from streamstyle.model.file import DEFAULT_FIRST, bundled_names, load_model
from streamstyle.model.model import Model
from streamstyle.reference import Reference

SHORTEST_CYCLE, LONGEST_CYCLE = 0.5, 4.0  # seconds, that training looks for
CADENCE_QUANTILE = 0.02  # of a class's clips may lie beyond each end of the range
FASTER, SLOWER = 1.1, 1.2  # margins; a faster gait is soon a run
OPTIONAL_GAIN = 0.95  # of the held-out loss, which optional features must beat


def untrained_model(
    action: str,
    measure: str,
    reference: Reference | None = None,
    name: str = "model",
    precision: float = PRECISION,
) -> Model:
    """A model with no classifier yet, on the user's reference or the action's bundled one. Its labels will be
    given at this held-out `precision`."""
    if not 0.5 <= precision < 1:
        raise InputError(f"the precision must be from 0.5 to under 1, not {precision}")
    card: dict[str, Any] = {"precision": precision}
    if reference is None:
        actions = [name.removesuffix("-resection") for name in bundled_names() if name.endswith("-resection")]
        if plain(action) not in actions:
            raise InputError(
                f"no reference is bundled for the action {action!r}: pass --reference with a clip of one"
                f" repetition, or --action with one of {', '.join(actions)}"
            )
        bundled = load_model(f"{plain(action)}-resection")
        reference, card = bundled.reference, {"reference": bundled.card["reference"], **card}
    model = Model(name, measure, reference, card=card)
    check_model(model)
    return model


def observe_for_training(
    examples: Sequence[Example], model: Model, seed: int = 0, progress: Progress = no_progress
) -> Observations:
    check_classes(examples)
    if model.reference.cyclic:
        gate = model.reference.gate
        lengths = min(gate.shortest, SHORTEST_CYCLE), max(gate.longest, LONGEST_CYCLE)
        model = replace(model, reference=model.reference.lasting(*lengths))
    observations = observe(examples, model, seed=seed, progress=progress)
    found = {examples[index].label for index in np.unique(observations.example)}
    if lost := sorted({example.label for example in examples} - found):
        which = f"any of the {len(examples)} clips" if not found else f"any clip of the class {lost[0]!r}"
        raise InputError(
            f"the action {model.action!r} was never found in {which}: check --action, that the frame rate is"
            " right, and that the legs are in view"
        )
    return observations


@cache
def borrowed_doubt() -> float:
    """How far the threshold of a model from one site is off at another, as measured on the bundled model's sites."""
    return float(load_model(DEFAULT_FIRST).card.get("one_site_doubt", 0))


def with_cadences(reference: Reference, observations: Observations, examples: Sequence[Example]) -> Reference:
    """The reference, with its gate widened to the usual cycles of each class's clips."""
    shortest, longest, usual = reference.gate.shortest, reference.gate.longest, dict[str, list[float]]()
    for index in np.unique(observations.example) if reference.cyclic else ():
        seconds = observations.rows["seconds"][observations.example == index]
        usual.setdefault(examples[index].label, []).append(float(np.median(seconds)))
    for own in usual.values():
        fast, slow = np.quantile(own, [CADENCE_QUANTILE, 1 - CADENCE_QUANTILE]).tolist()
        shortest, longest = min(shortest, round(fast / FASTER, 2)), max(longest, round(slow * SLOWER, 2))
    return reference.lasting(shortest, longest)


def best_trainer(
    model: Model, observations: Observations, examples: Sequence[Example], seed: int = 0
) -> Trainer:
    """Of the model with the clips' cadences, and with its optional features if they help on held-out data."""
    model = replace(model, reference=with_cadences(model.reference, observations, examples))
    gate, seconds = model.reference.gate, observations.rows["seconds"]
    observations = observations.where((gate.shortest <= seconds) & (seconds <= gate.longest))
    plainer = replace(
        model, features=tuple(own.name for own in model.feature_set.families if not own.optional)
    )
    trainer = Trainer(plainer, observations, examples, seed)
    if len(model.feature_set.features) == len(plainer.feature_set.features):
        return trainer
    fuller = Trainer(model, observations, examples, seed)
    return fuller if fuller.validated.loss < OPTIONAL_GAIN * trainer.validated.loss else trainer


def fit_model(model: Model, observations: Observations, examples: Sequence[Example], seed: int = 0) -> Model:
    """`model` with a classifier for the examples that `observations` covers."""
    trainer = best_trainer(model, observations, examples, seed)
    model, observations, classifier = trainer.model, trainer.observations, trainer.fit(borrowed_doubt())
    styles = fit_styles(model, observations, trainer.origins) if model.reference.is_3d else None
    used = [examples[index] for index in np.unique(observations.example)]
    people = Counter(label for label, _ in {(example.label, example.person) for example in used})
    card = {**model.card, "clips": len(used), "people": dict(sorted(people.items()))}
    _, labelled, right = trainer.validated.labelling
    card |= {
        "sites": len({e.site for e in used}),
        "labelled": round(labelled, 3),
        "labels_right": round(right, 3),
    }
    return replace(model, classifier=classifier, styles=styles, card=card)


def train(
    examples: Sequence[Example], model: Model, seed: int = 0, progress: Progress = no_progress
) -> Model:
    """Fit a classifier onto a model from `untrained_model`."""
    return fit_model(model, observe_for_training(examples, model, seed, progress), examples, seed)
