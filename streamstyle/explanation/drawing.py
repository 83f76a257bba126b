"""Stick figures and matrices, on matplotlib's axes."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from streamstyle.explanation.wording import in_words
from streamstyle.features.matrices import TRIPLET_JOINTS
from streamstyle.pose.joints import BONES, HEAD, JOINT_NAMES, SHOULDER, Floats
from streamstyle.reports.plots import Panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage

SHADES = "cividis"  # made for colour-blind readers, and the same on either paper
_LIMBS = np.array([bone for bone in BONES if HEAD not in bone])


def draw_figures(axes: "Axes", poses: Floats, colour: str, width: float = 1.8, **style: Any) -> None:
    """poses: (figures, 13, 2) with y down, already in their places."""
    neck = np.stack([poses[:, HEAD], poses[:, SHOULDER : SHOULDER + 2].mean(axis=1)], axis=1)
    lines = np.concatenate([poses[:, _LIMBS], neck[:, None]], axis=1).reshape(-1, 2, 2)
    points = np.concatenate([lines, np.full_like(lines[:, :1], np.nan)], axis=1).reshape(-1, 2)
    axes.plot(*points.T, color=colour, linewidth=width, solid_capstyle="round", **style)
    axes.plot(
        *poses[:, HEAD].T,
        "o",
        color=colour,
        markersize=4 + width,
        markeredgewidth=0,
        alpha=style.get("alpha"),
    )


def places(poses: Floats) -> Floats:
    """(figures, 1, 2): shifts that stand the figures in a row. poses: (..., figures, 13, 2), centred."""
    width, height = 2 * np.nanmax(np.abs(poses).reshape(-1, 2), axis=0)
    return np.outer(np.arange(poses.shape[-3], dtype=float), [max(1.1 * width, 0.55 * height), 0])[:, None]


def as_stage(axes: "Axes", shifts: Floats, labels: list[str]) -> None:
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.03, 0.07)
    axes.invert_yaxis()
    axes.set_xticks(shifts[: len(labels), 0, 0], labels)
    axes.set_yticks([])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def usual_range(values: Floats) -> tuple[float, float]:
    """For a colour scale that a few wild cells do not flatten."""
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, [0.01, 0.98]) if finite.size else (0, 1)
    return float(low), float(max(high, low + 1e-9))


def draw_matrix(axes: "Axes", values: Floats, limits: tuple[float, float], **style: Any) -> "AxesImage":
    style = {"cmap": SHADES, "aspect": "auto", "interpolation": "nearest", **style}
    return axes.imshow(values, vmin=limits[0], vmax=limits[1], **style)


def draw_tdm(axes: "Axes", matrix: Floats, limits: tuple[float, float], **style: Any) -> "AxesImage":
    """Triplets are in order of their first joint, which names each large group."""
    image = draw_matrix(axes, matrix, limits, extent=(0, 1, len(matrix), 0), **style)
    joints, starts, counts = np.unique(TRIPLET_JOINTS[:, 0], return_index=True, return_counts=True)
    large = counts >= 10
    axes.set_yticks(starts[large], [in_words(JOINT_NAMES[joint]) for joint in joints[large]], va="top")
    axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    axes.set_xlabel("phase")
    return image


def draw_pdm(axes: "Axes", matrix: Floats, limits: tuple[float, float], **style: Any) -> "AxesImage":
    image = draw_matrix(axes, matrix.T, limits, extent=(0, 1, 0, 1), origin="lower", **style)
    axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    axes.set_yticks([0, 1])
    axes.set(xlabel="phase", ylabel="reference phase")
    return image


def matrix_panels(pairs: Mapping[str, tuple[Floats, Floats]], signed: bool = False) -> list[Panel]:
    """A panel for each title's TDM and PDM, on shared colour scales."""
    ranges = [usual_range(np.abs([pair[kind] for pair in pairs.values()])) for kind in (0, 1)]

    def draw(pair: tuple[Floats, Floats], figure: "Figure") -> None:
        kinds = zip(figure.subplots(1, 2), (draw_tdm, draw_pdm), ("TDM", "PDM"), pair, ranges, strict=True)
        for axes, paint, name, matrix, (low, high) in kinds:
            limits, shades = ((-high, high), "PuOr") if signed else ((low, high), SHADES)
            scale = figure.colorbar(paint(axes, matrix, limits, cmap=shades), location="top", label=name)
            scale.set_ticks(limits, labels=[f"{limit:.2g}" for limit in limits])

    return [Panel(partial(draw, pair), 3.2, title) for title, pair in pairs.items()]
