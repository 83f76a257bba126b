"""The overload policy on a simulated clock, with the real reception and an engine that only costs time."""

import math

import msgpack
import pytest
from streamstyle.services.classifier.overload import Governor
from streamstyle.services.classifier.reception import Reception
from streamstyle.services.classifier.source import FULL, SET_ASIDE, THINNED, Source

SOURCES, FPS = 60, 30
SKIP_COST = 0.05  # of a frame that is taken


class Site:
    """One connection's cameras, at `factor` times the service's capacity."""

    def __init__(self, factor, queue=math.inf, clock=lambda source, t: t):
        self.cost, self.queue, self.clock = factor / (SOURCES * FPS), queue, clock
        self.now = self.idle = self.ticked = self.worst_wait = 0.0
        self.next = 0
        self.reception, self.governor = Reception(self), Governor(0.0)
        self.cut = set()

    def push(self, source, frame):
        if frame.end:
            self.cut.add(int(source))
        else:
            self.now += self.cost * (1 - SKIP_COST)

    def run(self, seconds):
        stop, sources = self.now + seconds, self.reception.sources.values()
        while self.now < stop:
            began, arrived = self.now, int(self.now * SOURCES * FPS)
            self.next = max(self.next, arrived - self.queue)
            while self.next < arrived and self.now < began + 0.01:
                seq, source = divmod(self.next, SOURCES)
                sent, self.next = self.next / (SOURCES * FPS), self.next + 1
                body = msgpack.packb({"v": 1, "t": self.clock(source, sent), "seq": seq})
                self.reception.take([b"pose/%d/" % source], [body], began)
                self.now += self.cost * SKIP_COST
                self.worst_wait = max(self.worst_wait, self.now - sent)
            if self.now >= began + 0.01:
                self.reception.end_tracks(self.governor.after_full_batch(sources, self.now - began, self.now))
            else:
                self.now, self.idle = self.now + 0.002, self.idle + 0.002
            if self.now >= self.ticked + 1:
                self.governor.tick(sources, 1 - self.idle / (self.now - self.ticked), 0.01, self.now)
                self.ticked, self.idle = self.now, 0.0
        return [source.restraint for source in sources]


def test_where_thinning_is_enough_no_track_is_ever_cut():
    site = Site(2)
    assert set(site.run(1)) == {THINNED}
    site.run(30)
    assert not site.cut and site.worst_wait < 0.5


@pytest.mark.parametrize("factor", [3, 6])
def test_beyond_that_the_newest_are_set_aside_and_the_rest_are_left_alone(factor):
    site = Site(factor)
    restraints = site.run(30)
    fitting = SOURCES * (1 / factor - SKIP_COST) / (0.4 * (1 - SKIP_COST))
    assert SET_ASIDE in restraints and site.worst_wait < 1
    assert SOURCES - restraints.count(SET_ASIDE) > 0.6 * fitting
    assert site.cut == set(range(min(site.cut), SOURCES)) and min(site.cut) > 0


def test_everything_returns_when_there_is_room():
    site = Site(6)
    site.run(5)
    site.cost /= 20
    assert set(site.run(6)) == {FULL}


def test_losses_show_overload_where_short_queues_hide_the_lag():
    site = Site(2, queue=100)
    site.run(2)
    lost = site.reception.counts.lost
    site.run(5)
    assert site.reception.counts.skipped and site.reception.counts.lost == lost > 0


@pytest.mark.parametrize("clock", [lambda t: t / 2, lambda t: t % 2, lambda t: 5.0, lambda t: t * 1000])
def test_bad_clocks_are_not_overload(clock):
    site = Site(0.7, clock=lambda _, t: clock(t))
    assert set(site.run(5)) == {FULL} and site.governor.lag < 0.1


def test_a_slow_clock_beside_a_replay_is_not_overload():
    archive, slow = Source("archive", 0.0, recorded=True), Source("slow", 0.0)
    governor = Governor(0.0)
    for step in range(1, 50):
        archive.load, slow.load = 100_000 * step, 1000 * step
        slow.heard, slow.t = 0.11 * step, 0.05 * step
        governor.after_full_batch([archive, slow], 0.11, slow.heard)
    assert archive.restraint == slow.restraint == FULL


def test_a_slowed_recorded_source_is_not_silent_while_the_service_is_behind():
    waiting, dead = Source("waiting", 0.0, recorded=True), Source("dead", 0.0)
    governor = Governor(0.0)
    for second in range(1, 12):
        governor.after_full_batch([waiting, dead], 1.0, second)
        governor.tick([waiting, dead], 1.0, 1.0, second)
    assert waiting.quiet < 1 and dead.quiet == 11
