"""What the pictures are drawn from, held against the engine."""

from dataclasses import replace

import numpy as np
import pytest

from streamstyle.engine.engine import Engine
from streamstyle.explanation.attribution import attribute
from streamstyle.explanation.model_report import margins
from streamstyle.explanation.track_plots import aligned_reference, centred, clearest_rows, mean_matrices
from streamstyle.measures import MEASURES
from streamstyle.model.file import load_model
from streamstyle.model.model import Model
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import View, film
from streamstyle.pose.joints import HEAD, MIRROR, OPPOSITE, WRIST
from streamstyle.repetitions.repetition import Repetition


def attributions_of(study, model, clip):
    trace = study(model, clip).traces[0]
    return attribute(model, model.classifier, trace.matches[0].records, None), trace.final


@pytest.mark.parametrize(
    ("name", "seconds", "hidden"),
    [
        ("walk-resection", 7, []),
        ("walk-resection", 7, [HEAD]),
        ("walk-resection", 300, []),
        ("walk-homology", 7, [HEAD]),
    ],
)
def test_the_attributions_add_up_to_the_published_probability(study, walking, name, seconds, hidden):
    model = load_model(name)
    plain = replace(
        model.classifier.confidence,
        gain=1.0,
        patience=0.0,
        floor=0.0,
        lasting_distance=1e3,
        foreign_doubt=0.0,
    )
    model = replace(model, classifier=replace(model.classifier, confidence=plain))
    clip = film(simulate_walker(walking, "male", seconds), View(45, 20))
    clip.joints[:, hidden] = np.nan
    clip.joints[len(clip.times) // 2 :, WRIST : WRIST + 2, 1] -= 6  # so that the repetitions differ
    attributions, final = attributions_of(study, model, clip)
    log_odds = np.log(final.probability["female"] / final.probability["male"])
    assert (attributions.toward, attributions.away) == ("female", "male")
    assert attributions.totals.sum() == pytest.approx(log_odds, abs=2e-3)
    assert (abs(attributions.totals[attributions.parts.index("head")]) < 1e-9) == bool(
        hidden
    ) or name == "walk-homology"


def test_a_change_to_one_joint_shows_in_that_joint(study, walking):
    clip = simulate_walker(walking, "female", seconds=7)
    before, _ = attributions_of(study, walking, film(clip, View(70, 10)))
    clip.joints[:, HEAD, 2] += 0.08
    after, _ = attributions_of(study, walking, film(clip, View(70, 10)))
    assert before.parts[np.abs(after.totals - before.totals).argmax()] == "head"


def test_with_many_classes_the_two_likeliest_are_compared(study, paces, walk):
    attributions, final = attributions_of(study, paces, walk)
    ranked = sorted(final.probability, key=final.probability.get)
    assert {attributions.toward, attributions.away} == set(ranked[-2:])
    assert (attributions.totals.sum() > 0) == (attributions.toward == ranked[-1])
    assert margins(np.array([[1.0, 4, 3]])).tolist() == [[-3, 1, -1]]


def test_the_papers_matrices_come_without_changing_the_estimate(study, walking, walk):
    seen = study(walking, walk)
    (trace,) = seen.traces
    assert [trace.final] == Engine([walking]).classify(walk)
    tdm, pdm = mean_matrices(trace.matches[0])
    assert tdm.shape == (165, 16) and np.diag(pdm).mean() < pdm.mean()
    own, paper = (trace.matches[0].window(measure) for measure in MEASURES.values())
    np.testing.assert_array_equal(own.phases, paper.phases)
    assert not np.allclose(own.costs, paper.costs)


def test_the_matrices_of_a_mirrored_performance_are_those_of_the_original(study, lifting, lift):
    mirrored = replace(lift, joints=lift.joints[:, OPPOSITE] * MIRROR)
    own, other = (
        study(Model("paper", "homology", lifting.reference), film(clip, View(azimuth, 10)))
        .traces[0]
        .matches[0]
        for clip, azimuth in ((lift, 50), (mirrored, -50))
    )
    assert [match.repetitions[0].mirrored for match in (own, other)] == [False, True]
    assert np.nanmedian(np.abs(own.matrices - other.matrices)) < 1e-3


def overlay_error(seen):
    """How far the drawn reference is from the drawn person, as a share of the person's size."""
    match = seen.traces[0].matches[0]
    window = match.window(MEASURES[match.model.measure])
    repetition, rows = clearest_rows(match, window)
    poses = centred(window.poses[rows], window.poses[rows])
    behind = aligned_reference(match.model.reference, repetition, poses, window.phases[rows])
    assert len(rows) == 8
    return np.sqrt(np.nansum((behind - poses) ** 2) / np.nansum(poses**2)), repetition


def test_the_reference_lies_on_a_person_who_walks_like_it(study, walking, walk):
    clip = replace(walk, joints=1.3 * walking.reference.at(walk.times / walking.reference.seconds))
    clip.joints[:, HEAD] = np.nan
    assert overlay_error(study(walking, film(clip, View(130, 25))))[0] < 0.06


@pytest.mark.parametrize("mirrored", [False, True])
def test_an_action_that_ends_with_its_track_is_aligned_on_either_side(study, lifting, lift, mirrored):
    clip = replace(lift, joints=lift.joints[:, OPPOSITE] * MIRROR) if mirrored else lift
    error, repetition = overlay_error(study(lifting, film(clip, View(50, 10))))
    assert error < 0.08 and repetition.mirrored == mirrored


def test_every_feature_has_a_name_of_its_own(walking, lifting):
    for model in (walking, lifting, load_model("walk-homology")):
        names = {feature.name for feature in model.feature_set.features}
        assert len(names) == model.feature_set.extract(Repetition.zeros(0)).shape[1]
