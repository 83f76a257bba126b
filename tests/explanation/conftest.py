from dataclasses import replace

import numpy as np
import pytest

from streamstyle.explanation.tracing import Study
from streamstyle.formats.reading import clip_frames
from streamstyle.learning.examples import Example
from streamstyle.learning.training import train
from streamstyle.model.file import load_model
from streamstyle.model.model import Model
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import ANKLE, KNEE, WRIST
from streamstyle.reference import Gate, Reference


@pytest.fixture(scope="session")
def walking():
    return load_model("walk-resection")


@pytest.fixture(scope="session")
def walk(walking):
    return film(simulate_walker(walking, "female", seconds=7), View(45, 20))


@pytest.fixture(scope="session")
def study():
    return lambda model, clip: Study([model], (("clip", frame) for frame in clip_frames(clip)))


@pytest.fixture(scope="session")
def lifting(walking):
    """A model with no classifier, of an action that neither loops nor is symmetric: a left leg swung forward."""
    poses = np.repeat(walking.reference.poses.mean(axis=0)[None], 64, axis=0)
    phases = np.linspace(0, 1, 64)[:, None]
    swing = np.hstack(
        [0 * phases, np.sin(np.pi * phases) ** 2, np.sin(np.pi * phases**2) - np.sin(np.pi * phases) / 2]
    )
    for joint, reach in ((KNEE, 0.25), (ANKLE, 0.5), (WRIST + 1, 0.3)):
        poses[:, joint] += reach * swing
    return Model("lift", "resection", Reference("lift", poses, 1.5, False, False, Gate(0.6, 3.5)))


@pytest.fixture(scope="session")
def lift(lifting):
    """The clip ends with the action, so the engine sees it only as the track closes."""
    times = np.arange(78) / 30
    joints = 1.3 * lifting.reference.at((times - 1) / 1.5)
    return Clip(times, joints + np.random.default_rng(0).normal(0, 0.001, joints.shape))


@pytest.fixture(scope="session")
def paces(walking):
    """A model of three classes, with awkward names."""
    examples = []
    for seed in range(12):
        clip = simulate_walker(walking, "male", seconds=4, seed=seed)
        label, pace = (("<b>brisk</b>", 0.88), ("=$even$", 1.0), ("_slow", 1.15))[seed % 3]
        examples.append(Example(replace(clip, times=clip.times * pace), label, str(seed)))
    return train(examples, Model("paces", "resection", walking.reference))
