"""FDA and PCA + k-NN side by side, over one feature space."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamstyle.classifiers.evidence import Evidence
from streamstyle.classifiers.fda import Discriminant, Offsets
from streamstyle.classifiers.pca import Eigenstyles
from streamstyle.classifiers.probability import Confidence
from streamstyle.classifiers.space import Space
from streamstyle.decision import Answer, decide_at
from streamstyle.pose.joints import Floats

MAX_CLASSES = 16


class Scored(NamedTuple):
    """A row for each row of evidence."""

    offsets: Offsets
    scores: Floats  # (rows, classes): Fisher's
    trust: Floats
    fda: Floats  # (rows, classes): the probabilities
    pca: Floats  # (rows, classes): the shares of the vote
    thresholds: Floats

    def answers(self) -> list[Answer]:
        columns = self.fda, self.pca, self.trust, self.thresholds, self.scores
        return list(map(Answer, *(column.tolist() for column in columns)))


def unfamiliarity(
    space: Space, fda: Discriminant, features: Floats, offsets: Offsets, wild_weight: float
) -> Floats:
    """Each row's distance from the training data, for each feature seen."""
    seen = np.maximum(np.add.reduce(np.isfinite(features), axis=1), 1)
    return np.asarray((fda.distances(offsets) + wild_weight * space.wildness(features)) / seen)


@dataclass(frozen=True)
class Classifier:
    classes: tuple[str, ...]
    space: Space
    fda: Discriminant
    pca: Eigenstyles
    confidence: Confidence

    @property
    def decide_at(self) -> float:
        """The probability at which a track from one of its own trackers gets a label; 1 if it never can."""
        return decide_at(float(self.confidence.thresholds(np.ones(1, int), len(self.classes))[0]))

    def score(self, evidence: Evidence, trackers: Sequence[str | None]) -> Scored:
        """`trackers` names each row's."""
        fda, confidence = self.fda, self.confidence
        offsets = fda.offsets(evidence.features, evidence.view, fda.conventions(trackers))
        distances = unfamiliarity(self.space, fda, evidence.features, offsets, confidence.wild_weight)
        scores, trust = fda.scores(offsets), confidence.trust(distances, evidence.weight)
        shares = confidence.probabilities(
            scores, evidence.repetitions, trust, confidence.doubts(offsets.conventions)
        )
        votes, thresholds = (
            self.pca.vote(offsets, len(self.classes)),
            confidence.thresholds(offsets.conventions, len(self.classes)),
        )
        return Scored(offsets, scores, trust, shares, votes, thresholds)
