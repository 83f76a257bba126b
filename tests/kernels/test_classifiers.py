"""The engine's scoring against scikit-learn's own predictions."""

from dataclasses import replace

import numpy as np
import pytest
from motions import bundled, edited, walker
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier

from streamstyle.classifiers.classifier import Classifier
from streamstyle.classifiers.evidence import MEMORY, Accumulator
from streamstyle.classifiers.fda import DataSet, pool
from streamstyle.classifiers.pca import draw_points, fit_eigenstyles, neighbour_count
from streamstyle.classifiers.probability import Confidence
from streamstyle.engine.engine import Engine

PLAIN = Confidence(gain=1.0, patience=0.0, floor=0.0, lasting_distance=1e6, passing_distance=0.0)


def population(classes, features, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(classes), 300)
    means = rng.normal(0, 0.03, (classes, features))
    mixing = np.eye(features) * 0.4 + rng.normal(0, 0.01, (features, features))
    return means[labels] + rng.normal(size=(len(labels), features)) @ mixing, labels


def fitted(name, classes):
    """A bundled model's features, with classifiers fitted on made-up people."""
    model = bundled(name)
    people, labels = population(classes, model.classifier.space.size)
    ones = np.ones(len(labels))
    fda = pool([DataSet.of(("", ""), np.float32(people), ones, ones, labels, classes)]).discriminant(
        0, 0 * people[0]
    )
    pca = fit_eigenstyles(people - fda.mean[0, 0], labels, np.tile(np.eye(people.shape[1]), (4, 1, 1)), 11)
    classifier = Classifier(tuple("abcde"[:classes]), model.classifier.space, fda, pca, PLAIN)
    return replace(model, classifier=classifier, styles=None), people, labels


def served(model, clip):
    """The final estimate, and the pooled features that it should rest on."""
    engine = Engine([model], keep_repetitions=True)
    (estimate,) = engine.classify(clip)
    (repetitions,) = engine.take_repetitions().values()
    features = model.classifier.space.apply(model.feature_set.extract(repetitions))
    return estimate, np.average(features, axis=0, weights=repetitions["quality"]["weight"])[None]


def scikit_fda(people, labels, pooled):
    analysis = LinearDiscriminantAnalysis(solver="lsqr").fit(people, labels)
    return softmax(analysis.predict_log_proba(pooled)[0])


@pytest.mark.parametrize(
    ("name", "classes"), [("walk-resection", 2), ("walk-resection", 3), ("walk-homology", 2)]
)
@pytest.mark.parametrize("seed", range(3))
def test_both_classifiers_answer_as_scikit_learn_does(name, classes, seed):
    model, people, labels = fitted(name, classes)
    estimate, pooled = served(model, walker(seed=seed, seconds=5, azimuth=40 * seed))
    assert list(estimate.classifiers["fda"].values()) == pytest.approx(
        scikit_fda(people, labels, pooled), abs=2e-3
    )

    analysis, k = PCA(11, svd_solver="full").fit(people), neighbour_count(len(people))
    votes = (
        KNeighborsClassifier(k)
        .fit(analysis.transform(people), labels)
        .predict_proba(analysis.transform(pooled))
    )
    assert list(estimate.classifiers["pca"].values()) == pytest.approx(
        (votes[0] * k + 1) / (k + classes), abs=1e-5
    )


def test_a_joint_never_seen_gives_the_discriminant_fitted_without_it():
    model, people, labels = fitted("walk-resection", 2)
    estimate, pooled = served(model, edited(walker(), lambda joints: joints[:, 0].fill(np.nan)))
    seen = np.isfinite(pooled[0])
    assert 0 < seen.sum() < len(seen)
    expected = scikit_fda(people[:, seen], labels, pooled[:, seen])
    assert list(estimate.probability.values()) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("points", "k"), [(1, 1), (3, 1), (5, 3), (15, 3), (17, 5), (120, 11), (320, 17)])
def test_k_is_the_odd_number_nearest_the_root(points, k):
    assert neighbour_count(points) == k


def test_each_stored_point_is_the_mean_of_several_people():
    people = np.repeat(np.arange(10), 6)
    points, classes = draw_points(
        np.eye(10)[people], people % 2, people, np.ones(60), 3, np.random.default_rng(0)
    )
    assert np.bincount(classes).tolist() == [160, 160]
    np.testing.assert_allclose(np.sort(points, axis=1)[:, -4:], np.tile([0, 1 / 3, 1 / 3, 1 / 3], (320, 1)))
    assert all(
        (np.flatnonzero(point) % 2 == label).all() for point, label in zip(points, classes, strict=True)
    )


def test_evidence_is_each_tracks_own_weighted_mean_and_old_repetitions_fade():
    rng, accumulator = np.random.default_rng(0), Accumulator(3)
    tracks, features, weights = rng.integers(5, size=60), rng.normal(size=(60, 3)), rng.uniform(1, 9, 60)
    features[::4, 0] = np.nan
    for start in range(0, 60, 7):
        rows = slice(start, start + 7)
        evidence = accumulator.add(tracks[rows].tolist(), features[rows], weights[rows], weights[rows])
    own = tracks == tracks[-1]
    expected = np.ma.average(np.ma.masked_invalid(features[own]), axis=0, weights=weights[own])
    assert evidence.features[-1] == pytest.approx(expected.tolist(), abs=1e-5)
    assert (evidence.repetitions[-1], evidence.weight[-1]) == pytest.approx((own.sum(), weights[own].sum()))

    accumulator.forget(int(tracks[-1]))
    long = accumulator.add(
        [9] * 2 * MEMORY, np.repeat([[1.0] * 3, [0.0] * 3], MEMORY, 0), *np.ones((2, 2 * MEMORY))
    )
    assert long.features[[0, -1], 0] == pytest.approx([1, np.exp(-1)], abs=2e-3)
