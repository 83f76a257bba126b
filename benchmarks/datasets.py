"""The recordings that the accuracy benchmarks use."""

from pathlib import Path

import click
import numpy as np

from streamstyle.learning.bundle import TRAINING_DATA, healthy_examples
from streamstyle.learning.examples import load_examples

DRAWS = 10  # twice evaluate's default, for steadier figures


def folder_option(name):
    return click.option(
        f"--{name}",
        envvar=f"STREAMSTYLE_{name.upper()}",
        show_envvar=True,
        required=True,
        type=click.Path(exists=True, file_okay=False, path_type=Path),
    )


def examples_of(data, name, label="sex", action="walk", group="subject"):
    return load_examples([data / name / "manifest.csv"], label, action, group)


def walking_sites(data):
    """The bundled model's training clips, and whether each is also tested. visionmd is tested from its real camera."""
    examples = healthy_examples(data, TRAINING_DATA["walk"])
    return examples, np.array([e.site != "visionmd" or not e.clip.is_3d for e in examples])


def adults_of_kinder_gator(data, action):
    """Labelled by sex. Its children may be used only to tell children from adults."""
    adults = {e.person for e in examples_of(data, "kinder_gator", "group", action) if e.label == "adult"}
    return [
        example for example in examples_of(data, "kinder_gator", "sex", action) if example.person in adults
    ]
