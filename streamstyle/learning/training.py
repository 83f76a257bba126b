"""Examples in, a model out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from streamstyle.errors import InputError
from streamstyle.learning.examples import Example, Progress, no_progress, plain
from streamstyle.learning.fitting import Trainer, check_classes, fit_styles
from streamstyle.learning.observations import Observations, observe
from streamstyle.model.checks import check_model
from streamstyle.model.file import DEFAULT_FIRST, bundled_names, load_model
from streamstyle.model.model import Model
from streamstyle.reference import Reference


def untrained_model(
    action: str, measure: str, reference: Reference | None = None, name: str = "model"
) -> Model:
    """A model with no classifier yet, on the user's reference or the action's bundled one."""
    card = {}
    if reference is None:
        actions = [name.removesuffix("-resection") for name in bundled_names() if name.endswith("-resection")]
        if plain(action) not in actions:
            raise InputError(
                f"no reference is bundled for the action {action!r}: pass --reference with a clip of one"
                f" repetition, or --action with one of {', '.join(actions)}"
            )
        bundled = load_model(f"{plain(action)}-resection")
        reference, card = bundled.reference, {"reference": bundled.card["reference"]}
    model = Model(name, measure, reference, card=card)
    check_model(model)
    return model


def observe_for_training(
    examples: Sequence[Example], model: Model, seed: int = 0, progress: Progress = no_progress
) -> Observations:
    check_classes(examples)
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


def fit_model(model: Model, observations: Observations, examples: Sequence[Example], seed: int = 0) -> Model:
    """`model` with a classifier for the examples that `observations` covers."""
    trainer = Trainer(model, observations, examples, seed)
    classifier = trainer.fit(borrowed_doubt())
    styles = fit_styles(model, observations, trainer.origins) if model.reference.is_3d else None
    used = [examples[index] for index in np.unique(observations.example)]
    people = Counter(label for label, _ in {(example.label, example.person) for example in used})
    card = {**model.card, "clips": len(used), "people": dict(sorted(people.items()))}
    card["sites"] = len({example.site for example in used})
    return replace(model, classifier=classifier, styles=styles, card=card)


def train(
    examples: Sequence[Example], model: Model, seed: int = 0, progress: Progress = no_progress
) -> Model:
    """Fit a classifier onto a model from `untrained_model`."""
    return fit_model(model, observe_for_training(examples, model, seed, progress), examples, seed)
