"""A model: a reference action, a measure to compare people with it, and perhaps a classifier."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, Literal

import numpy as np

from streamstyle.measures.matrices import MATRIX_FEATURES
from streamstyle.measures.residuals import residual_feature_count
from streamstyle.model.classifier import Classifier
from streamstyle.model.reference import Reference
from streamstyle.pose.joints import Floats

Measure = Literal["resection", "homology"]


@dataclass(frozen=True)
class Styles:
    """Each class's mean motion, for pictures and simulated walkers. Only a 3D reference gives them."""

    shapes: Floats  # (classes, 13, TERMS, 3): coefficients of each joint's path
    seconds: Floats  # (classes,)


@dataclass(frozen=True)
class Model:
    name: str
    measure: Measure
    reference: Reference
    classifier: Classifier | None = None
    styles: Styles | None = None
    card: dict[str, Any] = field(
        default_factory=dict
    )  # the label, data, terms and settings, for people to read

    @property
    def action(self) -> str:
        return self.reference.action

    @property
    def classes(self) -> tuple[str, ...]:
        return self.classifier.classes if self.classifier else ()

    @property
    def raw_feature_count(self) -> int:
        """Of one repetition, before the classifier transforms them."""
        if self.measure == "homology":
            return MATRIX_FEATURES
        return residual_feature_count(self.reference.symmetric)

    def contents(self) -> tuple[dict[str, Any], dict[str, Floats]]:
        """Everything, split into what JSON can hold and named arrays."""
        header: dict[str, Any] = {"name": self.name, "measure": self.measure, "card": self.card}
        arrays = {}
        for part in ("reference", "classifier", "styles"):
            holder = getattr(self, part)
            header[part] = holder and {}
            for name in [member.name for member in fields(holder)] if holder else []:
                value = getattr(holder, name)
                if isinstance(value, np.ndarray):
                    arrays[f"{part}.{name}"] = value
                else:
                    header[part][name] = asdict(value) if name == "gate" else value
        return header, arrays

    @cached_property
    def hash(self) -> str:
        header, arrays = self.contents()
        digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
        for name in sorted(arrays):
            digest.update(arrays[name].astype("<f4").tobytes())
        return digest.hexdigest()[:8]
