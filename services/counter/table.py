"""The CSV of counts, which survives a kill at any moment with no period lost or doubled.

Rows are only appended, and synced. A torn last row is dropped at the next start. The rows say which periods
are done, and a checkpoint beside the table holds the totals of those that are not. The checkpoint is written
after the rows, so a period is always in one of the two, and where it is in both the row wins.

A counter that is stopped writes its open periods as incomplete rows. The checkpoint notes their text, so the
next run can take them back and go on counting.
"""

import csv
import fcntl
import io
import logging
import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from time import monotonic

import msgspec

from streamstyle.counting.counter import Count, Period
from streamstyle.counting.live import Saved
from streamstyle.counting.periods import Schedule
from streamstyle.errors import InputError
from streamstyle.formats.text import text_cell

log = logging.getLogger(__name__)

FIRST_COLUMNS = "source,start,end,people,estimated"
MAX_ROW_BYTES = 1 << 16
IDLE_SAVE_SECONDS = 10.0  # between checkpoints while no total changes, which spares a flash card


class Checkpoint(msgspec.Struct):
    sources: dict[str, Saved] = {}
    provisional: str = ""


def _text(rows: Sequence[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


class CountTable:
    """Call `set_columns` before adding rows. `close` releases the lock."""

    def __init__(self, path: Path) -> None:
        self._path, self._checkpoint = path, path.with_name(f"{path.name}.open")
        self._file = path.open("a+b", buffering=0)
        self._classes: Sequence[str] = ()
        self._header = ""
        self._unwritten: list[Count] = []
        self._saved_totals, self._saved_at = b"", 0.0
        self._is_failing = False
        try:
            self._take_over()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._file.close()

    def set_columns(self, classes: Sequence[str] | None, directions: Sequence[str]) -> None:
        """Without `classes`, they are the table's own."""
        if classes is None:
            names = next(csv.reader([self._header]))
            classes = [name.removeprefix("share_") for name in names if name.startswith("share_")]
        shares = [f"{kind}_{name}" for name in classes for kind in ("low", "share", "high")]
        crossings = [f"crossed_{name}" for name in directions]
        notes = ["doubt", "calibrated", "incomplete", "missed_seconds"]
        header = _text([[*FIRST_COLUMNS.split(","), *shares, *crossings, *notes]])
        if self._header and self._header.split() != header.split():
            raise InputError(
                f"{self._path} has the columns of other classes or another --line: choose another name"
            )
        self._classes = classes
        if not self._header:
            self._append(header)
            self._header = header

    @property
    def has_columns(self) -> bool:
        return bool(self._header)

    def add_new(self, counts: Sequence[Count]) -> None:
        """Add the counts of files. One that the table already has is not added again."""
        rows = {(text_cell(count.source), str(count.start)): self._row(count) for count in counts}
        for old in self._rows():
            if (new := rows.pop((old[0], old[1]), None)) and _text([new]) != _text([old]):
                raise InputError(
                    f"{self._path} already has another count for {old[0]} from {old[1]}: choose another name,"
                    " or date the files with --start"
                )
        self._append(_text([*rows.values()]))

    def resume(self, schedule: Schedule) -> dict[str, Saved]:
        """Each source's periods that have no row yet."""
        try:
            checkpoint = msgspec.json.decode(self._checkpoint.read_bytes(), type=Checkpoint)
        except FileNotFoundError:
            checkpoint = Checkpoint()
        except msgspec.DecodeError:
            log.warning("%s is damaged, so the periods that were open start from nothing", self._checkpoint)
            checkpoint = Checkpoint()
        provisional = checkpoint.provisional.encode()
        if provisional and self._tail(len(provisional)) == provisional:
            self._file.truncate(self._size - len(provisional))
        sources, names = checkpoint.sources, {text_cell(name): name for name in checkpoint.sources}
        for cell, end in {row[0]: row[2] for row in self._rows()}.items():
            try:
                done = datetime.fromisoformat(end).timestamp() if "T" in end else None
            except ValueError as error:
                raise InputError(f"{self._path}: {end!r:.40} is not the end of a period") from error
            if done is not None and (cell in names or not names):
                name = names.get(cell, cell[1:] if text_cell(cell[1:]) == cell else cell)
                saved = sources.setdefault(name, Saved([], done, done))
                unwritten = [period for period in saved.periods if period.start >= done - 0.5]
                saved.periods = unwritten or [Period(done, schedule.end_after(done))]
        return sources

    def add(self, counts: Sequence[Count], open_periods: dict[str, Saved]) -> None:
        """Add finished periods and save the open ones. While the disk is full, they wait in memory."""
        self._unwritten += counts
        try:
            self._append(_text([*map(self._row, self._unwritten)]))
            self._unwritten.clear()
            totals = msgspec.json.encode([saved.periods for saved in open_periods.values()])
            if totals != self._saved_totals or monotonic() > self._saved_at + IDLE_SAVE_SECONDS:
                self._save(msgspec.json.encode(Checkpoint(open_periods)))
                self._saved_totals, self._saved_at = totals, monotonic()
        except OSError as error:
            if not self._is_failing:
                log.warning(
                    "cannot write %s: %s; counting goes on, and will retry", self._path, error.strerror
                )
            self._is_failing = True
        else:
            self._is_failing = False

    def add_provisional(self, counts: Sequence[Count]) -> None:
        """Add the open periods' rows, just after `add`."""
        if self._is_failing:
            raise InputError(f"{self._path} could not be written, so its last periods are missing")
        text = _text([*map(self._row, counts)])
        checkpoint = msgspec.json.decode(self._checkpoint.read_bytes(), type=Checkpoint)
        self._save(msgspec.json.encode(Checkpoint(checkpoint.sources, text)))
        self._append(text)

    @property
    def _size(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    def _tail(self, count: int) -> bytes:
        return os.pread(self._file.fileno(), count, max(self._size - count, 0))

    def _take_over(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"{self._path} is being written by another counter") from error
        start = os.pread(self._file.fileno(), MAX_ROW_BYTES, 0).decode("utf-8-sig", "replace")
        if not FIRST_COLUMNS.startswith(start[: len(FIRST_COLUMNS)]):
            raise InputError(f"{self._path} exists and is not a table of counts: choose another name")
        self._header = start[: start.find("\n") + 1]
        tail = self._tail(MAX_ROW_BYTES)
        torn = tail[tail.rfind(b"\n") + 1 :]
        if self._header and self._is_whole(torn):  # an editor left off the last line end
            self._append("\n")
        else:
            self._file.truncate(self._size - len(torn))

    def _is_whole(self, row: bytes) -> bool:
        """Every row ends in seconds with one decimal, which a torn one cannot."""
        names, cells = csv.reader([self._header, row.decode(errors="replace").replace("\r", "") or ","])
        return len(cells) == len(names) and cells[-1][-2:-1] == "." and cells[-1][-1].isdigit()

    def _rows(self) -> Iterator[list[str]]:
        with self._path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            rows = csv.reader(file)
            next(rows, None)
            yield from (row for row in rows if len(row) > 2 and any(row))

    def _row(self, count: Count) -> list[object]:
        shares = [cell for name in self._classes for cell in (count.share or {}).get(name, (None,) * 3)]
        return [
            text_cell(count.source),
            count.start,
            count.end,
            count.people,
            count.estimated,
            *shares,
            *(count.crossings or {}).values(),
            count.doubt,
            str(count.calibrated).lower(),
            " ".join(count.incomplete),
            count.missed_seconds,
        ]

    def _append(self, text: str) -> None:
        """All of it, or none."""
        size, data = self._size, text.encode()
        try:
            while data:
                data = data[self._file.write(data) :]
            if text:
                os.fsync(self._file.fileno())
        except OSError as error:
            self._file.truncate(size)
            error.filename = str(self._path)
            raise

    def _save(self, content: bytes) -> None:
        draft = self._checkpoint.with_name(f"{self._checkpoint.name}.new")
        with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._checkpoint)
