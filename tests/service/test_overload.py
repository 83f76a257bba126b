"""Real sockets, with an engine slowed to a known capacity so that the load does not depend on the machine."""

import threading
import time

import msgpack
import numpy as np
import pytest
import wire
from streamstyle.services.classifier import service as service_module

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
    packed, threads, is_over = walk.packed(), [], threading.Event()

    def start(sources, seconds, people=1, speed=1, **fields):
        tracker = wire.Tracker(context, slow.frames, sndhwm=0).wait()
        fields = {"v": 1, "skeleton": wire.NAMES, "ids": list(range(people)), **fields}

        def send():
            began = time.monotonic()
            for seq in range(seconds * FPS * speed):
                if is_over.wait(max(0, began + seq / FPS / speed - time.monotonic())):
                    return
                joints = np.repeat(packed[seq % len(packed)][None], people, 0).tobytes()
                body = msgpack.packb({**fields, "t": began + seq / FPS, "seq": seq, "joints": joints})
                for source in sources:
                    tracker.socket.send_multipart([f"pose/{source}/".encode(), body])

        thread = threading.Thread(target=send)
        thread.start()
        threads.append(thread)
        thread.tracker = tracker  # collecting it would drop what it still has queued
        thread.frames = seconds * FPS * speed * len(sources)
        return thread

    yield start
    # Closing a socket that another thread is sending on takes the whole process down.
    is_over.set()
    for thread in threads:
        thread.join(wire.TIMEOUT)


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
