"""The parts of a page. A `str` is always escaped; only `Html` passes through as markup."""

import os
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import BinaryIO

from streamstyle.errors import InputError, check_target

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
# By this an earlier report is told from a user's own page.
OPENING = (
    '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
)


class Html(str):
    """Markup that is already safe."""


def element(tag: str, *children: str, kind: str = "") -> Html:
    """`kind` is a class of page.css.

    >>> element("p", "a < b", element("b", "!"))
    '<p>a &lt; b<b>!</b></p>'
    """
    inner = "".join(child if isinstance(child, Html) else escape(child) for child in children)
    attribute = f' class="{escape(kind)}"' if kind else ""
    return Html(f"<{tag}{attribute}>{inner}</{tag}>")


def paragraph(text: str, kind: str = "") -> Html:
    """`kind` may be `note` or `warning`."""
    return element("p", text, kind=kind)


def section(title: str, *parts: str) -> Html:
    return element("section", element("h2", title), *parts)


def cards(values: Mapping[str, str]) -> Html:
    """A few headline values, each under its name."""
    pairs = (element("div", element("dt", name), element("dd", value)) for name, value in values.items())
    return element("dl", *pairs, kind="cards")


def table(header: Sequence[str], rows: Iterable[Sequence[str]], kind: str = "") -> Html:
    """`kind` may be `words`, for one that holds more words than figures."""
    head = element("thead", element("tr", *(element("th", cell) for cell in header)))
    body = element("tbody", *(element("tr", *(element("td", cell) for cell in row)) for row in rows))
    return element("div", element("table", head, body, kind=kind), kind="scroll")


def page(title: str, *parts: str) -> Html:
    style = Path(__file__).with_name("page.css").read_text()
    return Html(
        f"{OPENING}{element('title', title)}<style>{style}</style></head>"
        f"{element('body', element('h1', title), *parts)}</html>\n"
    )


def check_page_target(path: Path) -> None:
    check_target(path, "an earlier report", _is_report)


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(OPENING)) == OPENING.encode()


def open_output(path: Path, private: bool) -> BinaryIO:
    """Open a file for writing. Only its owner can read a `private` one, even if it was there before."""
    file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600 if private else 0o666), "wb")
    if private and path.is_file():
        path.chmod(0o600)
    return file


def write_page(path: Path, html: Html, private: bool = False) -> None:
    try:
        with open_output(path, private) as file:
            file.write(html.encode(errors="replace"))
    except OSError as error:
        raise InputError(f"{path}: cannot write the report: {error.strerror}") from error
