"""Simulated motion for tests that must stand alone. It shows that the plumbing works, never accuracy."""

from dataclasses import replace
from functools import cache

import numpy as np

from streamstyle.messages import END, Frame
from streamstyle.model.file import load_model
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import JOINT_NAMES

bundled = cache(load_model)


def walker(label="female", seed=0, seconds=10.0, fps=30.0, azimuth=30):
    return film(simulate_walker(bundled("walk-resection"), label, seconds, fps, seed), View(azimuth, 15))


def performed(action, pace=1.0, pause=1.5, fps=30.0):
    """A bundled reference played once in 3D, between two pauses."""
    reference = bundled(f"{action}-resection").reference
    times = np.arange(0, reference.seconds / pace + 2 * pause, 1 / fps)
    joints = reference.at((times - pause) * pace / reference.seconds) * 1.3
    return Clip(times, joints + np.random.default_rng(0).normal(0, 0.003, joints.shape))


def edited(clip, edit):
    joints = clip.joints.copy()
    edit(joints)
    return replace(clip, joints=joints)


def moved(clip, shift=(0, 0), later=0.0):
    return replace(clip, times=clip.times + later, joints=clip.joints + np.float32(shift))


def joined(*clips):
    return Clip(np.concatenate([c.times for c in clips]), np.concatenate([c.joints for c in clips]))


def frames_of(clip, **fields):
    return [Frame.of(t, pose, JOINT_NAMES, **fields) for t, pose in zip(clip.times, clip.joints, strict=True)]


def stream(engine, frames, source="cam"):
    """Every estimate, a frame at a time, to the end."""
    return [estimate for frame in (*frames, END) for estimate in engine.feed(source, frame)]


def finals(estimates):
    return [estimate for estimate in estimates if estimate.final]
