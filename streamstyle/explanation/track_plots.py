"""The pictures of one track's motion, alignment and features."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from streamstyle.alignment import PHASES
from streamstyle.classifiers.evidence import track_mean
from streamstyle.explanation import drawing as d
from streamstyle.explanation.attribution import Attributions
from streamstyle.explanation.tracing import Match, Window, samples_of
from streamstyle.features.matrices import split_matrices
from streamstyle.measures.homology import HOMOLOGY
from streamstyle.measures.measure import Measure
from streamstyle.pose.joints import OPPOSITE, Floats
from streamstyle.pose.sampling import SAMPLE_RATE
from streamstyle.reference import Reference
from streamstyle.repetitions.repetition import Repetition
from streamstyle.reports.page import Html
from streamstyle.reports.plots import MUTED, PALETTE, Key, Panel, class_colour, plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = 8
MARKED_REPETITIONS = 200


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

    behind, legend = poses, [Key("person", PALETTE[2])]
    if repetition is not None:
        behind = aligned_reference(reference, repetition, poses, phases)
        labels = [f"{time}\nphase {phase:.2f}" for time, phase in zip(labels, phases, strict=True)]
        legend.append(Key("reference", MUTED, "area"))
    shifts = d.places(np.stack([poses, behind]))

    def draw(half: slice, figure: "Figure") -> None:
        axes = figure.subplots()
        if repetition is not None:
            d.draw_figures(axes, (behind + shifts)[half], MUTED, 4.5, alpha=0.4)
        d.draw_figures(axes, (poses + shifts)[half], PALETTE[2])
        d.as_stage(axes, shifts[half], labels[half])
        height = 1.15 * np.nanmax(np.abs([poses[..., 1], behind[..., 1]]))
        axes.update_datalim([(shifts[half][0, 0, 0], -height), (shifts[half][0, 0, 0], height)])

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
    halves = [slice(start, start + FIGURES // 2) for start in range(0, len(rows), FIGURES // 2)]
    panels = (Panel(partial(draw, half), 2.5, legend=legend if half == halves[-1] else ()) for half in halves)
    return plot(caption, *panels)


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
    return plot(caption, Panel(draw, 2.6))


def mean_matrices(match: Match) -> tuple[Floats, Floats]:
    return split_matrices(track_mean(match.matrices, match.records["quality"]["weight"]))


def plot_matrices(match: Match) -> Html:
    tdm, pdm = mean_matrices(match)

    def draw_tdm(figure: "Figure") -> None:
        axes = figure.subplots()
        figure.colorbar(d.draw_tdm(axes, tdm, d.usual_range(tdm)), label="deviation")
        axes.set_ylabel(f"{len(tdm)} triplets, by first joint")

    def draw_pdm(figure: "Figure") -> None:
        figure.colorbar(d.draw_pdm(figure.subplots(), pdm, d.usual_range(pdm)), label="median deviation")

    caption = (
        "The paper's features, averaged over the repetitions. TDM, the triplet dissimilarity matrix, is how far each "
        "triplet of joints departs from the reference at each phase. "
        "A blank cell is a triplet that was degenerate or unseen."
    )
    return plot(caption, Panel(draw_tdm, 3.2, "TDM"), Panel(draw_pdm, 3.2, "PDM, aligned"))


def plot_comparison(matches: Mapping[str, Match], caption: str) -> Html:
    return plot(caption, *d.matrix_panels({name: mean_matrices(match) for name, match in matches.items()}))


def plot_attributions(shares: Attributions, classes: Sequence[str]) -> Html:
    from matplotlib.colors import LinearSegmentedColormap, to_rgba

    toward, away = (class_colour(classes.index(label)) for label in (shares.toward, shares.away))
    away = MUTED if away == toward else away
    # Fading to nothing, so that zero is the colour of the paper, light or dark.
    stops: list[Any] = [(0, away), (0.5, to_rgba(away, 0)), (0.5, to_rgba(toward, 0)), (1, toward)]
    shades = LinearSegmentedColormap.from_list("attributions", stops)
    rows, totals = np.arange(len(shares.parts)), shares.totals
    unseen = np.isnan(np.hstack([shares.by_phase, shares.lasting])).all(axis=1)
    names = [name + " (unseen)" * bool(gap) for name, gap in zip(shares.names, unseen, strict=True)]

    def draw_totals(figure: "Figure") -> None:
        axes, reach = figure.subplots(), 1.1 * np.abs(totals).max() or 1
        axes.barh(rows, totals, 0.7, color=[toward if total > 0 else away for total in totals])
        axes.axvline(0, color=MUTED, linewidth=0.8)
        axes.set(xlim=(-reach, reach), ylim=(len(rows) - 0.5, -0.5), yticks=rows, yticklabels=names)
        axes.set_xlabel("share of Fisher's score")

    def draw_cells(values: Floats, columns: Sequence[str], figure: "Figure") -> None:
        axes, most = figure.subplots(), float(np.abs(np.nan_to_num(values)).max()) or 1
        extent = (0, 1, len(rows) - 0.5, -0.5)
        figure.colorbar(d.draw_matrix(axes, values, (-most, most), cmap=shades, extent=extent), aspect=30)
        axes.set(yticks=rows, yticklabels=names, xlabel="" if columns else "phase")
        if columns:
            axes.set_xticks((np.arange(len(columns)) + 0.5) / len(columns), columns)

    height = 0.7 + 0.22 * len(rows)
    legend = [Key(f"toward {shares.away}", away, "area"), Key(f"toward {shares.toward}", toward, "area")]
    panels = [Panel(draw_totals, height, "In all", legend)]
    if shares.aspects:
        panels.append(Panel(partial(draw_cells, shares.lasting, shares.aspects), height, "Throughout"))
    panels.append(Panel(partial(draw_cells, shares.by_phase, ()), height, "By phase"))
    caption = (
        f"What pushed the estimate. The bars add up to Fisher's score for {shares.toward} over {shares.away}, "
        f"{totals.sum():+.2f}, and each row's cells add up to its bar. "
        + "Posture is a mean position, and range is the size of a motion. " * ("posture" in shares.aspects)
        + "Joints move together, so this shows how the model reckons, and not what any one joint proves."
    )
    return plot(caption, *panels)
