from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamstyle.counting.periods import Schedule, parse_every, parse_zone
from streamstyle.errors import InputError


def bounds(zone, every, start, count):
    schedule = Schedule(parse_every(every), True, ZoneInfo(zone))
    times = [schedule.start_before(datetime.fromisoformat(start).timestamp())]
    for _ in range(count):
        times.append(schedule.end_after(times[-1]))
    return [schedule.show(t)[5:] for t in times], [(b - a) / 3600 for a, b in pairwise(times)]


def test_hours_are_local():
    assert bounds("Asia/Kathmandu", "1h", "2026-05-01T10:20+05:45", 1)[0] == [
        "05-01T10:00:00+05:45",
        "05-01T11:00:00+05:45",
    ]


def test_the_repeated_hour_is_two_periods():
    shown, hours = bounds("Europe/Paris", "1h", "2026-10-25T02:30+02:00", 2)
    assert shown == ["10-25T02:00:00+02:00", "10-25T02:00:00+01:00", "10-25T03:00:00+01:00"]
    assert hours == [1, 1]


def test_days_run_from_midnight_to_midnight_when_the_clocks_change():
    assert bounds("Europe/Paris", "1d", "2026-10-25T22:00+01:00", 2)[1] == [25, 24]
    assert bounds("Europe/Paris", "1d", "2026-03-28T12:00+01:00", 2)[1] == [24, 23]


@given(
    st.sampled_from(["America/Sao_Paulo", "Australia/Lord_Howe", "Europe/Paris", "America/Santiago"]),
    st.sampled_from([1, 7, 900, 3600, 7200, 21600, 86400]),
    st.sampled_from([1792890000, 1774746000, 1775314800, 1775358000, 1788667200]),
    st.floats(-90000, 90000),
)
def test_every_moment_is_in_one_period(zone, every, change, after):
    schedule, t = Schedule(every, True, ZoneInfo(zone)), change + round(after, 2)
    start = schedule.start_before(t)
    assert start <= t + 0.1 and t < schedule.end_after(t) == schedule.end_after(start)


@pytest.mark.parametrize("text", ["", "0s", "-1h", "2d", "nan", "1 fortnight"])
def test_bad_lengths(text):
    with pytest.raises(InputError, match="from 1s to 1d"):
        parse_every(text)


@pytest.mark.parametrize("text", ["Mars/Olympus", "../etc", "Europe"])
def test_bad_zones(text):
    with pytest.raises(InputError, match="not a time zone"):
        parse_zone(text)
