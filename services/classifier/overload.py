"""Keeps live frames fresh when there are more than the service can take.

Timestamps can lie, so sources are surveyed for lag only while the batches are full as well.

While sources stay behind it takes one step at a time: it thins them, or, if that cannot be enough, sets
some aside whole. Heavy sources go first, and then the newest, so that settled tracks are left alone. As room
returns the steps are undone. Recorded streams take no part: full queues slow their senders down.
"""

import logging
import math
from collections.abc import Collection
from statistics import median, median_high

from .source import FULL, SET_ASIDE, THINNED, Source
from .survey import MAX_LAG, URGENT_LAG, Survey, take_survey

log = logging.getLogger(__name__)

SURVEY_SECONDS = 0.1
STRAINED = 0.5  # the share of time in full batches above which the service is what holds frames up
FEWEST_SURVEYS, MOST_SURVEYS = 2, 8  # before a step; one alone can catch a hiccup, or the last step's work
CATCH_UP_SECONDS = 3.0  # a source on course to be under MAX_LAG by then is left to it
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
        self._surveys: list[Survey] = []  # since the last step, while sources have stayed behind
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
            self._surveys.clear()
            return []
        return self._step(sources, now)

    def _step(self, sources: Collection[Source], now: float) -> list[Source]:
        elapsed, self._surveyed = now - self._surveyed, now
        survey = take_survey(sources)
        self._worst_lag = max(self._worst_lag, survey.worst_lag)
        if not survey.targets or survey.lag + (1 - survey.pace) * CATCH_UP_SECONDS < MAX_LAG:
            self._surveys.clear()
            return []
        self._surveys.append(survey)
        # Thinning is harmless, but a source set aside loses its tracks, so that waits longer if it can.
        is_urgent = survey.lag >= URGENT_LAG or any(source.restraint == FULL for source in survey.targets)
        if len(self._surveys) < (FEWEST_SURVEYS if is_urgent else MOST_SURVEYS):
            return []
        surveys, self._surveys = self._surveys, []
        self._shed_at, self._capacity = now, survey.load / elapsed
        # Far behind, a single survey does not hear from every source.
        loads = {source: sum(each.targets.get(source, 0) for each in surveys) for source in sources}
        pace, needed = median_high(each.pace for each in surveys), 1 + 2 * survey.lag / CATCH_UP_SECONDS
        return _shed({source: load for source, load in loads.items() if load}, pace / needed)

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
                    source.surveyed_heard, source.surveyed_lost = source.heard, source.lost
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
    for source in sorted(loads, key=lambda each: (loads[each] > 4 * usual, each.admitted))[::-1]:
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
