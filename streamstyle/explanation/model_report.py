"""The report on a model: what it compares people with, and what it has learned."""

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from streamstyle.classifiers.classifier import Classifier
from streamstyle.errors import InputError
from streamstyle.explanation import drawing as d
from streamstyle.explanation.wording import CAVEAT
from streamstyle.features.matrices import MATRICES, split_matrices
from streamstyle.learning.observations import Observations, aligning_engine, main_repetitions, summarise
from streamstyle.model.model import Model, Styles
from streamstyle.pose.cameras import View
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import Floats, Integers
from streamstyle.reference import Reference, basis_at, flatten
from streamstyle.reports.page import Html, cards, element, page, paragraph, section
from streamstyle.reports.plots import INK, MUTED, PALETTE, class_colour, clipped, plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EIGENSTYLES = 3
VISIBLE_SHIFT = 0.09  # of the body's length: how far an eigenstyle is drawn to move its liveliest joint
FRONT, SIDE = (View(azimuth, 0).axes()[:2].T for azimuth in (0, 270))

Labelled = Iterable[tuple[int, Clip]]  # each 2D clip's place among the classes


def plot_reference(reference: Reference) -> Html:
    phases = reference.phases(8)
    poses = flatten(reference.at(phases))
    poses = poses - poses.mean(axis=1, keepdims=True)

    def draw(figure: "Figure") -> None:
        axes, shifts = figure.subplots(), d.places(poses)
        d.draw_figures(axes, poses + shifts, MUTED)
        d.as_stage(axes, shifts, [f"phase {phase:.2f}" for phase in phases])

    return plot(
        draw,
        f"The reference, which lasts {reference.seconds:.2f} s. People are aligned to it.",
        (d.WIDE, 2.4),
    )


def _front_and_side(shapes: Floats, reference: Reference, sides: int) -> Floats:
    """(shapes, 1 + sides, 13, 2): each motion once from the front, then through its phases from the side."""
    poses = np.einsum("pt,sjta->spja", basis_at(reference.phases(sides), reference.cyclic), shapes)
    return np.concatenate([poses[:, :1] @ FRONT, poses @ SIDE], axis=1)


def plot_mean_motions(model: Model, styles: Styles) -> Html:
    is_pair, phases = len(model.classes) == 2, model.reference.phases(3 if len(model.classes) > 2 else 4)
    poses = _front_and_side(styles.shapes, model.reference, len(phases))
    shifts, labels = d.places(poses), ["front", *(f"{phase:.2f}" for phase in phases)]
    rows = -(-len(poses) // 2)

    def draw_each(figure: "Figure") -> None:
        grid = figure.add_gridspec(rows, 2, wspace=0.12)
        for index, label in enumerate(model.classes):
            axes = figure.add_subplot(grid[index])
            if not is_pair:
                d.draw_figures(axes, poses.mean(axis=0) + shifts, MUTED, 4, alpha=0.3)
            d.draw_figures(axes, poses[index] + shifts, class_colour(index))
            d.as_stage(axes, shifts, labels)
            axes.set_title(f"{clipped(label, 36)}, {styles.seconds[index]:.2f} s")

    def draw_both(figure: "Figure") -> None:
        axes = figure.subplots()
        for index, label in enumerate(model.classes):
            d.draw_figures(axes, poses[index] + shifts, class_colour(index), 1.5, label=clipped(label))
        d.as_stage(axes, shifts, labels)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    caption = (
        "Each class's mean motion and duration, at one height: from the front, then from the side by phase."
    )
    each = plot(draw_each, caption + ("" if is_pair else " Grey is the mean of all."), (d.WIDE, 2.4 * rows))
    return Html(each + (plot(draw_both, "The same, one over the other.", (d.WIDE, 3.6)) if is_pair else ""))


def plot_matrix_eigenstyles(model: Model, classifier: Classifier) -> Html:
    styles = classifier.space.expand(classifier.pca.looks[:EIGENSTYLES])
    pairs = [split_matrices(style[model.feature_set.columns[MATRICES.name]]) for style in styles]
    titles = [f"Eigenstyle {index + 1}" for index in range(len(pairs))]
    caption = "The first eigenstyles: the directions in which tracks' TDM and PDM differ most."
    return plot(lambda figure: d.draw_matrix_pairs(figure, pairs, titles, signed=True), caption, (d.WIDE, 5))


def _as_motion(style: Floats, model: Model, classifier: Classifier) -> Floats:
    """(13, TERMS, 3): the change of path that a direction among the features stands for."""
    lengths, columns = style * classifier.space.units, model.feature_set.columns
    drawable = [
        (family.as_paths, columns[family.name]) for family in model.feature_set.families if family.as_paths
    ]
    motion: Floats = np.sum([as_paths(lengths[own], model.reference) for as_paths, own in drawable], axis=0)
    return motion * VISIBLE_SHIFT / (np.linalg.norm(motion, axis=(1, 2)).max() or 1)


def plot_motion_eigenstyles(model: Model, classifier: Classifier) -> Html:
    reference, styles = model.reference, classifier.space.expand(classifier.pca.looks[:EIGENSTYLES])
    owners = np.array([feature.parts[0].replace("_", " ") for feature in model.feature_set.features])
    names, shape = list(dict.fromkeys(owners.tolist())), reference.coefficients
    shares = styles**2 @ (owners[:, None] == np.array(names))

    def draw(figure: "Figure") -> None:
        grid = figure.subplots(2, len(styles), height_ratios=(3, 2), squeeze=False)
        for index, (style, (stage, bars)) in enumerate(zip(styles, grid.T, strict=True)):
            motion = _as_motion(style, model, classifier)
            poses = _front_and_side(np.array([shape + motion, shape - motion]), reference, 4)[:, [0, 2]]
            shifts = d.places(poses)
            for pose, colour, sign in zip(poses, PALETTE[2:4], ("more", "less"), strict=True):
                d.draw_figures(stage, pose + shifts, colour, 1.5, label=sign)
            d.as_stage(stage, shifts, ["front", "side"])
            stage.set_title(f"Eigenstyle {index + 1}")

            bars.barh(names, shares[index], color=MUTED)
            bars.invert_yaxis()
            bars.set(xlabel="share of the eigenstyle", xlim=(0, 1.05 * shares.max()))
            bars.tick_params(labelleft=index == 0, labelsize=8)
        grid[0, -1].legend(loc="upper left", bbox_to_anchor=(0.9, 1))

    caption = (
        "The first eigenstyles: the directions in which tracks differ most, whatever their class. "
        "Each is added to the reference and taken from it, enlarged so that it can be seen."
    )
    return plot(draw, caption, (d.WIDE, 5 if reference.symmetric else 6))


def plot_points(classifier: Classifier) -> Html:
    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        for index, label in enumerate(classifier.classes):
            x, y = classifier.pca.points[classifier.pca.point_classes == index, :2].T
            marker, name = "o^sDv"[index % 5], clipped(label, 16)
            axes.scatter(x, y, 16, class_colour(index), marker=marker, alpha=0.7, linewidths=0, label=name)
        axes.set(xlabel="eigenstyle 1", ylabel="eigenstyle 2")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    caption = f"The k-NN's {len(classifier.pca.points)} points, in two of its {len(classifier.pca.looks)} dimensions."
    return plot(draw, caption, (d.WIDE, 3.6))


def plot_projection(classes: tuple[str, ...], margins: Floats, labels: Integers, caption: str) -> Html:
    """margins: (rows, classes), each class's Fisher score over its best rival's."""
    panels = [0] if len(classes) == 2 else list(range(len(classes)))
    columns = min(len(panels), 3)
    rows = -(-len(panels) // columns)

    def draw(figure: "Figure") -> None:
        for index in panels:
            axes, scores = figure.add_subplot(rows, columns, index + 1), margins[:, index]
            edges = np.histogram_bin_edges(
                np.append(scores, 0), int(np.clip(2 * np.sqrt(len(scores)), 8, 36))
            )
            others = (classes[1], class_colour(1)) if len(classes) == 2 else ("the others", MUTED)
            groups = ((classes[index], class_colour(index), labels == index), (*others, labels != index))
            for (name, colour, own), line in zip(groups, ("-", "--"), strict=True):
                shares = np.histogram(scores[own], edges)[0] / max(own.sum(), 1)
                axes.stairs(shares, edges, fill=True, color=colour, alpha=0.3)
                label = f"{clipped(name, 16)} ({own.sum()})"
                axes.stairs(shares, edges, color=colour, linestyle=line, linewidth=1.5, label=label)
            axes.axvline(0, color=INK, linewidth=1)
            axes.set(xlabel=f"Fisher's score for {clipped(classes[index], 16)}", ylabel="share of the class")
            axes.margins(y=0.3 if columns > 1 else 0.05)
            axes.legend(fontsize=8 if columns > 1 else None)

    return plot(draw, caption, (d.WIDE, 3 if columns == 1 else 2.4 * rows))


def margins(scores: Floats) -> Floats:
    """(rows, classes): each class's score over the best of the others."""
    ranked = np.sort(scores, axis=1)
    return np.asarray(scores - np.where(scores == ranked[:, -1:], ranked[:, -2:-1], ranked[:, -1:]))


def score_clips(model: Model, classifier: Classifier, clips: Labelled) -> tuple[Floats, Integers]:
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
        caption = "The model's stored points on Fisher's direction. The line is the threshold."
        note = (
            "This is no measure of accuracy. The points are training tracks, averaged over a few people each "
            "and reduced to the eigenstyles. Pass --manifest to see real clips here, or run streamstyle evaluate."
        )
    else:
        scores, labels = score_clips(model, classifier, clips)
        caption = "The manifest's clips on Fisher's direction, where the action was found. The line is the threshold."
        note = "People that the model was trained on lie further apart than new people would."
    yield plot_projection(model.classes, margins(scores), labels, caption)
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
    yield section("Reference", plot_reference(model.reference))
    if classifier is None:
        note = "This model recognises its action and has no classifier. To make one, run streamstyle train."
        yield paragraph(note, "warning")
        return
    if model.styles:
        yield section("Mean motion", plot_mean_motions(model, model.styles))
    else:
        yield section(
            "Mean motion", paragraph("Only a model with a 3D reference holds mean motions.", "note")
        )
    yield section(
        "Eigenstyles",
        plot_matrix_eigenstyles(model, classifier) if MATRICES.name in model.features else "",
        plot_motion_eigenstyles(model, classifier)
        if any(family.as_paths for family in model.feature_set.families)
        else "",
        plot_points(classifier) if len(classifier.pca.looks) > 1 else "",
    )
    yield section("FDA projection", *_projection(model, classifier, clips))


def model_report(model: Model, clips: Labelled | None = None) -> Html:
    """With `clips`, the FDA histogram is of them."""
    return page(f"Model {model.name}", paragraph(CAVEAT, "note"), *_model_parts(model, clips))
