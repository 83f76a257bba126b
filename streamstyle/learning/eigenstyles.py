"""Eigenstyles by PCA, and the points that the k-NN votes with."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from streamstyle.model.classifier import neighbour_count
from streamstyle.pose.joints import Floats, Integers

POINTS = 320
PEOPLE_PER_POINT = 3  # so that a model file holds no one person's motion
DIMENSIONS = (2, 4, 8, 11, 16, 24, 32)
MAX_QUERIES = 1500


def fit_eigenstyles(tracks: Floats, most: int) -> Floats:
    """(d', D), the largest variance first."""
    count = max(min(most, len(tracks) - 1, tracks.shape[1]), 1)
    return np.asarray(PCA(count, svd_solver="covariance_eigh").fit(tracks).components_)


def balanced_points(
    styles: Floats, labels: Integers, people: Integers, pooled: bool, rng: np.random.Generator
) -> tuple[Floats, Integers]:
    """As many points of each class. If `pooled`, each is a track averaged with the nearest tracks of two other
    people of its class, wherever the class has that many."""
    classes = np.unique(labels)
    each = min(POINTS // len(classes), *np.bincount(labels)[classes])
    points = []
    for label in classes:
        own, owners = styles[labels == label], people[labels == label]
        members = [rng.choice(len(own), each, replace=False)]
        distances = cdist(own[members[0]], own, "sqeuclidean")
        for _ in range(min(PEOPLE_PER_POINT, len(set(owners))) - 1 if pooled else 0):
            distances[owners[members[-1]][:, None] == owners] = np.inf
            members.append(distances.argmin(axis=1))
        points.append(own[np.array(members)].mean(axis=0))
    return np.vstack(points), np.repeat(classes, each)


def choose_dimensions(
    styles: Floats, labels: Integers, people: Integers, folds: Integers, rng: np.random.Generator
) -> int:
    """The d' whose votes best favour the true class of people in other folds."""
    options = sorted({min(count, styles.shape[1]) for count in DIMENSIONS})
    shares = np.zeros((len(options), labels.max() + 1))
    asked = np.zeros(labels.max() + 1)
    sample = rng.permutation(len(styles))[:MAX_QUERIES]
    for fold in np.unique(folds):
        kept, queries = folds != fold, sample[folds[sample] == fold]
        points, classes = balanced_points(styles[kept], labels[kept], people[kept], True, rng)
        asked += np.bincount(labels[queries], minlength=len(asked))
        for option, count in enumerate(options):
            distances = cdist(styles[queries, :count], points[:, :count], "sqeuclidean")
            voters = neighbour_count(len(points))
            right = (
                classes[np.argpartition(distances, voters - 1, axis=1)[:, :voters]] == labels[queries, None]
            )
            shares[option] += np.bincount(labels[queries], right.mean(axis=1), len(asked))
    return int(options[np.argmax((shares / np.maximum(asked, 1)).mean(axis=1))])
