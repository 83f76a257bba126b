"""The report on a model: what it compares people with, and what it has learned."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from streamstyle.classifiers.classifier import Classifier
from streamstyle.errors import InputError
from streamstyle.explanation import model_plots as plots
from streamstyle.explanation.attribution import part_names
from streamstyle.explanation.wording import CAVEAT, in_words
from streamstyle.features.matrices import MATRICES
from streamstyle.learning.observations import Observations, aligning_engine, main_repetitions, summarise
from streamstyle.model.model import Model
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import Floats, Integers
from streamstyle.reasons import REASONS
from streamstyle.reports.glossary import MATRIX_TERMS, glossary
from streamstyle.reports.page import Html, cards, element, page, paragraph, section, table

LISTED_WEIGHTS = 8
CARD_TITLES = {
    "reference": "Reference from",
    "data": "Trained on",
    "one_site_doubt": "Doubt about a new site, for a model trained on one",
    "precision": "Share of labels meant to be right",
    "labelled": "Share of held-out tracks that got a label",
    "labels_right": "Share of those labels that were right",
}


class Labelled(NamedTuple):
    clips: Iterable[tuple[int, Clip]]  # in 2D, each with its place among the classes
    origin: str  # a sentence that names their manifest and label


def _largest_weights(model: Model, classifier: Classifier) -> Html:
    """Of the features that can be put in words: those that hold through a whole repetition."""
    weights, names = classifier.space.expand(classifier.fda.weights[0].mean(axis=0)), part_names(model)
    features, spans = model.feature_set.features, np.ptp(weights, axis=0)
    lasting = [index for index in np.argsort(-spans) if features[index].curve is None]
    rows = [
        [
            names[features[index].parts[0]],
            features[index].name.partition(".")[2].replace(".", ", ") or in_words(features[index].name),
            model.classes[weights[:, index].argmax()],
            f"{spans[index]:.2f}",
        ]
        for index in lasting[:LISTED_WEIGHTS]
    ]
    note = (
        "The largest weights of features that hold through a repetition, averaged over the views. A mean is a "
        "position, toward the person's left, upward or forward; of a pair of limbs, it is the left one's. An "
        "amplitude is the size of the motion's first or second harmonic."
    )
    listed = table(["Part", "Feature", "More of it favours", "Weight"], rows, "words")
    return Html(paragraph(note, "note") + listed) if rows else Html()


def margins(scores: Floats) -> Floats:
    """(rows, classes): each class's score over the best of the others."""
    ranked = np.sort(scores, axis=1)
    return np.asarray(scores - np.where(scores == ranked[:, -1:], ranked[:, -2:-1], ranked[:, -1:]))


def score_clips(
    model: Model, classifier: Classifier, clips: Iterable[tuple[int, Clip]]
) -> tuple[Floats, Integers]:
    """Fisher's scores and the class of each clip's longest track, where the action is found."""
    engine, takes, labels, trackers = aligning_engine(model), [], [], []
    for label, clip in clips:
        takes.append(summarise(main_repetitions(engine, clip), model))
        labels.append(label)
        trackers.append(clip.tracker)
    found, _, scored = Observations.of_takes(takes, range(len(takes)), model).score(classifier, trackers)
    if not len(found):
        raise InputError(f"the action {model.action!r} was found in none of the manifest's clips")
    return scored.scores, np.array(labels)[found]


def _projection(model: Model, classifier: Classifier, clips: Labelled | None) -> Iterator[Html]:
    if clips is None:
        fda, points = classifier.fda, classifier.pca.points @ classifier.pca.looks
        weights = fda.weights[0].mean(axis=0)
        scores = points @ weights.T - np.sum(weights * fda.class_means[0].mean(axis=0), axis=1) / 2
        labels = classifier.pca.point_classes
        caption = "The model's stored points on Fisher's direction. The line divides the classes."
        note = (
            "This is no measure of accuracy. The points are training tracks, averaged over a few people each "
            "and reduced to the eigenstyles. Pass --manifest to see real clips here, or run streamstyle evaluate."
        )
    else:
        scores, labels = score_clips(model, classifier, clips.clips)
        caption = (
            f"The manifest's clips on Fisher's direction: the {len(labels)} in which the action was found. "
            f"The line divides the classes. {clips.origin}"
        )
        note = "People that the model was trained on lie further apart than new people would."
    yield plots.plot_projection(model.classes, margins(scores), labels, caption)
    yield paragraph(note, "warning")


def _card(model: Model) -> Iterator[Html]:
    for name, value in model.card.items():
        title = CARD_TITLES.get(name, in_words(name).capitalize())
        is_credits = isinstance(value, dict) and all(isinstance(own, str) for own in value.values())
        for source, own in value.items() if is_credits else [("", value)]:
            text = (
                own
                if isinstance(own, str)
                else json.dumps(own, ensure_ascii=False).replace('"', "").strip("{}[]")
            )
            yield element("p", element("b", f"{title} {source}".strip() + ": "), text[:1000], kind="note")


def _how_it_decides(model: Model, classifier: Classifier) -> str:
    label = f" of the label {model.card['label']!r}" if "label" in model.card else ""
    sentences = [f"Its classes{label} are {', '.join(model.classes)}."]
    if classifier.decide_at < 1:
        sentences.append(f"A track gets a label at a probability of {classifier.decide_at:.2f}.")
    else:
        sentences.append(REASONS["model_cannot_decide"].advice)
    if model.cameras:
        sentences.append(f"It is calibrated for these cameras: {', '.join(model.cameras)}.")
    elif "calibration" in model.card:
        sentences.append("It is calibrated for one site.")
    else:
        sentences.append("It is not calibrated for a site.")
    return " ".join(sentences)


def _model_parts(model: Model, clips: Labelled | None) -> Iterator[Html]:
    classifier = model.classifier
    classes = ", ".join(model.classes) if len(model.classes) == 2 else str(len(model.classes) or "none")
    facts = {"Action": model.action, "Measure": model.measure, "Classes": classes}
    yield cards(facts | {"Features": f"{len(model.feature_set.features):,}", "Content hash": model.hash})
    if classifier:
        yield paragraph(_how_it_decides(model, classifier))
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
        plots.plot_motion_eigenstyles(model, classifier)
        if any(family.as_paths for family in model.feature_set.families)
        else "",
        plots.plot_points(classifier) if len(classifier.pca.looks) > 1 else "",
    )
    yield section(
        "Fisher's weights", plots.plot_weights(model, classifier), _largest_weights(model, classifier)
    )
    yield section("FDA projection", *_projection(model, classifier, clips))


def model_report(model: Model, clips: Labelled | None = None) -> Html:
    """With `clips`, the FDA histogram is of them."""
    return page(
        f"Model {model.name}",
        paragraph(CAVEAT, "note"),
        *_model_parts(model, clips),
        section("Training", *_card(model)) if model.card else "",
        glossary(MATRIX_TERMS if MATRICES.name in model.features else {}),
    )
