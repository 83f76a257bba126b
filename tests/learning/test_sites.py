"""Training on several sites. Simulated walkers show that the plumbing works; only the last test has real ones."""

from dataclasses import replace

import numpy as np
import pytest
from motions import bundled, frames_of, stream, walker

from streamstyle import Engine, Frame
from streamstyle.classifiers.fda import DataSet, pool, split_effects
from streamstyle.classifiers.probability import HeldOut, fit_confidence
from streamstyle.evaluation.runs import Settings, cross_validate
from streamstyle.learning.bundle import healthy_examples
from streamstyle.learning.examples import Example
from streamstyle.learning.training import train, untrained_model
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.skeletons import locate_joints

SEXES = ("female", "male")
BARE = untrained_model("walk", "resection")


def people_at(site, tracker, count=8):
    rng = np.random.default_rng(list(site.encode()))
    offset, examples = rng.normal(0, 0.01, (13, 3)), []
    for index in range(count):
        clip = simulate_walker(bundled("walk-resection"), SEXES[index % 2], 5, seed=int(rng.integers(1000)))
        clip = replace(clip, joints=clip.joints + offset, tracker=tracker)
        examples.append(Example(clip, SEXES[index % 2], f"{site}/{index}", site=site))
    return examples


def data_set(site, offset, counts, difference=(1.0, 0.0), seed=0):
    labels = np.repeat([0, 1], counts)
    features = (
        offset
        + np.outer(labels - 0.5, difference)
        + np.random.default_rng(seed).normal(0, 0.05, (len(labels), 2))
    )
    return DataSet.of(
        (site, site), np.float32(features), np.ones(len(labels)), np.ones(len(labels)), labels, 2
    )


def test_a_sites_offset_is_not_taken_for_the_class_that_it_has_most_of():
    pooled = pool([data_set("a", (0, 5), (90, 10)), data_set("b", (0, -5), (10, 90))])
    assert pooled.class_means[0, -1] == pytest.approx(np.array([[-0.5, 0], [0.5, 0]]), abs=0.03)
    assert pooled.mean[:, -1, 1] == pytest.approx([0, 3, -3], abs=0.03)


def test_a_large_site_does_not_outweigh_a_small_one():
    pooled = pool([data_set("a", 0, (5000, 5000), (1, 0)), data_set("b", 0, (20, 20), (0, 1))])
    assert 2 * pooled.class_means[0, -1, 1] == pytest.approx([0.56, 0.44], abs=0.03)


def test_a_tracker_leans_less_on_the_feature_that_it_measures_badly():
    exact, shaky = (data_set(name, 0, (200, 200), (1, 1)) for name in ("exact", "shaky"))
    shaky.within[:, 1, 1] *= 9
    pooled, of_exact, of_shaky = pool([exact, shaky]).discriminant(0, np.zeros(2)).weights[:, -1, 1]
    assert of_shaky[1] / of_shaky[0] < 0.7 * pooled[1] / pooled[0] < 0.4 * of_exact[1] / of_exact[0]


@pytest.mark.parametrize("seed", range(3))
def test_offsets_and_effects_are_recovered_where_sites_lack_classes(seed):
    rng = np.random.default_rng(seed)
    offsets, effects = rng.normal(size=(4, 5)), rng.normal(size=(4, 5))
    means = offsets[:, None] + effects
    means[np.arange(4), rng.permutation(4)] = np.nan
    assert split_effects(means, np.ones(4))[1] == pytest.approx(effects - effects.mean(axis=0), abs=1e-3)


@pytest.mark.parametrize("doubt", [0.0, 0.5, 1.5])
def test_the_doubt_is_the_spread_of_left_out_sites_thresholds(doubt):
    rng, groups, labels = np.random.default_rng(0), np.repeat(np.arange(20), 400), np.tile([0, 1], 4000)
    score = 1 - 2 * labels + rng.normal(size=8000) + np.where(groups % 2, doubt, -doubt)
    scores, ones = np.column_stack([score, -score]) / 2, np.ones(8000)
    found = fit_confidence(
        HeldOut(scores, 0 * scores, ones, ones, ones, labels, ones, labels, ones > 0, groups), 1000, True
    )
    assert (found.doubt, found.spread, found.separation) == pytest.approx((doubt, 1, 2), abs=0.06)
    # Near the threshold the log odds are those of two Gaussians whose variance includes the doubt.
    share = found.probabilities(np.array([[0.05, -0.05]]), ones[:1], ones[:1], found.doubt)[0, 0]
    assert np.log(share / (1 - share)) == pytest.approx(0.1 * 2 / (1 + doubt**2), rel=0.25)


def answer(model, clip, tracker):
    return Engine([model]).classify(replace(clip, tracker=tracker))[0].probability["female"]


def test_a_named_skeleton_brings_its_trackers_convention_and_other_names_the_pooled_one():
    model, clip = bundled("walk-resection"), walker(seconds=5, azimuth=90)
    coco = np.zeros((len(clip.times), 17, 2))
    coco[:, locate_joints("coco17")[1]] = clip.joints
    named = stream(
        Engine([model]), [Frame.of(t, pose, "coco17") for t, pose in zip(clip.times, coco, strict=True)]
    )
    stated = stream(Engine([model]), frames_of(clip, tracker="coco"))
    assert named[-1].probability == stated[-1].probability
    assert named[-1].probability["female"] == answer(model, clip, "coco") != answer(model, clip, None)
    assert answer(model, clip, "homemade") == answer(model, clip, None)


def test_a_model_from_one_site_borrows_doubt_for_other_trackers_only():
    model, clip = train(people_at("lab", "markers", 12), BARE), walker(seconds=6)
    confidence = model.classifier.confidence
    assert (model.card["sites"], confidence.doubt) == (1, 0)
    assert confidence.foreign_doubt == bundled("walk-resection").card["one_site_doubt"]
    assert confidence.foreign_doubt > 2 * bundled("walk-resection").classifier.confidence.doubt
    assert answer(model, clip, "markers") > answer(model, clip, "coco") > 0.5


def test_several_sites_are_left_out_in_turn_and_each_is_reported():
    examples = [*people_at("a", "markers"), *people_at("b", "kinect2", 6), *people_at("c", None)[::2]]
    found = cross_validate(examples, BARE, Settings(draws=1))
    assert (found.protocol.held_out, found.protocol.folds) == ("sites", 3)
    sites = found.by["site"]
    assert {site: list(own.class_rates) for site, own in sites.items()} == {
        "a": [*SEXES],
        "b": [*SEXES],
        "c": ["female"],
    }
    assert found.overall.class_rates["male"] == pytest.approx(
        np.mean([sites[s].class_rates["male"] for s in "ab"])
    )
    by_people = cross_validate(examples, BARE, Settings(hold_out="people", draws=1))
    assert any("nothing of a new site" in note for note in by_people.notes)


def test_real_video_is_told_apart_at_a_site_that_was_left_out(data):
    examples = healthy_examples(data, ("koa_openpose", "visionmd_2d", "calgary", "schreiber"))
    assert cross_validate(examples, BARE, Settings(draws=1)).by["site"]["koa"].balanced_accuracy > 0.7
