"""From trials to figures. Every figure weights the classes equally, then a class's sites, then their clips."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import roc_auc_score

from streamstyle.evaluation.trials import Shares, Trial
from streamstyle.learning.fitting import numbered, shared_evenly
from streamstyle.pose.joints import Floats

CONFIDENT = 0.85
BINS = 10  # of probability, for calibration
RESAMPLES = 4000
THRESHOLDS = np.linspace(0, 1, 41)


class Rate(float):
    """A weighted share, which also knows its plain counts of trials."""

    count: int
    total: int

    @classmethod
    def of(cls, share: float, count: int, total: int) -> "Rate":
        rate = cls(share)
        rate.count, rate.total = count, total
        return rate


@dataclass(frozen=True)
class Forced:
    """The likeliest class is taken as the answer, and no answer is wrong."""

    balanced_accuracy: float
    interval: tuple[float, float]  # 95%, over people
    class_rates: dict[str, float]
    auc: float | None


@dataclass(frozen=True)
class Decisions:
    coverage: float  # the share of clips that end `decided`
    accuracy: float | None  # the share of those that are right


@dataclass(frozen=True)
class ClassDecisions(Decisions):
    precision: float | None  # the share of this label's decisions that are right, at equal priors


@dataclass(frozen=True)
class Metrics(Forced):
    """The inherited figures are those of the published probability, which is FDA's."""

    pca: Forced
    calibration_error: float | None
    confidently_wrong: float  # a wrong class has CONFIDENT or more
    answered: float
    decided: Decisions
    decided_by_class: dict[str, ClassDecisions]
    ever_wrong: float  # a wrong label was published at some time
    reversed: float  # two labels were
    retracted: float  # one was, and at the end none
    split: float  # the clip gave more than one track
    trials: int


def shared_credit(scores: Floats, truth: NDArray[np.bool_]) -> Floats:
    """Both are (trials, classes). 1 for a right answer, 0 for NaN; a tie is shared, so it favours no class."""
    leading = scores == scores.max(axis=1, keepdims=True)
    return np.asarray((leading & truth).sum(axis=1) / np.maximum(leading.sum(axis=1), 1))


class Tally:
    """Trials as arrays. `classes` are the model's, which the trials need not all have."""

    def __init__(self, trials: Sequence[Trial], classes: Sequence[str]) -> None:
        self.classes, self.answers = list(classes), [trial.answer for trial in trials]
        self.truth = np.array([self.classes.index(trial.example.label) for trial in trials])
        self.people = numbered([trial.example.person for trial in trials])
        self.present: list[int] = np.unique(self.truth).tolist()
        # Filmed clips are shown several times and 2D ones once, and each must count the same.
        weights = shared_evenly(np.ones(len(trials)), np.array([trial.index for trial in trials]))
        weights = shared_evenly(weights, numbered([trial.example.site for trial in trials]), self.truth)
        self.weights = shared_evenly(weights, self.truth) / len(self.present)
        self.fda = self.table([answer.fda for answer in self.answers])
        self.answered = np.isfinite(self.fda[:, 0])
        self.confidence, self.leader = np.nan_to_num(self.fda).max(axis=1), self.fda.argmax(axis=1)

    def table(self, shares: Sequence[Shares]) -> Floats:
        """(trials, classes), NaN where there is no answer."""
        return np.array([[own.get(name, 0.0) if own else np.nan for name in self.classes] for own in shares])

    def mean(self, values: ArrayLike, among: ArrayLike = True) -> float:
        """NaN if nothing is among them."""
        weights = self.weights * np.asarray(among)
        return float(np.sum(weights * np.asarray(values)) / weights.sum()) if weights.any() else np.nan

    def rate(self, hits: ArrayLike, among: ArrayLike = True) -> Rate:
        counted = np.broadcast_to(np.asarray(among, bool), self.weights.shape)
        return Rate.of(self.mean(hits, among), round(np.sum(counted * np.asarray(hits))), int(counted.sum()))

    def credit(self, shares: Floats) -> Floats:
        return shared_credit(shares, self.truth[:, None] == np.arange(len(self.classes)))

    def interval(self, credit: Floats) -> tuple[float, float]:
        """A Bayesian bootstrap over people. Each class gains half a person who is always right and half a one
        who never is (Jeffreys' prior), so that a handful of people cannot give a narrow interval."""
        rng = np.random.default_rng(0)
        draws = rng.exponential(size=(RESAMPLES, self.people.max() + 1))
        rates = []
        for label in self.present:
            weights = self.weights * (self.truth == label)
            right, total = np.bincount(self.people, weights * credit), np.bincount(self.people, weights)
            always, never = rng.gamma(0.5, total[total > 0].mean(), (2, RESAMPLES))
            rates.append((draws @ right + always) / (draws @ total + always + never))
        low, high = np.quantile(np.mean(rates, axis=0), [0.025, 0.975])
        return min(float(low), self.mean(credit)), max(float(high), self.mean(credit))

    def auc(self, shares: Floats) -> float | None:
        """Each class against the rest, averaged. No answer ranks as an even one."""
        if len(self.present) < 2:
            return None
        even = np.nan_to_num(shares, nan=1 / len(self.classes))
        areas = [roc_auc_score(self.truth == c, even[:, c], sample_weight=self.weights) for c in self.present]
        return float(np.mean(areas))

    def forced(self, shares: Floats) -> Forced:
        credit = self.credit(shares)
        rates: dict[str, float] = {
            self.classes[label]: self.rate(credit, self.truth == label) for label in self.present
        }
        return Forced(self.rate(credit), self.interval(credit), rates, self.auc(shares))

    def reliability(self) -> list[dict[str, float | str]]:
        """For each leading class and band of its probability: how often it was right. Classes are kept apart
        so that overconfidence in one cannot cancel underconfidence in another."""
        band, credit = np.minimum(self.confidence * BINS, BINS - 1).astype(int), self.credit(self.fda)
        cells = np.where(self.answered, self.leader * BINS + band, -1)
        return [
            {
                "class": self.classes[cell // BINS],
                "probability": self.mean(self.confidence, cells == cell),
                "accuracy": self.mean(credit, cells == cell),
                "share": self.mean(cells == cell, self.answered),
            }
            for cell in np.unique(cells[self.answered])
        ]

    def calibration_error(self) -> float | None:
        """Probabilities are at equal priors, so they can be checked only if every class is there."""
        if len(self.present) < len(self.classes) or not self.answered.any():
            return None
        bands = np.array(
            [[band["probability"], band["accuracy"], band["share"]] for band in self.reliability()]
        )
        return float(np.abs(bands[:, 0] - bands[:, 1]) @ bands[:, 2])

    def coverage_curve(self) -> list[dict[str, float]]:
        """What answering only at or above each probability would give."""
        credit = self.credit(self.fda)
        return [
            {
                "threshold": round(float(least), 3),
                "coverage": self.mean(kept),
                "accuracy": self.mean(credit, kept),
            }
            for least in THRESHOLDS[1 / len(self.classes) - THRESHOLDS[1] + 1e-9 <= THRESHOLDS]
            if (kept := self.answered & (self.confidence >= least)).any()
        ]

    def confusion(self) -> dict[str, dict[str, float]]:
        """For each true class, the share of its clips whose likeliest class is each. The rest got no answer."""
        return {
            self.classes[label]: {
                name: self.rate(self.answered & (self.leader == other), self.truth == label)
                for other, name in enumerate(self.classes)
            }
            for label in self.present
        }

    def reasons(self) -> dict[str, float]:
        """Why clips did not end `decided`, the commonest first."""
        reasons = [answer.reason for answer in self.answers]
        shares = {
            code: self.rate([own == code for own in reasons]) for code in dict.fromkeys(reasons) if code
        }
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    def metrics(self) -> Metrics:
        label = np.array(
            [self.classes.index(answer.label) if answer.label else -1 for answer in self.answers]
        )
        decided, right = label >= 0, label == self.truth
        published = np.array([len(answer.published) for answer in self.answers])
        wrong = [
            bool(a.published - {self.classes[true]}) for a, true in zip(self.answers, self.truth, strict=True)
        ]
        return Metrics(
            **vars(self.forced(self.fda)),
            pca=self.forced(self.table([answer.pca for answer in self.answers])),
            calibration_error=self.calibration_error(),
            confidently_wrong=self.rate((self.confidence >= CONFIDENT) & (self.leader != self.truth)),
            answered=self.rate(self.answered),
            decided=Decisions(self.rate(decided), known(self.rate(right, decided))),
            decided_by_class={
                self.classes[own]: ClassDecisions(
                    self.rate(decided, self.truth == own),
                    known(self.rate(right, decided & (self.truth == own))),
                    known(self.rate(right, label == own)) if len(self.present) > 1 else None,
                )
                for own in self.present
            },
            ever_wrong=self.rate(wrong),
            reversed=self.rate(published > 1),
            retracted=self.rate((published > 0) & ~decided),
            split=self.rate([answer.tracks > 1 for answer in self.answers]),
            trials=len(self.answers),
        )


def known(value: float) -> float | None:
    return None if np.isnan(value) else value


def metrics_of(trials: Sequence[Trial], classes: Sequence[str]) -> Metrics:
    return Tally(trials, classes).metrics()
