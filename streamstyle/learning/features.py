"""From raw features to the space that the classifiers work in."""

import numpy as np

from streamstyle.model.scoring import squash_rows
from streamstyle.pose.joints import Floats

SQUASH_AT = 1.5  # robust standard deviations
COMPONENTS = 100  # of homology's 2,896 features, whose scatter would otherwise be singular
SAMPLED_ROWS = 4000  # enough for medians and principal axes
FILLING_ROUNDS = 3
FILLING_RIDGE = 1e-3


def sampled(raw: Floats) -> Floats:
    """Some of the rows, with zeros for any feature that is never seen."""
    rows = raw[np.linspace(0, len(raw) - 1, min(len(raw), SAMPLED_ROWS)).astype(int)]
    return np.where(np.isnan(rows).all(axis=0), np.float32(0), rows)


def fit_squash(raw: Floats) -> tuple[Floats, Floats]:
    """The centre and inverse scale. A feature that never varies gets a scale of zero, and so no say."""
    rows = sampled(raw)
    centre = np.nanmedian(rows, axis=0)
    spread = 1.48 * np.nanmedian(np.abs(rows - centre), axis=0)
    return centre, np.where(spread > 1e-6, 1 / (SQUASH_AT * np.maximum(spread, 1e-6)), 0).astype(np.float32)


def fit_reduction(raw: Floats) -> tuple[Floats, Floats]:
    """The mean and the principal axes."""
    from sklearn.decomposition import PCA  # slow to import, and reports need only `transformed`

    rows = sampled(raw)
    centre = np.nanmean(rows, axis=0)
    analysis = PCA(min(COMPONENTS, len(rows) - 1), svd_solver="randomized", random_state=0)
    return centre, analysis.fit(np.nan_to_num(rows - centre)).components_.astype(np.float32)


def transformed(raw: Floats, centre: Floats, transform: Floats) -> Floats:
    """As the engine does for each repetition."""
    if transform.ndim == 2:
        return np.asarray(np.nan_to_num(raw - centre, copy=False) @ transform.T)
    features = np.empty(raw.shape, np.float32)
    squash_rows(np.ascontiguousarray(raw), centre, transform, features)
    return features


def filled(features: Floats) -> Floats:
    """Missing values replaced by their expectation given the rest of the row, so that clips of a skeleton
    with no head can train beside clips with one."""
    missing = np.isnan(features)
    incomplete = np.flatnonzero(missing.any(axis=1))
    features = np.nan_to_num(features)
    if not len(incomplete):
        return features
    patterns: dict[bytes, list[int]] = {}
    for row in incomplete.tolist():
        patterns.setdefault(missing[row].tobytes(), []).append(row)
    for _ in range(FILLING_ROUNDS):
        mean = features.mean(axis=0)
        scatter = features.T @ features / len(features) - np.outer(mean, mean)
        precision = np.linalg.inv(scatter + FILLING_RIDGE * np.eye(len(mean)))
        for rows in patterns.values():
            gaps = missing[rows[0]]
            pull = (features[rows] - mean)[:, ~gaps] @ precision[np.ix_(~gaps, gaps)]
            features[np.ix_(rows, gaps)] = (
                mean[gaps] - np.linalg.solve(precision[np.ix_(gaps, gaps)], pull.T).T
            )
    return features
