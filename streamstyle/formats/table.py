"""Parses delimited text with pandas, however a spreadsheet or a script saved it."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.fields import clock_seconds, convert_each
from streamstyle.formats.text import check_size

if TYPE_CHECKING:
    from pandas import DataFrame

DELIMITERS = "\t;|,"  # the comma last, since beside any other it is a decimal comma
MAX_TITLE_LINES = 100  # above a header
# What scripts and spreadsheets write for a value that they lack.
MISSING = re.compile(r"(?i)|n/?a|<na>|none|null|-{1,2}|\?|-?nan(\(ind\))?|#n/a|#[a-z/0]+[!?]")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


def find_delimiter(line: str) -> str | None:
    """Returns the line's delimiter, or None for runs of spaces."""
    unquoted = re.sub(r'"[^"]*"', "", line).strip(" ")
    return next((delimiter for delimiter in DELIMITERS if unquoted.count(delimiter) >= 2), None)


def split_cells(line: str, delimiter: str | None) -> list[str]:
    """Splits one line, such as a header, into stripped cells."""
    cells = (
        next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if delimiter else line.split()
    )
    return [cell.strip() for cell in cells]


@dataclass
class Table:
    """The lines under a header. `first_line` numbers the first of them in the file, for messages."""

    lines: list[str]
    delimiter: str | None
    first_line: int = 1

    @cached_property
    def rows(self) -> list[str]:
        """The lines that are neither empty nor comments."""
        filler = ' \t"\xa0\x1a' + (self.delimiter or "")
        return [line for line in self.lines if line.lstrip(filler) and line[:2] not in ("# ", "##", "#")]

    def line_numbers(self) -> list[int]:
        """Returns the number in the file of each of `rows`."""
        rows = set(self.rows)
        return [number for number, line in enumerate(self.lines, self.first_line) if line in rows]

    def holds_numbers(self, column: int) -> bool:
        """Says whether the column has a number in any of the first rows."""
        cells = [(split_cells(row, self.delimiter)[column:] or [""])[0] for row in self.rows[:5]]
        return any(map(is_number, cells))

    def read(self, numeric: Sequence[int], textual: Sequence[int] = ()) -> "DataFrame":
        """Returns these columns, labelled by their places. A missing number is NaN, and missing text empty."""
        import pandas  # slow to import, and only tables need it

        if not self.rows:
            raise InputError("it has no rows under its header")
        # A few bytes of text could otherwise ask for a row of thousands of numbers.
        check_size(len(self.rows) * len(numeric) * 2)
        some = [split_cells(row, self.delimiter) for row in self.rows[:: len(self.rows) // 20 + 1]]
        decimal_comma = _has_decimal_commas([row[at] for row in some for at in numeric if at < len(row)])
        width = max([*numeric, *textual]) + 1
        header = (self.delimiter or " ").join("x" * width)  # lets rows be shorter than this
        try:
            cells = pandas.read_csv(
                io.BytesIO("\n".join([header, *self.rows]).encode()),
                sep=self.delimiter or r"\s+",
                decimal="," if decimal_comma else ".",
                header=0,
                names=range(width),
                usecols=sorted({*numeric, *textual}),
                dtype=dict.fromkeys(textual, object),
                na_values={at: ["", "nan", "NaN"] for at in numeric},
                keep_default_na=False,
                index_col=False,
                skipinitialspace=True,
                low_memory=False,
            )
        except ValueError as error:
            raise InputError(f"its rows cannot be split into cells ({str(error).strip():.100})") from error
        # Columns of clock times, or with cells such as `#N/A`, are still text.
        for at, dtype in cells.dtypes.to_dict().items():
            if dtype.kind not in "fiu" and at in numeric:
                cells[at] = self._convert(cells[at].fillna("").astype(str).tolist(), decimal_comma)
        return cells

    def _convert(self, cells: list[str], decimal_comma: bool) -> list[float | None]:
        numbers = convert_each(lambda cell: _number(cell, decimal_comma), cells)
        if None in numbers:
            row = numbers.index(None)
            raise InputError(f"line {self.line_numbers()[row]}: {cells[row][:40]!r} is not a number")
        return numbers


def is_number(cell: str) -> bool:
    """Says whether the cell holds a number, or a mark for a missing one."""
    return _number(cell, cell.rfind(",") > cell.rfind(".")) is not None


def _has_decimal_commas(cells: list[str]) -> bool:
    """Decides what a comma means from many cells, since `1,234` alone could be either."""
    commas = [cell for cell in cells if cell.rfind(",") > cell.rfind(".")]
    points = sum(cell.rfind(".") > cell.rfind(",") for cell in cells)
    whole = sum(cell.isdecimal() for cell in cells)
    return len(commas) > points and (len(commas) > whole or not all(map(_GROUPED.fullmatch, commas)))


def _number(cell: str, decimal_comma: bool) -> float | None:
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
        return None
