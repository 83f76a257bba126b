"""From the classifiers' answers to a track's probability, state and reason.

    warming_up --3 s, or the track closes--> no_action
    either of those --a classified repetition--> uncertain <--> decided

Until a classified repetition, the reason is whatever stands in the way of one, which the frame loop reports.
After it the state changes only with a repetition. A track is `decided` when all of these hold:

- It is confirmed: two steady cycles, or two repetitions of an action that does not loop. One may be some other
  motion, so until then no probability passes MAX_UNCONFIRMED.
- Its joints are like enough to the training data (trust).
- Its image is not squeezed or stretched. If it is, no probability passes MAX_DISTORTED.
- It is not far shorter than the adults at its calibrated camera. If it is, it gets no probability either.
- The leading class is some way past the model's threshold. A label stays down to the threshold itself, so that it
  does not flicker, and another label needs more again.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from streamstyle.messages import Verdict

DECIDE_MARGIN, REVERSE_MARGIN = 0.25, 0.6  # of the way from the threshold to 1
MAX_UNCONFIRMED = 0.8
MAX_DISTORTED = 0.55
MIN_TRUST = 0.4  # below it the input is too unlike the training data to decide on
LOW_TRUST = 0.6  # below it that is why the evidence is weak
REASONS = (
    "too_few_repetitions",
    "unfamiliar_input",
    "weak_evidence",
    "distorted_input",
    "model_cannot_decide",
    "too_short",
)


class Answer(NamedTuple):
    """What one model's evidence says of each class."""

    fda: Sequence[float]
    pca: Sequence[float]
    trust: float
    threshold: float  # 1 if the model can never decide
    scores: Sequence[float] = ()  # Fisher's
    stature: float = math.nan
    is_too_short: bool = False


def decide_at(threshold: float) -> float:
    """The probability at which a track first gets a label."""
    return threshold + DECIDE_MARGIN * (1 - threshold)


def pooled(answers: Collection[Answer]) -> Answer:
    """The mean of several models' answers, weighted by how much each has to say. They all see one body, so
    agreement between them is not independent and adds no confidence."""
    for answer in answers:
        if answer.is_too_short:
            return answer
    weights = [1e-9 + sum((share - 1 / len(answer.fda)) ** 2 for share in answer.fda) for answer in answers]

    def mean(values: Sequence[float]) -> float:
        return sum(weight * value for weight, value in zip(weights, values, strict=True)) / sum(weights)

    fda, pca, trust, threshold, *_ = zip(*answers, strict=True)
    return Answer(
        [*map(mean, zip(*fda, strict=True))],
        [*map(mean, zip(*pca, strict=True))],
        mean(trust),
        mean(threshold),
    )


def capped(shares: Sequence[float], most: float) -> Sequence[float]:
    """The shares, drawn toward even ones until none is over `most`."""
    even, highest = 1 / len(shares), max(shares)
    if highest <= most:
        return shares
    return [even + (share - even) * (most - even) / (highest - even) for share in shares]


class Decision:
    """The state machine of one track."""

    __slots__ = ("_answers", "_classes", "_confirmed", "_decided", "_last_label")

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes
        self._answers: dict[int, Answer] = {}
        self._confirmed = self._decided = False
        self._last_label: str | None = None

    def update(self, model: int, answer: Answer, confirms: bool, distorted: bool = False) -> Verdict | None:
        """Take a model's answer after another repetition. None if the evidence is not a number."""
        self._answers[model] = answer
        self._confirmed |= confirms
        if len(self._answers) > 1:
            answer = pooled(self._answers.values())
        if answer.is_too_short:
            self._decided = False
            return Verdict("uncertain", "too_short", None, None, None)
        fda, pca, trust, threshold = answer[:4]
        if not math.isfinite(trust + fda[0]):
            return None
        shares = fda if self._confirmed else capped(fda, MAX_UNCONFIRMED)
        if distorted:
            shares, pca = capped(fda, MAX_DISTORTED), capped(pca, MAX_DISTORTED)
        probability = dict(zip(self._classes, shares, strict=True))
        classifiers = {"fda": probability, "pca": dict(zip(self._classes, pca, strict=True))}
        leader = self._classes[shares.index(max(shares))]
        self._decided = (
            self._confirmed and trust >= MIN_TRUST and probability[leader] >= self._needed(leader, threshold)
        )
        if self._decided:
            self._last_label = leader
            return Verdict("decided", None, leader, probability, classifiers)
        reason = "distorted_input" if distorted else self._reason(trust, threshold)
        return Verdict("uncertain", reason, None, probability, classifiers)

    def _needed(self, leader: str, threshold: float) -> float:
        if self._last_label not in (None, leader):
            return threshold + REVERSE_MARGIN * (1 - threshold)
        return threshold if self._decided else decide_at(threshold)

    def _reason(self, trust: float, threshold: float) -> str:
        if threshold >= 1:
            return "model_cannot_decide"
        if trust < LOW_TRUST:
            return "unfamiliar_input"
        return "weak_evidence" if self._confirmed else "too_few_repetitions"
