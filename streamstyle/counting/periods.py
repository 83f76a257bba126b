"""Where periods begin and end: on a wall clock, or in a file's own seconds."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from streamstyle.errors import InputError

UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
DAY = UNITS["d"]
MAX_CLOCK_CHANGE = 7200


def parse_every(text: str) -> float:
    """Seconds.

    >>> parse_every("15m")
    900.0
    """
    match = re.fullmatch(r"([0-9]+\.?[0-9]*) ?([a-z]*)", text.strip().lower())
    if not match or match[2] not in UNITS or not 1 <= float(match[1]) * UNITS[match[2]] <= DAY:
        raise InputError(f"{text!r} is not a length from 1s to 1d, such as 30s, 15m or 1h")
    return float(match[1]) * UNITS[match[2]]


def parse_zone(text: str) -> tzinfo:
    try:
        return ZoneInfo(text)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(f"{text!r} is not a time zone, such as Europe/Paris or UTC") from error


@dataclass(frozen=True)
class Schedule:
    """Periods of `every` seconds, or one without end. On the wall clock, times are Unix time and periods begin
    at round local times; a `zone` of None is this machine's."""

    every: float = math.inf
    is_wall_clock: bool = False
    zone: tzinfo | None = None

    def end_after(self, t: float) -> float:
        """The end of the period that holds `t`. An hour that the clocks repeat is two periods, and its day one."""
        if self.every == math.inf:
            return math.inf
        offset = self._offset(t)
        end = (math.floor((t + offset) / self.every + 1e-6) + 1) * self.every - offset
        later = self._offset(end)
        if (
            (end + later) % self.every
            and (moved := end + offset - later) > t
            and self._offset(moved) == later
        ):
            return moved
        return end

    def start_before(self, t: float) -> float:
        """The start of the period that holds `t`."""
        if self.every == math.inf:
            return t
        start = self.end_after(t - self.every - min(MAX_CLOCK_CHANGE, 2 * self.every))
        while (end := self.end_after(start)) <= t:
            start = end
        return start

    def show(self, t: float) -> str | float:
        """ISO 8601 with the zone's offset, or seconds."""
        return self._local(t).isoformat(timespec="seconds") if self.is_wall_clock else round(t, 3)

    def _local(self, t: float) -> datetime:
        return datetime.fromtimestamp(t, UTC).astimezone(self.zone)

    def _offset(self, t: float) -> float:
        offset = self._local(t).utcoffset() if self.is_wall_clock else None
        return offset.total_seconds() if offset else 0.0
