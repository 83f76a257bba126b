"""Keeps live frames fresh when there are more than the service can take.

ZeroMQ gives no arrival time, so a source's lag is (time read - t) less its own least value since the service
last had time to spare. Timestamps can lie, so nothing is shed unless the batches are full as well.

While sources stay behind it takes one step at a time: it thins them, or, if that cannot be enough, sets
some aside whole. Heavy sources go first, and then the newest, so that settled tracks are left alone. As room
returns the steps are undone. Recorded streams take no part: full queues slow their senders down.
"""

import logging
import math
from collections.abc import Collection
from statistics import median, median_high

from .source import FULL, SET_ASIDE, THINNED, Source

log = logging.getLogger(__name__)

SURVEY_SECONDS = 0.1
STRAINED = 0.5  # the share of time in full batches above which the service is what holds frames up
MAX_LAG = 0.1  # seconds; ZeroMQ's and TCP's queues hold little more before trackers start to drop frames
URGENT_LAG = 0.3
FEWEST_SURVEYS, MOST_SURVEYS = 2, 8  # before a step; one alone can catch a hiccup, or the last step's work
CATCH_UP_SECONDS = 3.0  # a source on course to be under MAX_LAG by then is left to it
WORTH_SHEDDING = 0.1  # of the load: a few light sources that lag have bad clocks or networks
HOG_SHARE, HOG_RATIO = 0.2, 8  # of all the load, and to the median source's
LEAST_STEP = 0.05  # of the load
THINNING_SAVES = 0.6  # of a source's cost, at best
TARGET_BUSY = 0.8
PROBE_SECONDS, PROBE_SHARE = 10.0, 0.03  # this long after shedding, try that much more each second
CLOCK_DRIFT = 0.001  # how much slower than ours a tracker's clock may run
MAX_RECORDED_SILENCE = 30  # a slowed stream's silence counts this many times less


class Governor:
    def __init__(self, now: float) -> None:
        self.lag = 0.0
        self.is_restraining = False
        self._surveyed = self._window_began = self._shed_at = self._ticked = now
        self._window_strain = self._tick_strain = 0.0
        self._worst_lag = 0.0
        self._paces: list[float] = []  # seconds of stream read in a second, at each survey while behind
        self._capacity = 0.0  # load a second, when last overloaded

    def after_full_batch(self, sources: Collection[Source], seconds: float, now: float) -> list[Source]:
        """Returns the sources newly set aside, whose tracks must close."""
        self._window_strain += seconds
        self._tick_strain += seconds
        window = now - self._window_began
        if window < SURVEY_SECONDS:
            return []
        is_strained = self._window_strain > STRAINED * window
        self._window_began, self._window_strain = now, 0.0
        if not is_strained:
            self._paces.clear()
            return []
        return self._survey(sources, now)

    def _survey(self, sources: Collection[Source], now: float) -> list[Source]:
        elapsed, self._surveyed = now - self._surveyed, now
        live: dict[Source, int] = {}
        behind: dict[Source, float] = {}  # how fast the lag of each grows
        total, is_losing = 0, False
        for source in sources:
            load, source.surveyed_load = source.load - source.surveyed_load, source.load
            if not load or source.restraint == SET_ASIDE:
                continue
            total += load
            if not source.recorded:
                live[source] = load
                growth = _measure_lag(source) / elapsed
                is_late = min(source.lag, source.lag + growth * CATCH_UP_SECONDS) > MAX_LAG
                if is_late or source.lost > source.surveyed_lost:
                    behind[source] = growth
                    is_losing |= source.lost > source.surveyed_lost
                source.surveyed_lost = source.lost
        self._worst_lag = max(self._worst_lag, max((source.lag for source in live), default=0.0))
        hogs = _hogs(live, total)
        if not behind or sum(live[source] for source in {*behind, *hogs}) <= WORTH_SHEDDING * total:
            self._paces.clear()
            return []
        self._paces.append(1 - median(behind.values()))
        lag = max(median(source.lag for source in behind), URGENT_LAG if is_losing else 0)
        targets = {source: live[source] for source in hogs or behind}
        # Thinning is harmless, but a source set aside loses its tracks, so that waits longer if it can.
        is_urgent = lag >= URGENT_LAG or any(source.restraint == FULL for source in targets)
        if len(self._paces) < (FEWEST_SURVEYS if is_urgent else MOST_SURVEYS):
            return []
        fitting = median_high(self._paces) / (1 + 2 * lag / CATCH_UP_SECONDS)
        self._paces.clear()
        self._shed_at, self._capacity = now, total / elapsed
        return _shed(targets, fitting)

    def tick(self, sources: Collection[Source], busy: float, longest_run: float, now: float) -> None:
        """Once a second. `longest_run` is the longest that the socket went without being emptied."""
        # A second in which we were stopped or stalled is still one second of a source's silence.
        elapsed, self._ticked = min(now - self._ticked, 1.1), now
        is_calm = self._tick_strain < STRAINED / 2 * elapsed
        restrained: dict[Source, int] = {}
        served, any_live = 0, False
        for source in sources:
            load, source.ticked_load = source.load - source.ticked_load, source.load
            if load:
                source.quiet = 0.0
                any_live |= not source.recorded
                source.baseline += CLOCK_DRIFT * elapsed
                if is_calm and source.t is not None:
                    source.baseline, source.lag = source.heard - source.t, 0.0
                    source.surveyed_lost = source.lost
            else:
                # A recorded stream's next frame may be waiting behind others on its connection.
                source.quiet += elapsed / (MAX_RECORDED_SILENCE if source.recorded and not is_calm else 1)
            if source.restraint:
                restrained[source] = load
            if source.restraint != SET_ASIDE:
                served += load
        self.lag = (longest_run if any_live else 0.0) if is_calm else self._worst_lag
        self._worst_lag = self._tick_strain = 0.0
        self.is_restraining = bool(restrained)
        if restrained and now - self._shed_at > elapsed:
            room = max(self._capacity, served / max(busy, 0.01)) * (TARGET_BUSY - busy)
            is_probing = now - self._shed_at > PROBE_SECONDS
            _restore(restrained, max(room, PROBE_SHARE * served) if is_probing else room, is_probing, now)


def _measure_lag(source: Source) -> float:
    """Updates the source's lag, and returns by how much it grew."""
    if source.t is None:
        return 0.0
    offset = source.heard - source.t
    restarted = source.t < source.surveyed_t
    source.baseline = offset if restarted else min(source.baseline, offset)
    before, source.lag, source.surveyed_t = source.lag, offset - source.baseline, source.t
    return source.lag - before


def _hogs(loads: dict[Source, int], total: int) -> list[Source]:
    """Queues are served a message at a time, so heavy messages delay others while staying on time."""
    heavy = [source for source, load in loads.items() if load > HOG_SHARE * total]
    if not heavy or len(heavy) == len(loads):
        return []
    usual = median(load for source, load in loads.items() if source not in heavy)
    return [source for source in heavy if loads[source] > HOG_RATIO * usual]


def _shed(loads: dict[Source, int], fitting: float) -> list[Source]:
    """One step, toward the share of this load that would fit."""
    total = sum(loads.values())
    whole = [source for source in loads if source.restraint == FULL]
    for source in whole:
        source.restraint = THINNED
    # A trickle of newcomers must not put off the next step for ever.
    if (thinned := sum(loads[source] for source in whole) / total) > LEAST_STEP / 2:
        log.warning("overloaded: thinning live sources", extra={"count": len(whole)})
        fitting /= 1 - thinned * THINNING_SAVES
        if fitting > 1 - 2 * LEAST_STEP:
            return []
    usual = median(loads.values())
    excess = total * (1 - min(max(fitting, 0.25), 1 - LEAST_STEP))
    aside = []
    for source in sorted(loads, key=lambda each: (loads[each] > 4 * usual, each.admitted), reverse=True):
        if excess <= 0:
            break
        excess -= loads[source]
        source.restraint = SET_ASIDE
        aside.append(source)
    log.warning("overloaded: setting sources aside", extra={"count": len(aside), "source": aside[0].name})
    return aside


def _restore(loads: dict[Source, int], room: float, at_least_one: bool, now: float) -> None:
    """Take sources back, thinned, and then stop thinning, for as much load as there is room."""
    for source in sorted(loads, key=lambda each: (-each.restraint, loads[each])):
        if loads[source] <= room or at_least_one:
            room -= loads[source]
            at_least_one = False
            if source.restraint == SET_ASIDE:
                source.admitted, source.baseline, source.lag = now, math.inf, 0.0
                source.surveyed_lost = source.lost
            source.restraint -= 1
