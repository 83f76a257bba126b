"""From Fisher's scores to probabilities that mean what they say. After n repetitions,

    p = floor / classes + (1 - floor) * softmax(gain * n / (n + patience) * trust * scores / (1 + doubt^2))

`gain` suits a site whose threshold is known. At a new site everybody's scores are moved by an unknown amount, and
`doubt` is its standard deviation over that of one class's scores. It adds to the classes' variance, and watching a
person for longer does not lessen it.

Trust falls below 1 only for input that is unlike any in training: where its distance is more than
lasting_distance + passing_distance / (the repetitions' total weight). Steady input weighs more, so less of its
distance is put down to noise. The distance is Mahalanobis's plus `wild_weight` of the unsquashed features' squares,
for each feature seen.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamstyle.decision import decide_at
from streamstyle.pose.joints import Floats, Integers

# Some people's gait is typical of the other class, however long they are watched. It is not fitted: one such
# person more or less in the training data would swing it.
FLOOR = 0.1
STEEPENING = 1.3  # with that floor, fitted gains are this much steeper than two Gaussians' log odds
MAX_PATIENCE = 8.0
MIN_GAIN, MAX_GAIN = 1e-3, 20.0  # never 0, which would hide which way a track leans
WILD_WEIGHT = 0.05
PRECISION = 0.9  # of labels, on held-out people
LEAST_LEAN = 0.6  # of the way from chance to that precision, however well the classes separate
NEW_SITE_SLACK = 0.1  # below that precision: the lowest threshold for a site at which it was not measured
SEPARATION_DOUBT = 0.35  # the standard deviation of the separation between sites, as a share of it
FAMILIAR_SHARE = 0.95  # of held-out tracks keep full trust


@dataclass(frozen=True)
class Confidence:
    gain: float
    patience: float
    floor: float
    lasting_distance: float
    passing_distance: float
    wild_weight: float = 0.0
    doubt: float = 0.0  # for a tracker that training had
    foreign_doubt: float = 0.0  # for any other
    # Of the difference between two classes' scores, on held-out people at one site; 0 if not measured.
    spread: float = 0.0  # its standard deviation within a class
    separation: float = 0.0  # between the classes' means
    # The least probability that can keep a label, or 1 if none can.
    threshold: float = 0.8
    foreign_threshold: float = 0.8
    separation_doubt: float = SEPARATION_DOUBT
    mix: tuple[float, ...] = ()  # the classes' shares among those who set a site's threshold

    def trust(self, distances: Floats, weight: Floats) -> Floats:
        """From 0 to 1."""
        usual = self.lasting_distance + self.passing_distance / weight
        return np.asarray(np.minimum(usual / (distances + 1e-9), 1) ** 2)

    def doubts(self, conventions: Integers) -> Floats:
        return np.where(conventions, self.doubt, self.foreign_doubt)

    def thresholds(self, conventions: Integers, classes: int) -> Floats:
        highest = 1 - self.floor + self.floor / classes
        own, foreign = (
            1.0 if decide_at(t) >= highest else t for t in (self.threshold, self.foreign_threshold)
        )
        return np.where(conventions, own, foreign)

    def probabilities(
        self, scores: Floats, repetitions: Floats, trust: Floats, doubt: Floats | float
    ) -> Floats:
        """(rows, classes)."""
        sharpness = self.gain * trust * repetitions / ((repetitions + self.patience) * (1 + doubt * doubt))
        scaled = scores * sharpness[:, None]
        odds = np.exp(scaled - np.maximum.reduce(scaled, axis=1, keepdims=True))
        shares = odds / np.add.reduce(odds, axis=1, keepdims=True)
        return np.asarray(self.floor / scores.shape[1] + (1 - self.floor) * shares)

    def with_odds(self, probabilities: Floats, log_odds: Sequence[float]) -> Floats:
        """Two classes' probabilities, with independent evidence for the first over the second."""
        shares = np.maximum(probabilities - self.floor / 2, 1e-12)
        shares[:, 0] *= np.exp(STEEPENING * np.array(log_odds))
        return np.asarray(self.floor / 2 + (1 - self.floor) * shares / shares.sum(axis=1, keepdims=True))


class HeldOut(NamedTuple):
    """Rows of evidence, each scored by a discriminant that did not see its person."""

    scores: Floats
    biases: Floats  # the scores of the midpoint
    distances: Floats
    repetitions: Floats
    weight: Floats
    labels: Integers
    importance: Floats
    people: Integers  # a person of two classes counts as two
    confirmed: NDArray[np.bool_]  # only such a track can get a label
    groups: Integers  # of rows that share a threshold: one data set from one view

    def probabilities(self, confidence: Confidence) -> Floats:
        trust = confidence.trust(self.distances, self.weight)
        return confidence.probabilities(self.scores, self.repetitions, trust, confidence.doubt)

    def log_loss(self, confidence: Confidence) -> float:
        shares = self.probabilities(confidence)
        return float(
            -np.average(np.log(shares[np.arange(len(shares)), self.labels]), weights=self.importance)
        )

    def class_means(self, values: Floats, among: NDArray[np.bool_] | bool = True) -> Floats:
        """Each class's mean row of values. NaN for a class that is absent."""
        members = (self.labels == np.arange(self.scores.shape[1])[:, None]) * self.importance * among
        with np.errstate(invalid="ignore"):
            return np.asarray(members @ values / members.sum(axis=1, keepdims=True))

    def shifts(self) -> Floats:
        """(rows, classes): how far the midpoint of each row's group scores from the discriminant's own. Zero for a
        group that lacks a class."""
        shifts = np.zeros_like(self.scores)
        for group in np.unique(self.groups):
            own = self.groups == group
            shifts[own] = np.nan_to_num(self.class_means(self.scores - self.biases, own).mean(axis=0))
        return shifts

    def deviation(self, values: Floats) -> float:
        """The RMS difference between two classes' columns."""
        return float(np.sqrt(2 * np.average(values.var(axis=1, ddof=1), weights=self.importance)))


def usual_distances(distances: Floats, weight: Floats) -> tuple[float, float]:
    """a and b such that nearly all held-out distances are under a + b / weight."""
    design = np.column_stack([np.ones(len(weight)), 1 / weight])
    relative = weight / (weight + np.median(weight))  # or the few feeblest rows would set the line
    line = np.maximum(np.linalg.lstsq(design * relative[:, None], distances * relative)[0], 1e-6)
    lasting, passing = line * np.quantile(distances / (design @ line), FAMILIAR_SHARE)
    return float(lasting), float(passing)


def fit_confidence(held: HeldOut, people: int, other_sites: bool) -> Confidence:
    """With `other_sites`, each row's whole site was held out, and the groups' shifts give the doubt."""
    from scipy.optimize import minimize

    shifts = held.shifts() if other_sites else np.zeros_like(held.scores)
    centred = held.scores - shifts
    means = np.nan_to_num(held.class_means(centred))
    spread = held.deviation(centred - means[held.labels]) + 1e-9
    separation = max(2 * float(np.trace(means) - means.sum() / len(means)) / (len(means) - 1), 0.0)
    doubt = held.deviation(shifts) / spread
    # A few people cannot show that errors are rare, so they cannot earn a high probability.
    floor, usual = max(FLOOR, 4 / (people + 4)), usual_distances(held.distances, held.weight)
    start, unit = (
        Confidence(0, 0, floor, *usual, WILD_WEIGHT, doubt, doubt, spread, separation),
        held.deviation(held.scores) / 2,
    )

    def with_settings(settings: Floats) -> Confidence:
        return replace(start, gain=float(settings[0] / (unit + 1e-9)), patience=float(settings[1]))

    def loss(settings: Floats) -> float:
        return held.log_loss(with_settings(settings))

    # Between sites, long walks are no surer than short ones: what is left is the site and the person.
    bounds = [(MIN_GAIN, MAX_GAIN), (0, 0 if other_sites else MAX_PATIENCE)]
    return with_settings(minimize(loss, [1.0, bounds[1][1] / 8], bounds=bounds, options={"ftol": 1e-6}).x)


class Labelling(NamedTuple):
    """What a threshold does on held-out tracks."""

    threshold: float = 1.0
    labelled: float = 0.0  # the share of tracks
    right: float = 0.0  # the share of those


def fit_threshold(
    held: HeldOut, confidence: Confidence, precision: float, new_sites: bool = False
) -> Labelling:
    """The lowest threshold whose labels reach this precision on held-out tracks, by either of two estimates.

    One is their mean probability, which is steady but capped by the floor. The other is the share that is right, by
    Laplace's rule, since few people prove little however often they were right.
    """
    shares, chance = held.probabilities(confidence), 1 / held.scores.shape[1]
    leading, right = np.where(held.confirmed, shares.max(axis=1), 0), shares.argmax(axis=1) == held.labels
    least = chance + LEAST_LEAN * max(precision - chance, 0) * (1 - confidence.floor)
    if new_sites:
        least = max(least, precision - NEW_SITE_SLACK)
    for threshold in np.arange(least, 1, 0.005).tolist():
        if (kept := leading >= decide_at(threshold)).any():
            expected, rate = (
                float(np.average(own[kept], weights=held.importance[kept])) for own in (leading, right)
            )
            people = len(np.unique(held.people[kept]))
            if max(expected, (rate * people + 1) / (people + 2)) >= precision:
                return Labelling(threshold, float(np.average(kept, weights=held.importance)), rate)
    return Labelling()
