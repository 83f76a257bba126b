"""Manifests: tables that list recordings, their labels, and what is needed to read them."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions, parse_fps, parse_joints, parse_size, parse_skeleton
from streamstyle.formats.table import MISSING
from streamstyle.formats.text import read_bytes

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what editors and spreadsheets save
OPTION_COLUMNS: dict[str, Callable[[str], Any]] = {
    "fps": parse_fps,
    "size": parse_size,
    "skeleton": parse_skeleton,
    "joints": parse_joints,
}


@dataclass(frozen=True)
class ManifestRow:
    """`columns` has every column by its lower-case name; `where` is the manifest and line, for messages."""

    path: Path
    options: ReadOptions
    columns: dict[str, str]
    where: str


def read_manifest(path: str | Path) -> list[ManifestRow]:
    path = Path(path)
    try:
        lines = list(io.StringIO(_decode(read_bytes(path)), newline=None))
        start, delimiter, names = _find_header(lines)
        reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
        table = [(start + 1 + reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error
    rows = [_row(path, line, names, cells) for line, cells in table if _is_entry(cells, names)]
    if not rows:
        raise InputError(f"{path}: the manifest lists no files")
    return rows


def _decode(data: bytes) -> str:
    """File names and labels may be in any language, so here the encoding matters."""
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=ENCODINGS, threshold=1.0, preemptive_behaviour=False).best()
    if match is None:
        raise InputError("it is not text in UTF-8, UTF-16 or Windows-1252")
    return str(match)


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:100]):
        for delimiter in sorted(",;\t|", key=line.count, reverse=True):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [cell.strip().lower() for cell in cells]
            if "file" in names:
                if repeated := [name for name in names if name and names.count(name) > 1]:
                    raise InputError(f"the column {repeated[0]!r} stands twice in the header")
                return number, delimiter, names
    raise InputError("a manifest needs a header row with a column called 'file'")


def _is_entry(cells: list[str], names: list[str]) -> bool:
    """Not an empty row, a comment, or the header again where manifests were joined."""
    return any(cells) and not cells[0].startswith("# ") and [cell.lower() for cell in cells] != names


def _row(manifest: Path, line: int, names: list[str], cells: list[str]) -> ManifestRow:
    where = f"{manifest}, line {line}"
    if any(cells[len(names) :]):
        raise InputError(f"{where}: {len(cells)} cells under a header of {len(names)}")
    columns = {name: cell for name, cell in zip(names, cells + [""] * len(names), strict=False) if name}
    if not columns["file"]:
        raise InputError(f"{where}: the 'file' cell is empty")
    given = {name: cell for name, cell in columns.items() if not MISSING.fullmatch(cell)}
    if not given.get("size") and given.get("width") and given.get("height"):
        given["size"] = f"{given['width']}x{given['height']}"
    try:
        options = {name: parse(given[name]) for name, parse in OPTION_COLUMNS.items() if given.get(name)}
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    return ManifestRow(
        manifest.parent / columns["file"].replace("\\", "/"), ReadOptions(**options), columns, where
    )
