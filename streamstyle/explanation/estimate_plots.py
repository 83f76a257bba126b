"""The pictures of one track's probability: over time, and from each virtual camera."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from streamstyle.decision import decide_at
from streamstyle.messages import Verdict
from streamstyle.pose.cameras import View
from streamstyle.reports.page import Html
from streamstyle.reports.plots import INK, RULE, Key, Panel, class_colour, class_key, plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SHOWN_CLASSES = 4
STRIP = 1.07  # the height of the bar that shows the label
STEPS: dict[str, Any] = {"drawstyle": "steps-post", "markevery": [-1], "markersize": 5}
BAND = Key("too weak for a new label", RULE, "area")


def _class_keys(shares: Mapping[str, float], line: str) -> list[Key]:
    """The first of two classes; or the likeliest few."""
    classes = list(shares)
    shown = classes[:1] if len(classes) == 2 else sorted(shares, key=shares.__getitem__, reverse=True)
    return [class_key(classes.index(label), label, line) for label in shown[:SHOWN_CLASSES]]


def _probability_axes(figure: "Figure", classes: int, threshold: float) -> "Axes":
    axes, top = figure.subplots(), decide_at(threshold)
    floor = 1 - top if classes == 2 else 0
    axes.axhspan(floor, top, color=RULE, alpha=0.6, linewidth=0)
    ticks = {0.5, floor, top, *([0, 1] if top < 0.93 else [])}
    axes.set(ylim=(0, 1), ylabel="probability", yticks=sorted({round(tick, 2) for tick in ticks}))
    return axes


def _title(classes: Sequence[str]) -> str:
    if len(classes) == 2:
        return f"Probability of {classes[0]} (the rest is {classes[1]})"
    return (
        "Probability of the likeliest classes"
        if len(classes) > SHOWN_CLASSES
        else "Probability of each class"
    )


def plot_estimates(times: Sequence[float], verdicts: Sequence[Verdict | None], threshold: float) -> Html:
    """One track's verdicts, of which the last has a probability. `threshold` is the least that keeps a label."""
    shares = (verdicts[-1] and verdicts[-1].probability) or {}
    classes, keys = list(shares), _class_keys(shares, "-")
    curves = [("fda", key.label, key._replace(label=f"FDA: {key.label}")) for key in keys]
    curves.append(("pca", keys[0].label, Key(f"PCA + k-NN: {keys[0].label}", keys[0].colour, "--")))
    if len(classes) == 2:  # the classes' colours are kept for the labels
        curves = [
            ("fda", classes[0], Key("FDA", INK, "-", "o")),
            ("pca", classes[0], Key("PCA + k-NN", INK, "--")),
        ]
    labels = [verdict.label if verdict else None for verdict in verdicts]
    given = {label: class_colour(classes.index(label)) for label in labels if label}

    def draw(figure: "Figure") -> None:
        axes = _probability_axes(figure, len(classes), threshold)
        for classifier, label, key in curves:
            values = [
                each.classifiers[classifier][label] if each and each.classifiers else np.nan
                for each in verdicts
            ]
            axes.plot(times, values, **key.style, linewidth=2 if classifier == "fda" else 1.1, **STEPS)
        end = 1.03 * times[-1] or 1
        for name, run in groupby(range(len(times)), labels.__getitem__):
            rows = list(run)
            if name:
                span = times[rows[0]], [*times, end][rows[-1] + 1]
                axes.plot(span, [STRIP, STRIP], color=given[name], linewidth=7, solid_capstyle="butt")
        axes.set(ylim=(0, 1.12 if given else 1), xlim=(0, end), xlabel="seconds since the track began")

    caption = (
        "The estimate over time. It moves once a repetition, and FDA's answer is the published probability."
    )
    if given:
        first = next(time for time, label in zip(times, labels, strict=True) if label)
        caption += f" The bar above shows when the track had a label, first at {first:.1f} s."
    if (label := labels[-1]) and shares[label] < decide_at(threshold):
        caption += (
            f" It ends inside the band and is still {label}: a label is given at {decide_at(threshold):.2f}"
            f" and kept down to {threshold:.2f}, so that it does not flicker."
        )
    legend = [
        *(key for *_, key in curves),
        BAND,
        *(Key(f"labelled {name}", own, "area") for name, own in given.items()),
    ]
    return plot(caption, Panel(draw, 2.7, _title(classes), legend))


def plot_views(views: Mapping[View, Verdict | None], pooled: Mapping[str, float], threshold: float) -> Html:
    keys = _class_keys(pooled, "")
    answers = {view.azimuth: own.probability for view, own in views.items() if own and own.probability}

    def draw(figure: "Figure") -> None:
        axes = _probability_axes(figure, len(pooled), threshold)
        for key in keys:
            axes.axhline(pooled[key.label], color=key.colour, linewidth=1.2)
            axes.plot(list(answers), [own[key.label] for own in answers.values()], **key.style)
        axes.set_xticks([0, 90, 180, 270, 360], ["front", "left", "back", "right", "front"])
        axes.set(xlim=(0, 360), xlabel="where the virtual camera stands")

    leader = max(pooled, key=pooled.__getitem__)
    shares = [own[leader] for own in answers.values()]
    agreeing = sum(own[leader] == max(own.values()) for own in answers.values())
    caption = (
        f"The answer from each camera, and as a line their mean. The probability of {leader} runs from "
        f"{min(shares):.2f} to {max(shares):.2f}, and it leads from {agreeing} of the {len(answers)} that found "
        "evidence. A camera cannot see motion along its own line of sight, so each one judges by different features."
    )
    return plot(caption, Panel(draw, 2.7, _title(list(pooled)), [*keys, BAND]))
