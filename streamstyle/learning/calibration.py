"""Adapting a model to a site, whose tracker and camera move everybody's features the same way.

A few dozen people cannot support a new discriminant, so labels only turn it a little. The people can also show three
things, and each is weighed against what was known before:

- The threshold: their mean vote, less what their labels or their mix say that it should be. The doubt about it
  falls by the precision of that mean, and no further than LASTING_DOUBT.
- With labels, how far apart the classes lie here, which sets the gain.
- The rest of the shift, across the discriminant. It centres PCA and the familiarity check.

At a fixed camera they also show the floor, and stature gets a threshold and a separation in the same way.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamstyle.classifiers.calibration import Calibration
from streamstyle.classifiers.classifier import Classifier, Scored
from streamstyle.classifiers.fda import Discriminant
from streamstyle.classifiers.votes import RANK_TOLERANCE, Voter
from streamstyle.errors import InputError
from streamstyle.learning.direction import held_out_changes, site_weights
from streamstyle.learning.fitting import assign_folds
from streamstyle.learning.floors import find_floor, fit_stature, take_statures
from streamstyle.learning.samples import LASTING_DOUBT, MIN_PEOPLE, Sample, posterior
from streamstyle.learning.sites import UNLABELLED, Site
from streamstyle.model.model import Model
from streamstyle.pose.joints import Floats, Integers

MIN_VIEW_SHARE = 0.15
CHECK_FOLDS = 10
# A site stretches or shrinks everybody's scores. This is the doubt about the separation once that is known.
STRETCHED_DOUBT = 0.22
MOST_GAIN = 1.5  # times the model's own
SHIFT_ROUNDS = 3  # one is exact unless joints are missing


def classifier_of(model: Model) -> Classifier:
    if model.classifier is None:
        raise InputError(f"{model.name} has no classifier to calibrate; make one with `streamstyle train`")
    return model.classifier


def shift_across(fda: Discriminant, view: int, offsets: Floats, weights: Floats, people: Integers) -> Floats:
    """The part of the mean of `offsets` (takes, D) that moves no score, shrunk by what sampling would explain."""
    mean = weights @ offsets
    errors = np.zeros((people.max() + 1, len(mean)))
    np.add.at(errors, people, weights[:, None] * (offsets - mean))
    # In whitened features the scores change along `axes`, and noise is alike in all other directions.
    root = np.linalg.cholesky(fda.precision[view].astype(float))
    weights_there = np.linalg.solve(root, fda.weights[0, view].T).T
    axes = np.linalg.svd(weights_there, full_matrices=False)[2][: len(weights_there) - 1]
    across = root - root @ axes.T @ axes
    part, noise = mean @ across, errors @ across
    variance = np.sum(noise**2) * len(errors) / (len(errors) - 1)
    return np.asarray(np.linalg.solve(root.T, part * max(1 - variance / (part @ part + 1e-12), 0)))


def _shifts_across(fda: Discriminant, scored: Scored, sample: Sample) -> Floats:
    """(views, D). A view at which few people were seen takes the shift of the nearest at which many were."""
    by_view = sample.weights * scored.offsets.shares.T
    seen = np.flatnonzero(by_view.sum(axis=1) >= MIN_VIEW_SHARE).tolist()
    shifts = [
        shift_across(
            fda, view, scored.offsets.values[:, view], by_view[view] / by_view[view].sum(), sample.people
        )
        for view in seen
    ]
    return np.asarray(np.array(shifts)[np.abs(np.arange(len(by_view))[:, None] - seen).argmin(axis=1)])


def _shifts_along(fda: Discriminant, scores: Floats) -> Floats:
    """(views, D): the shift, among the class means, that is worth these scores."""
    means = fda.class_means[0].astype(float)
    return np.asarray(
        scores @ (np.linalg.pinv(means @ fda.weights[0].swapaxes(1, 2), RANK_TOLERANCE) @ means)
    )


def _rows(shift: Floats) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, shift.round(5).tolist()))


def fit_gait(
    classifier: Classifier, site: Site, mix: Mapping[str, float] | None
) -> tuple[Calibration, float]:
    """The calibration without a floor, and the doubt that these people alone would leave."""
    shift: Floats = np.zeros(classifier.fda.mean.shape[1:])
    calibration = Calibration(0, site.tracker, _rows(shift), classifier.confidence)
    own, confidence = calibration.adjust(classifier), classifier.confidence
    examples, _, before = site.score(own)
    sample, voter = Sample.of(site, examples, mix, classifier.classes), Voter(own)
    votes, familiarity = voter.votes(before.scores), math.sqrt(sample.weights @ before.trust)
    mean_vote = sample.weights @ votes
    if site.labels is not None:
        changes = held_out_changes(own, site, site.labels, before.offsets, sample.weights)
        calibration = replace(calibration, weights=tuple(map(_rows, site_weights(own, site, site.labels))))
        own, votes = calibration.adjust(classifier), voter.votes(before.scores + changes)
    # Once shifted, a strange site looks familiar whether or not the discriminant works there.
    stretch = sample.stretch(votes, voter.vote_spread)
    found = sample.measure(
        votes, stretch * voter.vote_spread, stretch * familiarity, stretch * STRETCHED_DOUBT
    )
    offset, doubt = posterior(found.offset, voter.doubt * voter.vote_spread, found.noise)
    if sample.is_labelled:  # of the turned direction, nothing was known before
        doubt = math.sqrt(found.noise)

    shift, wanted = _shifts_across(own.fda, before, sample), mean_vote - offset
    for _ in range(SHIFT_ROUNDS):
        scores = site.score(replace(calibration, shift=_rows(shift)).adjust(classifier))[2].scores
        shift += _shifts_along(own.fda, (sample.weights @ voter.votes(scores) - wanted) @ voter.class_scores)

    scale, widening = max(found.scale, 1e-3), found.spread / voter.vote_spread
    doubt = math.hypot(doubt / found.spread, LASTING_DOUBT)
    confidence = replace(
        confidence,
        gain=confidence.gain * min(scale / widening**2, MOST_GAIN if sample.is_labelled else familiarity),
        doubt=doubt,
        foreign_doubt=doubt,
        foreign_threshold=confidence.threshold,
        spread=voter.spread * widening,
        separation=voter.separation * scale,
        separation_doubt=found.scale_doubt / scale,
        mix=tuple(sample.mix.tolist()),
    )
    calibration = replace(calibration, people=sample.count, shift=_rows(shift), confidence=confidence)
    return calibration, math.sqrt(found.noise) / found.spread


class Outcome(NamedTuple):
    calibration: Calibration
    more_people: int  # who would halve the part of the doubt about the threshold that people can lessen
    later_doubt: float  # what it would then be
    floor_problem: str | None = None
    children: int = 0  # tracks left out as far too short


def fit_calibration(
    model: Model, site: Site, mix: Mapping[str, float] | None = None, is_fixed: bool = False
) -> Outcome:
    """Without labels it needs `mix`, the share of each class among the people. A fixed camera also gets a floor."""
    classifier, examples = classifier_of(model), site.observations.take_examples
    floor, problem, is_child = None, None, np.zeros(len(examples), bool)
    if is_fixed and model.action == "walk":
        try:
            floor = find_floor(site)
            is_child = take_statures(site, floor) < floor.shortest
        except InputError as error:
            problem = str(error)
    # A user who labels a track vouches for it, and among a few people a short adult can pass for a child.
    is_child &= site.labels is None and len(set(site.people[examples[~is_child]])) >= MIN_PEOPLE
    known = site.of(examples[~is_child if site.labels is None else site.labels[examples] != UNLABELLED])
    calibration, sampling = fit_gait(classifier, known, mix)
    try:
        floor = floor and fit_stature(floor, known, mix, classifier.classes)
    except InputError:
        problem = "too few people of each class show their height"
    reducible = max(calibration.confidence.doubt**2 - LASTING_DOUBT**2, 1e-9)
    more = math.ceil(3 * calibration.people * sampling**2 / reducible)
    later_doubt = math.sqrt(reducible / 4 + LASTING_DOUBT**2)
    return Outcome(replace(calibration, floor=floor), more, later_doubt, problem, int(is_child.sum()))


def with_calibration(model: Model, calibration: Calibration, camera: str | None = None) -> Model:
    """The model with a calibration for one camera, beside those that it has; or else for every source."""
    if camera is not None:
        return replace(model, cameras={**model.cameras, camera: calibration})
    if model.cameras:
        raise InputError(
            f"{model.name} is calibrated camera by camera: pass --camera, or start from its first model"
        )
    record = {"from": f"{model.name}@{model.hash}", "people": calibration.people}
    adjusted = calibration.adjust(classifier_of(model))
    return replace(model, classifier=adjusted, card={**model.card, "calibration": record})


def calibrate(
    model: Model, site: Site, mix: Mapping[str, float] | None = None, camera: str | None = None
) -> Model:
    """`model` adapted to the site, or to the source `camera` alone."""
    return with_calibration(model, fit_calibration(model, site, mix, camera is not None).calibration, camera)


def held_out_gain(model: Model, site: Site, is_fixed: bool = False) -> tuple[float, float] | None:
    """Balanced accuracy before and after, each person scored by a calibration made without them. Only clips in
    which the action was found count. None without labels, or if too few people would be left."""
    if site.labels is None:
        return None
    classifier = classifier_of(model)
    folds = assign_folds(site.people, site.labels, CHECK_FOLDS, np.random.default_rng(0))
    right, shown = np.zeros((2, len(model.classes))), np.zeros(len(model.classes))
    for fold in np.unique(folds):
        try:
            calibration = fit_calibration(
                model, site.of(np.flatnonzero(folds != fold)), None, is_fixed
            ).calibration
        except InputError:
            return None
        held = site.of(np.flatnonzero((folds == fold) & (site.labels != UNLABELLED)))
        before, after = (held.score(own)[2].fda for own in (classifier, calibration.adjust(classifier)))
        if (floor := calibration.floor) and floor.difference:
            after = calibration.confidence.with_odds(
                after, [*map(floor.log_odds, take_statures(held, floor))]
            )
        labels = site.labels[held.observations.take_examples]
        right += [np.bincount(labels, own.argmax(axis=1) == labels, len(shown)) for own in (before, after)]
        shown += np.bincount(labels, minlength=len(shown))
    return float((right[0] / shown).mean()), float((right[1] / shown).mean())
