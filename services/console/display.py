"""Shows what a service publishes: as a live table on a terminal, and as lines anywhere else."""

import json
import os
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from time import monotonic
from typing import Protocol

import msgspec
from rich.box import SIMPLE_HEAD
from rich.console import Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from streamstyle.formats.text import printable
from streamstyle.messages import Estimate
from streamstyle.transport.status import Status
from streamstyle.transport.subscriber import Subscriber

from .wording import (
    describe_answers,
    describe_estimate,
    describe_probability,
    describe_problems,
    describe_reasons,
    describe_state,
    describe_status,
    kind_of_problem,
)

REFRESH_SECONDS = 0.125
SILENT_SECONDS = 3.0  # three statuses
LINE_SECONDS = 2.0  # of stream time between a track's lines, while its state stays the same
COLUMNS = ("source", "track", "state", "leans", "FDA", "PCA", "action", "reps", "other models")
YIELDING = ("state", "other models")  # these give way first on a narrow terminal
MAX_WIDTH = 36
CLOSED_ROWS = 10
NOTES = 3  # remedies under the table, and as many warnings
OTHER_LINES = 4  # of the terminal: the heading, the count of rows left out, and the cursor


class Display(Protocol):
    def show(self, estimate: Estimate) -> None: ...
    def refresh(self, status: Status | None, warning: str) -> None: ...
    def forget(self) -> None:
        """Drop the open tracks: the service has restarted, so they will get no final estimate."""


class Lines:
    """For pipes and background jobs. Warnings, problems and remedies go to standard error, once each."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._shown: dict[tuple[str, str], Estimate] = {}
        self._warnings: set[str] = set()
        self._remedies: set[str] = set()

    def show(self, estimate: Estimate) -> None:
        if self._as_json:
            print(json.dumps(msgspec.to_builtins(estimate)))
            return
        key = estimate.source, estimate.track
        last = self._shown.get(key)
        if estimate.final:
            self._shown.pop(key, None)
        elif last and last.state == estimate.state and abs(estimate.t - last.t) < LINE_SECONDS:
            return
        else:
            self._shown[key] = estimate
        print(describe_estimate(estimate))
        for remedy in set(describe_reasons([estimate] if _is_settled(estimate) else [])) - self._remedies:
            self._remedies.add(remedy)
            print(remedy, file=sys.stderr)

    def refresh(self, status: Status | None, warning: str) -> None:
        sys.stdout.flush()
        warnings = _warnings(status, warning)
        for line in warnings:
            if kind_of_problem(line) not in self._warnings:
                print(line, file=sys.stderr)
        self._warnings = set(map(kind_of_problem, warnings))

    def forget(self) -> None:
        self._shown.clear()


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
        warnings = _warnings(status, warning)[:NOTES]
        if self._drawn == (summary, warnings):
            return
        self._drawn, console = (summary, warnings), self._live.console
        remedies = describe_reasons(filter(_is_settled, [*self._open.values(), *self._closed]))[:NOTES]
        notes = [*map(Text, remedies), Text(summary, "dim"), *(Text(line, "yellow") for line in warnings)]
        room = max(
            1, console.height - OTHER_LINES - sum(len(note.wrap(console, console.width)) for note in notes)
        )
        shown = [*islice(self._open.values(), room), *self._closed][:room]
        names = COLUMNS if any(estimate.answers for estimate in shown) else COLUMNS[:-1]
        columns = (Column(name, no_wrap=name not in YIELDING, max_width=MAX_WIDTH) for name in names)
        table = Table(*columns, box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for estimate in shown:
            style = ("bold" if estimate.label else "") + (" dim" if estimate.final else "")
            table.add_row(
                *(Text(cell, no_wrap=True) for cell in _cells(estimate)[: len(names)]), style=style.strip()
            )
        hidden = f"and {len(self._open) - room:,} more" if len(self._open) > room else ""
        self._live.update(Group(table, *filter(None, [Text(hidden, "dim"), *notes])), refresh=True)


def _is_settled(estimate: Estimate) -> bool:
    """Whether its reason calls for a remedy. Every walk starts with too few frames, then too few repetitions."""
    return estimate.final or estimate.reason not in ("too_few_frames", "too_few_repetitions")


def _warnings(status: Status | None, warning: str) -> list[str]:
    return [*filter(None, [warning]), *(describe_problems(status) if status else ())]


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
        describe_answers(estimate),
    )


def _owns_terminal() -> bool:
    """Whether this is a terminal's foreground job. One in the background must not draw over the shell."""
    try:
        return os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp()
    except OSError:
        return sys.stdout.isatty()


@contextmanager
def open_display(as_json: bool = False) -> Iterator[Display]:
    if as_json or not _owns_terminal():
        yield Lines(as_json)
    else:
        with Live(auto_refresh=False) as live:
            yield TrackTable(live)


def show_messages(subscriber: Subscriber, display: Display) -> Iterator[list[Estimate]]:
    """Keep a display current with a subscriber's messages. After each refresh, yield the estimates shown."""
    heard = monotonic()
    status: Status | None = None
    missed = 0
    while True:
        deadline, shown = monotonic() + REFRESH_SECONDS, []
        while (left := deadline - monotonic()) > 0 and (message := subscriber.receive(left)) is not None:
            heard = monotonic()
            if isinstance(message, Estimate):
                display.show(message)
                shown.append(message)
            elif isinstance(message, Status):
                if status and status.instance != message.instance:
                    display.forget()
                status, missed = message, subscriber.missed
        if monotonic() - heard > SILENT_SECONDS:
            display.refresh(None, f"waiting: {subscriber.silence()}")
        else:
            display.refresh(status, f"fell behind: {missed:,} estimates missed" if missed else "")
        yield shown
