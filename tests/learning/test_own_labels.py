"""Labels other than sex, on simulated walkers. They show that the plumbing works, never accuracy."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from motions import bundled, frames_of, stream, walker
from streamstyle.services.cli import main

from streamstyle import Engine, film
from streamstyle.classifiers.probability import Confidence, HeldOut, fit_threshold
from streamstyle.decision import decide_at
from streamstyle.learning.examples import Example
from streamstyle.learning.training import train, untrained_model
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import View
from streamstyle.pose.joints import ANKLE, ELBOW, JOINT_NAMES, KNEE, WRIST

WALKING = bundled("walk-resection")
GAITS = ("plain", "stiff left", "stiff right", "slow", "arms high", "stooped")


def gait(name, seed):
    clip = simulate_walker(WALKING, WALKING.classes[seed % 2], 5, seed=seed)
    joints = clip.joints
    if name.startswith("stiff"):
        leg = np.add([KNEE, ANKLE], name.endswith("right"))
        joints[:, leg] -= 0.35 * (joints[:, leg] - joints[:, leg].mean(axis=0))
    joints[:, ELBOW : WRIST + 2, 1] += 0.08 * (name == "arms high")
    joints[:, :ELBOW, 2] += 0.1 * (name == "stooped")
    return replace(clip, times=clip.times * (2.2 if name == "slow" else 1))


def trained(gaits, people=6):
    examples = [Example(gait(name, seed), name, f"p{seed}") for name in gaits for seed in range(people)]
    return train(examples, untrained_model("walk", "resection", name="gaits"))


@pytest.fixture(scope="module")
def six_gaits():
    return trained(GAITS)


def test_six_gaits_of_a_few_people_are_decided_one_sided_and_slow_ones_too(six_gaits):
    found = [Engine([six_gaits]).classify(film(gait(name, 50), View(70, 10)))[0].label for name in GAITS]
    assert tuple(found) == GAITS
    assert six_gaits.card["labelled"] > 0.8 and six_gaits.reference.gate.longest > 2.6


def test_left_and_right_stay_averaged_where_their_difference_says_nothing(six_gaits):
    assert "asymmetry" in six_gaits.features
    plain = trained(("plain", "stooped"))
    assert (
        "asymmetry" not in plain.features
        and plain.reference.gate == untrained_model("walk", "resection").reference.gate
    )


@pytest.mark.parametrize("precision", [0.87, 0.95])
def test_the_threshold_gives_the_precision_that_was_asked_for(precision):
    rng, labels, ones = np.random.default_rng(0), np.tile([0, 1], 2000), np.ones(4000)
    score = 0.5 - labels + rng.normal(size=4000)
    scores = np.column_stack([score, -score]) / 2
    held = HeldOut(
        scores, 0 * scores, ones, 2 * ones, ones, labels, ones, np.arange(4000), ones > 0, 0 * labels
    )
    confidence = Confidence(1, 0, 0, 9, 0)
    threshold, labelled, _ = fit_threshold(held, confidence, precision)
    kept = held.probabilities(confidence).max(axis=1) >= decide_at(threshold)
    assert np.mean(scores.argmax(axis=1)[kept] == labels[kept]) == pytest.approx(precision, abs=0.03)
    assert 0 < labelled == pytest.approx(kept.mean())


def test_models_with_other_classes_share_an_alignment_and_answer_as_they_do_alone(six_gaits):
    clip, engine = walker(azimuth=70), Engine([WALKING, six_gaits])
    (both,), (sex,), (own,) = (e.classify(clip) for e in (engine, Engine([WALKING]), Engine([six_gaits])))
    assert len(engine.alignments) == 1 and sex.answers is None
    assert (both.label, both.probability, both.repetitions) == (sex.label, sex.probability, sex.repetitions)
    answers = json.loads(json.dumps(both.to_dict()))["answers"]
    assert (answers["gaits"]["label"], answers["gaits"]["probability"]) == (own.label, own.probability)
    assert answers["walk-resection"]["label"] == sex.label == "female"


def test_a_model_takes_no_cycle_that_only_its_neighbours_gate_admits(six_gaits):
    (estimate,) = Engine([WALKING, six_gaits]).classify(film(gait("slow", 50), View(70, 10)))
    assert (estimate.reason, estimate.probability) == ("implausible_cadence", None)
    assert estimate.answers["gaits"].label == "slow"


def test_cadence_is_in_steps_a_minute_and_start_is_the_first_frame():
    reference, times = WALKING.reference, np.arange(300) / 30
    clip = film(replace(walker(), times=times + 7, joints=reference.at(times / 1.2)))
    estimates = stream(Engine(), frames_of(clip))
    assert estimates[0].cadence is None and estimates[-1].cadence == pytest.approx(100, abs=1.5)
    assert {estimate.start for estimate in estimates} == {7}


def test_train_says_what_it_would_label_and_a_notice_comes_once(tmp_path, caplog):
    rows = ["file,subject,sex"]
    for seed in range(12):
        clip = simulate_walker(WALKING, WALKING.classes[seed % 2], 5, seed=seed)
        np.savez(tmp_path / f"{seed}.npz", joints=clip.joints[..., [2, 0, 1]], names=JOINT_NAMES, fps=30)
        rows.append(f"{seed}.npz,p{seed},{WALKING.classes[seed % 2]}")
    (tmp_path / "m.csv").write_text("\n".join(rows))

    def run(*flags):
        return CliRunner().invoke(
            main, ["train", str(tmp_path / "m.csv"), "--out", str(tmp_path / "m.model"), *flags]
        )

    assert "people of each class: 6 female, 6 male.\nIt would label 100%" in run().output
    assert [message.partition(": ")[0] for message in caplog.messages if "z up" in message][1:] == [
        "12 files in all"
    ]
    assert "probabilities but no label" in run("--precision", "0.999").output
