"""An evaluation as one web page."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from streamstyle.evaluation import tables
from streamstyle.evaluation.metrics import Metrics
from streamstyle.evaluation.paper import Experiment
from streamstyle.evaluation.results import Evaluation
from streamstyle.reports.page import Html, cards, element, page, paragraph, section, side_by_side, table
from streamstyle.reports.plots import INK, MUTED, PALETTE, class_colour, clipped, plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

METHOD = (
    "Every figure comes from the serving engine and weights the classes equally. A clip with no answer counts as"
    " wrong, and one that gives several tracks is scored by the track with the most repetitions. An estimate is a"
    " statistical guess at the label recorded in the training data, not a person's identity."
)


def gridded(figure: "Figure", x: str, y: str) -> "Axes":
    axes = figure.subplots()
    axes.set(xlabel=x, ylabel=y)
    axes.grid()
    return axes


def add_legend(figure: "Figure", axes: "Axes") -> None:
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper center", ncols=4, columnspacing=1.2, handletextpad=0.4)


def draw_reliability(found: Evaluation, figure: "Figure") -> None:
    axes = gridded(figure, "Probability given to the likeliest class", "How often it was right")
    axes.plot([1 / len(found.classes), 1], [1 / len(found.classes), 1], ":", color=MUTED)
    for place, label in enumerate(found.classes):
        bands = [
            [b["probability"], b["accuracy"], b["share"]] for b in found.reliability if b["class"] == label
        ]
        if bands:
            probability, accuracy, share = np.transpose(bands)
            axes.plot(probability, accuracy, color=class_colour(place), label=clipped(label))
            axes.scatter(probability, accuracy, 8 + 500 * share, class_colour(place))
    add_legend(figure, axes)


def draw_coverage(found: Evaluation, figure: "Figure") -> None:
    axes, curve = gridded(figure, "Share of clips answered", "Share of answers right"), found.coverage_curve
    coverage, accuracy = ([point[name] for point in curve] for name in ("coverage", "accuracy"))
    axes.plot(coverage, accuracy, ".-", label="above a threshold")
    if (decided := found.overall.decided).accuracy is not None:
        axes.plot(decided.coverage, decided.accuracy, "D", color=PALETTE[5], label="decided")
    axes.set(xlim=(0, 1.02), ylim=(min(axes.get_ylim()[0], 0.9), 1.005))
    add_legend(figure, axes)


def draw_seconds(parts: Mapping[str, Metrics], figure: "Figure") -> None:
    axes, seconds = gridded(figure, "Seconds from the start of the clip", "Share"), list(map(float, parts))
    low, high = np.transpose([own.interval for own in parts.values()])
    axes.fill_between(seconds, low, high, alpha=0.15, linewidth=0)
    axes.plot(seconds, [own.balanced_accuracy for own in parts.values()], "o-", label="balanced accuracy")
    axes.plot(seconds, [own.decided.coverage for own in parts.values()], "s-", label="decided")
    right = np.array([own.decided.accuracy for own in parts.values()], float)
    axes.plot(seconds, right, "^-", label="right when decided")
    axes.set(xlim=(0, None), ylim=(0, 1.03))
    add_legend(figure, axes)


def draw_comparison(overall: Metrics, parts: Mapping[str, Metrics], figure: "Figure") -> None:
    axes, places = gridded(figure, "Rate", ""), np.arange(len(parts))
    axes.axvline(overall.balanced_accuracy, color=MUTED, linestyle=":")
    axes.hlines(places, *np.transpose([own.interval for own in parts.values()]), color=MUTED)
    axes.plot([own.balanced_accuracy for own in parts.values()], places, "o", color=INK, label="balanced")
    if len(overall.class_rates) <= tables.MAX_CLASS_COLUMNS:
        for label, marker in zip(overall.class_rates, "^vs", strict=False):
            rates = [own.class_rates.get(label, np.nan) for own in parts.values()]
            axes.plot(rates, places, marker, label=clipped(label))
    axes.set_yticks(places, list(parts))
    axes.set(xlim=(min(axes.get_xlim()[0], 0.5), 1.01), ylim=(len(parts) - 0.5, -0.5))
    add_legend(figure, axes)


def draw_eigenstyles(experiment: Experiment, figure: "Figure") -> None:
    axes, counts = gridded(figure, "Eigenstyles (d')", "Rate"), range(1, len(experiment.pca) + 1)
    for label, rate in experiment.fda.class_rates.items():
        [line] = axes.plot(
            counts, [rates.class_rates[label] for rates in experiment.pca], ".-", label=clipped(label)
        )
        axes.axhline(rate, color=line.get_color(), linestyle="--")
    axes.set(xticks=counts, ylim=(min(axes.get_ylim()[0], 0.4), 1.01))
    add_legend(figure, axes)


def shown(text: tables.Table) -> Html:
    return table(text.header, text.rows) if text.rows else Html()


def breakdown_section(found: Evaluation, kind: str, text: tables.Table) -> Html:
    parts = found.by[kind]
    if kind == "seconds":
        picture = plot(partial(draw_seconds, parts), "Evidence accumulates. The band is the 95% interval.")
    else:
        caption = "FDA, with its 95% interval. The dotted line is the overall figure."
        picture = plot(partial(draw_comparison, found.overall, parts), caption, (5.0, 1.2 + 0.3 * len(parts)))
    return section(text.title, side_by_side(picture, shown(text)))


def paper_section(experiment: Experiment) -> Html:
    text = tables.paper_table(experiment)
    picture = plot(partial(draw_eigenstyles, experiment), "PCA + k-NN as eigenstyles are added. Dashes: FDA.")
    return section(text.title, side_by_side(picture, shown(text)))


def report(found: Evaluation) -> Html:
    overall = found.overall
    headline = {
        "Balanced accuracy": tables.number(overall.balanced_accuracy),
        "95% interval": tables.span(overall.interval),
        "AUC": tables.number(overall.auc),
        "Calibration error": tables.number(overall.calibration_error),
        "Decided": tables.percent(overall.decided.coverage),
        "Right when decided": tables.percent(overall.decided.accuracy),
    }
    reliability = "On the dotted line a probability means what it says. Larger dots hold more clips."
    return page(
        "Evaluation",
        paragraph(tables.summary(found)),
        *(paragraph(note, "warning") for note in found.notes),
        cards(headline),
        paragraph(METHOD, "note"),
        section(
            "Forced to answer", shown(tables.forced_table(overall)), shown(tables.confusion_table(found))
        ),
        section(
            "Free to abstain",
            side_by_side(
                plot(partial(draw_coverage, found), "What is gained by answering only when sure."),
                element("div", shown(tables.decisions_table(overall)), shown(tables.reasons_table(found))),
            ),
        ),
        section(
            "Trust",
            side_by_side(
                plot(partial(draw_reliability, found), reliability), shown(tables.conduct_table(overall))
            ),
        ),
        *(breakdown_section(found, kind, text) for kind, text in tables.breakdown_tables(found).items()),
        *map(paper_section, found.paper),
    )
