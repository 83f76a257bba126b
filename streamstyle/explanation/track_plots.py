"""The pictures of one track."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from streamstyle.alignment import PHASES
from streamstyle.classifiers.evidence import track_mean
from streamstyle.explanation import drawing as d
from streamstyle.explanation.attribution import Attributions
from streamstyle.explanation.tracing import Match, Trace, Window, samples_of
from streamstyle.features.matrices import split_matrices
from streamstyle.measures.homology import HOMOLOGY
from streamstyle.measures.measure import Measure
from streamstyle.pose.joints import OPPOSITE, Floats
from streamstyle.pose.sampling import SAMPLE_RATE
from streamstyle.reference import Reference
from streamstyle.repetitions.repetition import Repetition
from streamstyle.reports.page import Html
from streamstyle.reports.plots import INK, MUTED, PALETTE, RULE, class_colour, clipped, plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = 8
MARKED_REPETITIONS = 200
LINES = (("fda", "FDA", "o-", 2), ("pca", "PCA + k-NN", "o--", 1.1))  # classifier, name, style and width
STEPS: dict[str, Any] = {"drawstyle": "steps-post", "markevery": [-1], "markersize": 4}


def plot_estimates(trace: Trace, classes: Sequence[str]) -> Html:
    decide_at = next(match.model.classifier.decide_at for match in trace.matches if match.model.classifier)
    estimates, is_pair = trace.estimates, len(classes) == 2
    times = np.array([estimate.t for estimate in estimates]) - estimates[0].t
    shares = trace.final.probability or {}
    shown = [classes[0]] if is_pair else sorted(shares, key=shares.__getitem__, reverse=True)[:4]

    def draw(figure: "Figure") -> None:
        axes, floor = figure.subplots(), 1 - decide_at if is_pair else 0
        axes.axhspan(floor, decide_at, color=RULE, alpha=0.45, linewidth=0, label="undecided")
        for label in shown:
            colour = INK if is_pair else class_colour(classes.index(label))
            suffix = "" if is_pair else f": {clipped(label)}"
            for classifier, name, line, width in LINES if label == shown[0] else LINES[:1]:
                values = [
                    each.classifiers[classifier][label] if each.classifiers else np.nan for each in estimates
                ]
                axes.plot(times, values, line, color=colour, linewidth=width, label=name + suffix, **STEPS)
        for first in times[[estimate.label is not None for estimate in estimates]][:1]:
            axes.axvline(
                first, color=MUTED, linewidth=1, linestyle=":", label=f"first decided at {first:.1f} s"
            )
        axes.set(ylim=(0, 1), xlim=(0, 1.02 * times[-1] or 1), xlabel="seconds since the track began")
        axes.set_ylabel(f"probability of {clipped(classes[0], 14)}" if is_pair else "probability")
        axes.set_yticks(sorted({0, floor, 0.5, decide_at, 1}))
        for index, height in enumerate((1 - floor / 2, floor / 2) if is_pair else ()):
            name, colour = clipped(classes[index]), class_colour(index)
            axes.text(0.008, height, name, color=colour, va="center", weight="bold", transform=axes.transAxes)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    caption = (
        "The estimate over time. It moves once a repetition, and FDA's answer is the published probability."
    )
    return plot(draw, caption, (d.WIDE, 2.5))


def centred(poses: Floats, seen: Floats) -> Floats:
    """On the mean of the joints that are finite in `seen`."""
    weights = np.isfinite(seen)
    middle = np.sum(poses, axis=1, keepdims=True, where=weights) / np.maximum(
        weights.sum(axis=1, keepdims=True), 1
    )
    return np.asarray(poses - middle)


def aligned_reference(reference: Reference, repetition: Repetition, poses: Floats, phases: Floats) -> Floats:
    """The reference at these phases, through the repetition's camera, at the size of these centred poses."""
    flat = reference.at(phases) @ repetition.fit.camera.T if reference.is_3d else reference.at(phases)
    flat = centred(flat[:, OPPOSITE] * [-1, 1] if repetition.mirrored else flat, poses)
    return np.asarray(flat * np.sqrt(np.nansum(poses**2) / np.sum(flat**2, where=np.isfinite(poses))))


def clearest_rows(match: Match, window: Window) -> tuple[Repetition | None, list[int]]:
    """The window's weightiest whole repetition and some of its rows; or, without one, rows of the whole."""
    usable = np.flatnonzero(np.isfinite(window.poses[..., 0]).any(axis=1))
    inside = [
        each for each in match.repetitions if samples_of(each).start >= window.first
    ] or match.repetitions[-1:]
    best = max(inside, key=lambda each: each.quality.weight, default=None)
    if best is not None:
        usable = usable[np.isin(usable + window.first, samples_of(best)) & np.isfinite(window.phases[usable])]
    return best, [int(part[len(part) // 2]) for part in np.array_split(usable, FIGURES) if len(part)]


def plot_overlay(match: Match, window: Window) -> Html:
    repetition, rows = clearest_rows(match, window)
    if not rows:
        return Html()
    reference, phases = match.model.reference, window.phases[rows]
    poses = centred(window.poses[rows], window.poses[rows])
    labels = [f"{time:.2f} s" for time in window.times[rows]]

    def draw(figure: "Figure") -> None:
        axes, shifts = figure.subplots(), d.places(poses)
        if repetition is not None:
            behind = aligned_reference(reference, repetition, poses, phases)
            shifts = d.places(np.stack([poses, behind]))
            d.draw_figures(axes, behind + shifts, MUTED, 4.5, alpha=0.4, label="reference")
            labels[:] = [f"{time}\nphase {phase:.2f}" for time, phase in zip(labels, phases, strict=True)]
        d.draw_figures(axes, poses + shifts, PALETTE[2], label="person")
        d.as_stage(axes, shifts, labels)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    if repetition is None:
        caption = "The person's last seconds, as the engine received them."
    elif reference.is_3d:
        caption = (
            "The clearest recent repetition, over the aligned reference as the same camera would see it."
        )
    else:
        caption = (
            "The clearest recent repetition, over the aligned reference, which keeps its own camera angle."
        )
    return plot(draw, caption, (d.WIDE, 2.6))


def plot_alignment(match: Match, window: Window, measure: Measure) -> Html:
    """The paper's costs are drawn as they are, and any others above each row's least."""
    is_paper = measure is HOMOLOGY
    step = 1 / (PHASES if match.model.reference.cyclic else PHASES - 1)
    start, stop = window.times[0] - 0.5 / SAMPLE_RATE, window.times[-1] + 0.5 / SAMPLE_RATE
    costs = np.where(window.costs.any(axis=1, keepdims=True), window.costs, np.nan)
    if not is_paper:  # as the DP does; how well a pose fits at all would drown where it fits best
        costs -= costs.min(axis=1, keepdims=True)

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        extent = (start, stop, -step / 2, (PHASES - 0.5) * step)
        image = d.draw_matrix(axes, costs.T, d.usual_range(costs), extent=extent, origin="lower")
        wraps = np.flatnonzero(np.diff(window.phases) < -0.5) + 1
        path = [np.insert(values, wraps, np.nan) for values in (window.times, window.phases)]
        axes.plot(*path, color="black", linewidth=3.2, alpha=0.5)
        axes.plot(*path, color="white", linewidth=1.6)
        for repetition in match.repetitions[-MARKED_REPETITIONS:]:
            samples = samples_of(repetition)
            if samples.stop > window.first:
                span = max(samples.start / SAMPLE_RATE, start), (samples.stop - 1) / SAMPLE_RATE
                axes.plot(span, [1.07, 1.07], color=PALETTE[2], linewidth=4, solid_capstyle="butt")
        axes.set(xlim=(start, stop), ylim=(extent[2], 1.11), yticks=[0, 0.5, 1])
        axes.set(xlabel="seconds since the track began", ylabel="reference phase")
        figure.colorbar(
            image, pad=0.015, aspect=14, label="median deviation" if is_paper else "residual above the least"
        )

    what = "PDM, the pose dissimilarity matrix" if is_paper else f"The {measure.name} cost matrix"
    caption = (
        f"{what}: each pose transition against each of the {match.model.action} reference's. Dark is alike. "
        + "The white line is the DP path. " * bool(np.isfinite(window.phases).any())
        + "The bars above mark the repetitions that counted." * bool(match.repetitions)
    )
    return plot(draw, caption, (d.WIDE, 2.5))


def mean_matrices(match: Match) -> tuple[Floats, Floats]:
    return split_matrices(track_mean(match.matrices, match.records["quality"]["weight"]))


def plot_matrices(match: Match) -> Html:
    tdm, pdm = mean_matrices(match)

    def draw(figure: "Figure") -> None:
        left, right = figure.subplots(1, 2, width_ratios=(3, 2))
        figure.colorbar(d.draw_tdm(left, tdm, d.usual_range(tdm)), label="deviation")
        figure.colorbar(d.draw_pdm(right, pdm, d.usual_range(pdm)), label="median deviation")
        left.set(title="TDM", ylabel=f"{len(tdm)} triplets, by first joint")
        right.set_title("PDM, aligned")

    caption = (
        "The paper's features, averaged over the repetitions. TDM, the triplet dissimilarity matrix, is how far each "
        "triplet of joints departs from the reference at each phase. "
        "A blank cell is a triplet that was degenerate or unseen."
    )
    return plot(draw, caption, (d.WIDE, 3.4))


def plot_comparison(matches: Mapping[str, Match], caption: str) -> Html:
    pairs = [mean_matrices(match) for match in matches.values()]
    titles = [clipped(name, 90 // len(matches)) for name in matches]
    return plot(lambda figure: d.draw_matrix_pairs(figure, pairs, titles), caption, (d.WIDE, 4.8))


def plot_attributions(shares: Attributions, classes: Sequence[str]) -> Html:
    from matplotlib.colors import LinearSegmentedColormap, to_rgba

    toward, away = (class_colour(classes.index(label)) for label in (shares.toward, shares.away))
    away = MUTED if away == toward else away
    # Fading to nothing, so that zero is the colour of the paper, light or dark.
    stops: list[Any] = [(0, away), (0.5, to_rgba(away, 0)), (0.5, to_rgba(toward, 0)), (1, toward)]
    shades = LinearSegmentedColormap.from_list("attributions", stops)
    rows, totals = np.arange(len(shares.parts)), shares.totals
    unseen = np.isnan(np.hstack([shares.by_phase, shares.lasting])).all(axis=1)
    names = [
        part.replace("_", " ") + " (unseen)" * bool(gap)
        for part, gap in zip(shares.parts, unseen, strict=True)
    ]

    def draw(figure: "Figure") -> None:
        widths = (4, 1.7, 4) if shares.aspects else (4, 5)
        bars, *others, phases = figure.subplots(1, len(widths), width_ratios=widths, sharey=True)
        bars.barh(rows, totals, 0.7, color=[toward if total > 0 else away for total in totals])
        bars.axvline(0, color=MUTED, linewidth=0.8)
        reach = 1.1 * np.abs(totals).max() or 1
        bars.set(xlim=(-reach, reach), title="In all", yticks=rows, yticklabels=names)
        bars.set_xlabel(f"← {clipped(shares.away, 16)} | {clipped(shares.toward, 16)} →")
        panels = [
            (phases, shares.by_phase, "By phase"),
            *((axes, shares.lasting, "Throughout") for axes in others),
        ]
        for axes, values, title in panels:
            most = float(np.abs(np.nan_to_num(values)).max()) or 1
            image = d.draw_matrix(
                axes, values, (-most, most), cmap=shades, extent=(0, 1, len(rows) - 0.5, -0.5)
            )
            figure.colorbar(image, pad=0.03, aspect=30)
            axes.set_title(title)
            axes.tick_params(axis="y", length=0)
        phases.set_xlabel("phase")
        for axes in others:
            count = len(shares.aspects)
            axes.set_xticks((np.arange(count) + 0.5) / count, shares.aspects, fontsize=8)

    caption = (
        f"What pushed the estimate. The bars add up to Fisher's score for {shares.toward} over {shares.away}, "
        f"{totals.sum():+.2f}, and each row of cells adds up to its bar. "
        "Joints move together, so this shows how the model reckons, and not what any one joint proves."
    )
    return plot(draw, caption, (d.WIDE, 1.1 + 0.25 * len(rows)))
