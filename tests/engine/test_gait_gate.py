"""What the walking gate mends, refuses and calls distorted."""

import csv
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from motions import bundled, finals, stream, walker

from streamstyle import Engine, Frame, read_clip
from streamstyle.decision import MAX_DISTORTED
from streamstyle.learning.augmentation import with_noise
from streamstyle.learning.references import WALKING_GATE
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import IMAGE_SIZE, View, film
from streamstyle.pose.joints import ANKLE, JOINT_NAMES, KNEE, OPPOSITE
from streamstyle.repetitions.repetition import Repetition

WIDTH, HEIGHT = IMAGE_SIZE


@cache
def engine(**limits):
    model = bundled("walk-resection")
    reference = replace(model.reference, gate=replace(WALKING_GATE, **limits))
    return Engine(replace(model, reference=reference), keep_repetitions=True)


def live(clip, joints, size=None):
    frames = [Frame.of(t, pose, JOINT_NAMES, size=size) for t, pose in zip(clip.times, joints, strict=True)]
    return stream(engine(), frames)


def cycles(clip, **limits):
    """The quality of each."""
    engine(**limits).take_repetitions()
    engine(**limits).classify(clip)
    return np.concatenate([Repetition.zeros(0), *engine(**limits).take_repetitions().values()])["quality"]


DISTORTIONS = {
    "half width": lambda joints: (joints * [0.5, 1], None),
    "twice the width": lambda joints: (joints * [2, 1], None),
    "percent": lambda joints: (100 * joints / IMAGE_SIZE, None),
    "size swapped": lambda joints: (joints / IMAGE_SIZE, (HEIGHT, WIDTH)),
    "y before x": lambda joints: ((joints / IMAGE_SIZE)[..., ::-1], (WIDTH, HEIGHT)),
}


@pytest.mark.parametrize("azimuth", [0, 50, 90, 200])
@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_a_distorted_walk_is_named_and_never_confident(distortion, azimuth):
    clip = walker("male", azimuth=azimuth)
    estimates = live(clip, *DISTORTIONS[distortion](clip.joints))
    # From nearly behind and at a third of its width, this walk shows no cycle to measure.
    assert estimates[-1].reason == "distorted_input" or (azimuth == 200 and not estimates[-1].repetitions)
    assert not any(estimate.label for estimate in estimates)
    assert all(max(e.probability.values()) <= MAX_DISTORTED + 1e-6 for e in estimates if e.probability)


@pytest.mark.parametrize("seed", range(12))
def test_no_camera_that_is_rolled_mirrored_or_high_is_called_distorted(seed):
    rng = np.random.default_rng(seed)
    view, roll = View(rng.uniform(0, 360), rng.uniform(0, 75)), rng.uniform(0, 2 * np.pi)
    clip = film(simulate_walker(bundled("walk-resection"), "male", 8, seed=seed), view)
    turn = np.array([[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]])
    plain = live(clip, clip.joints)
    assert plain[-1].repetitions >= 4
    for joints in (clip.joints @ turn, clip.joints[:, OPPOSITE] * [-1, 1], clip.joints[..., ::-1]):
        estimates = live(clip, joints + 3000)
        assert "distorted_input" not in {estimate.reason for estimate in estimates}
        assert estimates[-1].probability == pytest.approx(plain[-1].probability, abs=0.05)


@pytest.mark.parametrize("azimuth", [90, 270])
def test_a_tracker_that_always_calls_the_front_leg_left_loses_no_cycles(azimuth):
    clip = walker(azimuth=azimuth)
    joints, behind = clip.joints.copy(), clip.joints[:, ANKLE, 0] < clip.joints[:, ANKLE + 1, 0]
    joints[behind, KNEE:] = joints[behind][:, OPPOSITE[KNEE:]]
    joints[1:-1] = (joints[:-2] + joints[1:-1] + joints[2:]) / 3  # so that no jump shows the exchange
    exchanged = replace(clip, joints=joints)
    clean, mended, unmended = cycles(clip), cycles(exchanged), cycles(exchanged, mends_legs=False)
    assert len(unmended) < len(clean) / 2 < len(clean) - 1 <= len(mended)
    # Legs that were put in the opposite order would swing with the arms, and misfit by 0.06 more.
    assert mended["misfit"].mean() < clean["misfit"].mean() + 0.02


@pytest.mark.parametrize("azimuth", range(0, 360, 30))
def test_legs_that_are_in_order_are_left_alone(azimuth):
    found = cycles(walker(azimuth=azimuth))
    assert len(found) and not found["exchanged"].any()


@pytest.mark.parametrize("azimuth", range(15, 360, 30))
def test_a_walk_played_backwards_gets_no_label(azimuth):
    clip = walker(azimuth=azimuth)
    assert len(cycles(clip)) == len(cycles(clip, max_reversal=1e6))
    assert not any(estimate.label for estimate in live(clip, clip.joints[::-1]))


def share_with_probability(data, name, action, views):
    rng = np.random.default_rng(0)
    with (data / name / "manifest.csv").open() as file:
        rows = [
            row for row in csv.DictReader(file) if row["action"] == action and row.get("group") != "child"
        ]
    clips = [read_clip(data / name / row["file"]) for row in rows if row.get("speed") != "very_slow"]
    filmed = [with_noise(film(clip, View.random(rng)), rng) for clip in clips for _ in range(views)]
    return np.mean([any(e.probability for e in finals(engine().classify(clip))) for clip in filmed])


@pytest.mark.parametrize(
    ("name", "action"), [("kinder_gator", "kick"), ("kinder_gator", "throw"), ("accad", "run")]
)
def test_real_kicks_throws_and_jogs_rarely_get_a_probability(data, name, action):
    assert share_with_probability(data, name, action, 10) < 0.05


def test_real_walks_of_one_cycle_get_a_probability(data):
    assert share_with_probability(data, "schreiber", "walk", 3) > 0.95
