"""Simulated walkers show that the plumbing works. No figure here says anything about accuracy."""

from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from streamstyle.services.cli import main

from streamstyle.learning.examples import Example
from streamstyle.model.file import load_model
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.joints import JOINT_NAMES


@pytest.fixture(scope="session")
def walking():
    return load_model("walk-resection")


@pytest.fixture(scope="session")
def bare(walking):
    return replace(walking, classifier=None, styles=None)


@pytest.fixture(scope="session")
def crowd(walking):
    def make(people, seconds=8.0, first=0):
        labelled = [(seed, walking.classes[seed % 2]) for seed in range(first, first + people)]
        return [
            Example(simulate_walker(walking, label, seconds, seed=seed), label, f"p{seed}", f"p{seed}.npz")
            for seed, label in labelled
        ]

    return make


@pytest.fixture
def write_manifest(tmp_path):
    def write(examples, header="file,subject,sex", name="manifest.csv"):
        rows = [header]
        for example in examples:
            np.savez(tmp_path / example.name, joints=example.clip.joints, names=JOINT_NAMES, fps=30)
            cells = (example.name, example.person, f'"{example.label}"')
            rows.append(",".join(cells[: header.count(",") + 1]))
        (tmp_path / name).write_text("\n".join(rows))
        return tmp_path / name

    return write


@pytest.fixture
def run():
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
