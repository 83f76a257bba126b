"""Logged repetitions put through the engine's own scoring kernels, without aligning the clips again."""

from typing import NamedTuple

import numpy as np

from streamstyle.compiled import Record, entry
from streamstyle.engine.memory import new_memory
from streamstyle.engine.state import EVIDENCE_RECORD
from streamstyle.learning.observations import Observations
from streamstyle.model.model import Model
from streamstyle.model.scoring import vote, weigh_repetition
from streamstyle.pose.joints import Floats, Integers


class Rescored(NamedTuple):
    """A row for each showing, as it stands after its last repetition."""

    showing: Integers
    example: Integers
    repetitions: Integers
    trust: Floats
    features: Floats  # (showings, D): pooled, less the classifier's mean, with unseen ones inferred
    fda: Floats  # (showings, classes)
    pca: Floats  # (showings, d', classes): the vote among the first 1, 2, ... eigenstyles


@entry
def weigh_showings(
    scorers: Record,
    reduction: Floats,
    evidences: Record,
    works: Record,
    raw: Floats,
    weights: Floats,
    out: Rescored,
) -> None:
    scorer, evidence, work, row = scorers[0], evidences[0], works[0], 0
    for showing in range(len(out.repetitions)):
        for repetition in range(out.repetitions[showing]):
            for index in range(scorer.raw_features):
                work.raw[index] = raw[row, index]
            evidence.repetitions, work.weight, row = repetition + 1, weights[row], row + 1
            weigh_repetition(scorer, reduction, evidence, work)
        out.trust[showing] = evidence.trust
        for index in range(scorer.features):
            out.features[showing, index] = work.features[index]
        for styles in range(out.pca.shape[1]):
            scorer.styles = styles + 1
            vote(scorer, evidence, work)
            for label in range(scorer.classes):
                out.fda[showing, label], out.pca[showing, styles, label] = (
                    evidence.fda[label],
                    evidence.pca[label],
                )


def rescore(model: Model, observations: Observations) -> Rescored:
    if model.classifier is None:
        raise ValueError("only a model with a classifier can score")
    showings, first, counts = np.unique(observations.showing, return_index=True, return_counts=True)
    (styles, features), classes = model.classifier.eigenstyles.shape, len(model.classes)
    empty = (np.empty((len(showings), *shape)) for shape in ((), (features,), (classes,), (styles, classes)))
    out = Rescored(showings, observations.example[first], counts, *empty)
    if len(showings):
        memory, evidence = new_memory([model], 1.0, False), np.zeros(1, EVIDENCE_RECORD)
        raw, weights = observations.features, observations.measured("weight").copy()
        weigh_showings(memory.scorers, memory.reductions[0], evidence, memory.work, raw, weights, out)
    return out
