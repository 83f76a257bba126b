"""Rebuilds the bundled models: `python -m streamstyle.learning.bundle DATA`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from streamstyle.classifiers.probability import NEW_SITE_SLACK, PRECISION
from streamstyle.errors import InputError
from streamstyle.formats.manifest import read_manifest
from streamstyle.learning.actions import ACTIONS, action_reference, adults_clips
from streamstyle.learning.examples import Example, load_examples
from streamstyle.learning.fitting import Origins
from streamstyle.learning.observations import Observations
from streamstyle.learning.training import best_trainer, fit_model, observe_for_training
from streamstyle.measures import MEASURES
from streamstyle.model.file import BUNDLED, DEFAULT_FIRST, save_model
from streamstyle.model.model import Model

KOA = "Kour, Gupta and Arora, KOA-PD-NM, 2020. CC BY 4.0 as quoted, but its README says research only, not commercial."
VISIONMD = "github.com/mea-lab/GaitValidation. Public; no licence stated."
CREDITS = {
    "kinect_gait": "Andersson and Araujo, AAAI 2015; github.com/Vortander/KinectGait."
    " Public, with a request to cite and link; no open licence.",
    "schreiber": "Schreiber and Moissenet, Scientific Data 6:111, 2019. CC BY 4.0.",
    "koa_openpose": f"{KOA} Joints: github.com/clauciorank/pose-estimation-KOA-classification.",
    "koa_mediapipe": f"{KOA} Joints: github.com/it2021123/thesis.",
    "visionmd_2d": VISIONMD,
    "visionmd_3d": VISIONMD,
    "calgary": "github.com/patrickkozlow/BT_Labs_Gait_Experiment. Public; no licence stated.",
    "cmu": "mocap.cs.cmu.edu, funded by NSF EIA-0196217. Free to use, not to resell.",
    "accad": "ACCAD, The Ohio State University. CC BY 3.0.",
    "kinder_gator": "Aloba et al., Eurographics 2018; github.com/hayeesha/Kinder-Gator. Public; no licence stated.",
    "utd_mhad": "Chen, Jafari and Kehtarnavaz, ICIP 2015. Public, for research.",
    "ui_prmd": "Vakanski et al., Data 3(1):2, 2018. PDDL 1.0.",
}
# Only where the held-out interval excludes chance.
TRAINING_DATA = {
    "walk": (
        "kinect_gait",
        "schreiber",
        "koa_openpose",
        "koa_mediapipe",
        "visionmd_2d",
        "visionmd_3d",
        "calgary",
    )
}
IMPAIRED = ("KOA", "PD")  # groups whose disease goes with sex, and would be learned in its place
DOUBTS = np.linspace(0, 5, 101)


def healthy_examples(data: Path, names: Sequence[str], action: str = "walk") -> list[Example]:
    examples = []
    for manifest in (data / name / "manifest.csv" for name in names):
        impaired = {
            row.columns["file"] for row in read_manifest(manifest) if row.columns.get("group") in IMPAIRED
        }
        examples += [
            example for example in load_examples([manifest], "sex", action) if example.name not in impaired
        ]
    return examples


def one_site_doubt(model: Model, observations: Observations, examples: Sequence[Example]) -> float:
    """The doubt that a model from one site needs at the others, for the least log loss with which its labels there keep
    their precision. It is that of the site that needs most, since the models that look best at home travel worst."""
    sites, doubts = np.array([example.site for example in examples]), []
    for site in np.unique(sites):
        classifier = best_trainer(model, observations.of(np.flatnonzero(sites == site)), examples).fit()
        others = observations.of(np.flatnonzero(sites != site))
        _, evidence, scored = others.score(classifier, [None] * len(examples))
        origins = Origins.of(others, examples)
        weights = others.by_take(origins.balanced(np.ones(len(others.take))))
        labels, losses = origins.labels[others.last], np.full(len(DOUBTS), np.inf)
        for place, doubt in enumerate(DOUBTS):
            shares = classifier.confidence.probabilities(
                scored.scores, evidence.repetitions, scored.trust, doubt
            )
            labelled = weights * (shares.max(axis=1) >= PRECISION - NEW_SITE_SLACK)
            if labelled @ (shares.argmax(axis=1) == labels) >= PRECISION * labelled.sum():
                losses[place] = -weights @ np.log(shares[np.arange(len(shares)), labels])
        doubts.append(DOUBTS[np.argmin(losses)])
    return round(float(max(doubts)), 2)


def build(data: Path, action: str) -> list[Model]:
    reference = action_reference(action, adults_clips(data, ACTIONS[action].sets))
    card = {"reference": {name: CREDITS[name] for name in ACTIONS[action].sets}}
    models = [Model(f"{action}-{measure}", measure, reference, card=card) for measure in MEASURES]
    if action not in TRAINING_DATA:
        return models
    examples, trained = healthy_examples(data, TRAINING_DATA[action], action), []
    labelled = {**card, "label": "sex", "data": {name: CREDITS[name] for name in TRAINING_DATA[action]}}
    for model in models:
        observations, own = observe_for_training(examples, model), dict[str, object](labelled)
        if model.name == DEFAULT_FIRST:
            own["one_site_doubt"] = one_site_doubt(model, observations, examples)
        trained.append(fit_model(replace(model, card=own), observations, examples))
    return trained


def main(data: Path) -> None:
    for action in ACTIONS:
        for model in build(data, action):
            save_model(model, BUNDLED / f"{model.name}.model")
            print(f"{model.name}@{model.hash}")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]) if len(sys.argv) == 2 else Path())
    except InputError as error:
        sys.exit(f"{error}\nUsage: python -m streamstyle.learning.bundle DATA")
