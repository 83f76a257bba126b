"""Delimited text as a grid of cells, however a spreadsheet or a script saved it."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.fields import clock_seconds
from streamstyle.formats.text import check_size
from streamstyle.pose.joints import Floats

DELIMITERS = "\t;|,"  # the comma last, since beside any other it is a decimal comma
# What scripts and spreadsheets write for a value that they lack.
MISSING = re.compile(r"(?i)|n/?a|<na>|none|null|-{1,2}|\?|-?nan(\(ind\))?|#n/a|#[a-z/0]+[!?]")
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
        return [line for line in self.lines if line.lstrip(filler) and line[:2] not in ("# ", "##", "#")]

    def read(self, numeric: Sequence[int], textual: Sequence[int] = ()) -> tuple[Floats, list[list[str]]]:
        """(rows, numeric columns) with NaN for empty cells, and each textual column."""
        if not self.rows:
            raise InputError("it has no rows under its header")
        # A few bytes of text could otherwise ask for a row of thousands of numbers.
        check_size(len(self.rows) * len(numeric) * 2)
        kinds = [("numbers", float, (len(numeric),)), *((f"text{at}", object) for at in textual)]
        try:
            grid = np.loadtxt(
                self.rows, kinds, None, self.delimiter, usecols=[*numeric, *textual], quotechar='"', ndmin=1
            )
        except ValueError:
            return self._read_untidy(numeric, textual)
        return grid["numbers"], [grid[f"text{at}"].tolist() for at in textual]

    def holds_numbers(self, column: int) -> bool:
        """Judged by the first rows."""
        cells = [(split_cells(row, self.delimiter)[column:] or [""])[0] for row in self.rows[:5]]
        return any(map(is_number, cells))

    def _read_untidy(self, numeric: Sequence[int], textual: Sequence[int]) -> tuple[Floats, list[list[str]]]:
        """Row by row, for what NumPy refuses: gaps, short rows, decimal commas and clock times."""
        width, pick = max(*numeric, *textual, 0) + 1, itemgetter(*numeric)
        some = self.rows[:: len(self.rows) // 20 + 1]
        decimal_comma = _has_decimal_commas([cell for row in some for cell in pick(self._cells(row, width))])
        numbers = np.empty((len(self.rows), len(numeric)))
        texts: list[list[str]] = [[] for _ in textual]
        for number, row in enumerate(self.rows):
            cells = self._cells(row, width)
            try:
                numbers[number] = _numbers(pick(cells), decimal_comma)
            except ValueError as error:
                raise InputError(f"line {self.first_line + self.lines.index(row)}: {error}") from error
            for text, at in zip(texts, textual, strict=True):
                text.append(cells[at])
        return numbers, texts

    def _cells(self, row: str, width: int) -> list[str]:
        cells = split_cells(row, self.delimiter)
        return cells + [""] * (width - len(cells))


def is_number(cell: str) -> bool:
    """A missing number is one too."""
    try:
        _number(cell, cell.rfind(",") > cell.rfind("."))
    except ValueError:
        return False
    return True


def _numbers(cells: Sequence[str], decimal_comma: bool) -> list[float]:
    try:
        return list(map(float, "\n".join(cells).replace(",", ".").split("\n") if decimal_comma else cells))
    except ValueError:
        return [_number(cell, decimal_comma) if cell else np.nan for cell in cells]


def _has_decimal_commas(cells: list[str]) -> bool:
    """`1,234` alone could be either; the file's other numbers settle it."""
    commas = [cell.strip() for cell in cells if cell.rfind(",") > cell.rfind(".")]
    points = sum(cell.rfind(".") > cell.rfind(",") for cell in cells)
    whole = sum(cell.strip().isdecimal() for cell in cells)
    return len(commas) > points and (len(commas) > whole or not all(map(_GROUPED.fullmatch, commas)))


def _number(cell: str, decimal_comma: bool) -> float:
    text = cell.strip().lstrip("'").replace("\u2212", "-")
    if MISSING.fullmatch(text):
        return np.nan
    digits = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3})", "", text)
    if decimal_comma:
        digits = digits.replace(".", "").replace(",", ".") if "," in digits else digits
    elif _GROUPED.fullmatch(digits.partition(".")[0]):
        digits = digits.replace(",", "")
    try:
        return clock_seconds(text) if ":" in text else float(digits)
    except (ValueError, OverflowError):
        raise ValueError(f"{cell[:40]!r} is not a number") from None
