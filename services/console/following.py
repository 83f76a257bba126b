"""Follows a service, and shows what it says in the form that suits the output."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Protocol

import msgspec

from streamstyle.messages import Estimate
from streamstyle.transport.status import Status
from streamstyle.transport.subscriber import Subscriber

from .wording import describe_estimate

REFRESH_SECONDS = 0.125
SILENT_SECONDS = 3.0  # three statuses
LINE_SECONDS = 2.0  # of stream time between a track's lines, while its state stays the same


class Display(Protocol):
    def show(self, estimate: Estimate) -> None: ...
    def refresh(self, status: Status | None, warning: str) -> None: ...
    def forget(self) -> None:
        """The service has restarted, so its tracks will never get their final estimates."""


class Lines:
    """For pipes and background jobs. Warnings go to standard error, once each."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._shown: dict[tuple[str, str], Estimate] = {}
        self._warning = ""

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

    def refresh(self, status: Status | None, warning: str) -> None:
        sys.stdout.flush()
        if warning and warning != self._warning:
            print(warning, file=sys.stderr)
        self._warning = warning

    def forget(self) -> None:
        self._shown.clear()


def _owns_terminal() -> bool:
    """A background job that redrew a table would scribble over the shell."""
    try:
        return os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp()
    except OSError:
        return sys.stdout.isatty()


@contextmanager
def open_display(as_json: bool = False) -> Iterator[Display]:
    if as_json or not _owns_terminal():
        yield Lines(as_json)
    else:
        from .table import live_table

        with live_table() as table:
            yield table


def follow(subscriber: Subscriber, display: Display, is_done: Callable[[], bool] = lambda: False) -> None:
    heard = monotonic()
    status: Status | None = None
    missed = 0
    while not is_done():
        deadline = monotonic() + REFRESH_SECONDS
        while (left := deadline - monotonic()) > 0 and (message := subscriber.receive(left)) is not None:
            heard = monotonic()
            if isinstance(message, Estimate):
                display.show(message)
            elif isinstance(message, Status):
                if status and status.instance != message.instance:
                    display.forget()
                status, missed = message, subscriber.missed
        if monotonic() - heard > SILENT_SECONDS:
            display.refresh(None, f"waiting: {subscriber.silence()}")
        else:
            display.refresh(status, f"fell behind: {missed:,} estimates missed" if missed else "")
