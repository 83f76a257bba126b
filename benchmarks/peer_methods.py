"""Other ways to classify a walk, given what streamstyle is given: the same training cameras and folds, with each
fold and class weighted equally, and settings, threshold and calibration chosen on held-out training folds."""

import os
from functools import partial
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cho_factor, cho_solve
from scipy.ndimage import uniform_filter1d
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from streamstyle.learning.augmentation import training_view
from streamstyle.learning.fitting import shared_evenly
from streamstyle.learning.references import mirror_image, poses_at
from streamstyle.measures.resection import RESECTION
from streamstyle.pose.joints import ANKLE, BONES, HEAD, HIP, JOINTS, OPPOSITE, SHOULDER
from streamstyle.pose.sampling import SAMPLE_RATE

WINDOW = round(3 * SAMPLE_RATE)
KERNELS = 4000
RIDGES = (0.02, 0.07, 0.2, 0.7, 2.0)


def training_views(examples):
    """(example, 2D clip)."""
    cameras = RESECTION.training_views
    for index, example in enumerate(examples):
        for camera in range(cameras if example.clip.is_3d else 1):
            rng = np.random.default_rng([0, index, camera])
            yield index, training_view(example.clip, camera, cameras, rng)


def normalised(clip):
    """(samples, 13, 2) at the engine's rate, centred, in units of the body's height. Gaps are bridged, a joint
    that is never seen takes its twin's place, and a missing head is put above the shoulders."""
    times = np.arange(clip.times[0], clip.times[-1], 1 / SAMPLE_RATE)
    seen = np.isfinite(clip.joints[..., 0]) & (clip.joints[..., 0] != 0)
    poses = np.full((len(times), JOINTS, 2), np.nan)
    for joint in np.flatnonzero(seen.any(axis=0)):
        poses[:, joint] = poses_at(clip.times[seen[:, joint]], clip.joints[seen[:, joint], joint], times)
    poses = np.where(np.isnan(poses), poses[:, OPPOSITE], poses)
    if not seen[:, HEAD].any():
        neck, pelvis = (poses[:, left : left + 2].mean(axis=1) for left in (SHOULDER, HIP))
        poses[:, HEAD] = neck + 0.4 * (neck - pelvis)
    # Judged a second at a time, since a walker may come toward the camera.
    heights = uniform_filter1d(
        np.hypot(*(poses[:, HEAD] - poses[:, ANKLE:].mean(axis=1)).T), round(SAMPLE_RATE)
    )
    return np.nan_to_num((poses - np.nanmean(poses, axis=1, keepdims=True)) / heights[:, None, None])


def windows(poses):
    """(windows, 26 channels, WINDOW), end to end. A short walk is repeated."""
    poses = np.resize(poses, (max(len(poses), WINDOW), JOINTS, 2))
    return sliding_window_view(poses.reshape(len(poses), -1), WINDOW, axis=0)[::WINDOW].astype(np.float32)


def new_rocket(some_windows, jobs=1):
    from aeon.transformations.collection.convolution_based import MiniRocket

    return MiniRocket(KERNELS, n_jobs=jobs, random_state=0).fit(some_windows)


class Rocket:
    """Ridge regression on single windows, every second one mirrored; a walk's score is the mean of its windows'.

    The kernels' biases and the features' scales are drawn once from all training walks, without labels, which
    can only help the peer. Sums for each fold and class let every fit share one pass over the windows.
    """

    def __init__(self, walks, labels, folds):
        cut = [windows(walk) for walk in walks]
        for own, walk in zip(cut, walks, strict=True):
            own[1::2] = windows(mirror_image(walk))[1::2]
        self.rocket = new_rocket(np.concatenate(cut[::20]), os.cpu_count())
        owners, rows = (
            np.repeat(np.arange(len(cut)), list(map(len, cut))),
            self.rocket.transform(np.concatenate(cut)),
        )
        self.mean, self.scale, self.sums = rows.mean(axis=0), rows.std(axis=0) + 1e-6, {}
        for fold, label in set(zip(folds, labels, strict=True)):
            own = self.standard(rows[(folds[owners] == fold) & (labels[owners] == label)])
            self.sums[fold, label] = own.T @ own / len(own)
        self.training = self.pooled(rows, cut)

    def standard(self, rows):
        """With a last column of ones, so that a product's last row holds the sums and the count."""
        return np.column_stack([(rows - self.mean) / self.scale, np.ones(len(rows), np.float32)])

    def pooled(self, rows, cut):
        each = np.split(rows, np.cumsum(list(map(len, cut)))[:-1])
        return self.standard(np.array([own.mean(axis=0) for own in each]))

    def describe(self, walks):
        cut = [np.vstack([windows(walk), windows(mirror_image(walk))]) for walk in walks]
        return self.pooled(self.rocket.transform(np.concatenate(cut)), cut)

    def scores(self, folds, queries):
        """(settings, queries), trained on these folds."""
        first, second = (sum(self.sums[fold, label] for fold in folds) for label in (0, 1))
        first, second = first / first[-1, -1], second / second[-1, -1]
        both, ridge = first + second, np.eye(len(first), dtype=np.float32)
        return [
            queries @ cho_solve(cho_factor(both + alpha * ridge, check_finite=False), second[-1] - first[-1])
            for alpha in RIDGES
        ]


def even_weights(labels, folds):
    weights = shared_evenly(np.ones(len(labels)), folds, labels)
    return weights / weights.mean()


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
        ratios = [np.log((a + 1e-3) / (b + 1e-3)) for a, b in combinations(quantiles[-1, : len(bones)], 2)]
        features.append(np.append(quantiles, ratios))
    return np.array(features)


class LimbRatios:
    describe = staticmethod(limb_ratios)

    def __init__(self, fit, walks, labels, folds):
        self.fit, self.training, self.labels, self.folds = fit, limb_ratios(walks), labels, folds

    def scores(self, folds, queries):
        kept = np.isin(self.folds, folds)
        return self.fit(
            self.training[kept], self.labels[kept], even_weights(self.labels[kept], self.folds[kept]), queries
        )


def boosting_scores(features, labels, weights, queries):
    scores = []
    for depth in (2, 4):
        trees = HistGradientBoostingClassifier(
            max_iter=300,
            max_depth=depth,
            max_features=0.3,
            max_bins=63,
            random_state=0,
        )
        scores += list(trees.fit(features, labels, weights).staged_decision_function(queries))[49::125]
    return scores


def linear_scores(features, labels, weights, queries):
    return [
        make_pipeline(StandardScaler(), LogisticRegression(C=c, solver="newton-cholesky"))
        .fit(features, labels, logisticregression__sample_weight=weights)
        .decision_function(queries)
        for c in (0.001, 0.01, 0.1, 1, 10)
    ]


def held_out_probabilities(peer, labels, folds, testing, test_folds):
    """P(second class) for each test row. A fold's inner folds are the other outer ones, so that one fit
    without two folds serves both."""
    count = folds.max() + 1
    inner = {}
    for pair in combinations(range(count), 2):
        held = np.isin(folds, pair)
        scores = np.array(peer.scores(np.unique(folds[~held]), peer.training[held]))
        for outer, other in (pair, pair[::-1]):
            inner.setdefault(outer, np.zeros((len(scores), len(labels))))[:, folds == other] = scores[
                :, folds[held] == other
            ]
    probabilities = np.empty(len(testing))
    for fold in range(count):
        kept, trials = folds != fold, []
        for scores in inner[fold][:, kept, None]:
            weights = even_weights(labels[kept], folds[kept])
            curve = LogisticRegression(C=100).fit(scores, labels[kept], weights)
            trials.append((log_loss(labels[kept], curve.predict_proba(scores), sample_weight=weights), curve))
        best = int(np.argmin([loss for loss, _ in trials]))
        scores = peer.scores(np.unique(folds[kept]), testing[test_folds == fold])[best]
        probabilities[test_folds == fold] = trials[best][1].predict_proba(scores[:, None])[:, 1]
    return probabilities


PEERS = {
    "MiniRocket + ridge": Rocket,
    "Limb ratios + gradient boosting": partial(LimbRatios, boosting_scores),
    "Limb ratios + logistic regression": partial(LimbRatios, linear_scores),
}
