"""The features of a repetition. To add a family, write its module and list it in FAMILIES."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from streamstyle.features.bones import ASYMMETRY, BONES, CORRECTED_BONES
from streamstyle.features.circumstances import DURATION, VIEW
from streamstyle.features.family import Extractor, Feature
from streamstyle.features.matrices import MATRICES
from streamstyle.features.residuals import RESIDUALS
from streamstyle.pose.joints import Floats
from streamstyle.reference import Reference
from streamstyle.repetitions.repetition import Repetitions

FAMILIES = {
    family.name: family for family in (CORRECTED_BONES, BONES, ASYMMETRY, RESIDUALS, DURATION, VIEW, MATRICES)
}


class FeatureSet:
    """Some families' features against one reference, side by side."""

    def __init__(self, names: Sequence[str], reference: Reference) -> None:
        self.families, self._reference = [FAMILIES[name] for name in names], reference
        self.features: list[Feature] = []
        self.columns: dict[str, slice] = {}  # of each family
        for family in self.families:
            start = len(self.features)
            self.features += family.describe(reference)
            self.columns[family.name] = slice(start, len(self.features))

    @property
    def tracker_errors(self) -> Floats:
        return np.array([feature.tracker_error for feature in self.features])

    @cached_property
    def _extractors(self) -> list[Extractor]:
        return [family.extractor(self._reference) for family in self.families]

    def extract(self, repetitions: Repetitions) -> Floats:
        """(repetitions, features) in float32, with NaN for what was not seen."""
        return np.concatenate([extract(repetitions) for extract in self._extractors], axis=1)
