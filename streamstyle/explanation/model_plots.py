"""The pictures of a model."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from streamstyle.classifiers.classifier import Classifier
from streamstyle.explanation import drawing as d
from streamstyle.explanation.attribution import part_names
from streamstyle.features.matrices import MATRICES, split_matrices
from streamstyle.model.model import Model, Styles
from streamstyle.pose.cameras import View
from streamstyle.pose.joints import Floats, Integers
from streamstyle.reference import Reference, basis_at, flatten
from streamstyle.reports.page import Html
from streamstyle.reports.plots import INK, MUTED, PALETTE, Key, Panel, class_colour, class_key, plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EIGENSTYLES = 3
EIGENSTYLES_ARE = "They are the directions in which the k-NN's points differ most, against the usual scatter."
VISIBLE_SHIFT = 0.09  # of the body's length: how far an eigenstyle is drawn to move its liveliest joint
FRONT, SIDE = (View(azimuth, 0).axes()[:2].T for azimuth in (0, 270))


def plot_reference(reference: Reference) -> Html:
    phases = reference.phases(8)
    poses = flatten(reference.at(phases))
    poses = poses - poses.mean(axis=1, keepdims=True)

    shifts, labels = d.places(poses), [f"phase {phase:.2f}" for phase in phases]

    def draw(half: slice, figure: "Figure") -> None:
        axes = figure.subplots()
        d.draw_figures(axes, (poses + shifts)[half], MUTED)
        d.as_stage(axes, shifts[half], labels[half])

    caption = f"The reference, which lasts {reference.seconds:.2f} s. People are aligned to it."
    return plot(caption, *(Panel(partial(draw, half), 2.3) for half in (slice(4), slice(4, 8))))


def _front_and_side(shapes: Floats, reference: Reference, sides: int) -> Floats:
    """(shapes, 1 + sides, 13, 2): each motion once from the front, then through its phases from the side."""
    poses = np.einsum("pt,sjta->spja", basis_at(reference.phases(sides), reference.cyclic), shapes)
    return np.concatenate([poses[:, :1] @ FRONT, poses @ SIDE], axis=1)


def plot_mean_motions(model: Model, styles: Styles) -> Html:
    is_pair, phases = len(model.classes) == 2, model.reference.phases(3)
    poses = _front_and_side(styles.shapes, model.reference, len(phases))
    shifts, labels = d.places(poses), ["front", *(f"{phase:.2f}" for phase in phases)]

    def draw(shown: Sequence[int], figure: "Figure") -> None:
        axes = figure.subplots()
        if not is_pair:
            d.draw_figures(axes, poses.mean(axis=0) + shifts, MUTED, 4, alpha=0.3)
        for index in shown:
            d.draw_figures(axes, poses[index] + shifts, class_colour(index), 1.5)
        d.as_stage(axes, shifts, labels)

    panels = [
        Panel(partial(draw, [index]), 2.3, f"{label}, {styles.seconds[index]:.2f} s")
        for index, label in enumerate(model.classes)
    ]
    if is_pair:
        legend = [Key(label, class_colour(index)) for index, label in enumerate(model.classes)]
        panels.append(Panel(partial(draw, [0, 1]), 2.3, "One over the other", legend))
    caption = (
        "Each class's mean motion and duration, at one height: from the front, then from the side by phase."
    )
    return plot(caption + ("" if is_pair else " Grey is the mean of all."), *panels)


def plot_matrix_eigenstyles(model: Model, classifier: Classifier) -> Html:
    styles = classifier.space.expand(classifier.pca.looks[:EIGENSTYLES])
    pairs = {
        f"Eigenstyle {number}": split_matrices(style[model.feature_set.columns[MATRICES.name]])
        for number, style in enumerate(styles, 1)
    }
    return plot(
        f"The first eigenstyles, as changes of TDM and PDM. {EIGENSTYLES_ARE}",
        *d.matrix_panels(pairs, signed=True),
    )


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
    owners, names = np.array([feature.parts[0] for feature in model.feature_set.features]), part_names(model)
    shares = styles**2 @ (owners[:, None] == np.array(list(names)))
    shares /= shares.sum(axis=1, keepdims=True)
    legend, shape = [Key("more", PALETTE[2]), Key("less", PALETTE[3])], reference.coefficients

    def draw(index: int, figure: "Figure") -> None:
        bars, stage = figure.subplots(1, 2, width_ratios=(1, 2))
        motion = _as_motion(styles[index], model, classifier)
        poses = _front_and_side(np.array([shape + motion, shape - motion]), reference, 4)[:, [0, 2]]
        shifts = d.places(poses)
        for pose, key in zip(poses, legend, strict=True):
            d.draw_figures(stage, pose + shifts, key.colour, 1.5)
        d.as_stage(stage, shifts, ["front", "side"])
        bars.barh(list(names.values()), shares[index], color=MUTED)
        bars.invert_yaxis()
        bars.set(xlabel="share of it", xlim=(0, 1.05 * shares.max()))

    caption = (
        f"The first eigenstyles, as changes of pose. {EIGENSTYLES_ARE} "
        "Each is added to the reference and taken from it, enlarged so that it can be seen."
    )
    height = max(2.6, 0.7 + 0.18 * len(names))
    return plot(
        caption,
        *(
            Panel(partial(draw, index), height, f"Eigenstyle {index + 1}", legend)
            for index in range(len(styles))
        ),
    )


def plot_points(classifier: Classifier) -> Html:
    pca, legend = classifier.pca, [class_key(*each, line="") for each in enumerate(classifier.classes)]

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        for index, key in enumerate(legend):
            axes.plot(
                *pca.points[pca.point_classes == index, :2].T, **key.style, markersize=4, alpha=0.7, mew=0
            )
        axes.set(xlabel="eigenstyle 1", ylabel="eigenstyle 2")

    caption = (
        f"The k-NN's {len(pca.points)} points, in two of its {len(pca.looks)} dimensions. "
        "Each is the mean of several people of one class, so the classes look further apart than people are."
    )
    return plot(caption, Panel(draw, 3.3, legend=legend))


def plot_weights(model: Model, classifier: Classifier) -> Html:
    """Each part's share of the squares of Fisher's weights, which are on features of one scale."""
    weights, names = classifier.space.expand(classifier.fda.weights[0]), part_names(model)
    owned = np.array(
        [
            [(part in feature.parts) / len(feature.parts) for part in names]
            for feature in model.feature_set.features
        ]
    )
    shares = weights.var(axis=1) @ owned
    shares, rows = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-30), np.arange(len(names))

    def draw_totals(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.barh(rows, shares.mean(axis=0), 0.7, color=PALETTE[0])
        axes.set(yticks=rows, yticklabels=names.values(), ylim=(len(rows) - 0.5, -0.5))
        axes.set_xlabel("share of the squared weights")

    def draw_views(figure: "Figure") -> None:
        axes = figure.subplots()
        figure.colorbar(d.draw_matrix(axes, shares.T, (0, shares.max())), aspect=30)
        angles = np.degrees(np.arcsin(np.sqrt(np.linspace(0, 1, len(shares)))))
        axes.set_xticks(range(len(shares)), [f"{angle:.0f}°" for angle in angles])
        axes.set(yticks=rows, yticklabels=names.values(), xlabel="from the front or back")

    height, has_views = 0.7 + 0.22 * len(rows), len(shares) > 1 and model.reference.is_3d
    caption = (
        "Fisher's weights by joint: how much the score leans on each part of the body. "
        + "The model has weights for each of these views, and scores a track between the nearest two. "
        * has_views
        + "These are for an unknown tracker; one that training had gets slightly different ones."
        * bool(classifier.fda.trackers)
    )
    return plot(
        caption, Panel(draw_totals, height, "In all"), *[Panel(draw_views, height, "By view")] * has_views
    )


def plot_projection(classes: tuple[str, ...], margins: Floats, labels: Integers, caption: str) -> Html:
    """margins: (rows, classes), each class's Fisher score over its best rival's."""

    def draw(index: int, legend: Sequence[Key], figure: "Figure") -> None:
        axes, scores = figure.subplots(), margins[:, index]
        edges = np.histogram_bin_edges(np.append(scores, 0), int(np.clip(2 * np.sqrt(len(scores)), 8, 36)))
        for key, own in zip(legend, (labels == index, labels != index), strict=True):
            shares = np.histogram(scores[own], edges)[0] / max(own.sum(), 1)
            axes.stairs(shares, edges, fill=True, color=key.colour, alpha=0.3)
            axes.stairs(shares, edges, color=key.colour, linestyle=key.line, linewidth=1.5)
        axes.axvline(0, color=INK, linewidth=1)
        axes.set(xlabel="score over the best other class", ylabel="share of the class")

    def panel(index: int) -> Panel:
        others, colour = (classes[1], class_colour(1)) if len(classes) == 2 else ("the others", MUTED)
        legend = [
            Key(f"{classes[index]} ({np.sum(labels == index)})", class_colour(index)),
            Key(f"{others} ({np.sum(labels != index)})", colour, "--"),
        ]
        return Panel(partial(draw, index, legend), 2.4, f"Fisher's score for {classes[index]}", legend)

    return plot(caption, *map(panel, range(1 if len(classes) == 2 else len(classes))))
