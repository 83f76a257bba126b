"""Fisher's discriminant at equal priors, for several views and trackers.

A camera shows different things from the front and from the side, so a discriminant is fitted for each of VIEWS, and
a track is scored between its two nearest.

A *data set* is what one tracker saw at one site. Each has an offset of its own, so the classes are compared only
within data sets. The scatter S holds the spread within classes, the spread of those offsets, the error of trackers
and a ridge, so the discriminant leans on what stays the same between sites.

A *convention* is a midpoint, class means and Fisher's weights. The first is pooled over all sites; each tracker in
training gets one that lies part of the way from there to its own, in its means and in its scatter.

Features that were never seen are marginalised. Setting them to their mean given the seen ones makes the pooled
discriminant equal, exactly, the one that would have been fitted without them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamstyle.compiled import entry
from streamstyle.linear import dot
from streamstyle.pose.joints import Floats, Integers

VIEWS = np.linspace(0, 1, 4)  # the squared lateral part of the line of sight: 0 is front or back, 1 is side
VIEW_KERNEL = 0.25
FULL_PRESENCE = 0.3  # a data set counts in full at a view that holds this share of its weight
SET_PEOPLE = 10  # a data set of n people weighs n / (n + SET_PEOPLE)
OWN_OFFSET = 0.6  # the share of a tracker's offset that carries over to a new site
OWN_PEOPLE = 60  # a tracker's own class means and scatter weigh n / (n + OWN_PEOPLE)
EFFECT_ROUNDS = 10  # one is enough where every data set has every class
REMEMBERED_PATTERNS = 128  # of missing joints


@entry
def _blend(values: Floats, shares: Floats, axes: Floats, chosen: Integers, out: Floats) -> None:
    """Add each view's share of a row's values projected on its chosen axes, which are (choices, views, n, D)."""
    for row in range(len(values)):
        for view in range(shares.shape[1]):
            for axis in range(axes.shape[2] if shares[row, view] > 0 else 0):
                out[row, axis] += shares[row, view] * dot(values[row, view], axes[chosen[row], view, axis])


@entry
def _quadratic_forms(values: Floats, views: Integers, matrices: Floats, out: Floats) -> None:
    for row in range(len(values)):
        own, matrix = values[row, views[row]], matrices[views[row]]
        for index in range(len(own)):
            out[row] += own[index] * dot(own, matrix[index])


class Offsets(NamedTuple):
    """Rows of features, each less its convention's midpoint, with unseen features inferred."""

    values: Floats  # (rows, views, D)
    shares: Floats  # (rows, views): how much each view counts
    conventions: Integers

    def along(self, axes: Floats) -> Floats:
        """(rows, n), for (views, n, D) axes or each convention's own. Unlike BLAS, it gives a row the same answer
        in any batch."""
        out = np.zeros((len(self.values), axes.shape[-2]))
        axes, chosen = (axes, self.conventions) if axes.ndim == 4 else (axes[None], 0 * self.conventions)
        _blend(self.values, self.shares, np.ascontiguousarray(axes, np.float32), chosen, out)
        return out


def view_shares(views: Floats, count: int) -> Floats:
    """(rows, count): linear interpolation between the two nearest of `count` even views."""
    return np.asarray(np.maximum(1 - np.abs(views[:, None] * np.float64(count - 1) - np.arange(count)), 0))


@dataclass(frozen=True)
class Discriminant:
    trackers: tuple[str, ...]  # of each convention after the pooled one; "" is an unnamed tracker
    mean: Floats  # (conventions, views, D): the midpoint of the classes
    class_means: Floats  # (conventions, views, classes, D), less `mean`
    weights: Floats  # the same shape. The difference of two classes' is Fisher's w = S^-1 (m_1 - m_2).
    precision: Floats  # (views, D, D): the inverse of the pooled S

    @cached_property
    def _biases(self) -> Floats:
        return np.asarray(-np.sum(self.weights * self.class_means, axis=3) / 2)

    @cached_property
    def _regressions(self) -> dict[bytes, tuple[Integers, Floats]]:
        return {}

    def conventions(self, trackers: Sequence[str | None]) -> Integers:
        known = {tracker: index for index, tracker in enumerate(self.trackers, 1)}
        return np.array([known.get(tracker or "", 0) for tracker in trackers], np.int64)

    def offsets(self, features: Floats, views: Floats, conventions: Integers) -> Offsets:
        values = np.subtract(features[:, None], self.mean[conventions], dtype=np.float32, order="C")
        missing, patterns = np.isnan(features), dict[bytes, list[int]]()
        for row in np.flatnonzero(missing.any(axis=1)).tolist():
            patterns.setdefault(missing[row].tobytes(), []).append(row)
        for pattern, rows in patterns.items():
            (gaps, regression), own = self._regression(pattern), values[rows]
            own[:, :, gaps] = 0
            own[:, :, gaps] = (regression @ own[..., None])[..., 0]
            values[rows] = own
        return Offsets(values, view_shares(views, len(self.precision)), conventions)

    def scores(self, offsets: Offsets) -> Floats:
        """(rows, classes): log likelihoods, up to a constant for each row."""
        return offsets.along(self.weights) + self.biases(offsets)

    def biases(self, offsets: Offsets) -> Floats:
        """(rows, classes). They put the threshold between two classes midway between their means."""
        return np.asarray(
            np.add.reduce(offsets.shares[:, :, None] * self._biases[offsets.conventions], axis=1)
        )

    def distances(self, offsets: Offsets) -> Floats:
        """Squared Mahalanobis distances from the midpoint, at each row's nearest view."""
        out, precision = np.zeros(len(offsets.values)), np.ascontiguousarray(self.precision, np.float32)
        _quadratic_forms(offsets.values, offsets.shares.argmax(axis=1), precision, out)
        return out

    def marginal_weights(self, convention: int, unseen: NDArray[np.bool_]) -> Floats:
        """(views, classes, D): the weights that the other features get in effect, with zeros for the unseen ones."""
        (gaps, regression), weights = self._regression(unseen.tobytes()), self.weights[convention]
        return np.asarray(weights + weights[:, :, gaps] @ regression)

    def _regression(self, pattern: bytes) -> tuple[Integers, Floats]:
        """The missing features, and (views, missing, D) weights that predict them from the rest."""
        if pattern not in self._regressions:
            if len(self._regressions) >= REMEMBERED_PATTERNS:
                self._regressions.clear()
            gaps = np.flatnonzero(np.frombuffer(pattern, bool))
            block = self.precision[:, gaps].astype(float)
            self._regressions[pattern] = gaps, -np.linalg.solve(block[:, :, gaps], block).astype(np.float32)
        return self._regressions[pattern]


def mean_of_seen(values: Floats, weights: Floats) -> Floats:
    """The weighted mean over the first axis, skipping NaN; NaN where nothing was seen."""
    seen = np.isfinite(values)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(
            np.tensordot(weights, np.where(seen, values, 0), 1) / np.tensordot(weights, seen, 1)
        )


class DataSet(NamedTuple):
    """One tracker's people at one site, summarised at each of VIEWS. NaN marks a class or feature that it lacks."""

    site: str
    tracker: str
    people: float  # the size of a balanced set that would be as telling
    presence: Floats  # (views,), from 0 to 1
    means: Floats  # (views, classes, D)
    within: Floats  # (views, D, D)

    @classmethod
    def of(
        cls,
        name: tuple[str, str],
        features: Floats,
        views: Floats,
        weights: Floats,
        labels: Integers,
        classes: int,
    ) -> "DataSet":
        """`name` is the site and tracker. `weights` must sum to 1 for each person."""
        kernels = weights * np.exp(-0.5 * ((views - VIEWS[:, None]) / VIEW_KERNEL) ** 2)
        present, size = np.unique(labels), features.shape[1]
        means, within = np.full((len(VIEWS), classes, size), np.nan), np.zeros((len(VIEWS), size, size))
        for label in present:
            own = features[labels == label]
            seen, values = np.isfinite(own).astype(np.float32), np.nan_to_num(own)
            for view, kernel in enumerate(kernels[:, labels == label]):
                shares = (kernel / kernel.sum()).astype(np.float32)
                mean = shares @ values / np.maximum(shares @ seen, 1e-20)
                scaled = (values - mean) * seen * np.sqrt(shares)[:, None]
                means[view, label] = np.where(shares @ seen > 0, mean, np.nan)
                within[view] += scaled.T @ scaled / len(present)
        people = len(present) ** 2 / np.sum(1 / np.bincount(labels, weights)[present])
        presence = np.minimum(kernels.sum(axis=1) / weights.sum() / FULL_PRESENCE, 1)
        return cls(*name, float(people), presence, means, within)


def split_effects(means: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Fit (sets, classes, D) means as each set's offset plus each class's effect. Returns both."""
    offsets, classes = np.zeros_like(means[:, 0]), np.ones(means.shape[1])
    for _ in range(EFFECT_ROUNDS if np.isnan(means).all(axis=2).any() else 2):
        effects = np.nan_to_num(mean_of_seen(means - offsets[:, None], weights))
        effects -= effects.mean(axis=0)
        offsets = mean_of_seen((means - effects).swapaxes(0, 1), classes)
    return offsets, effects


class Pooled(NamedTuple):
    """Data sets taken together, in everything that does not depend on the ridge."""

    trackers: tuple[str, ...]
    mean: Floats
    class_means: Floats
    own_shares: Floats  # (conventions, views): how much a convention's own tracker counts in it
    within: Floats  # (conventions, views, D, D)
    between: Floats  # (views, D, D), of the sets' offsets
    offsets: Floats  # (views, sets, D): each set's own midpoint

    def discriminant(self, ridge: float, errors: Floats) -> Discriminant:
        """`ridge` is a share of the mean variance within classes; `errors` are each feature's between trackers."""
        variances = np.einsum("cvdd->cv", self.within)[..., None] / len(errors)
        diagonal = ridge * variances + (1 - self.own_shares[..., None]) * errors**2 + 1e-7
        scatter = self.within + self.between + diagonal[..., None] * np.eye(len(errors))
        weights = np.linalg.solve(scatter, self.class_means.swapaxes(2, 3)).swapaxes(2, 3)
        precision = np.linalg.inv(scatter[0])
        arrays = self.mean, self.class_means, weights, (precision + precision.swapaxes(1, 2)) / 2
        return Discriminant(self.trackers, *(np.ascontiguousarray(array, np.float32) for array in arrays))


def pool(sets: Sequence[DataSet]) -> Pooled:
    """No site outweighs the rest: a site's sets share one vote, and size counts only while a set is small."""
    trackers, people = tuple(sorted({own.tracker for own in sets})), np.array([own.people for own in sets])
    same_site = np.array([[one.site == other.site for one in sets] for other in sets])
    by_tracker = np.array([[own.tracker == tracker for own in sets] for tracker in (None, *trackers)])
    own_share = by_tracker @ people / (by_tracker @ people + OWN_PEOPLE)
    views = []
    for view in range(len(VIEWS)):
        presence = np.array([own.presence[view] for own in sets]) + 1e-9
        votes = presence / np.maximum(same_site @ presence, 1)
        weights, means = votes * people / (people + SET_PEOPLE), np.array([own.means[view] for own in sets])
        offsets, effects = split_effects(means, weights)
        midpoint = np.nan_to_num(mean_of_seen(offsets, votes))
        apart = np.nan_to_num(offsets - midpoint)

        rescale = 1 / np.sqrt(weights @ np.isfinite(offsets) + 1e-30)  # a set with no head has no say on it
        scatters, unseen = np.array([own.within[view] for own in sets]), np.isnan(offsets)
        within = np.tensordot(weights, scatters, 1) * np.outer(rescale, rescale)
        scatters += within * (unseen[:, :, None] & unseen[:, None])
        between = apart.T * (votes / votes.sum()) @ apart

        # At a view that a tracker never had, its convention stays the pooled one.
        shares = by_tracker * presence / np.maximum(by_tracker @ presence, 1)[:, None]
        counted = shares * own_share[:, None]
        mean = midpoint + OWN_OFFSET * shares @ apart
        class_means = effects + np.tensordot(counted, np.nan_to_num(means - offsets[:, None] - effects), 1)
        own_within = within + np.tensordot(counted, scatters - within, 1)
        views.append((mean, class_means, counted.sum(axis=1), own_within, between, midpoint + apart))
    arrays = [np.array(column) for column in zip(*views, strict=True)]
    return Pooled(trackers, *(array.swapaxes(0, 1) for array in arrays[:4]), *arrays[4:])
