"""Other ways to classify a walk, given what streamstyle is given: the same training cameras and altered trackers,
the same folds, and settings, threshold and calibration chosen on held-out people of the training folds."""

import os
from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cho_factor, cho_solve
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from streamstyle.learning.observations import body_height, with_noise
from streamstyle.learning.references import mirror_image, poses_at
from streamstyle.learning.trackers import TRAINING_TRACKERS, as_another_tracker
from streamstyle.learning.training import CAMERAS
from streamstyle.pose.cameras import View, film
from streamstyle.pose.joints import BONES, OPPOSITE
from streamstyle.pose.sampling import SAMPLE_RATE

WINDOW = round(3 * SAMPLE_RATE)
KERNELS = 4000
CLIPS_AT_ONCE = 256


def training_views(examples):
    """(example, 2D clip)."""
    cameras = CAMERAS["resection"]
    for index, example in enumerate(examples):
        for camera in range(cameras):
            clip, rng = example.clip, np.random.default_rng([0, index, camera])
            if (camera + index) % 2:
                clip = as_another_tracker(clip, rng, TRAINING_TRACKERS)
            view = replace(View.random(rng), azimuth=360 * (camera + rng.uniform()) / cameras)
            yield index, with_noise(film(clip, view), rng)


def normalised(clip):
    """(samples, 13, 2) at the engine's rate, centred, in units of the body's height."""
    joints = (clip.joints - clip.joints.mean(axis=1, keepdims=True)) / body_height(clip.joints)
    return poses_at(clip.times, joints, np.arange(clip.times[0], clip.times[-1], 1 / SAMPLE_RATE))


def windows(poses):
    """(windows, 26 channels, WINDOW), end to end."""
    return sliding_window_view(poses.reshape(len(poses), -1), WINDOW, axis=0)[::WINDOW].astype(np.float32)


def new_rocket(some_windows, jobs=1):
    from aeon.transformations.collection.convolution_based import MiniRocket

    return MiniRocket(KERNELS, n_jobs=jobs, random_state=0).fit(some_windows)


def rocket_features(walks):
    """The mean over each walk's windows and their mirror images.

    The kernels' biases are drawn once from all walks, without labels, which can only help the peer.
    """
    rocket, features = new_rocket(np.concatenate([windows(walk) for walk in walks[::20]]), os.cpu_count()), []
    for start in range(0, len(walks), CLIPS_AT_ONCE):
        cut = [
            np.vstack([windows(w), windows(mirror_image(w))]) for w in walks[start : start + CLIPS_AT_ONCE]
        ]
        each = np.split(rocket.transform(np.concatenate(cut)), np.cumsum([len(own) for own in cut])[:-1])
        features += [own.mean(axis=0) for own in each]
    return np.array(features)


def limb_ratios(walks):
    """Quantiles of each bone's length and level extent against the height, left and right pooled, and the
    ratio of every two bones' longest."""
    bones = np.array(sorted({min(bone, tuple(sorted(OPPOSITE[list(bone)]))) for bone in BONES}))
    features = []
    for walk in walks:
        both = np.vstack([walk, mirror_image(walk)])
        vectors = both[:, bones[:, 0]] - both[:, bones[:, 1]]
        sizes = np.hstack([np.linalg.norm(vectors, axis=2), *np.abs(vectors).transpose(2, 0, 1)])
        quantiles = np.quantile(sizes, [0.1, 0.5, 0.9], axis=0)
        ratios = [np.log(a / b) for a, b in combinations(quantiles[-1, : len(bones)], 2)]
        features.append(np.append(quantiles, ratios))
    return np.array(features)


def ridge_scores(features, labels, kept, queries):
    """(settings, queries). Solved among the rows, which are fewer than the features."""
    mean, scale = features[kept].mean(axis=0), features[kept].std(axis=0) + 1e-6
    rows = (features[kept] - mean) / scale
    gram, across = rows @ rows.T / rows.shape[1], (queries - mean) / scale @ rows.T / rows.shape[1]
    looseness = np.diag(1 / compute_sample_weight("balanced", labels[kept])).astype(np.float32)
    targets = 2 * labels[kept] - 1.0
    return [
        across @ cho_solve(cho_factor(gram + alpha * looseness), targets)
        for alpha in (0.03, 0.1, 0.3, 1, 3, 10)
    ]


def boosting_scores(features, labels, kept, queries):
    scores = []
    for depth in (2, 4):
        trees = HistGradientBoostingClassifier(
            max_iter=300,
            max_depth=depth,
            max_features=0.3,
            max_bins=63,
            class_weight="balanced",
            random_state=0,
        )
        scores += list(trees.fit(features[kept], labels[kept]).staged_decision_function(queries))[49::125]
    return scores


def linear_scores(features, labels, kept, queries):
    return [
        make_pipeline(
            StandardScaler(), LogisticRegression(C=c, class_weight="balanced", solver="newton-cholesky")
        )
        .fit(features[kept], labels[kept])
        .decision_function(queries)
        for c in (0.001, 0.01, 0.1, 1, 10)
    ]


def held_out_probabilities(score, training, labels, folds, testing, test_folds):
    """P(second class) for each test row. A fold's inner folds are the other outer ones, so that one fit
    without two folds serves both."""
    count = folds.max() + 1
    inner = {}
    for pair in combinations(range(count), 2):
        held = np.isin(folds, pair)
        scores = np.array(score(training, labels, ~held, training[held]))
        for outer, other in (pair, pair[::-1]):
            inner.setdefault(outer, np.zeros((len(scores), len(labels))))[:, folds == other] = scores[
                :, folds[held] == other
            ]
    probabilities = np.empty(len(testing))
    for fold in range(count):
        kept, trials = folds != fold, []
        for scores in inner[fold][:, kept, None]:
            curve = LogisticRegression(C=100, class_weight="balanced").fit(scores, labels[kept])
            weights = compute_sample_weight("balanced", labels[kept])
            trials.append((log_loss(labels[kept], curve.predict_proba(scores), sample_weight=weights), curve))
        best = int(np.argmin([loss for loss, _ in trials]))
        scores = score(training, labels, kept, testing[test_folds == fold])[best]
        probabilities[test_folds == fold] = trials[best][1].predict_proba(scores[:, None])[:, 1]
    return probabilities


PEERS = {
    "MiniRocket + ridge": (rocket_features, ridge_scores),
    "Limb ratios + gradient boosting": (limb_ratios, boosting_scores),
    "Limb ratios + logistic regression": (limb_ratios, linear_scores),
}
