"""Adapting a model to a site, whose tracker and camera move everybody's features the same way.

A few dozen people can show that shift, and roughly how well the classes still separate. They cannot support a
new discriminant, so its direction is kept. The shift is the site's mean less the mean that its classes should
have, shrunk by as much as sampling alone would explain. It moves FDA, PCA and the familiarity check together.

Once shifted, the site looks familiar whether or not the discriminant works there. So the gain is lowered by how
strange the site was and, given labels, by how poorly they are predicted. It is never raised.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import mode
from typing import Any

import numpy as np
from scipy.special import softmax

from streamstyle.classifiers.classifier import Classifier, Scored
from streamstyle.classifiers.evidence import Evidence
from streamstyle.classifiers.fda import Discriminant
from streamstyle.errors import InputError
from streamstyle.learning.examples import Example, Progress, no_progress
from streamstyle.learning.fitting import assign_folds, numbered
from streamstyle.learning.observations import Observations, aligning_engine, observe, summarise
from streamstyle.messages import Frame
from streamstyle.model.model import Model
from streamstyle.pose.joints import Floats, Integers
from streamstyle.pose.skeletons import tracker_of

MIN_PEOPLE = 10  # the mean of fewer is about as far off as another tracker is
MIN_CLASS_PEOPLE = 3
MIN_VIEW_SHARE = 0.15
CHECK_FOLDS = 10
GAIN_FACTORS = np.linspace(0, 2, 81)
GAIN_DOUBT = 0.4  # the standard deviation of the factor, before labels are seen
BATCH_FRAMES = 512
MAX_TRACKS = 2000  # more would not move the mean, and a recording may be longer than memory
MAX_TRACK_REPETITIONS = 32


@dataclass(frozen=True)
class Site:
    """`people` and `labels` have an entry for each example of `observations`; labels index the model's classes."""

    observations: Observations
    people: Integers
    tracker: str | None
    labels: Integers | None = None

    def score(self, classifier: Classifier) -> tuple[Integers, Evidence, Scored]:
        return self.observations.score(classifier, [self.tracker] * len(self.people))

    def of(self, examples: Integers) -> "Site":
        return replace(self, observations=self.observations.of(examples))


def class_numbers(examples: Sequence[Example], model: Model) -> Integers:
    """The place of each example's label among the model's classes."""
    if unknown := sorted({example.label for example in examples} - set(model.classes)):
        raise InputError(
            f"the label {unknown[0]!r} is not among the model's classes, {', '.join(model.classes)}"
        )
    return np.array([model.classes.index(example.label) for example in examples], int)


def site_of_examples(
    examples: Sequence[Example], model: Model, labelled: bool = True, progress: Progress = no_progress
) -> Site:
    """The main track of each clip. 3D clips are filmed from all round."""
    labels = class_numbers(examples, model) if labelled else None
    tracker = mode([example.clip.tracker for example in examples] or [None])
    return Site(
        observe(examples, model, progress=progress), numbered([e.person for e in examples]), tracker, labels
    )


def site_of_streams(frames: Iterable[tuple[str, Frame]], model: Model) -> Site:
    """Every track in which the action is found, each taken for a different person."""
    engine, tracks = aligning_engine(model), dict[tuple[str, str], Any]()
    tracker = None

    def collect() -> None:
        for key, repetitions in engine.take_repetitions().items():
            rows = summarise(repetitions, model)
            tracks[key] = np.concatenate([tracks.get(key, rows[:0]), rows])[:MAX_TRACK_REPETITIONS]

    for count, (source, frame) in enumerate(frames, 1):
        engine.push(source, frame)
        if not tracks and frame.joints:
            tracker = tracker_of(frame.skeleton, frame.tracker)
        if count % BATCH_FRAMES == 0:
            engine.flush()
            collect()
            if len(tracks) >= MAX_TRACKS:
                break
    engine.close()
    collect()
    return Site(
        Observations.of_takes([*tracks.values()], range(len(tracks)), model), np.arange(len(tracks)), tracker
    )


def classifier_of(model: Model) -> Classifier:
    if model.classifier is None:
        raise InputError(f"{model.name} has no classifier to calibrate; make one with `streamstyle train`")
    return model.classifier


def mix_shares(mix: Mapping[str, float], classes: tuple[str, ...]) -> Floats:
    """In the order of `classes`, summing to 1. Shares, percentages and counts all serve."""
    if unknown := sorted(mix.keys() - set(classes)):
        raise InputError(f"the mix names {unknown[0]!r}, but the model's classes are {', '.join(classes)}")
    shares = np.array([mix.get(name, np.nan) for name in classes], float)
    if len(mix) == len(classes) - 1:
        shares[np.isnan(shares)] = 1 - np.nansum(shares)
    if not (np.all(shares >= 0) and 0 < shares.sum() < np.inf):
        example = ",".join(f"{name}={1 / len(classes):.2g}" for name in classes)
        raise InputError(f"the mix must give each class a share that is not negative, such as {example}")
    return np.asarray(shares / shares.sum())


def take_weights(
    site: Site, examples: Integers, repetitions: Floats, classes: tuple[str, ...]
) -> tuple[Floats, Integers]:
    """Weights that sum to 1, and the person of each take. People count equally, and so do labelled classes."""
    people = np.unique(site.people[examples], return_inverse=True)[1]
    if (count := len(set(people))) < MIN_PEOPLE:
        raise InputError(
            f"too few people: the action was found in {count}, and calibration needs {MIN_PEOPLE}, better 30 or more"
        )
    weights = repetitions / np.bincount(people, repetitions)[people]
    if site.labels is not None:
        labels = site.labels[examples]
        for label, name in enumerate(classes):
            if (count := len(set(people[labels == label]))) < MIN_CLASS_PEOPLE:
                raise InputError(
                    f"too few people: the action was found in {count} of the class {name!r}, and calibration"
                    f" needs {MIN_CLASS_PEOPLE} of each"
                )
        weights /= np.bincount(labels, weights)[labels]
    return weights / weights.sum(), people


def estimate_shift(
    fda: Discriminant, view: int, offsets: Floats, weights: Floats, people: Integers
) -> Floats:
    """The mean of `offsets` (takes, D), shrunk. The discriminant's few directions are shrunk apart from the
    rest, since chance in the mix of classes adds noise only there."""
    mean = weights @ offsets
    errors = np.zeros((people.max() + 1, len(mean)))
    np.add.at(errors, people, weights[:, None] * (offsets - mean))
    # In whitened features the classes differ along `axes`, and noise is alike in all other directions.
    root = np.linalg.cholesky(fda.precision[view].astype(float))
    mean, errors = mean @ root, errors @ root * np.sqrt(len(errors) / (len(errors) - 1))
    axes = np.linalg.svd(fda.class_means[0, view] @ root, full_matrices=False)[2][
        : fda.class_means.shape[2] - 1
    ]
    along, errors_along = mean @ axes.T @ axes, errors @ axes.T @ axes
    shift = np.zeros_like(mean)
    for part, noise in ((along, errors_along), (mean - along, errors - errors_along)):
        shift += part * max(1 - np.sum(noise**2) / (part @ part + 1e-12), 0)
    return np.asarray(np.linalg.solve(root.T, shift))


def gain_factor(
    classifier: Classifier, fda: Floats, labels: Integers, weights: Floats, expected: float
) -> float:
    """The posterior mean of what the scores should be multiplied by. `weights` sum to the number of people."""
    floor, classes = classifier.confidence.floor, len(classifier.classes)
    scores = np.log(np.maximum(fda - floor / classes, 1e-7))
    shares = softmax(GAIN_FACTORS[:, None, None] * scores, axis=2)[:, np.arange(len(labels)), labels]
    likelihood = np.log(floor / classes + (1 - floor) * shares + 1e-12) @ weights
    return float(softmax(likelihood - ((GAIN_FACTORS - expected) / GAIN_DOUBT) ** 2 / 2) @ GAIN_FACTORS)


def calibrate(model: Model, site: Site, mix: Mapping[str, float] | None = None) -> Model:
    """`model` adapted to the site. Without labels it needs `mix`, the share of each class among the people."""
    classifier = classifier_of(model)
    examples, evidence, before = site.score(classifier)
    weights, people = take_weights(site, examples, evidence.repetitions, classifier.classes)
    own, fda = before.offsets.conventions[:1], classifier.fda
    fda = replace(fda, trackers=(), mean=fda.mean[own], class_means=fda.class_means[own])
    if site.labels is None:
        shares = mix_shares(mix or {}, classifier.classes)[None]
    else:
        shares = np.eye(len(classifier.classes))[site.labels[examples]]
    # A view at which few people were seen takes the shift of those at which many were.
    by_view = weights * before.offsets.shares.T
    seen = np.flatnonzero(by_view.sum(axis=1) >= MIN_VIEW_SHARE).tolist()
    shifts = [
        estimate_shift(
            fda,
            view,
            before.offsets.values[:, view] - shares @ fda.class_means[0, view],
            by_view[view] / by_view[view].sum(),
            people,
        )
        for view in seen
    ]
    nearest = np.abs(np.arange(len(by_view))[:, None] - seen).argmin(axis=1)
    shifted = replace(
        classifier, fda=replace(fda, mean=(fda.mean + np.array(shifts)[nearest]).astype(np.float32))
    )

    factor = float(np.sqrt(weights @ before.trust))
    if site.labels is not None:
        after, labels = site.score(shifted)[2], site.labels[examples]
        factor = min(gain_factor(shifted, after.fda, labels, weights * (people.max() + 1), factor), 1.0)
    doubt = float(classifier.confidence.doubts(own)[0])
    doubt /= np.sqrt(1 + doubt**2 * (people.max() + 1))
    confidence = replace(
        classifier.confidence,
        gain=classifier.confidence.gain * factor,
        doubt=float(doubt),
        foreign_doubt=float(doubt),
    )
    record = {
        "from": f"{model.name}@{model.hash}",
        "people": int(people.max()) + 1,
        "mix": None if site.labels is not None else dict(mix or {}),
        "gain_factor": round(factor, 3),
    }
    adapted = replace(shifted, confidence=confidence)
    return replace(model, classifier=adapted, card={**model.card, "calibration": record})


def held_out_gain(model: Model, site: Site) -> tuple[float, float] | None:
    """Balanced accuracy before and after, each person scored by a calibration made without them. Only clips in
    which the action was found count. None without labels, or if too few people would be left."""
    if site.labels is None:
        return None
    folds = assign_folds(site.people, site.labels, CHECK_FOLDS, np.random.default_rng(0))
    right, shown = np.zeros((2, len(model.classes))), np.zeros(len(model.classes))
    for fold in np.unique(folds):
        try:
            adapted = calibrate(model, site.of(np.flatnonzero(folds != fold)))
        except InputError:
            return None
        for place, judge in enumerate((model, adapted)):
            examples, _, scored = site.of(np.flatnonzero(folds == fold)).score(classifier_of(judge))
            labels = site.labels[examples]
            right[place] += np.bincount(labels, scored.fda.argmax(axis=1) == labels, len(shown))
        shown += np.bincount(labels, minlength=len(shown))
    before, after = (right / shown).mean(axis=1).tolist()
    return before, after
