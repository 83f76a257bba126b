from dataclasses import replace

import numpy as np
import oracles
import pytest
from motions import bundled

from streamstyle.compiled import entry, local
from streamstyle.measures.homology import HOMOLOGY, MASKED, Deviations, triplet_deviations
from streamstyle.measures.measure import cost_matrix
from streamstyle.measures.resection import RESECTION
from streamstyle.pose.cameras import View
from streamstyle.pose.sampling import Transition, make_transition


@entry
def deviations_of(table, target, deviations):
    transition = local(Transition)
    make_transition(target[0], target[1], False, 1.0, transition)
    triplet_deviations(table, transition, deviations)


def body(seed):
    """The walking reference on an uneven body, so that no joints coincide by symmetry."""
    transitions = bundled("walk-resection").reference.transitions(32, 0.13).astype(float)
    return transitions + np.random.default_rng(seed).normal(0, 0.02, (13, 3))


SOLID = body(0)
PLANE = SOLID @ View(60, 15).axes()[:2].T


def cost_row(measure, transitions, target):
    """Against these transitions as they are, in place of a reference's."""
    plain = replace(measure, emphasis=1.0, make_table=lambda _, used: measure.make_table(transitions, used))
    return cost_matrix(plain.bind(bundled("walk-resection").reference), target[[0, 0, 1]])[0]


def compiled(target):
    deviations = Deviations.zeros(1)[0]
    deviations_of(HOMOLOGY.make_table(PLANE, np.ones(13))[0], np.float32(target), deviations)
    squared = deviations["squared"].T
    rows = cost_row(RESECTION, SOLID, target), cost_row(HOMOLOGY, PLANE, target)
    return *rows, np.where(squared < MASKED, np.sqrt(squared), np.nan)


def affine_view(points, rng):
    return points @ rng.normal(0, 200, (3, 2)) + rng.uniform(200, 800, 2)


@pytest.mark.parametrize("missing", [0, 1, 4])
@pytest.mark.parametrize("seed", range(1, 9))
def test_kernels_agree_with_literal_oracles(seed, missing):
    rng = np.random.default_rng(seed)
    target = affine_view(body(seed)[rng.integers(32)], rng) + rng.normal(0, 1, (2, 13, 2))
    target[:, rng.choice(13, missing, replace=False)] = np.nan
    resection, homology, deviations = compiled(target)
    expected = oracles.homology_deviations(target, PLANE)
    np.testing.assert_allclose(resection, oracles.resection_costs(target, SOLID), atol=2e-4)
    np.testing.assert_allclose(homology, oracles.homology_costs(target, PLANE), atol=2e-3)
    assert np.mean(np.isnan(deviations) != np.isnan(expected)) < 1e-3
    assert np.nanquantile(np.abs(deviations - expected), 0.99) < 2e-3


@pytest.mark.parametrize("seed", range(8))
def test_the_same_motion_from_another_affine_camera_scores_zero(seed):
    rng = np.random.default_rng(seed)
    phase = rng.integers(32)
    for row in compiled(affine_view(SOLID[phase], rng))[:2]:
        assert row[phase] < 2e-3
        assert row.argmin() == phase
        assert row[(phase + 8) % 32] > 0.02


@pytest.mark.parametrize("seed", range(8))
def test_unrelated_motion_scores_high(seed):
    resection, homology, _ = compiled(np.random.default_rng(seed).uniform(0, 500, (2, 13, 2)))
    assert resection.min() > 0.7
    assert homology.min() > 0.5


def test_a_joint_missing_from_one_pose_is_left_out_of_both():
    target = affine_view(body(3)[5], np.random.default_rng(0))
    once, twice = target.copy(), target.copy()
    once[0, 9] = twice[:, 9] = np.nan
    np.testing.assert_array_equal(compiled(once)[0], compiled(twice)[0])


@pytest.mark.parametrize("target", [np.full((2, 13, 2), np.nan), np.full((2, 13, 2), 7.0)])
def test_a_pose_with_nothing_in_it_favours_no_phase(target):
    resection, homology, _ = compiled(target)
    assert np.ptp(resection) < 1e-3
    assert not homology.any()


@pytest.mark.parametrize("measure", [RESECTION, HOMOLOGY])
def test_an_ignored_joint_costs_what_a_missing_one_does(measure):
    reference = bundled("walk-resection").reference
    poses = np.random.default_rng(0).uniform(100, 400, (6, 13, 2))
    ignoring = replace(reference, gate=replace(reference.gate, ignored=(3, 5)))
    missing = np.where(np.isin(np.arange(13), (3, 5))[:, None], np.nan, poses)
    expected = cost_matrix(measure.bind(reference), missing)
    assert cost_matrix(measure.bind(ignoring), poses) == pytest.approx(expected, abs=2e-3)
