"""From raw features to the space that the classifiers work in."""

from dataclasses import dataclass

import numpy as np

from streamstyle.linear import project
from streamstyle.pose.joints import Floats, Integers

MAX_FEATURES = 512  # of more, the scatter is singular with any likely number of people
COMPONENTS = 100  # to which more are reduced
SQUASH_AT = 0.8  # robust standard deviations
SAMPLED_ROWS = 4000  # enough for medians and principal axes


@dataclass(frozen=True)
class Space:
    """Raw features, less `centre`, are either scaled and squashed into (-1, 1), so that no glitch weighs much;
    or projected on `axes`, with a missing value taken for the centre."""

    centre: Floats
    inverse_scale: Floats | None = None
    axes: Floats | None = None

    @property
    def size(self) -> int:
        return len(self.centre if self.axes is None else self.axes)

    def standardise(self, raw: Floats) -> Floats:
        """Still a column for each raw feature."""
        if self.inverse_scale is None:
            return np.asarray(np.nan_to_num(raw - self.centre, copy=False))
        scaled = (raw - self.centre) * self.inverse_scale
        return np.asarray(scaled / np.sqrt(1 + scaled * scaled))

    def apply(self, raw: Floats) -> Floats:
        """(rows, size)."""
        return self.standardise(raw) if self.axes is None else project(self.standardise(raw), self.axes)

    def expand(self, directions: Floats) -> Floats:
        """Directions in this space as directions among the standardised features."""
        return directions if self.axes is None else directions @ self.axes

    def wildness(self, features: Floats) -> Floats:
        """Each row's sum of squares before the squashing, which hides how far out a value was."""
        if self.axes is not None:
            return np.zeros(len(features))
        squares = np.fmax(features * features, 0)  # an unseen feature adds nothing
        return np.asarray(np.add.reduce(squares / (1.000001 - squares), axis=1))

    def errors(self, raw_errors: Floats) -> Floats:
        """Small errors of the raw features, in this space. The squashing's usual slope is a half."""
        return np.zeros(self.size) if self.inverse_scale is None else raw_errors * self.inverse_scale / 2

    @property
    def units(self) -> Floats:
        """The raw size of a small step in each standardised feature."""
        if self.inverse_scale is None:
            return np.ones_like(self.centre)
        return 1 / np.where(self.inverse_scale > 0, self.inverse_scale, np.inf)


def evenly_drawn(weights: Floats, count: int) -> Integers:
    """The numbers of `count` rows, drawn in proportion to their weights."""
    return np.asarray(np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count * weights.sum()))


def fit_space(raw: Floats, weights: Floats) -> Space:
    """A feature that never varies, or is never seen, gets no say."""
    rows = raw[evenly_drawn(weights, min(len(raw), SAMPLED_ROWS))]
    rows = np.where(np.isnan(rows).all(axis=0), np.float32(0), rows)
    if raw.shape[1] > MAX_FEATURES:
        from sklearn.decomposition import PCA  # slow to import, and serving does not need it

        centre = np.nanmean(rows, axis=0)
        analysis = PCA(min(COMPONENTS, len(rows) - 1), svd_solver="randomized", random_state=0)
        return Space(centre, axes=analysis.fit(np.nan_to_num(rows - centre)).components_.astype(np.float32))
    centre = np.nanmedian(rows, axis=0)
    spread = 1.48 * np.nanmedian(np.abs(rows - centre), axis=0)
    inverse_scale = np.where(spread > 1e-6, 1 / (SQUASH_AT * np.maximum(spread, 1e-6)), 0)
    return Space(centre, inverse_scale.astype(np.float32))
