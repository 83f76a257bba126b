"""An evaluation as one web page."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from streamstyle.evaluation import tables
from streamstyle.evaluation.metrics import Metrics
from streamstyle.evaluation.paper import Experiment
from streamstyle.evaluation.results import Evaluation
from streamstyle.reasons import reason_for
from streamstyle.reports.glossary import EVALUATION_TERMS, glossary
from streamstyle.reports.page import Html, cards, element, page, paragraph, section, table
from streamstyle.reports.plots import INK, MUTED, PALETTE, Key, Panel, class_key, plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

METHOD = (
    "Every figure comes from the serving engine and weights the classes equally. A clip with no answer counts as"
    " wrong, and one that gives several tracks is scored by the track with the most repetitions. An estimate is a"
    " statistical guess at the label recorded in the training data, not a person's identity. Under each rate are its"
    " counts of trials. The rate weights them by class, site and clip, so it need not equal their ratio. The"
    " terms are defined at the end."
)
NAME_WIDTH = 20  # letters on a line of an axis


def gridded(figure: "Figure", x: str, y: str) -> "Axes":
    axes = figure.subplots()
    axes.set(xlabel=x, ylabel=y)
    axes.grid()
    return axes


def reliability_panel(found: Evaluation) -> Panel:
    keys = [class_key(*each) for each in enumerate(found.classes)]

    def draw(figure: "Figure") -> None:
        axes = gridded(figure, "Probability given to the likeliest class", "How often it was right")
        axes.plot([1 / len(found.classes), 1], [1 / len(found.classes), 1], ":", color=MUTED)
        for key in keys:
            own = [band for band in found.reliability if band["class"] == key.label]
            probability, accuracy, share = (
                np.array([band[name] for band in own]) for name in ("probability", "accuracy", "share")
            )
            axes.plot(probability, accuracy, color=key.colour)
            axes.scatter(probability, accuracy, 12 + 500 * share, key.colour, marker=key.marker)

    return Panel(draw, legend=keys)


def coverage_panel(found: Evaluation) -> Panel:
    curve, point = Key("above a threshold", PALETTE[0], "-", "o"), Key("decided", PALETTE[5], "", "D")
    decided = found.overall.decided

    def draw(figure: "Figure") -> None:
        axes = gridded(figure, "Share of clips answered", "Share of answers right")
        coverage, accuracy = (
            [each[name] for each in found.coverage_curve] for name in ("coverage", "accuracy")
        )
        axes.plot(coverage, accuracy, **curve.style, markersize=3)
        if decided.accuracy is not None:
            axes.plot(decided.coverage, decided.accuracy, **point.style)
        axes.set(xlim=(0, 1.02), ylim=(min(axes.get_ylim()[0], 0.9), 1.005))

    return Panel(draw, legend=[curve] if decided.accuracy is None else [curve, point])


def seconds_panel(parts: Mapping[str, Metrics]) -> Panel:
    keys = [class_key(*each) for each in enumerate(("balanced accuracy", "decided", "right when decided"))]
    rates = [(own.balanced_accuracy, own.decided.coverage, own.decided.accuracy) for own in parts.values()]

    def draw(figure: "Figure") -> None:
        axes, seconds = (
            gridded(figure, "Seconds from the start of the clip", "Share"),
            list(map(float, parts)),
        )
        low, high = np.transpose([own.interval for own in parts.values()])
        axes.fill_between(seconds, low, high, alpha=0.15, linewidth=0)
        for key, values in zip(keys, np.array(rates, float).T, strict=True):
            axes.plot(seconds, values, **key.style)
        axes.set(xlim=(0, None), ylim=(0, 1.03))

    return Panel(draw, legend=keys)


def comparison_panel(overall: Metrics, parts: Mapping[str, Metrics]) -> Panel:
    is_few = len(overall.class_rates) <= tables.MAX_CLASS_COLUMNS
    keys = [class_key(*each, line="") for each in enumerate(overall.class_rates) if is_few]
    balanced, names = Key("balanced", INK, "", "D"), [textwrap.fill(name, NAME_WIDTH) for name in parts]

    def draw(figure: "Figure") -> None:
        axes, places = gridded(figure, "Rate", ""), np.arange(len(parts))
        axes.axvline(overall.balanced_accuracy, color=MUTED, linestyle=":")
        axes.hlines(places, *np.transpose([own.interval for own in parts.values()]), color=MUTED)
        for key in keys:
            axes.plot([own.class_rates.get(key.label, np.nan) for own in parts.values()], places, **key.style)
        axes.plot([own.balanced_accuracy for own in parts.values()], places, **balanced.style, markersize=5)
        axes.set_yticks(places, names)
        axes.set(xlim=(min(axes.get_xlim()[0], 0.5), 1.02), ylim=(len(parts) - 0.5, -0.5))

    lines = max(name.count("\n") + 1 for name in names)
    return Panel(draw, 0.8 + (0.12 + 0.16 * lines) * len(parts), legend=[balanced, *keys])


def eigenstyles_panel(experiment: Experiment) -> Panel:
    keys = [class_key(*each) for each in enumerate(experiment.fda.class_rates)]

    def draw(figure: "Figure") -> None:
        axes, counts = gridded(figure, "Eigenstyles (d')", "Rate"), range(1, len(experiment.pca) + 1)
        for key in keys:
            axes.plot(
                counts, [rates.class_rates[key.label] for rates in experiment.pca], **key.style, markersize=4
            )
            axes.axhline(experiment.fda.class_rates[key.label], color=key.colour, linestyle="--")
        axes.set(xticks=counts, ylim=(min(axes.get_ylim()[0], 0.4), 1.01))

    return Panel(draw, legend=keys)


def with_counts(cell: str) -> str:
    """A rate, with its counts below it."""
    return Html(escape(cell) + element("small", cell.counts)) if isinstance(cell, tables.Counted) else cell


def shown(text: tables.Table) -> Html:
    return table(text.header, ([*map(with_counts, row)] for row in text.rows)) if text.rows else Html()


def breakdown_section(found: Evaluation, kind: str, text: tables.Table) -> Html:
    parts = found.by[kind]
    if kind == "seconds":
        picture = plot("Evidence accumulates. The band is the 95% interval.", seconds_panel(parts))
    else:
        caption = "FDA, with its 95% interval. The dotted line is the overall figure."
        picture = plot(caption, comparison_panel(found.overall, parts))
    return section(text.title, picture, shown(text))


def paper_section(experiment: Experiment) -> Html:
    text = tables.paper_table(experiment)
    caption = "The paper's experiment: PCA + k-NN as eigenstyles are added, and as dashes FDA."
    return section(text.title, plot(caption, eigenstyles_panel(experiment)), shown(text))


def reasons_parts(found: Evaluation) -> Iterator[Html]:
    yield shown(tables.reasons_table(found))
    for code in found.reasons:
        yield paragraph(f"{code}: {reason_for(code).advice}", "note")


def report(found: Evaluation, manifests: Sequence[str], label: str) -> Html:
    overall = found.overall
    headline = {
        "Balanced accuracy": tables.number(overall.balanced_accuracy),
        "95% interval": tables.span(overall.interval),
        "AUC": tables.number(overall.auc),
        "Calibration error": tables.number(overall.calibration_error),
        "Decided": tables.percent(overall.decided.coverage),
        "Right when decided": tables.percent(overall.decided.accuracy),
    }
    origin = f"Manifest: {', '.join(manifests)}. Label: {label}. Seed: {found.protocol.seed}."
    reliability = "On the dotted line a probability means what it says. Larger marks hold more clips."
    return page(
        "Evaluation",
        paragraph(tables.summary(found)),
        paragraph(origin),
        *(paragraph(note, "warning") for note in found.notes),
        cards({name: with_counts(figure) for name, figure in headline.items()}),
        paragraph(METHOD, "note"),
        section(
            "Forced to answer",
            shown(tables.forced_table(overall)),
            paragraph("Each true class's trials, by the class that came out likeliest:", "note"),
            shown(tables.confusion_table(found)),
        ),
        section(
            "Free to abstain",
            plot("What is gained by answering only when sure.", coverage_panel(found)),
            shown(tables.decisions_table(overall)),
            *reasons_parts(found),
        ),
        section("Trust", plot(reliability, reliability_panel(found)), shown(tables.conduct_table(overall))),
        *(breakdown_section(found, kind, text) for kind, text in tables.breakdown_tables(found).items()),
        *map(paper_section, found.paper),
        glossary(EVALUATION_TERMS),
    )
