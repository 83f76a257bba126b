import errno
import os
import pty
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import wire
from cluster import nodes
from streamstyle.services.classifier import sender

import streamstyle
from streamstyle import Publisher, Subscriber
from streamstyle.formats.recording import read_recording
from streamstyle.limits import MAX_PART_BYTES
from streamstyle.messages import Estimate
from streamstyle.transport.subscriber import SourceFrame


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
    after = consumer.final("door")
    assert after["model"] != before and (final["track"], after["track"]) == ("1", "2")
    assert consumer.status()["models"][0]["measure"] == "homology"


def test_a_stalled_consumer_of_large_frames_is_dropped_and_a_healthy_one_gets_them_all(serve, join, context):
    def resident():
        return int(Path(f"/proc/{service.process.pid}/statm").read_text().split()[1]) * os.sysconf(
            "SC_PAGESIZE"
        )

    service = serve("--model", "walk-resection")
    tracker, healthy = join(service, ["frame/"])
    stalled = wire.Consumer(context, service.estimates, ["frame/"], rcvhwm=1)
    stalled.status()
    before, most = resident(), 0
    frame = {"v": 1, "skeleton": "wholebody133", "joints": bytes(133 * 12 * 128), "recorded": True}
    for seq in range(1500):  # 300 MB
        tracker.send("crowd", {**frame, "t": seq / 30, "seq": seq})
        assert healthy.until("frame/")["seq"] == seq
        healthy.seen.clear()
        most = max(most, resident())
    assert most - before < 100e6
    assert any("too far behind" in line["event"] for line in service.log)
    stalled.status(lambda status: status["frames"]["taken"] == 1500)  # it has reconnected


def test_a_recording_resumes_when_the_disk_has_room_again(threaded, join, walk, tmp_path, monkeypatch):
    def full(batch):
        raise OSError(errno.ENOSPC, "No space left on device")

    service = threaded(record=tmp_path / "day.rec")
    tracker, consumer = join(service)
    monkeypatch.setattr(service.recording, "write", full)
    tracker.walk("lost", walk)
    assert consumer.final("lost")["probability"]
    status = consumer.status()
    assert status["problems"] == ["recording has stopped: No space left on device"]
    monkeypatch.undo()
    consumer.status(lambda later: later["uptime"] > status["uptime"] + 1)
    tracker.walk("kept", walk)
    consumer.final("kept")
    assert consumer.status()["problems"] == []
    assert [source for source, _ in read_recording(tmp_path / "day.rec")] == ["kept"] * (len(walk.times) + 1)


def test_a_subscriber_gets_every_one_of_thousands_of_topics(threaded, join, walk):
    service = threaded()
    tracker, _ = join(service)
    sources = {f"cam{index}" for index in range(5000)}
    topics = [f"{kind}/{source}/" for source in sources for kind in ("estimate", "frame")]
    with Subscriber(service.estimates, topics) as subscriber:
        subscriber.wait(wire.TIMEOUT)
        for source in sources:
            tracker.walk(source, walk, stop=1, end=False, recorded=True)
        missing = {(kind, source) for source in sources for kind in (Estimate, SourceFrame)}
        deadline = time.monotonic() + wire.TIMEOUT
        while missing and time.monotonic() < deadline:
            message = subscriber.receive()
            missing.discard((type(message), getattr(message, "source", None)))
        assert not missing


def test_a_replay_feeds_every_service_named_and_other_commands_refuse_a_second(
    threaded, join, run, walk_files
):
    services = threaded(), threaded()
    consumers = [join(service)[1] for service in services]
    targets = [word for service in (*services, services[0]) for word in ("--to", service.frames)]
    assert run("replay", walk_files[0], *targets, "--speed", "max").returncode == 0
    first, second = (consumer.final("walk0") for consumer in consumers)
    assert first == second and first["probability"] and consumers[0].status()["problems"] == []
    result = run("status", "--from", services[0].estimates, "--from", services[1].estimates)
    assert result.returncode == 2 and "give one endpoint" in result.stderr


@pytest.mark.parametrize("how", ["terminal closed", "killed"])
def test_the_web_demo_leaves_nothing_running(stack, how):
    pytest.importorskip("aiohttp", reason="needs the monitor extra")
    terminal, screen = pty.openpty()
    command = [
        "setsid",
        "--ctty",
        sys.executable,
        "-P",
        "-m",
        "streamstyle.services",
        "demo",
        "--web",
        "--seconds",
        "2",
    ]
    demo = subprocess.Popen(command, stdin=screen, stdout=subprocess.PIPE, text=True)
    stack.enter_context(demo)
    stack.callback(nodes.kill_family, demo)
    os.close(screen)
    assert any(line.startswith("Monitor: ") for line in demo.stdout)
    everyone = nodes.family(demo.pid)
    assert len(everyone) == 3
    if how == "killed":
        demo.kill()
        demo.wait(wire.TIMEOUT)
    os.close(terminal)
    wire.eventually(lambda: not any(map(nodes.is_running, everyone)))
