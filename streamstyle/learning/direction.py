"""Turning a discriminant a little toward what a site's labelled people show.

Their class means and their scatter are each given a small share beside the model's. The new weights are scaled to
separate those means as far as the old ones do. They flatter the people who turned them, most of all the rarer
class's, so the threshold and the separation are measured on people held out in turn.
"""

import numpy as np

from streamstyle.classifiers.classifier import Classifier
from streamstyle.classifiers.fda import VIEWS, DataSet, Offsets
from streamstyle.learning.fitting import assign_folds, shared_evenly
from streamstyle.learning.sites import Site
from streamstyle.pose.joints import Floats, Integers

FOLDS = 10
MEANS_PEOPLE, SCATTER_PEOPLE = 100, 20  # the model's own are worth so many of the site's people
MOST_PEOPLE = 25  # more tracks may well be the same people again, and would turn it toward those few


def site_weights(classifier: Classifier, site: Site, labels: Integers) -> Floats:
    """(views, classes, D), for a classifier of one convention. `labels` has each example's class."""
    fda, space, observations = classifier.fda, classifier.space, site.observations
    if len(fda.precision) != len(VIEWS):
        return np.asarray(fda.weights[0])
    features, rows = space.apply(observations.features(len(space.centre))), observations.rows
    weights = shared_evenly(rows["weight"].astype(float), site.people[observations.example])
    own = DataSet.of(
        ("", ""), features, rows["view"], weights, labels[observations.example], len(classifier.classes)
    )
    people = min(own.people, MOST_PEOPLE) * own.presence[:, None, None]

    effects = own.means - own.means.mean(axis=1, keepdims=True)
    change = people / (people + MEANS_PEOPLE) * np.nan_to_num(effects - fda.class_means[0])
    scatter, before = np.linalg.inv(fda.precision.astype(float)), fda.weights[0]
    wanted = (before @ scatter + change).swapaxes(1, 2)
    after = np.linalg.solve(scatter + people / SCATTER_PEOPLE * own.within, wanted).swapaxes(1, 2)
    old, new = (np.sum(each * (fda.class_means[0] + change), axis=(1, 2)) for each in (before, after))
    return np.asarray(after * (np.maximum(old, 0) / np.maximum(new, 1e-9))[:, None, None])


def held_out_changes(
    classifier: Classifier, site: Site, labels: Integers, offsets: Offsets, shares: Floats
) -> Floats:
    """(takes, classes): how each take's scores change under weights that were turned without its person.

    The change in the site's mean, by these `shares` of the takes, is left out."""
    examples = site.observations.take_examples
    folds = assign_folds(site.people[examples], labels[examples], FOLDS, np.random.default_rng(0))
    changes = np.zeros((len(examples), len(classifier.classes)))
    for fold in np.unique(folds):
        weights = site_weights(classifier, site.of(examples[folds != fold]), labels)
        own = offsets.along(weights - classifier.fda.weights[0])
        changes[folds == fold] = (own - shares @ own)[folds == fold]
    return changes
