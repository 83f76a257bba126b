"""Rebuilds the bundled models: `python -m streamstyle.learning.bundle DATA`."""

import sys
from dataclasses import replace
from pathlib import Path

from streamstyle.errors import InputError
from streamstyle.formats.manifest import read_manifest
from streamstyle.formats.reading import read_clip
from streamstyle.learning.actions import action_reference
from streamstyle.learning.examples import load_examples
from streamstyle.learning.training import train
from streamstyle.measures import MEASURES
from streamstyle.model.file import BUNDLED, save_model
from streamstyle.model.model import Model
from streamstyle.pose.clip import Clip

CREDITS = {
    "kinect_gait": "Andersson and Araujo, AAAI 2015; github.com/Vortander/KinectGait."
    " Public, with a request to cite and link; no open licence.",
    "schreiber": "Schreiber and Moissenet, Scientific Data 6:111, 2019. CC BY 4.0.",
    "cmu": "mocap.cs.cmu.edu, funded by NSF EIA-0196217. Free to use, not to resell.",
    "accad": "ACCAD, The Ohio State University. CC BY 3.0.",
    "kinder_gator": "Aloba et al., Eurographics 2018; github.com/hayeesha/Kinder-Gator. Public; no licence stated.",
    "ui_prmd": "Vakanski et al., Data 3(1):2, 2018. PDDL 1.0.",
}
REFERENCE_DATA = {
    "walk": ("cmu", "accad"),
    "kick": ("kinder_gator",),
    "throw": ("kinder_gator",),
    "sit_down": ("ui_prmd",),
    "stand_up": ("ui_prmd",),
}
# Only where the held-out interval excludes chance.
TRAINING_DATA = {"walk": ("kinect_gait", "schreiber")}


def adults_clips(data: Path, names: tuple[str, ...], action: str) -> dict[str, list[Clip]]:
    people: dict[str, list[Clip]] = {}
    for name in names:
        for row in read_manifest(data / name / "manifest.csv"):
            if row.columns["action"] == action and row.columns.get("group") != "child":
                people.setdefault(f"{name}/{row.columns['subject']}", []).append(read_clip(row.path))
    return people


def build(data: Path, action: str) -> list[Model]:
    reference = action_reference(action, adults_clips(data, REFERENCE_DATA[action], action))
    card = {"reference": {name: CREDITS[name] for name in REFERENCE_DATA[action]}}
    models = [Model(f"{action}-{measure}", measure, reference, card=card) for measure in MEASURES]
    if action not in TRAINING_DATA:
        return models
    examples = load_examples([data / name / "manifest.csv" for name in TRAINING_DATA[action]], "sex", action)
    labelled = {**card, "label": "sex", "data": {name: CREDITS[name] for name in TRAINING_DATA[action]}}
    return [train(examples, replace(model, card=labelled)) for model in models]


def main(data: Path) -> None:
    for action in REFERENCE_DATA:
        for model in build(data, action):
            save_model(model, BUNDLED / f"{model.name}.model")
            print(f"{model.name}@{model.hash}")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]) if len(sys.argv) == 2 else Path())
    except InputError as error:
        sys.exit(f"{error}\nUsage: python -m streamstyle.learning.bundle DATA")
