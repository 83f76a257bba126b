"""A table of tracks from `classify --csv`, to which a user has added a column of labels."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from streamstyle.errors import InputError
from streamstyle.formats.manifest import read_named_rows
from streamstyle.formats.table import MISSING

LABEL_COLUMNS = ("label", "sex", "gender", "class")
PERSON_COLUMNS = ("subject", "person")
OTHER_WORDS = {"woman": "female", "w": "female", "man": "male"}
NO_LABEL = ("unknown", "unsure", "child", "skip")
START_TOLERANCE = 0.51  # seconds; a spreadsheet may round them


class TrackLabel(NamedTuple):
    label: str
    person: str
    start: float  # NaN if not given
    where: str


def _key(name: str) -> str:
    """The same for a name and what a spreadsheet makes of it."""
    name = name.removeprefix("'")
    return number[1] if (number := re.fullmatch(r"0*([0-9]+)([.,]0+)?", name)) else name


def _class_of(cell: str, classes: Sequence[str]) -> str | None:
    """The class that a word or its first letters name."""
    word = cell.lower()
    word = word if word in classes else OTHER_WORDS.get(word, word)
    named = [word] if word in classes else [name for name in classes if word and name.startswith(word)]
    return named[0] if len(named) == 1 else None


class TrackLabels:
    """`column` has the labels and `group` the people, unless they are found by their usual names."""

    def __init__(
        self, path: Path, classes: Sequence[str], column: str | None = None, group: str | None = None
    ) -> None:
        rows = read_named_rows(path, "track", "a table of labels", "tracks")
        names = list(rows[0][1])
        for name, flag in ((column, "--label"), (group, "--group"), ("source", None)):
            if name and name.lower() not in names:
                raise InputError(f"{path} has no column {name!r}" + (f", which {flag} names" if flag else ""))
        column = column.lower() if column else self._label_column(path, [cells for _, cells in rows], classes)
        group = group.lower() if group else next((name for name in PERSON_COLUMNS if name in names), "")
        self._rows: dict[tuple[str, str], list[TrackLabel]] = {}
        for where, cells in rows:
            if not (label := _class_of(cell := cells[column], classes)):
                if MISSING.fullmatch(cell) or cell.lower() in NO_LABEL:
                    continue
                raise InputError(
                    f"{where}: {cell[:40]!r} is not {' or '.join(classes)}; leave it empty if unsure"
                )
            try:
                start = float(cells.get("start", "").replace(",", ".") or math.nan)
            except ValueError as error:
                raise InputError(f"{where}: the start {cells['start'][:40]!r} is not in seconds") from error
            row = TrackLabel(label, cells.get(group, "").lower(), start, where)
            self._rows.setdefault((_key(cells["source"]), _key(cells["track"])), []).append(row)
        self.count = sum(map(len, self._rows.values()))
        if not self.count:
            raise InputError(f"{path}: its column {column!r} holds no labels")

    @staticmethod
    def _label_column(path: Path, rows: list[dict[str, str]], classes: Sequence[str]) -> str:
        """Never `estimate`: a model must not be calibrated on its own answers."""
        added = [name for name in rows[0] if name not in ("source", "track", "estimate", "state", "reason")]
        found = [name for name in added if name in LABEL_COLUMNS] or [
            name for name in added if any(_class_of(cells[name], classes) for cells in rows)
        ]
        if not found:
            raise InputError(
                f"{path} has no labels: add a column called 'label', with {' or '.join(classes)}"
            )
        if len(found) > 1:
            raise InputError(
                f"{path} has labels in both {found[0]!r} and {found[1]!r}: choose one with --label"
            )
        return found[0]

    def find(self, source: str, track: str, start: float) -> TrackLabel | None:
        named = self._rows.get((_key(source), _key(track)), [])
        rows = [row for row in named if not abs(row.start - start) > START_TOLERANCE]
        if named and not rows:
            raise InputError(
                f"{named[0].where}: track {track} starts at {start:.1f} s, not {named[0].start:g}: give calibrate the"
                " same files and flags as classify"
            )
        if len({row.label for row in rows}) > 1:
            raise InputError(f"{rows[-1].where}: track {track} has two different labels")
        return rows[0] if rows else None
