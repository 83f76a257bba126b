"""The live table of tracks."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from rich.box import SIMPLE_HEAD
from rich.console import Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from streamstyle.formats.text import printable
from streamstyle.messages import Estimate
from streamstyle.transport.status import Status

from .wording import describe_probability, describe_state, describe_status

COLUMNS = ("source", "track", "state", "leans", "FDA", "PCA", "action", "reps")
MAX_WIDTH = 36
CLOSED_ROWS = 10
OTHER_LINES = 7  # of the terminal: the heading, the status and a warning


class TrackTable:
    """Open tracks, then the last few that closed."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._open: dict[tuple[str, str], Estimate] = {}
        self._closed: deque[Estimate] = deque(maxlen=CLOSED_ROWS)
        self._drawn: object = None

    def show(self, estimate: Estimate) -> None:
        self._drawn = None
        if estimate.final:
            self._open.pop((estimate.source, estimate.track), None)
            self._closed.append(estimate)
        else:
            self._open[estimate.source, estimate.track] = estimate

    def forget(self) -> None:
        self._open.clear()
        self._drawn = None

    def refresh(self, status: Status | None, warning: str) -> None:
        summary = describe_status(status) if status else ""
        if self._drawn == (summary, warning):
            return
        self._drawn = summary, warning
        room = max(1, self._live.console.height - OTHER_LINES)
        # On a narrow terminal the state's reason gives way first.
        columns = (Column(name, no_wrap=name != "state", max_width=MAX_WIDTH) for name in COLUMNS)
        table = Table(*columns, box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for estimate in [*islice(self._open.values(), room), *self._closed][:room]:
            style = ("bold" if estimate.label else "") + (" dim" if estimate.final else "")
            table.add_row(*(Text(cell, no_wrap=True) for cell in _cells(estimate)), style=style.strip())
        hidden = f"and {len(self._open) - room:,} more" if len(self._open) > room else ""
        notes = [Text(hidden, "dim"), Text(summary, "dim"), Text(warning, "yellow")]
        self._live.update(Group(table, *filter(None, notes)), refresh=True)


def _cells(estimate: Estimate) -> tuple[str, ...]:
    classifiers, probability = estimate.classifiers or {}, estimate.probability or {}
    leader = max(probability, key=probability.__getitem__, default="")
    odds = [classifiers.get(name, {}).get(leader) for name in ("fda", "pca")]
    return (
        printable(estimate.source),
        printable(estimate.track),
        describe_state(estimate),
        describe_probability(estimate.probability),
        *("" if each is None else f"{each:.2f}" for each in odds),
        "closed" if estimate.final else printable(estimate.action or ""),
        str(estimate.repetitions),
    )


@contextmanager
def live_table() -> Iterator[TrackTable]:
    with Live(auto_refresh=False) as live:
        yield TrackTable(live)
