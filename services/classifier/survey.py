"""Which live sources are behind, and how far.

ZeroMQ gives no arrival time, so a source's lag is (time read - t) less its own least value since the service
last had time to spare.
"""

from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

from .source import SET_ASIDE, Source

MAX_LAG = 0.1  # seconds; ZeroMQ's and TCP's queues hold little more before trackers start to drop frames
URGENT_LAG = 0.3
WORTH_SHEDDING = 0.1  # of the load: a few light sources that lag have bad clocks or networks
HOG_SHARE, HOG_RATIO = 0.2, 8  # of all the load, and to the median source's


class Survey(NamedTuple):
    load: int  # of all that is not set aside
    worst_lag: float
    targets: dict[Source, int]  # the load of each source that it would help to shed
    lag: float = 0.0  # typical of the sources that are behind
    pace: float = 1.0  # the seconds of their streams that are read in a second


def take_survey(sources: Iterable[Source]) -> Survey:
    """Of what has happened since the last one."""
    live: dict[Source, int] = {}
    behind: dict[Source, float] = {}  # the pace of each
    total = losing = 0
    for source in sources:
        load, source.surveyed_load = source.load - source.surveyed_load, source.load
        if not load or source.restraint == SET_ASIDE:
            continue
        total += load
        if not source.recorded:
            live[source] = load
            pace, is_losing = _measure_lag(source), source.lost > source.surveyed_lost
            if source.lag > MAX_LAG or is_losing:
                behind[source] = pace
            losing += is_losing
            source.surveyed_lost = source.lost
    worst_lag = max((source.lag for source in live), default=0.0)
    hogs = _hogs(live, total)
    if not behind or sum(live[source] for source in {*behind, *hogs}) <= WORTH_SHEDDING * total:
        return Survey(total, worst_lag, {})
    lag, pace = median(source.lag for source in behind), median(behind.values())
    if losing > WORTH_SHEDDING * len(behind):  # the queues are full, so the lag can grow no further
        lag, pace = max(lag, URGENT_LAG), min(pace, 1.0)
    return Survey(total, worst_lag, {source: live[source] for source in hogs or behind}, lag, pace)


def _measure_lag(source: Source) -> float:
    """Updates the source's lag, and returns its pace."""
    if source.t is None:
        return 1.0
    offset = source.heard - source.t
    restarted = source.t < source.surveyed_t
    source.baseline = offset if restarted else min(source.baseline, offset)
    before, source.lag, source.surveyed_t = source.lag, offset - source.baseline, source.t
    elapsed, source.surveyed_heard = source.heard - source.surveyed_heard, source.heard
    return 1 - (source.lag - before) / elapsed if elapsed > 0 else 1.0


def _hogs(loads: dict[Source, int], total: int) -> list[Source]:
    """Queues are served a message at a time, so heavy messages delay others while staying on time."""
    heavy = [source for source, load in loads.items() if load > HOG_SHARE * total]
    if not heavy or len(heavy) == len(loads):
        return []
    usual = median(load for source, load in loads.items() if source not in heavy)
    return [source for source in heavy if loads[source] > HOG_RATIO * usual]
