"""What a few people of known classes, or of a known mix, show of a threshold and a separation, and how surely."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamstyle.errors import InputError
from streamstyle.learning.sites import Site
from streamstyle.pose.joints import Floats, Integers

MIN_PEOPLE = 10  # the mean of fewer is about as far off as a new site's threshold is
MIN_CLASS_PEOPLE = 3
LASTING_DOUBT = 0.15  # over the spread: some people pass many times, and clothes and light change afterwards
SPREAD_PEOPLE = 10  # what the earlier figure for a spread is worth


def mix_shares(mix: Mapping[str, float], classes: tuple[str, ...]) -> Floats:
    """In the order of `classes`, summing to 1. Shares, percentages and counts all serve."""
    if unknown := sorted(mix.keys() - set(classes)):
        raise InputError(f"the mix names {unknown[0]!r}, but the model's classes are {', '.join(classes)}")
    shares = np.array([mix.get(name, np.nan) for name in classes], float)
    if len(mix) == len(classes) - 1:
        shares[np.isnan(shares)] = 1 - np.nansum(shares)
    if not (np.all(shares >= 0) and 0 < shares.sum() < np.inf):
        example = ",".join(f"{name}={1 / len(classes):.2g}" for name in classes)
        raise InputError(f"the mix must give each class a share that is not negative, such as {example}")
    return np.asarray(shares / shares.sum())


@dataclass(frozen=True)
class Sample:
    """Takes whose classes are known, one by one or as a mix. People count equally, and so do labelled classes."""

    people: Integers  # of each take, numbered from 0
    weights: Floats  # they sum to 1
    shares: Floats  # (takes, classes): what each take's votes should average
    is_labelled: bool

    @classmethod
    def of(
        cls, site: Site, examples: Integers, mix: Mapping[str, float] | None, classes: tuple[str, ...]
    ) -> "Sample":
        people = np.unique(site.people[examples], return_inverse=True)[1]
        if (count := len(set(people))) < MIN_PEOPLE:
            which = "" if site.labels is None else " with labels"
            raise InputError(
                f"too few people{which}: the action was found in {count}, and calibration needs {MIN_PEOPLE},"
                " better 30 or more"
            )
        weights = 1 / np.bincount(people)[people]
        if site.labels is None:
            return cls(
                people, weights / count, np.tile(mix_shares(mix or {}, classes), (len(people), 1)), False
            )
        labels = site.labels[examples]
        for label, name in enumerate(classes):
            if (count := len(set(people[labels == label]))) < MIN_CLASS_PEOPLE:
                raise InputError(
                    f"too few people: the action was found in {count} of the class {name!r}, and calibration"
                    f" needs {MIN_CLASS_PEOPLE} of each"
                )
        weights /= np.bincount(labels, weights)[labels] * len(classes)
        return cls(people, weights, np.eye(len(classes))[labels], True)

    @property
    def count(self) -> int:
        return int(self.people.max()) + 1

    @property
    def size(self) -> float:
        """The number of people of equal weight whose mean would be as precise."""
        return float(1 / np.sum(np.bincount(self.people, self.weights) ** 2))

    @property
    def mix(self) -> Floats:
        return np.asarray(self.weights @ self.shares)

    def stretch(self, votes: Floats, spread: float) -> float:
        """How much wider (takes, classes) votes scatter than they would with this spread."""
        seen = float(self.weights @ np.mean((votes - self.weights @ votes) ** 2, axis=1))
        expected = spread**2 + float(np.mean(self.mix * (1 - self.mix)))
        return float((seen / expected + 1e-6) ** (self.size / (self.size + SPREAD_PEOPLE) / 2))

    def measure(self, votes: Floats, spread: float, scale: float, scale_doubt: float) -> "Measurement":
        """How (takes, classes) votes differ from what they should be. The other arguments are what was expected."""
        even = 1 / self.shares.shape[1]
        given, centred = self.shares - self.mix, votes - self.weights @ votes
        mix_variance = 0.0 if self.is_labelled else float(np.mean(self.mix * (1 - self.mix)))
        if self.is_labelled:
            leverage = float(self.weights @ np.mean(given**2, axis=1))
            seen = float(self.weights @ np.mean(given * centred, axis=1)) / leverage
            centred = centred - seen * given
            noise = spread**2 / (self.size * leverage)
            change, scale_doubt = posterior(np.array([seen - scale]), scale_doubt, noise)
            scale += float(change[0])
        variance = float(self.weights @ np.mean(centred**2, axis=1)) * self.size / max(self.size - 2, 1)
        variance = max(variance - mix_variance * scale**2, spread**2 / 2)
        variance = (SPREAD_PEOPLE * spread**2 + self.size * variance) / (SPREAD_PEOPLE + self.size)
        # Without labels, these people's own mix is taken to scatter about the one given.
        noise = (variance + mix_variance * scale**2) / self.size
        offset = self.weights @ votes - even - scale * (self.mix - even)
        return Measurement(offset, noise, scale, scale_doubt, math.sqrt(variance))


class Measurement(NamedTuple):
    """In the units of the votes that were measured."""

    offset: Floats  # (classes,): of the threshold
    noise: float  # the variance of that
    scale: float  # the separation of the classes
    scale_doubt: float
    spread: float


def posterior(seen: Floats, doubt: float, noise: float) -> tuple[Floats, float]:
    """The mean and deviation of a value that was 0 with this doubt, and is seen with noise of this variance.
    A value far beyond the doubt shows that the doubt was too small."""
    prior = max(doubt**2, float(np.mean(seen**2)) - noise)
    return seen * prior / (prior + noise), math.sqrt(prior * noise / (prior + noise))
