"""Load shedding, which keeps live frames fresh when there are more than the service can take.

ZeroMQ gives no arrival time, so a source's lag is (time read - t), less the least value that this has had since
the service last had time to spare. Timestamps can be wrong, so lag is sampled only while batches are full too.

While sources stay behind, the shedder takes one step at a time. It thins them to a lower frame rate, or, if
that cannot be enough, sheds some of them whole: heavy sources first, and then the newest, so that settled
tracks are left alone. As room returns it undoes the steps. Recorded streams take no part, since full queues
slow their senders down.

A shed source loses its tracks, and work comes in bursts, as when many tracks open at once. So the *pace*,
the frames dealt with for each one sent, is measured over a *look* of several samples. After a short look only a
part of what it calls for is shed, and the backlog is worked off over several seconds.
"""

import logging
import math
from collections.abc import Collection, Iterable, Sequence
from statistics import fmean, linear_regression, median
from typing import NamedTuple

from .sources import FULL, MAX_GAP, SHED, THINNED, Source

log = logging.getLogger(__name__)

SAMPLE_SECONDS = 0.1
MAX_LAG = 0.1  # seconds; ZeroMQ's and TCP's queues hold little more before trackers start to drop frames
WORTH_SHEDDING = 0.1  # of the load: a few light sources that lag have bad clocks or networks
HEAVY_SHARE, HEAVY_RATIO = 0.2, 8  # of all the load, and to the median source's
SATURATED = 0.5  # the share of time in full batches above which the service is what holds frames up
PLAIN_SHORTFALL = 0.1  # seconds of the streams fallen behind or lost, which is more than a hiccup
LONGEST_LOOK = 1.0  # seconds, after which the pace is known well enough whatever it is
TRUSTED_LOOK = 1.5  # seconds, over which bursts even out
FIRST_TRUST = 0.8  # in any look before the first source is shed, since the backlog is then growing fastest
URGENT_LAG = 1.5  # seconds; beyond it, ever shorter looks are trusted
CATCH_UP_SECONDS = 8.0  # a source on course to be under MAX_LAG by then is left to it
MOST_NEEDED = 1.4  # the highest pace that catching up may ask for
LEAST_STEP, GREATEST_STEP = 0.05, 0.75  # of the load
TARGET_BUSY = 0.92
PROBE_SECONDS, PROBE_SHARE = 10.0, 0.01  # this long after shedding, try that much more each second
CLOCK_DRIFT = 0.001  # how much slower than ours a tracker's clock may run
MAX_RECORDED_SILENCE = 30  # a slowed stream's silence counts this many times less


class LagSample(NamedTuple):
    time: float
    load: int  # of all that is not shed
    worst_lag: float
    targets: dict[Source, int]  # the load of each source that it would help to shed
    lag: float = 0.0  # typical of the sources that are behind
    loss: float = 0.0  # the share of their frames that never arrived


def sample_lag(sources: Iterable[Source], now: float) -> LagSample:
    """Find which live sources have been behind since the last sample, and how far."""
    live: dict[Source, int] = {}
    behind: list[Source] = []
    total = lost = sent = 0
    for source in sources:
        load, source.sampled_load = source.load - source.sampled_load, source.load
        if not load or source.mode == SHED:
            continue
        total += load
        if not source.recorded:
            live[source] = load
            _update_lag(source)
            if source.lag > MAX_LAG or source.lost > source.sampled_lost:
                behind.append(source)
            lost += source.lost - source.sampled_lost
            sent += min(max(0, (source.next_seq or 0) - source.sampled_seq), MAX_GAP)
            source.sampled_lost, source.sampled_seq = source.lost, source.next_seq or 0
    worst_lag = max((source.lag for source in live), default=0.0)
    heavy = _heavy_sources(live, total)
    if not behind or sum(live[source] for source in {*behind, *heavy}) <= WORTH_SHEDDING * total:
        return LagSample(now, total, worst_lag, {})
    targets = {source: live[source] for source in heavy or behind}
    lag = median(source.lag for source in behind)
    return LagSample(now, total, worst_lag, targets, lag, lost / max(sent, lost + 1))


def _update_lag(source: Source) -> None:
    if source.t is not None:
        offset = source.heard - source.t
        has_restarted = source.t < source.sampled_t
        source.baseline = offset if has_restarted else min(source.baseline, offset)
        source.lag, source.sampled_t = offset - source.baseline, source.t


def _pace(samples: Sequence[LagSample]) -> float:
    """The frames that were dealt with over these samples, for each one that was sent."""
    growth = linear_regression([each.time for each in samples], [each.lag for each in samples]).slope
    return (1 - growth) * (1 - fmean(each.loss for each in samples[1:]))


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
        sample, samples = sample_lag(sources, now), self._samples
        self._worst_lag = max(self._worst_lag, sample.worst_lag)
        if not sample.targets:
            samples.clear()
            return []
        samples.append(sample)
        if len(samples) < 2:
            return []
        pace, seconds = _pace(samples), now - samples[0].time
        if sample.lag + (1 - pace) * CATCH_UP_SECONDS < MAX_LAG:
            self._samples = [sample] if seconds > LONGEST_LOOK else samples
            return []
        if _thin(sample.targets):
            self._shed_at, self._samples = now, [sample]
            return []
        if seconds < LONGEST_LOOK and (len(samples) < 3 or (1 - pace) * seconds < PLAIN_SHORTFALL):
            return []
        self._samples, self._shed_at, self._capacity = [], now, sample.load / elapsed
        # Far behind, a single sample does not hear from every source.
        loads = {source: sum(each.targets.get(source, 0) for each in samples) for source in sources}
        needed = min(1 + 2 * max(0.0, sample.lag - MAX_LAG) / CATCH_UP_SECONDS, MOST_NEEDED)
        trust = seconds / TRUSTED_LOOK + max(0.0, sample.lag - URGENT_LAG)
        if not any(source.mode == SHED for source in sources):
            trust = max(trust, FIRST_TRUST)
        excess = min(trust, 1.0) * (1 - pace / needed)
        return _shed({source: load for source, load in loads.items() if load}, excess)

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
                    source.sampled_lost, source.sampled_seq = source.lost, source.next_seq or 0
            else:
                # A recorded stream's next frame may be waiting behind others on its connection.
                source.quiet += elapsed / (MAX_RECORDED_SILENCE if source.recorded and not is_calm else 1)
            if source.mode:
                reduced[source] = load
                source.size = 0  # so that a shed source's next message is looked into, for its `seq`
            if source.mode != SHED:
                served += load
        self.lag = (longest_run if any_live else 0.0) if is_calm else self._worst_lag
        self._worst_lag = self._tick_full_time = 0.0
        self.is_shedding = bool(reduced)
        if reduced and now - self._shed_at > elapsed:
            room = max(self._capacity, served / max(busy, 0.01)) * (TARGET_BUSY - busy)
            is_probing = now - self._shed_at > PROBE_SECONDS and self.lag < MAX_LAG / 2
            _restore(reduced, max(room, PROBE_SHARE * served) if is_probing else room, is_probing, now)


def _thin(sources: Collection[Source]) -> bool:
    """Thin these sources. Returns whether that was a step: a trickle of newcomers must not put off the next."""
    unthinned = [source for source in sources if source.mode == FULL]
    for source in unthinned:
        source.mode = THINNED
    is_step = len(unthinned) > len(sources) / 4
    if is_step:
        log.warning("overloaded: thinning live sources", extra={"count": len(unthinned)})
    return is_step


def _shed(loads: dict[Source, int], share: float) -> list[Source]:
    """Shed about this share of the load, and return the sources shed."""
    usual = median(loads.values())
    excess = sum(loads.values()) * min(max(share, LEAST_STEP), GREATEST_STEP)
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
                source.sampled_lost, source.sampled_seq = source.lost, source.next_seq or 0
            source.mode -= 1
