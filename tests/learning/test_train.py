from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from motions import bundled, performed, walker
from streamstyle.services.cli import main

from streamstyle import Engine, load_model
from streamstyle.learning.bundle import build
from streamstyle.learning.references import reference_from_clip
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import ELBOW, JOINT_NAMES, WRIST

SEXES = ("female", "male")


def solid_walker(seed, seconds=5):
    return simulate_walker(bundled("walk-resection"), SEXES[seed % 2], seconds, seed=seed)


def save(path, clip):
    np.savez(path, joints=clip.joints, names=JOINT_NAMES, fps=30)
    return path


@pytest.fixture
def train(tmp_path):
    def run(clips, labels, *flags, action="walk", column="sex"):
        rows = [f"file,action,subject,{column}"]
        for person, (clip, label) in enumerate(zip(clips, labels, strict=False)):
            rows.append(f"{save(tmp_path / f'{person}.npz', clip).name},{action},p{person},{label}")
        (tmp_path / "manifest.csv").write_text("\n".join(rows))
        words = ["train", tmp_path / "manifest.csv", "--out", tmp_path / "mine.model", *flags]
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        return load_model(tmp_path / "mine.model") if result.exit_code == 0 else result

    return run


def leaning(model, clip):
    (estimate,) = Engine([model]).classify(film(clip, View(40, 10)))
    return max(estimate.probability, key=estimate.probability.get)


@pytest.mark.parametrize("flat", [False, True], ids=["3D", "2D"])
def test_a_trained_model_tells_new_walkers_apart(train, flat):
    clips = [
        film(solid_walker(seed), View(20 + 3 * seed, 10)) if flat else solid_walker(seed)
        for seed in range(12)
    ]
    model = train(clips, ["Female", "MALE"] * 6)
    assert (model.name, model.card["people"]) == ("mine", {"female": 6, "male": 6})
    assert [leaning(model, solid_walker(seed)) for seed in range(20, 26)] == list(SEXES * 3)


def test_the_seed_repeats(train):
    clips = [solid_walker(seed) for seed in range(4)]
    assert (
        train(clips, SEXES * 2).hash
        == train(clips, SEXES * 2).hash
        != train(clips, SEXES * 2, "--seed", 1).hash
    )


def test_a_few_people_cannot_earn_a_decision(train):
    model = train([solid_walker(seed) for seed in range(4)], SEXES * 2)
    assert Engine([model]).classify(walker(seconds=30))[0].reason == "model_cannot_decide"


def with_arms(clip, style, seed):
    joints = clip.joints + np.random.default_rng(seed).normal(0, 0.004, (13, 3))
    joints[:, ELBOW : WRIST + 2] += {"low": (0, -0.06, 0), "high": (0, 0.08, 0), "ahead": (0, 0, 0.1)}[style]
    return replace(clip, joints=joints)


@pytest.mark.parametrize("action", ["walk", "kick", "sit_down"])
def test_any_label_with_several_classes_on_any_bundled_action(train, action):
    def example(style, seed):
        return with_arms(
            solid_walker(seed) if action == "walk" else performed(action, 0.9 + seed % 4 / 10), style, seed
        )

    styles = ["low", "high", "ahead"] * 4
    clips = [example(style, seed) for seed, style in enumerate(styles)]
    model = train(clips, styles, "--label", "Arms", "--action", action, action=action, column="arms")
    assert model.classes == ("ahead", "high", "low")
    assert tuple(leaning(model, example(style, 50)) for style in model.classes) == model.classes


@pytest.mark.parametrize(("measure", "flat"), [("resection", False), ("homology", False), ("homology", True)])
def test_a_reference_of_ones_own(train, tmp_path, measure, flat):
    own = solid_walker(99, seconds=4)
    reference = save(tmp_path / "own.npz", film(own) if flat else own)
    clips = [film(solid_walker(seed), View(30, 10)) for seed in range(8)]
    model = train(clips, SEXES * 4, "--reference", reference, "--measure", measure)
    assert (model.measure, model.reference.is_3d) == (measure, not flat)
    assert Engine([model]).classify(film(solid_walker(40), View(30, 10)))[0].repetitions >= 3


def test_a_new_action_from_one_clip(train, tmp_path):
    reference = save(tmp_path / "own.npz", performed("throw", pause=0))
    clips = [with_arms(performed("throw"), style, seed) for seed, style in enumerate(["low", "high"] * 3)]
    model = train(clips, ["low", "high"] * 3, "--action", "Bowl", "--reference", reference, action="bowl")
    assert Engine([model]).classify(film(clips[0]))[0].actions == {"bowl": 1}


@pytest.mark.parametrize("seconds", [1.7, 2.6, 9])
def test_one_cycle_is_cut_from_a_longer_clip(seconds):
    period = bundled("walk-resection").reference.seconds
    times = np.arange(0, seconds, 1 / 30)
    clip = Clip(times, bundled("walk-resection").reference.at(times / period))
    assert reference_from_clip(clip, "walk", True).seconds == pytest.approx(period, abs=0.04)


WALKS = [solid_walker(seed, 4) for seed in range(4)]
STANDING = [Clip(walk.times, walk.joints[np.zeros(len(walk.times), int)]) for walk in WALKS]


@pytest.mark.parametrize(
    ("clips", "labels", "flags", "cause"),
    [
        (WALKS, ["male"] * 4, [], "only one class"),
        (WALKS, ["female", "male", "male", "male"], [], "too few people"),
        (WALKS, [""] * 4, [], "0 classes"),
        (STANDING, SEXES * 2, [], "never found in any of the 4 clips"),
        ([WALKS[0], STANDING[1]] * 2, SEXES * 2, [], "never found in any clip of the class 'male'"),
        (WALKS, SEXES * 2, ["--label", "age"], "no column 'age'"),
        (WALKS, SEXES * 2, ["--action", "kick"], "no clip of the action 'kick'"),
        (WALKS, SEXES * 2, ["--action", "dance"], "pass --reference"),
    ],
)
def test_what_cannot_be_learned_is_said_plainly(train, tmp_path, clips, labels, flags, cause):
    result = train(clips, labels, *flags)
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr
    assert not (tmp_path / "mine.model").exists()


def test_resection_refuses_a_2d_reference(train, tmp_path):
    result = train(WALKS, SEXES * 2, "--reference", save(tmp_path / "own.npz", walker()))
    assert "own.npz: resection needs a 3D reference" in result.stderr


def test_only_a_model_is_overwritten(train, tmp_path):
    (tmp_path / "mine.model").write_text("notes")
    assert train(WALKS, SEXES * 2).exit_code == 2
    assert (tmp_path / "mine.model").read_text() == "notes"


@pytest.mark.parametrize("action", ["kick", "sit_down"])
def test_the_bundled_references_are_what_their_command_builds(data, action):
    for model in build(data, action):
        shipped = bundled(model.name).reference
        np.testing.assert_allclose(model.reference.poses, shipped.poses, atol=1e-5)
        assert model.reference.gate == shipped.gate
