"""Counts on standard output, a line for each as it comes: as a table, or as JSON."""

import sys
from collections.abc import Sequence

import msgspec

from streamstyle.counting.counter import Count
from streamstyle.counting.shares import MIN_PEOPLE
from streamstyle.formats.text import printable

DOUBTS = {
    "too_few_people": f"fewer than {MIN_PEOPLE} people",
    "too_few_with_evidence": f"fewer than {MIN_PEOPLE} people with evidence",
    "not_calibrated": "wide: this site is not calibrated",
    "small_calibration": "calibrate on more people to narrow it",
    "few_people": "longer periods would narrow it",
    "people_without_evidence": "many people gave no evidence",
}
CAVEAT = "A share is a statistical estimate of the label in the training data, with its 90% interval."
SHARE_WIDTH = len("0.00 (0.00-0.00)")
LIVE_SOURCE_WIDTH = 16


def describe_notes(count: Count) -> str:
    causes = ", ".join(cause.replace("_", " ") for cause in count.incomplete)
    missed = f" for {count.missed_seconds:.0f} s" if count.missed_seconds >= 1 else ""
    return "; ".join(
        filter(None, (causes and f"incomplete: {causes}{missed}", DOUBTS.get(count.doubt or "")))
    )


class Printer:
    """Columns have fixed widths, since rows come hours apart."""

    def __init__(self, as_json: bool, sources: Sequence[str]) -> None:
        self._as_json = as_json
        self._source_width = max(map(len, sources), default=LIVE_SOURCE_WIDTH)
        self._headings: list[str] = []
        self._has_shares = False

    def show(self, count: Count, classes: Sequence[str]) -> None:
        print(
            msgspec.json.format(msgspec.json.encode(count), indent=0).decode()
            if self._as_json
            else self._row(count, classes)
        )
        sys.stdout.flush()

    def finish(self) -> None:
        if self._has_shares:
            print(CAVEAT)

    def _row(self, count: Count, classes: Sequence[str]) -> str:
        """With the headings above it, if they are new."""
        start, end = count.start, count.end
        if isinstance(start, str):
            times = [("Start", start, len(start)), ("End", str(end)[len("2000-01-01T") :], 14)]
        else:
            times = [("Start", f"{start:.1f} s", 10), ("End", f"{end:.1f} s", 10)]
        columns: list[tuple[str, object, int]] = [
            ("Source", count.source, self._source_width),
            *times,
            ("People", count.people, 0),
            ("Estimated", count.estimated, 0),
            *((f"Crossed {name}", number, 0) for name, number in (count.crossings or {}).items()),
        ]
        for name in classes:
            interval = (count.share or {}).get(name)
            columns.append((name, interval and "{1:.2f} ({0:.2f}-{2:.2f})".format(*interval), SHARE_WIDTH))
        columns.append(("Notes", describe_notes(count), 0))
        self._has_shares |= bool(count.share)
        headings = [heading.ljust(width) for heading, _, width in columns]
        cells = [
            str("-" if value is None else value).ljust(len(heading))
            for heading, (_, value, _) in zip(headings, columns, strict=True)
        ]
        lines = [cells] if headings == self._headings else [headings, cells]
        self._headings = headings
        return "\n".join(printable("  ".join(line).rstrip()) for line in lines)
