"""Manifests: tables that list recordings, their labels, and what is needed to read them."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions, parse_fps, parse_joints, parse_size, parse_skeleton
from streamstyle.formats.table import MAX_TITLE_LINES, MISSING, Table, split_cells
from streamstyle.formats.text import read_text

OPTION_COLUMNS: dict[str, Callable[[str], Any]] = {
    "fps": parse_fps,
    "size": parse_size,
    "skeleton": parse_skeleton,
    "joints": parse_joints,
    "tracker": str,
}


@dataclass(frozen=True)
class ManifestRow:
    """`columns` has every column by its lower-case name; `where` is the manifest and line, for messages."""

    path: Path
    options: ReadOptions
    columns: dict[str, str]
    where: str


def read_manifest(path: str | Path) -> list[ManifestRow]:
    return [_row(Path(path), *row) for row in read_named_rows(Path(path), "file", "a manifest", "files")]


def read_named_rows(path: Path, key: str, kind: str, items: str) -> list[tuple[str, dict[str, str]]]:
    """Each row's place, for messages, and its cells by lower-case column. The header is the row that has `key`."""
    try:
        names, table = _find_header(read_text(path).split("\n"), key, kind)
        numbered = list(table.numbered_rows())
        if not numbered:
            raise InputError(f"it lists no {items}")
        width = max(len(names), *(row.count(table.delimiter or "") + 1 for _, row in numbered))
        rows = table.read((), range(width)).to_numpy().tolist()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error
    entries, at = [], -1
    for cells in rows:
        at += 1 + "".join(cells).count("\n")  # a quoted cell may span lines
        where = f"{path}, line {numbered[at][0]}"
        if spare := [cell for cell in cells[len(names) :] if cell.strip()]:
            raise InputError(f"{where}: {len(names) + len(spare)} cells under a header of {len(names)}")
        entries.append(
            (where, {name: cell.strip() for name, cell in zip(names, cells, strict=False) if name})
        )
    return entries


def _find_header(lines: list[str], key: str, kind: str) -> tuple[list[str], Table]:
    for number, line in enumerate(lines[:MAX_TITLE_LINES]):
        for delimiter in sorted(",;\t|", key=line.count, reverse=True):
            names = split_cells(line.lower(), delimiter)
            if key in names:
                if repeated := [name for name in names if name and names.count(name) > 1]:
                    raise InputError(f"the column {repeated[0]!r} stands twice in the header")
                # Manifests that were joined repeat their header.
                rows = ["" if split_cells(row.lower(), delimiter) == names else row for row in lines]
                return names, Table("\n".join(rows), delimiter, number + 1)
    raise InputError(f"{kind} needs a header row with a column called {key!r}")


def _row(manifest: Path, where: str, columns: dict[str, str]) -> ManifestRow:
    if not columns["file"]:
        raise InputError(f"{where}: the 'file' cell is empty")
    given = {name: cell for name, cell in columns.items() if not MISSING.fullmatch(cell)}
    if not given.get("size") and given.get("width") and given.get("height"):
        given["size"] = f"{given['width']}x{given['height']}"
    try:
        options = {name: parse(given[name]) for name, parse in OPTION_COLUMNS.items() if given.get(name)}
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    path = manifest.parent / columns["file"].replace("\\", "/")
    return ManifestRow(path, ReadOptions(**options), columns, where)
