"""The report on a model: what it compares people with, and what it has learned."""

import json
from collections.abc import Iterable, Iterator

import numpy as np

from streamstyle.classifiers.classifier import Classifier
from streamstyle.errors import InputError
from streamstyle.explanation import model_plots as plots
from streamstyle.explanation.wording import CAVEAT
from streamstyle.features.matrices import MATRICES
from streamstyle.features.residuals import RESIDUALS
from streamstyle.learning.observations import Observations, aligning_engine, main_repetitions, summarise
from streamstyle.model.model import Model
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import Floats, Integers
from streamstyle.reports.page import Html, cards, element, page, paragraph, section

Labelled = Iterable[tuple[str, Clip]]  # each 2D clip's class


def margins(scores: Floats) -> Floats:
    """(rows, classes): each class's score over the best of the others."""
    ranked = np.sort(scores, axis=1)
    return np.asarray(scores - np.where(scores == ranked[:, -1:], ranked[:, -2:-1], ranked[:, -1:]))


def score_clips(model: Model, classifier: Classifier, clips: Labelled) -> tuple[Floats, Integers]:
    """Fisher's scores and the class of each clip's longest track, where the action is found."""
    engine, takes, labels = aligning_engine(model), [], []
    for label, clip in clips:
        takes.append(summarise(main_repetitions(engine, clip), model))
        labels.append(model.classes.index(label))
    found, _, scored = Observations.of_takes(takes, labels, model).score(classifier)
    if not len(found):
        raise InputError(f"the action {model.action!r} was found in none of the manifest's clips")
    return classifier.fda.scores(scored.offsets), found


def _projection(model: Model, classifier: Classifier, clips: Labelled | None) -> Iterator[Html]:
    if clips is None:
        scores = classifier.fda.scores(classifier.pca.points @ classifier.pca.axes)
        labels = classifier.pca.point_classes
        caption = "The model's stored points on Fisher's direction. The line is the threshold."
        note = (
            "This is no measure of accuracy. The points are training tracks, averaged over a few people each "
            "and reduced to the eigenstyles. Pass --manifest to see real clips here, or run streamstyle evaluate."
        )
    else:
        scores, labels = score_clips(model, classifier, clips)
        caption = "The manifest's clips on Fisher's direction, where the action was found. The line is the threshold."
        note = "People that the model was trained on lie further apart than new people would."
    yield plots.plot_projection(model.classes, margins(scores), labels, caption)
    yield paragraph(note, "warning")


def _card(model: Model) -> Iterator[Html]:
    for name, value in model.card.items():
        text = (
            value
            if isinstance(value, str)
            else json.dumps(value, ensure_ascii=False).replace('"', "").strip("{}[]")
        )
        yield element("p", element("b", f"{name}: "), text[:1000], kind="note")


def _model_parts(model: Model, clips: Labelled | None) -> Iterator[Html]:
    classifier = model.classifier
    classes = ", ".join(model.classes) if len(model.classes) == 2 else str(len(model.classes) or "none")
    facts = {"Action": model.action, "Measure": model.measure, "Classes": classes}
    yield cards(facts | {"Features": f"{len(model.feature_set.features):,}", "Content hash": model.hash})
    yield from _card(model)
    yield section("Reference", plots.plot_reference(model.reference))
    if classifier is None:
        note = "This model recognises its action and has no classifier. To make one, run streamstyle train."
        yield paragraph(note, "warning")
        return
    if model.styles:
        yield section("Mean motion", plots.plot_mean_motions(model, model.styles))
    else:
        yield section(
            "Mean motion", paragraph("Only a model with a 3D reference holds mean motions.", "note")
        )
    yield section(
        "Eigenstyles",
        plots.plot_matrix_eigenstyles(model, classifier) if MATRICES.name in model.features else "",
        plots.plot_motion_eigenstyles(model, classifier) if RESIDUALS.name in model.features else "",
        plots.plot_points(classifier) if len(classifier.pca.axes) > 1 else "",
    )
    yield section("FDA projection", *_projection(model, classifier, clips))


def model_report(model: Model, clips: Labelled | None = None) -> Html:
    """With `clips`, the FDA histogram is of them."""
    return page(f"Model {model.name}", paragraph(CAVEAT, "note"), *_model_parts(model, clips))
