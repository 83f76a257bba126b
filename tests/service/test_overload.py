"""Real sockets, with an engine slowed to a known capacity so that the load does not depend on the machine."""

import threading
import time

import msgpack
import numpy as np
import pytest
import wire
from streamstyle.services.classifier import service as service_module
from streamstyle.services.classifier.overload import PROBE_SECONDS, Governor
from streamstyle.services.classifier.source import FULL, SET_ASIDE, THINNED, Source

from streamstyle import Engine

CAPACITY = 900  # people a second
FPS = 30


class SlowEngine(Engine):
    """Also notes each frame's true wait, since the tests stamp frames with this process's clock."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.owed = 0.0
        self.waits = {}
        self._push, self.push = self.push, self.timed_push

    def timed_push(self, source, frame):
        self._push(source, frame)
        if frame.joints:
            self.owed += len(frame.ids) / CAPACITY
            self.waits.setdefault(source, []).append(time.monotonic() - frame.t)

    def flush(self):
        time.sleep(self.owed)
        self.owed = 0.0
        return super().flush()


@pytest.fixture
def slow(threaded, monkeypatch):
    engine = SlowEngine()
    monkeypatch.setattr(service_module, "Engine", lambda *_, **__: engine)
    service = threaded()
    service.waits = engine.waits
    return service


@pytest.fixture
def stream(context, slow, walk):
    """Sends from a connection and a thread of its own; `speed` is seconds of stream in a second."""
    packed = walk.packed()

    def start(sources, seconds, people=1, speed=1, **fields):
        tracker = wire.Tracker(context, slow.frames, sndhwm=0).wait()
        fields = {"v": 1, "skeleton": wire.NAMES, "ids": list(range(people)), **fields}

        def send():
            began = time.monotonic()
            for seq in range(seconds * FPS * speed):
                time.sleep(max(0, began + seq / FPS / speed - time.monotonic()))
                joints = np.repeat(packed[seq % len(packed)][None], people, 0).tobytes()
                body = msgpack.packb({**fields, "t": began + seq / FPS, "seq": seq, "joints": joints})
                for source in sources:
                    tracker.socket.send_multipart([f"pose/{source}/".encode(), body])

        thread = threading.Thread(target=send)
        thread.start()
        thread.tracker = tracker  # collecting it would drop what it still has queued
        thread.frames = seconds * FPS * speed * len(sources)
        return thread

    return start


def settle(context, service, *streams):
    """The statuses while the streams ran, and the counts once everything has been read."""
    consumer = wire.Consumer(context, service.estimates, topics=())
    for thread in streams:
        thread.join(wire.TIMEOUT)
    counts = consumer.counts(sum(thread.frames for thread in streams))
    assert counts["taken"] + counts["skipped"] == sum(thread.frames for thread in streams)
    assert counts["lost"] == 0
    return consumer.bodies("status/"), counts


def names(count):
    return [f"cam{index}" for index in range(count)]


def test_within_capacity_nothing_is_skipped(context, slow, stream):
    _, counts = settle(context, slow, stream(names(15), 2))
    assert counts["skipped"] == 0


def test_at_twice_its_capacity_it_thins_and_stays_fresh(context, slow, stream):
    statuses, counts = settle(context, slow, stream(names(2 * CAPACITY // FPS), 3))
    assert counts["skipped"] > counts["taken"] / 2
    assert max(status["thinned"] for status in statuses) > CAPACITY // FPS
    assert 0.1 < max(status["lag"] for status in statuses) < 1
    assert max(map(max, slow.waits.values())) < 1


def test_far_over_capacity_it_sets_sources_aside_and_the_rest_still_get_estimates(context, slow, stream):
    consumer = wire.Consumer(context, slow.estimates)
    statuses, _ = settle(context, slow, stream(names(5 * CAPACITY // FPS), 5))
    assert 0 < max(status["set_aside"] for status in statuses) < 5 * CAPACITY // FPS - 20
    assert max(map(max, slow.waits.values())) < 1
    slow.finish()
    consumer.status(lambda status: status["uptime"] > 4 and status["sources"] == 0)
    assert len({each["source"] for each in consumer.bodies("estimate/") if each["probability"]}) >= 20


def test_a_flooding_connection_does_not_starve_another(context, slow, stream):
    flood = stream(["flood"], 3, people=60, speed=10)
    settle(context, slow, flood, stream(names(3), 3))
    for source in names(3):
        assert len(slow.waits[source]) > 2 * FPS and max(slow.waits[source]) < 1


def test_a_recorded_stream_is_slowed_and_never_cut_while_live_ones_go_on(context, slow, stream):
    recorded = stream(["archive"], 1, speed=80, recorded=True)
    _, counts = settle(context, slow, recorded, stream(names(3), 2))
    assert counts["skipped"] == 0 and len(slow.waits["archive"]) == recorded.frames
    assert max(max(slow.waits[source]) for source in names(3)) < 1


def strain(governor, sources, start, seconds, pace):
    """Full batches, in which each source's clock advances at its own pace."""
    for step in range(1, round(seconds / 0.11) + 1):
        now = start + 0.11 * step
        for source in sources:
            source.heard, source.load = now, source.load + (100_000 if source.recorded else 1000)
            source.t = (source.t or 0.0) + 0.11 * pace(source)
        governor.after_full_batch(sources, 0.11, now)
    return now


def test_a_slow_clock_beside_a_replay_is_not_overload():
    sources = [Source("archive", 0.0, recorded=True), Source("slow clock", 0.0), Source("fine", 0.0)]
    strain(Governor(0.0), sources, 0.0, 5, lambda source: 0.5 if source.name == "slow clock" else 1)
    assert [source.restraint for source in sources] == [FULL] * 3


def test_thinning_comes_first_the_newest_go_next_and_all_return():
    sources = [Source(str(index), admitted=index / 100) for index in range(20)]
    governor = Governor(0.0)
    now = strain(governor, sources, 0.0, 0.44, lambda _: 0.5)
    assert {source.restraint for source in sources} == {THINNED}
    now = strain(governor, sources, now, 0.11, lambda _: 0.8)
    restraints = [source.restraint for source in sources]
    assert restraints == sorted(restraints) and set(restraints) == {THINNED, SET_ASIDE}
    for second in range(1, int(PROBE_SECONDS)):
        for source in sources:
            source.load += 9000
        governor.tick(sources, 0.1, 0.001, now + second)
    assert {source.restraint for source in sources} == {FULL}


def test_a_slowed_recorded_source_is_not_silent_while_the_service_is_behind():
    waiting, dead = Source("waiting", 0.0, recorded=True), Source("dead", 0.0)
    governor = Governor(0.0)
    for second in range(1, 12):
        governor.after_full_batch([waiting, dead], 1.0, second)
        governor.tick([waiting, dead], 1.0, 1.0, second)
    assert waiting.quiet < 1 and dead.quiet == 11
