import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import wire
from streamstyle.services.classifier import sender

import streamstyle
from streamstyle import Publisher, Subscriber
from streamstyle.limits import MAX_PART_BYTES
from streamstyle.messages import Estimate


def test_clients_started_first_find_the_service_and_its_successor(serve, stack, walk):
    frames, estimates = wire.free_endpoint(), wire.free_endpoint()
    subscriber = stack.enter_context(Subscriber(estimates))
    publisher = stack.enter_context(Publisher("door", frames, skeleton=wire.NAMES))

    def is_through(person):
        publisher.send(walk.joints[0], ids=[person])
        message = subscriber.receive(0.02)
        return isinstance(message, Estimate) and message.track == person

    instances = set()
    for person in ("first", "second"):
        for _ in range(50):
            publisher.send(walk.joints[0], ids=["stale"])
        service = serve("--frames", frames, "--estimates", estimates)
        wire.eventually(lambda person=person: is_through(person))
        assert subscriber.wait().tracks <= 1
        instances.add(subscriber.status.instance)
        service.process.kill()
        service.process.wait(wire.TIMEOUT)
        wire.eventually(lambda: not publisher.wait(0))
    assert len(instances) == 2


def test_a_replay_carries_on_when_its_service_is_killed_and_restarted(serve, spawn, context, walk_files):
    first = serve()
    consumer = wire.Consumer(context, first.estimates)
    consumer.status()
    replay = spawn("replay", *walk_files, "--to", first.frames, "--speed", 16)
    consumer.until("estimate/walk0/")
    first.process.kill()
    first.process.wait(wire.TIMEOUT)
    serve("--frames", first.frames, "--estimates", first.estimates)
    assert consumer.final("walk2")["repetitions"] > 3
    assert replay.wait(wire.TIMEOUT) == 0 and "went away" in replay.stderr.read()


def test_a_killed_tracker_is_closed_as_silent_and_can_return(threaded, join, spawn, walk_files):
    service = threaded(silence=1.0)
    _, consumer = join(service)
    replay = spawn("replay", walk_files[0], "--to", service.frames)
    consumer.until("estimate/walk0/")
    replay.kill()
    assert consumer.final("walk0")["repetitions"] < 3
    consumer.status(lambda status: status["sources"] == status["tracks"] == 0)
    spawn("replay", walk_files[0], "--to", service.frames, "--speed", "max")
    assert consumer.final("walk0")["repetitions"] > 3


def test_the_time_that_the_service_stalls_is_not_a_sources_silence(serve, join, walk):
    service = serve("--silence", 2.5)
    tracker, consumer = join(service)
    tracker.walk("door", walk, stop=100, end=False, recorded=True)
    consumer.counts(100)
    service.process.send_signal(signal.SIGSTOP)
    time.sleep(3)
    service.process.send_signal(signal.SIGCONT)
    consumer.status(lambda status: status["uptime"] > 3)
    tracker.walk("door", walk, start=100, recorded=True)
    assert consumer.final("door")["t"] > 7.5


def test_a_tracker_that_binds_is_redialled_after_an_oversize_part(threaded, context, walk):
    endpoint = wire.free_endpoint()
    service = threaded(connect=(endpoint,))
    consumer = wire.Consumer(context, service.estimates)
    consumer.status()
    tracker = wire.Tracker(context, endpoint, bind=True).wait()
    tracker.socket.send_multipart([b"pose/door/", bytes(MAX_PART_BYTES + 1)])
    tracker.wait().walk("door", walk)
    assert consumer.final("door")["probability"]


def test_a_publisher_can_bind(threaded, walk):
    with Publisher("door", "tcp://127.0.0.1:*", skeleton=wire.NAMES, bind=True) as publisher:
        service = threaded(connect=(publisher.endpoint,), frames=None)
        assert publisher.wait(wire.TIMEOUT)
        publisher.send(walk.joints[0])
    wire.eventually(lambda: service.status.frames.taken == service.status.frames.ends == 1)


def test_a_stalled_consumer_holds_up_nobody_and_knows_what_it_missed(threaded, join, walk, monkeypatch):
    monkeypatch.setattr(sender, "QUEUE", 5000)
    service = threaded(rate=30.0)
    tracker, healthy = join(service)
    with Subscriber(service.estimates) as stalled:
        stalled.wait()
        ids = list(range(20))
        for number in range(16):
            for t, joints in zip(walk.times[:200], walk.joints, strict=False):
                people = np.dstack([np.repeat(joints[None], len(ids), 0), np.ones((len(ids), 13))])
                frame = {"v": 1, "t": t, "skeleton": wire.NAMES, "joints": people.astype("<f4").tobytes()}
                tracker.send(f"hall{number}", {**frame, "ids": ids, "recorded": True})
            tracker.send(f"hall{number}", {"v": 1, "end": True})
            for _ in ids:
                healthy.final(f"hall{number}")
        sent = len(healthy.bodies("estimate/"))
        received = sum(1 for _ in stalled.estimates(1.5))
        assert service.status.estimates == sent
        assert received < sent and stalled.missed == sent - received


def test_a_late_consumer_gets_the_status_and_each_current_estimate(threaded, join, context, walk):
    service = threaded()
    tracker, early = join(service)
    for source in ("a", "b"):
        tracker.walk(source, walk, end=False)
    early.counts(2 * len(walk.times))
    late = wire.Consumer(context, service.estimates)
    late.until("estimate/", lambda _: len(late.bodies("estimate/")) == 2)
    for source in ("a", "b"):
        (current,) = late.bodies(f"estimate/{source}/")
        assert current["probability"] and current["seq"] == early.bodies(f"estimate/{source}/")[-1]["seq"]
    assert late.status()["tracks"] == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_closes_tracks_and_exits_even_with_a_stalled_consumer(serve, join, context, walk, number):
    service = serve("--metrics", 0)
    tracker, consumer = join(service)
    stalled = wire.Consumer(context, service.estimates, ["frame/"], rcvhwm=1, rcvbuf=1024)
    stalled.status()
    for index in range(50):
        tracker.walk(f"door{index}", walk, end=False)
    consumer.counts(50 * len(walk.times))
    service.process.send_signal(number)
    assert service.process.wait(wire.TIMEOUT) == 0  # the stalled consumer would be dropped only after 60 s
    for index in range(50):
        assert consumer.final(f"door{index}")["probability"]


def test_sighup_reloads_and_a_bad_file_leaves_the_old_model_serving(serve, join, walk, tmp_path):
    bundled = sorted(Path(streamstyle.__file__).parent.glob("**/bundled/*walk*"))
    old, new = (next(file for file in bundled if name in file.name) for name in ("resection", "homology"))
    path = tmp_path / "site.npz"
    shutil.copy(old, path)
    service = serve("--model", path)
    tracker, consumer = join(service)

    def reload(event):
        service.log.clear()
        service.process.send_signal(signal.SIGHUP)
        wire.eventually(lambda: any(line["event"].startswith(event) for line in service.log), timeout=300)

    tracker.walk("door", walk, stop=100, end=False)
    before = consumer.until("estimate/")["model"]
    reload("reloaded")  # the same model: tracks carry on
    path.write_bytes(b"half a model")
    reload("reload failed")
    tracker.walk("door", walk, start=100, end=False)
    consumer.counts(len(walk.times))
    shutil.copy(new, path)
    reload("reloaded")
    final = consumer.final("door")
    assert final["model"] == before and final["t"] > 7.5 and final["repetitions"] > 3
    tracker.walk("door", walk)
    assert consumer.final("door")["model"] != before
    assert consumer.status()["models"][0]["measure"] == "homology"
