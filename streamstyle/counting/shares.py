"""Each class's share of a period's visitors, with a 90% interval.

Summed probabilities are pulled toward an even mix. A *vote* is not: it is a person's score, scaled so that it
averages 1 over the people of its class and 0 over the rest. So the mean vote estimates the share, whatever the
mix. Its error has four parts:

- Sampling: votes scatter, and so does the mix of a few people. It falls with their number.
- The threshold may be off at this site. That moves every vote alike, so more people do not help.
- The classes may lie nearer or farther apart here. That matters more as the share leaves the mix at which the
  threshold was set.
- The people without evidence could be of any class.

The interval holds every share that the first three could turn into the mean vote, widened by the fourth.
"""

import math

import msgspec
import numpy as np

from streamstyle.messages import Tally

MIN_PEOPLE = 5  # a share among fewer would tell of individuals
DEVIATIONS = 1.645  # hold 90% of a normal distribution
SHARES = np.linspace(0, 1, 1001)

Interval = tuple[float, float, float]  # low, best, high


class Votes(msgspec.Struct):
    """Weighted sums of tallies: over a visitor's tracks, or over a period's visitors."""

    weight: float = 0.0
    votes: dict[str, float] = {}
    mix: dict[str, float] = {}
    variance: float = 0.0
    threshold_doubt: float = 0.0
    separation_doubt: float = 0.0
    calibrated: float = 0.0

    @classmethod
    def of(cls, tally: Tally, calibrated: bool) -> "Votes":
        doubts = tally["threshold_doubt"], tally["separation_doubt"]
        return cls(1.0, tally["votes"], tally["mix"], tally["spread"] ** 2, *doubts, float(calibrated))

    def add(self, other: "Votes", weight: float) -> None:
        """Add the mean of `other`, with this weight."""
        factor = weight / other.weight
        self.weight += weight
        for name, vote in other.votes.items():
            self.votes[name] = self.votes.get(name, 0.0) + factor * vote
            self.mix[name] = self.mix.get(name, 0.0) + factor * other.mix.get(name, 0.0)
        self.variance += factor * other.variance
        self.threshold_doubt += factor * other.threshold_doubt
        self.separation_doubt += factor * other.separation_doubt
        self.calibrated += factor * other.calibrated


def estimate_shares(votes: Votes, people: int) -> dict[str, Interval] | None:
    """`votes` has a weight of 1 for each of the people who have evidence. None if those are too few.

    >>> votes = Votes(400, {"a": 100, "b": 300}, {"a": 200, "b": 200}, 100, 20, 0)
    >>> estimate_shares(votes, 400)["a"]
    (0.154, 0.25, 0.349)
    """
    count = votes.weight
    if count < MIN_PEOPLE:
        return None
    unknown = 1 - count / people
    means = np.clip(np.array([*votes.votes.values()]) / count, 1e-9, 1)
    intervals = {}
    for name, best in zip(votes.votes, (means / means.sum()).tolist(), strict=True):
        variance = (
            (votes.variance / count + SHARES * (1 - SHARES)) / count
            + (votes.threshold_doubt / count) ** 2
            + (votes.separation_doubt / count * (SHARES - votes.mix[name] / count)) ** 2
        )
        errors = SHARES[(SHARES - best) ** 2 <= DEVIATIONS**2 * variance] - best
        below = math.hypot((1 - unknown) * errors.min(initial=0), unknown * best)
        above = math.hypot((1 - unknown) * errors.max(initial=0), unknown * (1 - best))
        intervals[name] = round(max(best - below, 0.0), 3), round(best, 3), round(min(best + above, 1.0), 3)
    return intervals


def main_doubt(votes: Votes, people: int) -> str | None:
    """What does most to widen the intervals, or why there are none."""
    count = votes.weight
    if count < MIN_PEOPLE:
        return "too_few_people" if people < MIN_PEOPLE else "too_few_with_evidence"
    threshold = "small_calibration" if votes.calibrated > count / 2 else "not_calibrated"
    widths = {
        threshold: DEVIATIONS * votes.threshold_doubt / count,
        "few_people": DEVIATIONS * math.sqrt((votes.variance / count + 0.25) / count),
        "people_without_evidence": (people / count - 1) / 2,
    }
    return threshold if threshold == "not_calibrated" else max(widths, key=widths.__getitem__)
