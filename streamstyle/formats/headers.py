"""Finds a table's header, and the joints' coordinates among its columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from streamstyle.errors import InputError
from streamstyle.formats.fields import CONFIDENCE, JOINT, Fields
from streamstyle.formats.table import Table, find_delimiter, split_cells
from streamstyle.pose.spellings import plain

MAX_TITLE_LINES = 100
_UNIT = re.compile(r"(?i)\s*[(\[][a-z ]{2,}[)\]]$|\s*[(\[]m[)\]]$|[_ ](px|pixels?|norm|normalized|[cm]?m)$")
_POSITION = re.compile(r"(?i)[\W_]*(position|pos|coord)?[\W_]*$")


@dataclass(frozen=True)
class Point:
    """The columns of one joint. In a long table, those of whichever joint a row is."""

    name: str
    x: int
    y: int
    z: int | None
    confidence: int | None


def find_points(columns: Sequence[str]) -> list[Point]:
    """Every `nose_x`, `NoseX`, `x_nose` or `x0` that has its y."""
    bare = [_UNIT.sub("", name.strip()[:200]) for name in columns]
    index = {plain(name): at for at, name in reversed(list(enumerate(bare)))}
    points = []
    for key, at in sorted(index.items(), key=lambda item: item[1]):
        if key.endswith("x") and key[:-1] + "y" in index:
            before, after, name = key[:-1], "", re.sub(r"(?i)x[\W_]*$", "", bare[at])
        elif key.startswith("x") and "y" + key[1:] in index:
            before, after, name = "", key[1:], re.sub(r"(?i)^[\W_]*x[\W_]*", "", bare[at])
        else:
            continue
        scores = (index.get(before + word + after) for word in CONFIDENCE)
        confidence = next((score for score in scores if score is not None), None)
        y, z = index[f"{before}y{after}"], index.get(f"{before}z{after}")
        points.append(Point(_POSITION.sub("", name, count=1), at, y, z, confidence))
    return points


def find_joint_column(columns: Sequence[str], points: list[Point]) -> str | None:
    """The column that says which joint a row is, if the table is a long one."""
    return Fields(columns).find([*JOINT, "id", "index"]) if 0 < len(points) < 5 else None


def find_header(lines: list[str]) -> tuple[list[str], Table] | None:
    """The columns' names and the table under them, skipping any title."""
    above: list[str] = []
    for number, line in enumerate(lines[:MAX_TITLE_LINES]):
        if not re.search("[xX]", line):
            above = [line] if line.strip(' \t,;|"') else above
            continue
        delimiter = find_delimiter(line)
        columns = [cell.strip() for cell in split_cells(line.lstrip("# "), delimiter)]
        if above and _is_axis_row(columns, split_cells(above[0], delimiter)):
            columns = _joined(split_cells(above[0], delimiter), columns)
        points = find_points(columns)
        if len(points) > 1 or (points and not points[0].name) or find_joint_column(columns, points):
            _check_distinct(columns, points)
            # Files that were appended to repeat their header, and Vicon puts units under it.
            rows = ["" if row == line else row for row in lines[number + 1 :]]
            if rows and not re.search(r"\d|nan", rows[0]):
                rows[0] = ""
            return columns, Table(rows, delimiter, number + 2)
        above = [line]
    return None


def _check_distinct(columns: list[str], points: list[Point]) -> None:
    counts = Counter(map(plain, columns))
    for point in points:
        if counts[plain(columns[point.x])] > 1 or counts[plain(columns[point.y])] > 1:
            raise InputError(
                f"the columns of {point.name[:40]!r} stand twice in its header: give each person rows "
                "of their own, with a person_id column"
            )


def _is_axis_row(columns: list[str], above: list[str]) -> bool:
    """`X, Y, Z, X, Y, Z` under a row of joints, as in TRC and the tables of Vicon and DeepLabCut."""
    axes = sum(bool(re.fullmatch(r"[xX]\d*", name)) for name in columns)
    bare = sum(name in ("x", "X") for name in columns)
    return axes > 1 and (bare > 1 or plain(above[0]) == "frame")


def _joined(joints: list[str], axes: list[str]) -> list[str]:
    """Each x starts the next joint, since the names above are not always in line with their columns."""
    first = next(at for at, name in enumerate(axes) if re.fullmatch(r"[xX]\d*", name))
    cells = [cell.strip() for cell in joints]
    names = iter([cell for at, cell in enumerate(cells) if at >= first and cell and cell != cells[at - 1]])
    columns = [own or above for own, above in zip(axes[:first], cells + axes, strict=False)]
    for at, axis in enumerate(axes[first:]):
        if axis[:1] in ("x", "X"):
            joint = next(names, f"unnamed{at}_")
        columns.append(f"{joint}_{axis.rstrip('0123456789')}" if axis else "")
    return columns
