"""FDA and PCA + k-NN side by side, over one feature space."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamstyle.classifiers.evidence import Evidence
from streamstyle.classifiers.fda import Discriminant
from streamstyle.classifiers.pca import Eigenstyles
from streamstyle.classifiers.probability import Confidence
from streamstyle.classifiers.space import Space
from streamstyle.pose.joints import Floats

MAX_CLASSES = 16


class Scored(NamedTuple):
    """A row for each row of evidence."""

    offsets: Floats  # the features less the classes' midpoint, with unseen ones inferred
    trust: Floats
    fda: Floats  # (rows, classes): the probabilities
    pca: Floats  # (rows, classes): the shares of the vote


@dataclass(frozen=True)
class Classifier:
    classes: tuple[str, ...]
    space: Space
    fda: Discriminant
    pca: Eigenstyles
    confidence: Confidence

    def score(self, evidence: Evidence) -> Scored:
        offsets = self.fda.offsets(evidence.features)
        seen = np.add.reduce(np.isfinite(evidence.features), axis=1)
        trust = self.confidence.trust(self.fda.distances(offsets) / np.maximum(seen, 1), evidence.weight)
        shares = self.confidence.probabilities(self.fda.scores(offsets), evidence.repetitions, trust)
        return Scored(offsets, trust, shares, self.pca.vote(offsets, len(self.classes)))
