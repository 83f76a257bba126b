"""Progress bars, on standard error and only on a terminal."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def track(items: Iterable[Item], description: str, total: float | None = None) -> Iterable[Item]:
    return _with_bar(items, description, total) if sys.stderr.isatty() else items


def _with_bar(items: Iterable[Item], description: str, total: float | None) -> Iterator[Item]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    # Output that is going to a file or a pipe must not be drawn above the bar instead.
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        yield from bar.track(items, total, description=escape(description))
