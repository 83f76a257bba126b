"""Matplotlib figures as inline SVG that follows the page's light or dark colours. Needs the `plots` extra.

A picture is one or more panels of one width, which the page sets side by side where there is room. A panel is narrow
enough that its text can still be read on a phone. Users' names go in titles and legends, which are the page's own
text, so that they wrap and are never cut short.
"""

import io
import warnings
from collections.abc import Callable, Sequence
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

from streamstyle.optional import import_extra
from streamstyle.reports.page import Html, element

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PANEL_INCHES = 4.6  # on a screen 390 px wide, its 9 pt text is 9.7 px
# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness; then violet and brown.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8f5bd6", "#96704a")
MARKERS = {"o": "●", "^": "▲", "s": "■", "D": "◆", "v": "▼", "P": "✚", "*": "★"}
LINES = {"-": "solid", "--": "dashed", ":": "dotted", "area": "area"}  # classes of page.css
# Draw with these, and the page's own colour of that name takes their place.
INK, MUTED, RULE, PAPER = "#1f2328", "#656d76", "#d8dee4", "#fffffe"
_VARIABLES = {INK: "var(--ink)", MUTED: "var(--muted)", RULE: "var(--rule)", PAPER: "var(--paper)"}
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a dollar sign in a user's label is a dollar sign
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": RULE,
    **dict.fromkeys(("text.color", "axes.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), MUTED),
}


class Key(NamedTuple):
    """An entry of a legend. `line` and `marker` are keys of LINES and MARKERS, or empty."""

    label: str
    colour: str
    line: str = "-"
    marker: str = ""

    @property
    def style(self) -> dict[str, Any]:
        """For matplotlib's `plot`."""
        return {"color": self.colour, "linestyle": self.line or "none", "marker": self.marker or "none"}


class Panel(NamedTuple):
    draw: Callable[["Figure"], object]  # fills an empty figure
    height: float = 3.0  # inches
    title: str = ""
    legend: Sequence[Key] = ()


def class_colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def class_key(index: int, label: str, line: str = "-") -> Key:
    """No two classes have both the same colour and the same marker."""
    return Key(label, class_colour(index), line, list(MARKERS)[index % len(MARKERS)])


def require_plots() -> None:
    """Fail before long work, if the plots could not be drawn after it."""
    import_extra("matplotlib", "plots")


def _svg(panel: Panel, description: str) -> Html:
    matplotlib = import_extra("matplotlib", "plots")
    style = {**_STYLE, "axes.prop_cycle": matplotlib.cycler(color=PALETTE), "svg.hashsalt": description}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, in its own fonts
        figures = import_extra("matplotlib.figure", "plots")
        figure = figures.Figure((PANEL_INCHES, panel.height), layout="constrained")
        figure.get_layout_engine().set(w_pad=0.08)  # those fonts may be a little wider
        panel.draw(figure)
        drawn = io.StringIO()
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawn, format="svg", transparent=True, metadata=metadata)
    svg = drawn.getvalue().partition("<svg")[2]
    for colour, variable in _VARIABLES.items():
        svg = svg.replace(f": {colour}", f": {variable}")
    return Html(f'<svg role="img" aria-label="{escape(description)}"{svg}')


def _legend(keys: Sequence[Key]) -> Html:
    def entry(key: Key) -> Html:
        colour, marker = _VARIABLES.get(key.colour, key.colour), MARKERS.get(key.marker, "")
        swatch = Html(f'<i class="{LINES.get(key.line, "")}" style="color: {colour}">{marker}</i>')
        return element("li", swatch, element("span", key.label))

    return element("ul", *map(entry, keys), kind="legend") if keys else Html()


def plot(caption: str, *panels: Panel) -> Html:
    """A picture with its caption."""
    drawn = (
        element(
            "div",
            element("h4", panel.title) if panel.title else "",
            _svg(panel, f"{panel.title} {caption}".strip()),
            _legend(panel.legend),
        )
        for panel in panels
    )
    return element("figure", *drawn, element("figcaption", caption))
