from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from motions import bundled, edited, finals, frames_of, joined, performed, stream, walker

from streamstyle import Engine, InputError
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import ELBOW, HEAD, KNEE, OPPOSITE, WRIST


def final(clip, models=None):
    (estimate,) = Engine(models).classify(clip)
    return estimate


@pytest.mark.parametrize("label", ["female", "male"])
@pytest.mark.parametrize("azimuth", [0, 45, 150, 315])
def test_a_walk_warms_up_then_settles(label, azimuth):
    estimates = stream(Engine(), frames_of(walker(label, azimuth=azimuth), ids=[7]))
    assert [state for state, _ in groupby(e.state for e in estimates)] == [
        "warming_up",
        "uncertain",
        "decided",
    ]
    first = next(estimate for estimate in estimates if estimate.probability)
    assert 1.0 < first.t < 1.8
    assert (first.repetitions, first.label, first.reason) == (1, None, "too_few_repetitions")
    last = estimates[-1]
    assert (last.label, last.reason, last.track, last.final, last.action) == (label, None, "7", True, "walk")
    assert last.actions == {"walk": last.repetitions}
    assert 7 <= last.repetitions <= 10
    assert [estimate.seq for estimate in estimates] == list(range(len(estimates)))


def test_homology_runs_live():
    estimate = final(walker(), ["walk-homology"])
    assert estimate.repetitions >= 7
    assert sum(estimate.classifiers["pca"].values()) == pytest.approx(1)


@pytest.mark.parametrize("rate", [0.5, 5, 30])
def test_estimates_come_at_the_rate(rate):
    estimates = stream(Engine(rate=rate), frames_of(walker()))
    assert 10 * rate <= len(estimates) <= 10 * rate + 3


def test_confidence_levels_off():
    assert 0.85 < final(walker(seconds=600)).probability["female"] <= 0.9501


def test_whoever_stops_walking_keeps_the_estimate():
    walk = walker()
    standing = Clip(10 + np.arange(150) / 30, walk.joints[np.full(150, -1)])
    estimate = final(joined(walk, standing))
    assert (estimate.state, estimate.label, estimate.action, estimate.phase) == (
        "decided",
        "female",
        None,
        None,
    )


def swap_legs(joints):
    for start in range(10, len(joints), 17):
        frames = slice(start, start + start % 3 + 1)
        joints[frames, KNEE:] = joints[frames][:, OPPOSITE[KNEE:]]


def throw_outliers(joints):
    for frame in range(5, len(joints), 7):
        joints[frame, frame % 13] += 120


def drop_joints(joints):
    joints[np.random.default_rng(0).random(joints.shape[:2]) < 0.1] = np.nan


def mirror(joints):
    joints[:] = joints[:, OPPOSITE] * [-1, 1] + [1920, 0]


def shrink(joints):
    joints *= 0.3


@pytest.mark.parametrize("damage", [swap_legs, throw_outliers, drop_joints, mirror, shrink])
def test_damage_hardly_moves_the_estimate(damage):
    clip = walker(azimuth=70, seconds=5)
    clean, damaged = final(clip), final(edited(clip, damage))
    assert damaged.repetitions == clean.repetitions
    assert damaged.probability["female"] == pytest.approx(clean.probability["female"], abs=0.05)


@pytest.mark.parametrize("label", ["female", "male"])
@pytest.mark.parametrize("lost", [[HEAD], [ELBOW + 1, WRIST + 1]])
def test_a_missing_joint_leaves_the_label(label, lost):
    assert (
        final(edited(walker(label), lambda joints: joints.__setitem__((slice(None), lost), np.nan))).label
        == label
    )


def test_the_frame_rate_hardly_matters():
    clip = walker(fps=120, seconds=5)
    uneven = np.sort(np.random.default_rng(0).choice(600, 130, replace=False))
    rates = [slice(None, None, step) for step in (1, 4, 5, 12)]
    found = [
        final(Clip(clip.times[kept], clip.joints[kept])).probability["female"] for kept in (*rates, uneven)
    ]
    assert np.ptp(found) < 0.06


@pytest.mark.parametrize("scale", [0.01, 1, 100])
def test_confidence_may_have_any_scale_and_a_dim_arm_ends_nothing(scale):
    clip = walker()
    confidence = np.full((len(clip.times), 13), 0.9)
    confidence[:, [ELBOW, WRIST]] = 0.02
    assert final(replace(clip, confidence=confidence * scale)).label == "female"


def test_fractions_need_their_size():
    clip = walker()
    fractions = replace(clip, joints=clip.joints / np.float32([1920, 1080]))
    (sized,) = finals(stream(Engine(), frames_of(fractions, size=(1920, 1080))))
    pixels = final(clip)
    assert sized.probability == pytest.approx(pixels.probability, abs=1e-3)
    assert np.multiply(sized.box, [1920, 1080] * 2) == pytest.approx(pixels.box, abs=0.01)
    assert (final(fractions).reason, final(fractions).probability) == ("needs_size", None)


WALK = walker()
SILENT = {
    "too_few_frames": Clip(WALK.times[:10], WALK.joints[:10]),
    "legs_not_visible": edited(WALK, lambda joints: joints[:, KNEE:].fill(np.nan)),
    "implausible_cadence": replace(WALK, times=WALK.times * 2.2),
    "not_walking": Clip(
        WALK.times, WALK.joints[0] + np.random.default_rng(0).normal(0, 2, WALK.joints.shape)
    ),
    "no_classifier": film(performed("sit_down")),
}


@pytest.mark.parametrize("reason", SILENT)
def test_a_track_with_no_estimate_says_why(reason):
    estimate = final(SILENT[reason])
    assert (estimate.state, estimate.reason, estimate.probability) == ("no_action", reason, None)


def test_a_body_unlike_any_in_training_is_not_decided():
    rng = np.random.default_rng(0)

    def distort(joints):
        beat = np.sin(np.arange(len(joints)) / 30 * 2 * np.pi / 0.54)[:, None, None]
        joints[:, :KNEE] += rng.normal(0, 18, (KNEE, 2)) * (1 + beat)

    estimates = [final(edited(WALK, distort)) for _ in range(12)]
    assert not any(estimate.label for estimate in estimates)
    assert sum(estimate.reason == "unfamiliar_input" for estimate in estimates) > 6


@pytest.mark.parametrize("seed", range(10))
def test_noise_and_shuffled_frames_are_never_decided(seed):
    rng = np.random.default_rng(seed)
    for joints in (rng.uniform(100, 500, WALK.joints.shape), rng.permutation(WALK.joints)):
        assert not any(e.label for e in stream(Engine(), frames_of(Clip(WALK.times, joints), ids=[1])))


@pytest.mark.parametrize("measure", ["resection", "homology"])
@pytest.mark.parametrize("action", ["kick", "throw", "sit_down", "stand_up"])
@pytest.mark.parametrize(("pace", "mirrored"), [(0.7, False), (1.2, True)])
def test_each_action_is_spotted_once_among_the_five(action, measure, pace, mirrored):
    clip = film(performed(action, pace), View(100, 10))
    models = [f"{name}-{measure}" for name in ("walk", "kick", "throw", "sit_down", "stand_up")]
    estimates = stream(Engine(models), frames_of(edited(clip, mirror) if mirrored else clip))
    assert estimates[-1].actions == {action: 1}
    assert {estimate.action for estimate in estimates} == {None, action}
    assert estimates[-1].probability is None


def test_more_actions_leave_a_walk_as_it_was():
    assert final(WALK).probability == final(WALK, ["walk-resection"]).probability


def test_two_models_of_one_action_pool_without_growing_surer():
    alone = [final(WALK, [name]) for name in ("walk-resection", "walk-homology")]
    both = final(WALK, ["walk-resection", "walk-homology"])
    low, high = sorted(estimate.probability["female"] for estimate in alone)
    assert low < both.probability["female"] < high
    assert both.repetitions == max(estimate.repetitions for estimate in alone)


@pytest.mark.parametrize("rate", [0, -1, float("nan"), float("inf")])
def test_a_bad_rate_is_refused(rate):
    with pytest.raises(InputError, match="rate"):
        Engine(rate=rate)


def test_pixels_sent_with_a_size_are_read_as_pixels():
    assert stream(Engine(), frames_of(WALK, size=(1920, 1080))) == stream(Engine(), frames_of(WALK))


def test_a_lone_cycle_is_never_confident():
    eager = bundled("walk-resection")
    confidence = replace(eager.classifier.confidence, patience=0.0)
    eager = replace(eager, classifier=replace(eager.classifier, confidence=confidence))
    assert final(walker(seconds=1.8), eager).probability == pytest.approx({"female": 0.8, "male": 0.2})
    assert final(walker(seconds=4), eager).probability["female"] > 0.9


@pytest.mark.parametrize("speed", [0.25, 0.5, 1.6, 2])
def test_a_wrong_frame_rate_is_named(speed):
    assert final(replace(WALK, times=WALK.times / speed)).reason == "implausible_cadence"
