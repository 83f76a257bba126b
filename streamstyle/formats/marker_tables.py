"""The text exports of motion-capture systems: TRC, Vicon's CSV, Qualisys's TSV and OptiTrack's CSV.

Each is a table of joints under some lines of its own, which give the rate and sometimes the names.
"""

import re

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.joint_tables import find_header, read_joint_table
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.markers import is_marker_set
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.table import MAX_TITLE_LINES, Table, find_delimiter, is_number, split_cells
from streamstyle.formats.text import first_lines
from streamstyle.pose.skeletons import NameIndex, name_key

MAX_EVENT_LINES = 2000  # above a Qualisys table, which lists the trial's events there
# A section's title, and its rate on the next line.
VICON_SECTION = (
    r"(?im)^[ \"]*(trajectories|model outputs|devices|events|joints|segments|analog|force plates)\b[^\w\n]*\n\W*?"
    r"(\d+(?:[.,]\d+)?)[^\w\n]*(?:hz[^\w\n]*)?$"
)


def read_trc(text: str, options: ReadOptions) -> Keypoints:
    """Reads a TRC file, in which a hidden marker is three empty cells."""
    lines, header = first_lines(text, 10), find_header(text)
    if header is None:
        raise InputError("it is a TRC file without its rows of marker names and of X1, Y1, Z1")
    rates = next((lines[at + 1] for at, line in enumerate(lines[:-1]) if "datarate" in line.lower()), "")
    return _read_markers(*header, "".join(split_cells(rates, find_delimiter(rates))[:1]))


def read_vicon(text: str, options: ReadOptions) -> Keypoints:
    """Reads the section of trajectories from an export of Nexus or Workstation, or else its model outputs."""
    sections = {match[1].lower(): match for match in reversed(list(re.finditer(VICON_SECTION, text)))}
    section = sections.get("trajectories") or sections.get("model outputs")
    header = find_header(text, text.count("\n", 0, section.end()) + 1) if section else None
    if section is None or header is None:
        raise InputError("it is a Vicon export without trajectories: export it again with them, or as C3D")
    columns, table = header
    end = next((number for number, row in table.numbered_rows() if re.match(r'[ "]*[A-Za-z]{4}', row)), None)
    if end:
        table.text = "\n".join(first_lines(text, end - 1))
    return _read_markers(columns, table, section[2])


def read_qualisys(text: str, options: ReadOptions) -> Keypoints:
    """Reads QTM's 3D export, in which the columns' header and the frames' times are optional."""
    lines = first_lines(text, MAX_EVENT_LINES)
    start = next((at for at, line in enumerate(lines) if _is_row_of_numbers(line)), 0)
    delimiter = find_delimiter(lines[start]) or "\t"
    titles = [list(filter(None, split_cells(line, delimiter))) for line in lines[:start]]
    stated = {cells[0].upper(): cells[1:] for cells in titles if cells}
    rate = "".join(stated.get("FREQUENCY", [])[:1])
    if header := find_header(text, max(start - MAX_TITLE_LINES + 1, 0)):
        return _read_markers(*header, rate)
    columns = [f"{name}_{axis}" for name in stated.get("MARKER_NAMES", []) for axis in "xyz"]
    if not columns:
        raise InputError(
            "it is a Qualisys export without MARKER_NAMES: export the 3D data, with the TSV header"
        )
    table = Table(text, delimiter, start)
    rows = [split_cells(row.rstrip(delimiter + " "), delimiter) for row in table.first_rows[:100] or [""]]
    spare = max(map(len, rows)) - len(columns)
    if spare > 0 and spare != 2:
        raise InputError("its rows do not match its MARKER_NAMES: export it with QTM's column header")
    # Hidden markers at the end of a row make it short, so frame numbers are also known by counting up.
    firsts = [int(row[0]) for row in rows[:2] if row and row[0].isdecimal()]
    is_timed = spare == 2 or np.diff(firsts).tolist() == [1]
    return _read_markers(["frame", "time", *columns] if is_timed else columns, table, rate)


def read_optitrack(text: str, options: ReadOptions) -> Keypoints:
    """Reads Motive's export: its markers if they are a known set, and otherwise its skeletons' bones."""
    lines = first_lines(text, MAX_TITLE_LINES)
    first = next((at for at, line in enumerate(lines) if "format version" in line.lower()), 0)
    delimiter = find_delimiter(lines[first])
    rows = [split_cells(line, delimiter) for line in lines[first:]]
    stated = dict(zip(map(name_key, rows[0][::2]), rows[0][1::2], strict=False))
    last = next((at for at, cells in enumerate(rows) if cells and cells[0].lower() == "frame"), 0)
    header = [cells for cells in rows[1 : last + 1] if any(cells)]
    if len(header) < 4:
        raise InputError("it is an OptiTrack export without its rows of types and names: export it as C3D")
    kinds: dict[str, dict[int, str]] = {}
    for at, (kind, name, quantity) in enumerate(zip(header[0], header[1], header[-2], strict=False)):
        if quantity.lower() == "position" and not name.lower().startswith("unlabeled"):
            kinds.setdefault(name_key(kind), {})[at] = name
    known = [
        kind for kind in ("marker", "bonemarker") if is_marker_set(NameIndex([*kinds.get(kind, {}).values()]))
    ]
    kind = known[0] if known else "bone" if "bone" in kinds else "marker"
    if kind not in kinds:
        raise InputError("it is an OptiTrack export with no bones or labelled markers: export it with either")
    if kind == "bone" and stated.get("coordinatespace", "").lower() == "local":
        raise InputError("it is an OptiTrack export in local coordinates: export it in world coordinates")
    columns = [
        f"{kinds[kind][at]}_{axis}" if at in kinds[kind] else axis * (at < 2)
        for at, axis in enumerate(header[-1])
    ]
    table = Table(text, delimiter, first + last + 1)
    return _read_markers(columns, table, stated.get("exportframerate", ""))


def _is_row_of_numbers(line: str) -> bool:
    cells = list(filter(None, split_cells(line, find_delimiter(line))))
    return sum(map(is_number, cells)) > max(len(cells) / 2, 5)


def _read_markers(columns: list[str], table: Table, rate: str) -> Keypoints:
    keypoints = read_joint_table(columns, table)
    keypoints.space, keypoints.time_unit = "markers", 1.0
    if re.fullmatch(r"\d+([.,]\d*)?", rate):
        keypoints.fps = float(rate.replace(",", "."))
    if keypoints.fps and keypoints.times is not None and keypoints.frames is not None:
        # Times are often rounded to fewer digits than the rate needs.
        counted = (keypoints.frames - keypoints.frames[0]) / keypoints.fps + keypoints.times[0]
        if np.allclose(counted, keypoints.times, rtol=0, atol=0.006, equal_nan=True):
            keypoints.times = counted
    return keypoints
