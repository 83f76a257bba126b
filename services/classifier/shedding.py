"""Load shedding, which keeps live frames fresh when there are more than the service can take.

ZeroMQ gives no arrival time, so a source's lag is (time read - t), less the least value that this has had since
the service last had time to spare. Timestamps can be wrong, so lag is sampled only while batches are full too.

While sources stay behind, the shedder takes one step at a time. It thins them to a lower frame rate, or, if
that cannot be enough, sheds some of them whole: heavy sources first, and then the newest, so that settled
tracks are left alone. As room returns it undoes the steps. Recorded streams take no part, since full queues
slow their senders down.
"""

import logging
import math
from collections.abc import Collection, Iterable
from statistics import median, median_high
from typing import NamedTuple

from .sources import FULL, SHED, THINNED, Source

log = logging.getLogger(__name__)

SAMPLE_SECONDS = 0.1
MAX_LAG = 0.1  # seconds; ZeroMQ's and TCP's queues hold little more before trackers start to drop frames
URGENT_LAG = 0.3
WORTH_SHEDDING = 0.1  # of the load: a few light sources that lag have bad clocks or networks
HEAVY_SHARE, HEAVY_RATIO = 0.2, 8  # of all the load, and to the median source's
SATURATED = 0.5  # the share of time in full batches above which the service is what holds frames up
FEWEST_SAMPLES, MOST_SAMPLES = 2, 8  # before a step; one alone can catch a hiccup, or the last step's work
CATCH_UP_SECONDS = 3.0  # a source on course to be under MAX_LAG by then is left to it
LEAST_STEP = 0.05  # of the load
THINNING_SAVES = 0.6  # of a source's cost, at best
TARGET_BUSY = 0.8
PROBE_SECONDS, PROBE_SHARE = 10.0, 0.03  # this long after shedding, try that much more each second
CLOCK_DRIFT = 0.001  # how much slower than ours a tracker's clock may run
MAX_RECORDED_SILENCE = 30  # a slowed stream's silence counts this many times less


class LagSample(NamedTuple):
    load: int  # of all that is not shed
    worst_lag: float
    targets: dict[Source, int]  # the load of each source that it would help to shed
    lag: float = 0.0  # typical of the sources that are behind
    pace: float = 1.0  # the seconds of their streams that are read in a second


def sample_lag(sources: Iterable[Source]) -> LagSample:
    """Find which live sources have been behind since the last sample, and how far."""
    live: dict[Source, int] = {}
    behind: dict[Source, float] = {}  # the pace of each
    total = losing = 0
    for source in sources:
        load, source.sampled_load = source.load - source.sampled_load, source.load
        if not load or source.mode == SHED:
            continue
        total += load
        if not source.recorded:
            live[source] = load
            pace, is_losing = _measure_lag(source), source.lost > source.sampled_lost
            if source.lag > MAX_LAG or is_losing:
                behind[source] = pace
            losing += is_losing
            source.sampled_lost = source.lost
    worst_lag = max((source.lag for source in live), default=0.0)
    heavy = _heavy_sources(live, total)
    if not behind or sum(live[source] for source in {*behind, *heavy}) <= WORTH_SHEDDING * total:
        return LagSample(total, worst_lag, {})
    lag, pace = median(source.lag for source in behind), median(behind.values())
    if losing > WORTH_SHEDDING * len(behind):  # the queues are full, so the lag can grow no further
        lag, pace = max(lag, URGENT_LAG), min(pace, 1.0)
    return LagSample(total, worst_lag, {source: live[source] for source in heavy or behind}, lag, pace)


def _measure_lag(source: Source) -> float:
    """Update the source's lag, and return its pace."""
    if source.t is None:
        return 1.0
    offset = source.heard - source.t
    restarted = source.t < source.sampled_t
    source.baseline = offset if restarted else min(source.baseline, offset)
    before, source.lag, source.sampled_t = source.lag, offset - source.baseline, source.t
    elapsed, source.sampled_heard = source.heard - source.sampled_heard, source.heard
    return 1 - (source.lag - before) / elapsed if elapsed > 0 else 1.0


def _heavy_sources(loads: dict[Source, int], total: int) -> list[Source]:
    """The sources that far outweigh the rest. Queues are read in turn, so these delay others and not themselves."""
    heavy = [source for source, load in loads.items() if load > HEAVY_SHARE * total]
    if not heavy or len(heavy) == len(loads):
        return []
    usual = median(load for source, load in loads.items() if source not in heavy)
    return [source for source in heavy if loads[source] > HEAVY_RATIO * usual]


class LoadShedder:
    def __init__(self, now: float) -> None:
        self.lag = 0.0
        self.is_shedding = False
        self._sampled = self._window_began = self._shed_at = self._ticked = now
        self._window_full_time = self._tick_full_time = 0.0
        self._worst_lag = 0.0
        self._samples: list[LagSample] = []  # since the last step, while sources have stayed behind
        self._capacity = 0.0  # load a second, when last overloaded

    def after_full_batch(self, sources: Collection[Source], seconds: float, now: float) -> list[Source]:
        """Note a batch that took this long. Returns the sources newly shed, whose tracks must close."""
        self._window_full_time += seconds
        self._tick_full_time += seconds
        window = now - self._window_began
        if window < SAMPLE_SECONDS:
            return []
        is_saturated = self._window_full_time > SATURATED * window
        self._window_began, self._window_full_time = now, 0.0
        if not is_saturated:
            self._samples.clear()
            return []
        return self._step(sources, now)

    def _step(self, sources: Collection[Source], now: float) -> list[Source]:
        elapsed, self._sampled = now - self._sampled, now
        sample = sample_lag(sources)
        self._worst_lag = max(self._worst_lag, sample.worst_lag)
        if not sample.targets or sample.lag + (1 - sample.pace) * CATCH_UP_SECONDS < MAX_LAG:
            self._samples.clear()
            return []
        self._samples.append(sample)
        # Thinning is harmless, but a shed source loses its tracks, so that waits longer if it can.
        is_urgent = sample.lag >= URGENT_LAG or any(source.mode == FULL for source in sample.targets)
        if len(self._samples) < (FEWEST_SAMPLES if is_urgent else MOST_SAMPLES):
            return []
        samples, self._samples = self._samples, []
        self._shed_at, self._capacity = now, sample.load / elapsed
        # Far behind, a single sample does not hear from every source.
        loads = {source: sum(each.targets.get(source, 0) for each in samples) for source in sources}
        pace, needed = median_high(each.pace for each in samples), 1 + 2 * sample.lag / CATCH_UP_SECONDS
        return _shed({source: load for source, load in loads.items() if load}, pace / needed)

    def tick(self, sources: Collection[Source], busy: float, longest_run: float, now: float) -> None:
        """Update the lag and each source's silence, and take sources back if there is room.

        Call it once a second. `longest_run` is the longest that the socket went without being emptied.
        """
        # A second in which we were stopped or stalled is still one second of a source's silence.
        elapsed, self._ticked = min(now - self._ticked, 1.1), now
        is_calm = self._tick_full_time < SATURATED / 2 * elapsed
        reduced: dict[Source, int] = {}
        served, any_live = 0, False
        for source in sources:
            load, source.ticked_load = source.load - source.ticked_load, source.load
            if load:
                source.quiet = 0.0
                any_live |= not source.recorded
                source.baseline += CLOCK_DRIFT * elapsed
                if is_calm and source.t is not None:
                    source.baseline, source.lag = source.heard - source.t, 0.0
                    source.sampled_heard, source.sampled_lost = source.heard, source.lost
            else:
                # A recorded stream's next frame may be waiting behind others on its connection.
                source.quiet += elapsed / (MAX_RECORDED_SILENCE if source.recorded and not is_calm else 1)
            if source.mode:
                reduced[source] = load
            if source.mode != SHED:
                served += load
        self.lag = (longest_run if any_live else 0.0) if is_calm else self._worst_lag
        self._worst_lag = self._tick_full_time = 0.0
        self.is_shedding = bool(reduced)
        if reduced and now - self._shed_at > elapsed:
            room = max(self._capacity, served / max(busy, 0.01)) * (TARGET_BUSY - busy)
            is_probing = now - self._shed_at > PROBE_SECONDS
            _restore(reduced, max(room, PROBE_SHARE * served) if is_probing else room, is_probing, now)


def _shed(loads: dict[Source, int], fitting: float) -> list[Source]:
    """Take one step toward the share of this load that would fit, and return the sources shed."""
    total = sum(loads.values())
    whole = [source for source in loads if source.mode == FULL]
    for source in whole:
        source.mode = THINNED
    # A trickle of newcomers must not put off the next step for ever.
    if (thinned := sum(loads[source] for source in whole) / total) > LEAST_STEP / 2:
        log.warning("overloaded: thinning live sources", extra={"count": len(whole)})
        fitting /= 1 - thinned * THINNING_SAVES
        if fitting > 1 - 2 * LEAST_STEP:
            return []
    usual = median(loads.values())
    excess = total * (1 - min(max(fitting, 0.25), 1 - LEAST_STEP))
    shed = []
    for source in sorted(loads, key=lambda each: (loads[each] > 4 * usual, each.admitted))[::-1]:
        if excess <= 0:
            break
        excess -= loads[source]
        source.mode = SHED
        shed.append(source)
    log.warning("overloaded: setting sources aside", extra={"count": len(shed), "source": shed[0].name})
    return shed


def _restore(loads: dict[Source, int], room: float, at_least_one: bool, now: float) -> None:
    """Take sources back, thinned, and then stop thinning, for as much load as there is room."""
    for source in sorted(loads, key=lambda each: (-each.mode, loads[each])):
        if loads[source] <= room or at_least_one:
            room -= loads[source]
            at_least_one = False
            if source.mode == SHED:
                source.admitted, source.baseline, source.lag = now, math.inf, 0.0
                source.sampled_lost = source.lost
            source.mode -= 1
