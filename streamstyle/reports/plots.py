"""Matplotlib figures as inline SVG that follows the page's light or dark colours. Needs the `plots` extra."""

import io
import warnings
from collections.abc import Callable
from html import escape
from typing import TYPE_CHECKING

from streamstyle.optional import import_extra
from streamstyle.reports.page import Html, element

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a800", "#8c8c8c")
# Draw with these, and the page's own colour of that name takes their place.
INK, MUTED, RULE, PAPER = "#1f2328", "#656d76", "#d8dee4", "#fffffe"
_VARIABLES = {INK: "--ink", MUTED: "--muted", RULE: "--rule", PAPER: "--paper"}
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a dollar sign in a user's label is a dollar sign
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "legend.frameon": False,
    "grid.color": RULE,
    **dict.fromkeys(("text.color", "axes.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), MUTED),
}


def class_colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def clipped(text: str, length: int = 24) -> str:
    """Users' names, at a length that leaves room for the plot."""
    text = f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text  # or legends would leave it out
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-(length // 2 - 1) :]}"


def require_plots() -> None:
    """Fail before long work, if the plots could not be drawn after it."""
    import_extra("matplotlib", "plots")


def plot(draw: Callable[["Figure"], object], caption: str, inches: tuple[float, float] = (5.0, 3.3)) -> Html:
    """A figure with its caption. `draw` is handed an empty matplotlib Figure to fill."""
    matplotlib = import_extra("matplotlib", "plots")
    style = {**_STYLE, "axes.prop_cycle": matplotlib.cycler(color=PALETTE), "svg.hashsalt": caption}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, in its own fonts
        figure = import_extra("matplotlib.figure", "plots").Figure(inches, layout="constrained")
        draw(figure)
        drawn = io.StringIO()
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawn, format="svg", transparent=True, metadata=metadata)
    svg = drawn.getvalue().partition("<svg")[2]
    for colour, variable in _VARIABLES.items():
        svg = svg.replace(f": {colour}", f": var({variable})")
    return element(
        "figure", Html(f'<svg role="img" aria-label="{escape(caption)}"{svg}'), element("figcaption", caption)
    )
