"""scikit-learn estimators over clips. `X` is a sequence of Clips, or of files that `read_clip` reads."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from streamstyle.classifiers.fda import mean_of_seen
from streamstyle.classifiers.probability import PRECISION
from streamstyle.engine.engine import Engine
from streamstyle.engine.views import VIEWS, classify_views
from streamstyle.errors import InputError
from streamstyle.formats.reading import read_clip
from streamstyle.learning.examples import Example
from streamstyle.learning.observations import aligning_engine, main_repetitions, on_engines
from streamstyle.learning.training import train, untrained_model
from streamstyle.messages import Estimate
from streamstyle.model.checks import check_model
from streamstyle.pose.cameras import film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import Floats
from streamstyle.repetitions.repetition import Repetition

Clips = Collection[Clip | str | Path]


def _clips(given: Clips) -> list[Clip]:
    if isinstance(given, Clip | str | Path) or not all(isinstance(own, Clip | str | Path) for own in given):
        raise InputError("X must be a list of Clips, or of the files that hold them")
    return [own if isinstance(own, Clip) else read_clip(own) for own in given]


def _filmed(clip: Clip) -> list[Clip]:
    return [film(clip, view) for view in VIEWS] if clip.is_3d else [clip]


class StyleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trains a model as `streamstyle train` does. After `fit`, `model_` can be saved and served."""

    def __init__(
        self,
        action: str = "walk",
        measure: str = "resection",
        precision: float = PRECISION,
        random_state: int = 0,
    ) -> None:
        self.action, self.measure, self.precision, self.random_state = (
            action,
            measure,
            precision,
            random_state,
        )

    def fit(
        self, X: Clips, y: ArrayLike, groups: ArrayLike | None = None, sites: ArrayLike | None = None
    ) -> Self:
        """`groups` names each clip's person. Without it each clip is taken for another person, which makes the
        probabilities too sure if people have several."""
        clips, labels = _clips(X), np.asarray(y)
        check_consistent_length(clips, labels, groups, sites)
        people = np.arange(len(clips)) if groups is None else np.asarray(groups)
        places = np.full(len(clips), "") if sites is None else np.asarray(sites)
        examples = [
            Example(clip, str(label), f"{site}/{person}", site=str(site))
            for clip, label, person, site in zip(clips, labels, people, places, strict=True)
        ]
        bare = untrained_model(self.action, self.measure, precision=self.precision)
        self.classes_, self.model_ = np.unique(labels), train(examples, bare, self.random_state)
        return self

    def predict_proba(self, X: Clips) -> Floats:
        """A clip in which the action is not found gets even shares."""
        names = self._names
        shares = (main.probability if main else None for main in self._main_tracks(X))
        rows = [[own[name] if own else 1 / len(names) for name in names] for own in shares]
        return np.array(rows).reshape(-1, len(names))

    def predict(self, X: Clips) -> NDArray[Any]:
        """The likeliest class, however unsure."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def decide(self, X: Clips) -> list[Any]:
        """The label that `streamstyle classify` would give, or None."""
        classes = dict(zip(self._names, self.classes_.tolist(), strict=True))
        return [classes[main.label] if main and main.label else None for main in self._main_tracks(X)]

    @property
    def _names(self) -> list[str]:
        check_is_fitted(self)
        return list(map(str, self.classes_))

    def _main_tracks(self, X: Clips) -> Iterable[Estimate | None]:
        """For each clip, the final estimate of the track with the most repetitions."""

        def main_track(engine: Engine, clip: Clip) -> Estimate | None:
            finals = classify_views(engine, clip) if clip.is_3d else engine.classify(clip)
            return max(finals, key=lambda estimate: estimate.repetitions, default=None)

        return on_engines(lambda: Engine([self.model_], rate=1e-3), main_track, _clips(X))


class StyleFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A row for each clip: the weighted mean of its repetitions' features.

    `features` names families of `streamstyle.features.FAMILIES`, by default the measure's. What was not seen in a
    clip gets its mean in the clips given to `fit`.
    """

    def __init__(
        self, action: str = "walk", measure: str = "resection", features: Sequence[str] = ()
    ) -> None:
        self.action, self.measure, self.features = action, measure, features

    def fit(self, X: Clips, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Clips, y: object = None) -> Floats:
        self.model_ = replace(untrained_model(self.action, self.measure), features=tuple(self.features))
        check_model(self.model_)
        rows = self._rows(X)
        if np.isnan(rows).all():
            raise InputError(f"the action {self.action!r} was found in none of the {len(rows)} clips")
        self.mean_ = np.nan_to_num(mean_of_seen(rows, np.ones(len(rows))))
        return np.where(np.isnan(rows), self.mean_, rows)

    def transform(self, X: Clips) -> Floats:
        check_is_fitted(self)
        rows = self._rows(X)
        return np.where(np.isnan(rows), self.mean_, rows)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        check_is_fitted(self)
        return np.array([feature.name for feature in self.model_.feature_set.features], object)

    def _rows(self, X: Clips) -> Floats:
        features = self.model_.feature_set

        def row(engine: Engine, clip: Clip) -> Floats:
            found = np.concatenate(
                [main_repetitions(engine, own) for own in _filmed(clip)], dtype=Repetition.dtype
            )
            return mean_of_seen(features.extract(found), found["quality"]["weight"])

        rows = list(on_engines(lambda: aligning_engine(self.model_), row, _clips(X)))
        return np.array(rows).reshape(-1, len(features.features))
