"""A model: a reference action, a measure to compare people with it, and perhaps a classifier."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from streamstyle.classifiers.calibration import Calibration
from streamstyle.classifiers.classifier import Classifier
from streamstyle.errors import InputError
from streamstyle.features import FeatureSet
from streamstyle.limits import MAX_MODELS, MAX_NAME_LENGTH
from streamstyle.measures import MEASURES
from streamstyle.pose.joints import Floats
from streamstyle.reference import Reference


@dataclass(frozen=True)
class Styles:
    """Each class's mean motion, for pictures and simulated walkers. Only a 3D reference gives them."""

    shapes: Floats  # (classes, 13, TERMS, 3): coefficients of each joint's path
    seconds: Floats  # (classes,)


@dataclass(frozen=True)
class Model:
    name: str
    measure: str  # a key of MEASURES
    reference: Reference
    classifier: Classifier | None = None
    styles: Styles | None = None
    card: dict[str, Any] = field(default_factory=dict)  # the label, data and terms, for people to read
    features: tuple[str, ...] = ()  # keys of FAMILIES; by default the measure's
    cameras: dict[str, Calibration] = field(default_factory=dict)  # by source

    def __post_init__(self) -> None:
        if self.measure not in MEASURES:
            raise InputError(f"unknown measure {self.measure!r:.40}; there are {', '.join(MEASURES)}")
        object.__setattr__(self, "features", self.features or MEASURES[self.measure].features)

    @property
    def action(self) -> str:
        return self.reference.action

    @property
    def classes(self) -> tuple[str, ...]:
        return self.classifier.classes if self.classifier else ()

    @cached_property
    def feature_set(self) -> FeatureSet:
        return FeatureSet(self.features, self.reference)

    def __getstate__(self) -> dict[str, Any]:
        """The feature set holds closures, which do not pickle. It is built again when needed."""
        return {name: value for name, value in vars(self).items() if name != "feature_set"}

    def contents(self) -> tuple[dict[str, Any], dict[str, Floats]]:
        """Everything, split into what JSON can hold and arrays with dotted names."""
        arrays: dict[str, Floats] = {}

        def split(holder: Any, prefix: str) -> dict[str, Any]:
            header = {}
            for name in (member.name for member in fields(holder)):
                value = getattr(holder, name)
                if isinstance(value, np.ndarray):
                    arrays[prefix + name] = value
                else:
                    header[name] = (
                        split(value, f"{prefix}{name}.")
                        if is_dataclass(value)
                        else msgspec.to_builtins(value, enc_hook=lambda scalar: scalar.item())
                    )
            return header

        return split(self, ""), arrays

    @cached_property
    def hash(self) -> str:
        return content_hash(*self.contents())


def content_hash(header: Mapping[str, Any], arrays: Mapping[str, Floats]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].astype("<f4").tobytes())
    return digest.hexdigest()[:8]


def join_cameras(models: Sequence[Model]) -> list[Model]:
    """Models that differ only in the cameras that they were calibrated for, made into one."""
    joined: list[Model] = []
    for model in models:
        kind = model.action, model.measure, model.classes
        alike = [
            place
            for place, other in enumerate(joined)
            if (other.action, other.measure, other.classes) == kind and (other.cameras or model.cameras)
        ]
        if not alike:
            joined.append(model)
            continue
        other = joined[alike[0]]
        if len({replace(each, name="", card={}, cameras={}).hash for each in (model, other)}) > 1:
            raise InputError(
                f"{other.name} and {model.name} were not calibrated from the same model: load one"
            )
        if twice := [name for name, own in model.cameras.items() if other.cameras.get(name, own) != own]:
            raise InputError(
                f"{other.name} and {model.name} both have a calibration for {twice[0]!r}: load one"
            )
        if model.cameras.keys() - other.cameras.keys():
            name = f"{other.name}+{model.name}"[:MAX_NAME_LENGTH]
            joined[alike[0]] = replace(other, name=name, cameras=other.cameras | model.cameras)
    return joined


def main_classes(models: Sequence[Model]) -> tuple[str, ...]:
    """The classes of the first model that has any. An estimate's own `label` and `probability` are among them."""
    if not 0 < len(models) <= MAX_MODELS:
        raise InputError(f"the engine takes 1 to {MAX_MODELS} models, not {len(models)}")
    return next((model.classes for model in models if model.classes), ())
