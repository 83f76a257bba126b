from dataclasses import replace

import numpy as np
import pytest

from streamstyle.errors import InputError
from streamstyle.evaluation.folds import shuffle_labels
from streamstyle.evaluation.runs import assess
from streamstyle.learning.calibration import (
    calibrate,
    held_out_gain,
    shift_across,
)
from streamstyle.learning.direction import held_out_changes, site_weights
from streamstyle.learning.samples import mix_shares
from streamstyle.learning.sites import site_of_examples
from streamstyle.model.file import load_model, save_model
from streamstyle.pose.cameras import View, film
from streamstyle.pose.joints import HEAD, JOINT_NAMES

TILT = 8
EVEN = {"female": 0.5, "male": 0.5}


@pytest.fixture(scope="module")
def tilted(walking, crowd):
    """A tracker that places joints so that everybody looks more like a man."""
    woman, man = walking.styles.shapes[:, :, 0]

    def make(people, first=0):
        examples = crowd(people, first=first)
        moved = [replace(e.clip, joints=e.clip.joints + TILT * (man - woman)) for e in examples]
        return [replace(e, clip=film(clip, View(30, 10))) for e, clip in zip(examples, moved, strict=True)]

    return make


def rates(examples, model):
    return assess(examples, [model]).overall.class_rates


@pytest.mark.parametrize("mix", [None, EVEN])
def test_a_tilt_is_mended_for_other_people(walking, tilted, mix):
    adapted, others = (
        calibrate(walking, site_of_examples(tilted(20), walking, not mix), mix),
        tilted(20, first=100),
    )
    assert rates(others, walking)["female"] < 0.3
    assert min(rates(others, adapted).values()) >= 0.9
    assert not mix or adapted.classifier.confidence.gain <= walking.classifier.confidence.gain


@pytest.mark.parametrize("mix", [None, {"female": 0.2}])
def test_an_uneven_site_does_not_move_the_threshold(walking, tilted, mix):
    uneven = [example for place, example in enumerate(tilted(40)) if place % 2 or place < 10]
    adapted = calibrate(walking, site_of_examples(uneven, walking, not mix), mix)
    assert min(rates(tilted(20, first=100), adapted).values()) >= 0.9


def test_labels_that_the_model_cannot_predict_take_its_confidence_away(walking, tilted):
    examples = tilted(40)
    true, shuffled = (
        calibrate(walking, site_of_examples(own, walking)) for own in (examples, shuffle_labels(examples))
    )
    others = tilted(10, first=100)
    assert assess(others, [true]).overall.decided.coverage > 0.5
    assert assess(others, [shuffled]).overall.decided.coverage == 0


def test_labels_turn_the_discriminant_toward_the_sites_own_cue_and_a_mix_does_not(walking, tilted):
    examples = tilted(24)
    for example in examples[::2]:
        example.clip.joints[:, HEAD, 1] += 10
    column = [feature.name for feature in walking.feature_set.features].index("head.mean.vertical")

    def weights(mix):
        site = site_of_examples(examples, walking, not mix)
        return calibrate(walking, site, mix).classifier.fda.weights[0, 1, 0]

    assert weights(EVEN) == pytest.approx(before := walking.classifier.fda.weights[0, 1, 0])
    assert weights(None)[column] < before[column] - 0.05
    assert np.corrcoef(weights(None), before)[0, 1] > 0.5


def test_a_turn_that_only_fits_its_own_people_gains_nothing_on_those_held_out(walking, tilted):
    rng, examples = np.random.default_rng(0), tilted(40)[::2]
    for example in examples:
        example.clip.joints[:] += rng.normal(0, 3, (13, 2))
    site, classifier = site_of_examples(examples, walking), walking.classifier
    labels = np.arange(20) % 2  # nothing to do with their walks
    offsets, signs = site.score(classifier)[2].offsets, 1 - 2 * labels
    inside = offsets.along(site_weights(classifier, site, labels) - classifier.fda.weights[0])
    outside = held_out_changes(classifier, site, labels, offsets, np.full(20, 1 / 20))
    assert signs @ outside[:, 0] < 0.3 * signs @ inside[:, 0] > 0


@pytest.mark.parametrize("seed", range(4))
def test_wrong_or_rare_labels_still_give_a_model_that_can_be_saved(walking, tilted, seed, tmp_path):
    site = site_of_examples(tilted(14), walking)
    labels = np.random.default_rng(seed).permutation([0] * 3 + [1] * 11) if seed else 1 - site.labels
    save_model(model := calibrate(walking, replace(site, labels=labels)), tmp_path / "m")
    assert np.isfinite(site.score(model.classifier)[2].fda).all()
    assert seed or assess(tilted(10, first=100), [model]).overall.decided.coverage == 0


def test_a_shift_that_chance_explains_is_mostly_ignored(walking):
    rng, classifier = np.random.default_rng(0), walking.classifier
    spread = np.linalg.cholesky(np.linalg.inv(classifier.fda.precision[0].astype(float)))
    offsets, weights, people = (
        rng.normal(size=(30, len(spread))) @ spread.T,
        np.full(30, 1 / 30),
        np.arange(30),
    )
    by_chance, real = (
        shift_across(classifier.fda, 0, own, weights, people) for own in (offsets, offsets + 1)
    )
    assert np.linalg.norm(by_chance) < np.linalg.norm(weights @ offsets) / 2
    assert np.median(real) == pytest.approx(1, abs=0.05)
    assert classifier.fda.weights[0, 0] @ real == pytest.approx([0, 0], abs=1e-3)


def test_the_doubt_shrinks_by_what_the_people_show_and_no_more(walking, tilted):
    def doubt(people, mix):
        return calibrate(
            walking, site_of_examples(tilted(people), walking, not mix), mix
        ).classifier.confidence.doubt

    assert 40**-0.5 < doubt(40, None) < doubt(12, None) < doubt(12, EVEN)
    assert doubt(12, None) > 12**-0.5 * 0.9


@pytest.mark.parametrize("name", ["walk-resection", "walk-homology"])
def test_a_site_without_heads_is_centred_under_either_measure(tilted, name):
    model, examples = load_model(name), tilted(12)
    for example in examples:
        example.clip.joints[:, HEAD] = np.nan
    site = site_of_examples(examples, model)
    before, after = (
        site.score(own.classifier)[2].offsets.values.mean(axis=(0, 1))
        for own in (model, calibrate(model, site))
    )
    assert np.linalg.norm(after) < np.linalg.norm(before) / 5


def test_the_gain_is_checked_on_people_held_out(walking, tilted):
    before, after = held_out_gain(walking, site_of_examples(tilted(20), walking))
    assert before < 0.65 and after >= 0.9
    assert held_out_gain(walking, site_of_examples(tilted(10), walking)) is None


def test_a_mix_may_be_counts_or_leave_one_class_to_the_rest():
    assert mix_shares({"b": 30, "a": 10}, ("a", "b")) == pytest.approx([0.25, 0.75])
    assert mix_shares({"b": 0.3}, ("a", "b")) == pytest.approx([0.7, 0.3])
    for bad in ({"b": 30}, {"a": 0, "b": 0}, {"a": -1, "b": 2}, {}, {"c": 0.5}, {"a": np.inf, "b": 1}):
        with pytest.raises(InputError, match="the mix"):
            mix_shares(bad, ("a", "b"))


def test_the_command_takes_labels_or_a_mix(tilted, write_manifest, run, tmp_path):
    examples, out = tilted(14), tmp_path / "site.model"
    labelled, unlabelled = write_manifest(examples), write_manifest(examples, "file", "plain.csv")
    unlabelled.write_text(unlabelled.read_text().replace("file", "File"), encoding="utf-16")
    clips = [tmp_path / example.name for example in examples]
    assert "held out" in run("calibrate", labelled, "--out", out).stdout
    for files in ([unlabelled], clips):
        result = run("calibrate", *files, "--mix", "Female=50%, male=50%", "--out", out)
        assert "14 people" in result.stdout and "accuracy here is unknown" in result.stdout
        model = load_model(out)
        assert model.name == "site" and model.card["calibration"]["from"].startswith("walk-resection@")
        assert min(rates(tilted(10, first=100), model).values()) >= 0.8


def test_every_track_of_one_long_stream_counts(tilted, run, tmp_path):
    empty = np.full((90, 13, 2), np.nan)
    joints = np.concatenate([part for example in tilted(12) for part in (example.clip.joints, empty)])
    np.savez(tmp_path / "hall.npz", joints=joints, names=JOINT_NAMES, fps=30)
    assert (
        "12 people"
        in run("calibrate", tmp_path / "hall.npz", "--mix", "male=.5", "--out", tmp_path / "m").stdout
    )


@pytest.mark.parametrize(
    ("people", "words", "cause"),
    [
        (slice(6), ["manifest.csv"], "found in 6, and calibration needs 10"),
        (slice(0, 24, 2), ["manifest.csv"], "0 of the class 'male'"),
        (slice(12), ["manifest.csv", "--fps", 300], "found in 0"),
        (slice(1), ["p0.npz"], "pass --mix"),
        (slice(1), ["manifest.csv", "--label", "age"], "pass --mix"),
        (slice(1), ["manifest.csv", "--label", "subject"], "'p0' is not among"),
        (slice(1), ["manifest.csv", "p0.npz", "--mix", "male=.5"], "not both"),
        (slice(1), ["p0.npz", "--mix", "women=.5"], "classes are female, male"),
        (slice(1), ["p0.npz", "--mix", "half"], "such as female=0.4"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(
    tilted, write_manifest, run, monkeypatch, people, words, cause
):
    folder = write_manifest(tilted(24)[people]).parent
    monkeypatch.chdir(folder)
    result = run("calibrate", *words, "--out", "site.model")
    assert result.exit_code == 2 and cause in result.stderr and not (folder / "site.model").exists()
