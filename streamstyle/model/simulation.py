"""Simulated walkers, drawn from a model's own statistics. They show that the plumbing works, never accuracy."""

import numpy as np

from streamstyle.errors import InputError
from streamstyle.model.model import Model
from streamstyle.pose.clip import Clip
from streamstyle.reference import basis_at

STANDING_LENGTH = 1.3  # metres from shoulder to ankle, which is a reference's unit
TYPICALITY = (1.5, 1.9)  # times the class mean's distance from the midpoint of the classes
BUILD = 0.004  # metres by which one walker's joints differ from another's
JITTER = 0.003


def simulate_walker(
    model: Model, label: str, seconds: float = 12.0, fps: float = 30.0, seed: int = 0
) -> Clip:
    """A 3D clip, on the spot, of a clear example of one class."""
    if model.styles is None or not model.reference.cyclic or label not in model.classes:
        raise InputError(f"{model.name} has no mean motion of a looping action for the class {label!r}")
    rng, styles, index = np.random.default_rng(seed), model.styles, model.classes.index(label)
    typicality = rng.uniform(*TYPICALITY)
    shape, period = (
        means.mean(axis=0) + typicality * (means[index] - means.mean(axis=0))
        for means in (styles.shapes, styles.seconds)
    )
    times = np.arange(round(seconds * fps)) / fps
    joints = np.einsum("ft,jta->fja", basis_at(times / period + rng.uniform(), True), shape) * STANDING_LENGTH
    joints += rng.normal(0, BUILD, joints.shape[1:]) + rng.normal(0, JITTER, joints.shape)
    return Clip(times, joints)
