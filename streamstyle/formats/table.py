"""Delimited text as a grid of cells, however a spreadsheet or a script saved it."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.fields import clock_seconds
from streamstyle.pose.joints import Floats

DELIMITERS = "\t;|,"  # the comma last, since beside any other it is a decimal comma
MISSING = frozenset({"", "na", "n/a", "#n/a", "none", "null", "-", "--", "?", "-nan(ind)", "<na>"})
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


def split_lines(text: str) -> list[str]:
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split("\n")


def split_cells(line: str, delimiter: str | None) -> list[str]:
    """`None` is any run of spaces."""
    if delimiter is None:
        return line.split()
    if '"' not in line:
        return line.split(delimiter)
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def find_delimiter(line: str) -> str | None:
    unquoted = re.sub(r'"[^"]*"', "", line).strip(" ")
    return next((delimiter for delimiter in DELIMITERS if unquoted.count(delimiter) >= 2), None)


@dataclass
class Table:
    """The lines under a header. `first_line` numbers the first of them in the file, for messages."""

    lines: list[str]
    delimiter: str | None
    first_line: int = 1

    @cached_property
    def rows(self) -> list[str]:
        """Without empty rows and comments."""
        filler = ' \t"\xa0\x1a' + (self.delimiter or "")
        return [line for line in self.lines if line.lstrip(filler)[:1] not in "#"]

    def read(self, numeric: Sequence[int], textual: Sequence[int] = ()) -> tuple[Floats, list[list[str]]]:
        """(rows, numeric columns) with NaN for empty cells, and each textual column."""
        if not self.rows:
            raise InputError("it has no rows under its header")
        kinds = [("numbers", float, (len(numeric),)), *((f"text{at}", object) for at in textual)]
        try:
            grid = np.loadtxt(
                self.rows, kinds, None, self.delimiter, usecols=[*numeric, *textual], quotechar='"', ndmin=1
            )
        except ValueError:
            return self._read_untidy(numeric, textual)
        return grid["numbers"], [grid[f"text{at}"].tolist() for at in textual]

    def _read_untidy(self, numeric: Sequence[int], textual: Sequence[int]) -> tuple[Floats, list[list[str]]]:
        """Cell by cell, for what NumPy refuses: gaps, short rows, decimal commas and clock times."""
        width = max(*numeric, *textual, 0) + 1
        grid = [(split_cells(row, self.delimiter) + [""] * width)[:width] for row in self.rows]
        cells = [row[at] for row in grid for at in numeric]
        decimal_comma = _has_decimal_commas(cells[:: len(cells) // 997 + 1])
        numbers = np.empty((len(grid), len(numeric)))
        for number, row in enumerate(grid):
            try:
                numbers[number] = [_number(row[at], decimal_comma) for at in numeric]
            except ValueError as error:
                line = self.first_line + self.lines.index(self.rows[number])
                raise InputError(f"line {line}: {error}") from error
        return numbers, [[row[at] for row in grid] for at in textual]


def _has_decimal_commas(cells: list[str]) -> bool:
    """`1,234` alone could be either; the file's other numbers settle it."""
    commas = [cell.strip() for cell in cells if cell.rfind(",") > cell.rfind(".")]
    points = sum(cell.rfind(".") > cell.rfind(",") for cell in cells)
    whole = sum(cell.strip().isdecimal() for cell in cells)
    return len(commas) > points and (len(commas) > whole or not all(map(_GROUPED.fullmatch, commas)))


def _number(cell: str, decimal_comma: bool) -> float:
    if not cell:
        return np.nan
    try:
        return float(cell.replace(",", ".") if decimal_comma else cell)
    except ValueError:
        text = cell.strip().lstrip("'").replace("\u2212", "-")
    if text.lower() in MISSING:
        return np.nan
    digits = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3})", "", text)
    if decimal_comma:
        digits = digits.replace(".", "").replace(",", ".") if "," in digits else digits
    elif _GROUPED.fullmatch(digits.partition(".")[0]):
        digits = digits.replace(",", "")
    try:
        return clock_seconds(text) if ":" in text else float(digits)
    except ValueError:
        raise ValueError(f"{cell[:40]!r} is not a number") from None
