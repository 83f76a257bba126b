"""The recordings that the accuracy benchmarks use."""

from pathlib import Path

import click

from streamstyle.evaluation.folds import people_by_class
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


def untouched_people(examples):
    """Every third person of each class in kinect_gait. No design choice was made by looking at them."""
    return {person for people in people_by_class(examples).values() for person in people[::3]}


def adults_of_kinder_gator(data, action):
    """Labelled by sex. Its children may be used only to tell children from adults."""
    adults = {e.person for e in examples_of(data, "kinder_gator", "group", action) if e.label == "adult"}
    return [
        example for example in examples_of(data, "kinder_gator", "sex", action) if example.person in adults
    ]
