"""The service's real loop and engine under overload, on a simulated clock and simulated connections.

Time passes only while a message is read, a person is processed, or the service waits. So the capacity is
known, and the results are the same on any machine.
"""

import math
from collections import defaultdict, deque

import msgpack
import pytest
import wire
from streamstyle.services.children import ANY_PORT
from streamstyle.services.classifier import lifecycle
from streamstyle.services.classifier import service as service_module
from streamstyle.services.classifier.receiver import MAX_READ
from streamstyle.services.classifier.service import Service
from streamstyle.services.classifier.settings import Settings
from streamstyle.services.classifier.shedding import LoadShedder
from streamstyle.services.classifier.sources import FULL, SHED, THINNED, Source

FPS = 30
CAPACITY = 30  # cameras with one person in view
READ_SHARE = 0.05  # of such a frame's cost, which skipping it does not save
SAMPLE_SHARE = 0.7  # of the rest, which goes by stream time, so that thinning does not save it


class Connection:
    """Cameras that share a socket, spread evenly over each frame's interval."""

    def __init__(self, walk, names, people=1, speed=1, queue=math.inf, clock=lambda t: t, **fields):
        self.names, self.queue, self.clock = names, queue, clock
        self.rate = len(names) * FPS * speed
        self.joints = [pose.tobytes() * people for pose in walk.packed()]
        self.fields = {"v": 1, "skeleton": wire.NAMES, "ids": list(range(people)), **fields}
        self.next = 0

    def take(self, now):
        """The oldest message that has been sent and not dropped, as (topic, body, when it was sent)."""
        sent = int(now * self.rate)
        self.next = max(self.next, sent - self.queue)
        if self.next >= sent:
            return None
        seq, source = divmod(self.next, len(self.names))
        self.next += 1
        frame = {"t": self.clock(seq / FPS), "seq": seq, "joints": self.joints[seq % len(self.joints)]}
        return (
            f"pose/{self.names[source]}/".encode(),
            msgpack.packb(self.fields | frame),
            self.next / self.rate,
        )


class Site(Service):
    def __init__(self, connections, monkeypatch):
        self.now, self.cost = 0.0, 1 / (CAPACITY * FPS)
        self.connections = deque(connections)
        self.statuses, self.estimates = [], []
        self.worst_wait, self.taken = defaultdict(float), defaultdict(int)
        for module in (lifecycle, service_module):
            monkeypatch.setattr(module, "monotonic", lambda: self.now)
        monkeypatch.setattr(service_module, "sleep", self.spend)
        super().__init__(Settings(None, ANY_PORT, models=("walk-resection",)))
        self.receiver.read = self.read
        self.sender.send_status, self.sender.send_estimates = self.statuses.append, self.estimates.extend

    def spend(self, seconds):
        self.now += seconds

    def load(self):
        engine = super().load()
        push, newest = engine.push, {}

        def push_slowly(source, frame):
            push(source, frame)
            if frame.joints:
                step, newest[source] = frame.t - newest.get(source, math.inf), frame.t
                frames = 1 + SAMPLE_SHARE * (round(step * FPS) - 1 if 0 < step < 0.2 else 0)
                self.spend(len(frame.ids) * frames * self.cost * (1 - READ_SHARE))
                self.taken[source] += 1

        engine.push = push_slowly
        return engine

    def read(self, limit):
        """Serves the connections in turn, as ZeroMQ does."""
        topics, bodies, empty = [], [], 0
        while len(topics) < min(limit, MAX_READ) and empty < len(self.connections):
            self.connections.rotate()
            message = self.connections[0].take(self.now)
            empty = 0 if message else empty + 1
            if message:
                topic, body, sent = message
                topics.append(topic)
                bodies.append(body)
                source = topic[5:-1].decode()
                self.worst_wait[source] = max(self.worst_wait[source], self.now - sent)
        self.spend(len(topics) * self.cost * READ_SHARE)
        self.receiver.is_drained = bool(empty)
        return topics, bodies

    def wait(self, sockets, seconds):
        pause = 0.001 if seconds else 0.0
        self.spend(pause)
        self.idle += pause
        return []

    def serve(self, seconds):
        """Returns each source's mode at the end."""
        stop = self.now + seconds
        while self.now < stop:
            self.turn()
        return [source.mode for source in self._open]

    def cut(self):
        return {int(each.source) for each in self.estimates if each.final}

    def labelled(self):
        return {each.source for each in self.estimates if each.label}


@pytest.fixture
def site(stack, monkeypatch):
    def start(*connections):
        site = Site(connections, monkeypatch)
        stack.enter_context(site.resources)
        return site

    return start


def cameras(walk, load, **options):
    return Connection(walk, [str(index) for index in range(round(load * CAPACITY))], **options)


def test_within_capacity_nothing_is_skipped(site, walk):
    service = site(cameras(walk, 0.8))
    assert set(service.serve(5)) == {FULL} and service.status.frames.skipped == 0


def test_where_thinning_is_enough_no_track_is_cut_and_frames_stay_fresh(site, walk):
    connection = cameras(walk, 1.1)
    service = site(connection)
    assert THINNED in service.serve(2)
    service.serve(15)
    assert not service.cut() and max(service.worst_wait.values()) < 0.5
    assert 0.1 < max(status.lag for status in service.statuses) < 0.5
    frames = service.describe().frames
    assert frames.taken + frames.skipped == connection.next and frames.skipped > 0
    assert frames.lost == 0


@pytest.mark.parametrize(("load", "queue"), [(2, math.inf), (2, 250), (4, math.inf)])
def test_beyond_that_the_newest_are_shed_and_nearly_as_many_get_labels_as_at_capacity(
    site, walk, load, queue
):
    service = site(cameras(walk, load, queue=queue))
    modes = service.serve(7.5)
    assert service.describe().set_aside == modes.count(SHED) > 0
    assert max(service.worst_wait.values()) < 1
    assert len(service.labelled()) >= 0.8 * CAPACITY
    assert min(service.cut()) >= 0.8 * CAPACITY


def test_shedding_is_a_problem_and_a_shed_tracks_last_estimate_says_so(site, walk):
    service = site(cameras(walk, 6))
    service.serve(3)
    (problem,) = service.status.problems
    assert problem.startswith(f"overloaded: {service.status.set_aside} sources are shed")
    assert {(each.shed, each.reason) for each in service.estimates if each.final} == {(True, "overloaded")}
    assert not any(each.shed for each in service.estimates if not each.final)
    service.cost /= 20
    service.serve(8)
    service.finish()
    assert service.status.problems == () and not service.estimates[-1].shed


def test_everything_returns_when_there_is_room(site, walk):
    service = site(cameras(walk, 6))
    assert SHED in service.serve(5)
    service.cost /= 20
    assert set(service.serve(6)) == {FULL}


def test_losses_show_overload_where_short_queues_hide_the_lag(site, walk):
    service = site(cameras(walk, 2, queue=100))
    service.serve(3)
    lost = service.describe().frames.lost
    service.serve(5)
    assert service.status.set_aside and service.status.frames.lost - lost < 0.1 * lost


def test_a_flooding_connection_does_not_starve_another(site, walk):
    service = site(Connection(walk, ["flood"], people=60, speed=10), cameras(walk, 0.1))
    service.serve(3)
    for source in "012":
        assert service.taken[source] > 2 * FPS and service.worst_wait[source] < 1


def test_a_recorded_stream_is_slowed_and_never_cut_while_live_ones_go_on(site, walk):
    archive = Connection(walk, ["archive"], speed=80, recorded=True)
    service = site(archive, cameras(walk, 0.1))
    service.serve(3)
    assert service.status.frames.skipped == 0 and service.taken["archive"] == archive.next
    assert service.worst_wait["archive"] > 1 and max(service.worst_wait[source] for source in "012") < 0.1


@pytest.mark.parametrize("clock", [lambda t: t / 2, lambda t: t % 2, lambda t: 5.0, lambda t: t * 1000])
def test_bad_clocks_are_not_overload(site, walk, clock):
    service = site(cameras(walk, 0.7, clock=clock))
    assert set(service.serve(5)) == {FULL} and service.status.lag < 0.1


def test_a_slow_clock_beside_a_replay_is_not_overload():
    archive, slow = Source("archive", 0.0, recorded=True), Source("slow", 0.0)
    shedder = LoadShedder(0.0)
    for step in range(1, 50):
        archive.load, slow.load = 100_000 * step, 1000 * step
        slow.heard, slow.t = 0.11 * step, 0.05 * step
        shedder.after_full_batch([archive, slow], 0.11, slow.heard)
    assert archive.mode == slow.mode == FULL


def test_a_slowed_recorded_source_is_not_silent_while_the_service_is_behind():
    waiting, dead = Source("waiting", 0.0, recorded=True), Source("dead", 0.0)
    shedder = LoadShedder(0.0)
    for second in range(1, 12):
        shedder.after_full_batch([waiting, dead], 1.0, second)
        shedder.tick([waiting, dead], 1.0, 1.0, second)
    assert waiting.quiet < 1 and dead.quiet == 11
