"""Parses delimited text with pandas, however a spreadsheet or a script saved it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.fields import clock_seconds, convert_each
from streamstyle.formats.text import check_size, iterate_lines

if TYPE_CHECKING:
    from pandas import DataFrame

DELIMITERS = "\t;|,"  # the comma last, since beside any other it is a decimal comma
COMMENTS = ("# ", "##", "#")  # a comment's first two characters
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
    """The lines of `text` after its first `skipped`. Empty rows, comments and repeats of `header` are left out."""

    text: str
    delimiter: str | None
    skipped: int = 0
    header: str = ""

    @cached_property
    def first_rows(self) -> list[str]:
        """All the rows of a small table, and the first megabytes of a large one."""
        return next(filter(None, self._chunks()), [])

    def numbered_rows(self) -> Iterator[tuple[int, str]]:
        lines = islice(enumerate(chain.from_iterable(iterate_lines(self.text)), 1), self.skipped, None)
        return ((number, line) for number, line in lines if self._rows([line]))

    def holds_numbers(self, column: int) -> bool:
        """Says whether the column has a number in any of the first rows."""
        cells = [(split_cells(row, self.delimiter)[column:] or [""])[0] for row in self.first_rows[:5]]
        return any(map(is_number, cells))

    def read(self, numeric: Sequence[int], textual: Sequence[int] = ()) -> "DataFrame":
        """Returns these columns, labelled by their places. A missing number is NaN, and missing text empty."""
        import pandas  # slow to import, and only tables need it

        if not self.first_rows:
            raise InputError("it has no rows under its header")
        some = [
            split_cells(row, self.delimiter) for row in self.first_rows[:: len(self.first_rows) // 20 + 1]
        ]
        decimal_comma = _has_decimal_commas([row[at] for row in some for at in numeric if at < len(row)])
        parts, count = [], 0
        for rows in filter(None, self._chunks()):
            # A few bytes of text could otherwise ask for a row of thousands of numbers.
            check_size((count + len(rows)) * len(numeric) * 2)
            cells = self._parse(rows, numeric, textual, decimal_comma)
            # Columns of clock times, or with cells such as `#N/A`, are still text.
            for at, dtype in cells.dtypes.to_dict().items():
                if dtype.kind not in "fiu" and at in numeric:
                    cells[at] = self._convert(cells[at].fillna("").astype(str).tolist(), count, decimal_comma)
            parts.append(cells)
            count += len(rows)
        return pandas.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]

    def _chunks(self) -> Iterator[list[str]]:
        left = self.skipped
        for lines in iterate_lines(self.text):
            yield self._rows(lines[left:])
            left = max(left - len(lines), 0)

    def _rows(self, lines: list[str]) -> list[str]:
        filler, header = ' \t"\xa0\x1a' + (self.delimiter or ""), self.header
        return [line for line in lines if line.lstrip(filler) and line[:2] not in COMMENTS and line != header]

    def _parse(
        self, rows: list[str], numeric: Sequence[int], textual: Sequence[int], comma: bool
    ) -> "DataFrame":
        import pandas

        width = max([*numeric, *textual]) + 1
        header = (self.delimiter or " ").join("x" * width)  # lets rows be shorter than this
        try:
            return pandas.read_csv(
                io.BytesIO("\n".join([header, *rows]).encode()),
                sep=self.delimiter or r"\s+",
                decimal="," if comma else ".",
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

    def _convert(self, cells: list[str], first_row: int, decimal_comma: bool) -> list[float | None]:
        numbers = convert_each(lambda cell: _number(cell, decimal_comma), cells)
        if None in numbers:
            row = numbers.index(None)
            line, _ = next(islice(self.numbered_rows(), first_row + row, None))
            raise InputError(f"line {line}: {cells[row][:40]!r} is not a number")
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
