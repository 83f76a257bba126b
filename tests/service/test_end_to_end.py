import json
import signal
import time

import msgspec
import numpy as np
import pytest
import wire

from streamstyle import Engine, Publisher, Subscriber
from streamstyle.formats.recording import read_recording
from streamstyle.messages import Detail
from streamstyle.transport.subscriber import SourceFrame


def classified(run, *files):
    result = run("classify", *files, "--json")
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_plain_client_gets_what_classify_gives(serve, join, run, walks, walk_files):
    tracker, consumer = join(serve())
    finals = []
    for file, clip in zip(walk_files, walks, strict=True):
        tracker.walk(file.stem, clip, recorded=True)
        finals.append(consumer.final(file.stem))
    assert all(final["probability"] and final["repetitions"] > 3 for final in finals)
    for served, offline in zip(finals, classified(run, *walk_files), strict=True):
        assert served.pop("probability") == pytest.approx(offline.pop("probability"), abs=1e-6)
        for key in ("source", "track", "state", "label", "repetitions", "model"):
            assert served[key] == offline[key]


def test_the_three_commands_started_together_on_a_real_walk(spawn, data):
    frames, estimates = wire.free_endpoint(), wire.free_endpoint()
    replay = spawn("replay", data / "kinect_gait" / "Person001_1.npz", "--to", frames, "--speed", 8)
    watch = spawn("watch", "--from", estimates)
    spawn("serve", "--frames", frames, "--estimates", estimates)
    last = next(line for line in watch.stdout if line.rstrip().endswith("final"))
    assert last.startswith("Person001_1/") and "male 0." in last
    assert replay.wait(wire.TIMEOUT) == 0
    watch.send_signal(signal.SIGINT)
    assert watch.wait(wire.TIMEOUT) == 0


def test_flat_out_replay_loses_nothing_to_a_service_that_stalls(serve, join, spawn, walk, walk_files):
    service = serve()
    _, consumer = join(service)
    copies = 300  # far more than the queues hold
    replay = spawn("replay", *[walk_files[0]] * copies, "--to", service.frames, "--speed", "max")
    consumer.until("estimate/")
    service.process.send_signal(signal.SIGSTOP)
    time.sleep(1)
    was_held_back = replay.poll() is None
    service.process.send_signal(signal.SIGCONT)
    counts = consumer.counts(copies * (len(walk.times) + 1))
    assert was_held_back and replay.wait(wire.TIMEOUT) == 0
    assert counts == {
        "taken": copies * len(walk.times),
        "rejected": {},
        "lost": 0,
        "skipped": 0,
        "ends": copies,
    }
    finals = [each for each in consumer.bodies("estimate/") if each["final"]]
    assert len({each["source"] for each in finals}) == copies
    assert len({str(each["probability"]) for each in finals}) == 1


def test_a_loop_ends_each_round_and_an_interrupt_ends_the_last(threaded, join, spawn, walk_files):
    service = threaded()
    _, consumer = join(service)
    replay = spawn("replay", walk_files[0], "--to", service.frames, "--speed", 40, "--loop")
    assert consumer.final("walk0")["probability"] == consumer.final("walk0")["probability"]
    consumer.until("estimate/")
    replay.send_signal(signal.SIGINT)
    assert replay.wait(wire.TIMEOUT) == 0
    wire.eventually(lambda: service.status.frames.ends >= 3 and service.status.sources == 0, timeout=5)


def test_watch_prints_each_estimate_as_json(threaded, join, spawn, walk):
    service = threaded()
    tracker, consumer = join(service)
    tracker.walk("door", walk, stop=30, end=False)
    tracker.walk("other", walk, stop=30, end=False)
    watch = spawn("watch", "--from", service.estimates, "--json", "--source", "door")
    lines = [json.loads(watch.stdout.readline())]
    tracker.walk("other", walk, start=30)
    tracker.walk("door", walk, start=30)
    while not lines[-1]["final"]:
        lines.append(json.loads(watch.stdout.readline()))
    assert lines[-1] == consumer.final("door")
    assert [line["seq"] for line in lines] == list(range(lines[0]["seq"], lines[-1]["seq"] + 1))


def test_the_python_clients(threaded, walk):
    service = threaded()
    with Subscriber(service.estimates) as estimates:
        estimates.wait()
        with Publisher("door", service.frames, skeleton=wire.NAMES, recorded=True) as publisher:
            for t, joints in zip(walk.times, walk.joints, strict=True):
                publisher.send(joints, t)
        final = next(estimate for estimate in estimates.estimates(wire.TIMEOUT) if estimate.final)
    assert final.probability == pytest.approx(Engine().classify(walk)[0].probability)
    assert estimates.missed == 0


def test_a_recording_replays_to_the_same_estimates(threaded, join, run, walks, tmp_path):
    path = tmp_path / "day.rec"
    service = threaded(record=path, silence=1.0)
    tracker, consumer = join(service)
    tracker.walk("falls silent", walks[2], stop=100, end=False)
    consumer.final("falls silent")
    tracker.walk("falls silent", walks[2], start=100)
    tracker.send("a", {"v": 1, "t": "bad"})
    for start in range(0, 240, 10):
        tracker.walk("a", walks[0], start, start + 10, end=False, ids=[4])
        tracker.walk("b", walks[1], start, start + 10, end=False)
    tracker.send("a", {"v": 1, "end": True})
    consumer.final("a")
    service.shut_down()
    consumer.final("b")

    again = threaded()
    _, second = join(again)
    assert run("replay", path, "--to", again.frames, "--speed", "max").returncode == 0
    second.final("b")
    for source in ("a", "b", "falls silent"):
        assert second.bodies(f"estimate/{source}/") == consumer.bodies(f"estimate/{source}/")


def test_a_recording_survives_a_kill_and_is_appended_to(serve, join, walk, tmp_path):
    path = tmp_path / "day.rec"
    for source in ("before", "after"):
        service = serve("--record", path)
        tracker, consumer = join(service)
        tracker.walk(source, walk, end=False)
        consumer.counts(len(walk.times))
        service.process.kill()
        service.process.wait(wire.TIMEOUT)
    times = [*walk.times.tolist(), None]
    assert [(source, frame.t) for source, frame in read_recording(path)] == [
        (source, t) for source in ("before", "after") for t in times
    ]


def test_a_full_disk_stops_the_recording_and_not_the_service(serve, join, run, walk, tmp_path):
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs prlimit")
    service = serve("--record", tmp_path / "day.rec")
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
    tracker, consumer = join(service)
    tracker.walk("door", walk)
    assert consumer.final("door")["probability"]
    health = run("status", "--from", service.estimates)
    assert health.returncode == 1 and "recording has stopped" in health.stderr
    assert 10 < len(list(read_recording(tmp_path / "day.rec"))) < len(walk.times)


def test_frames_and_details_flow_only_while_explicitly_subscribed(threaded, join, walk):
    service = threaded()
    tracker, everything = join(service, topics=("", "fra", "detail"))
    tracker.walk("door", walk)
    everything.final("door")
    assert {topic.split("/")[0] for topic, _ in everything.seen} == {"estimate", "status"}

    with Subscriber(service.estimates, ["frame/door/", "detail/door/7/"]) as monitor:
        monitor.wait()
        tracker.walk("hall", walk, ids=[7])
        tracker.walk("door", walk, ids=[7])
        messages = []
        while not (messages and isinstance(messages[-1], SourceFrame) and messages[-1].frame.end):
            messages.append(monitor.receive(wire.TIMEOUT))
            assert messages[-1] is not None
        tracker.walk("door", walk, ids=[7], end=False)
        detail = everything.until("detail/door/7/")
    frames = [each.frame for each in messages if isinstance(each, SourceFrame)][:-1]
    np.testing.assert_array_equal([frame.joints[0] for frame in frames], walk.joints)
    assert len(msgspec.convert(detail, Detail).costs) == len(detail["path"]) > 0
    assert not everything.bodies("frame/hall/") and not everything.bodies("detail/hall/")

    def is_quiet():
        everything.seen.clear()
        tracker.walk("door", walk, stop=5)
        everything.final("door")
        return not everything.bodies("frame/")

    wire.eventually(is_quiet)


def test_the_demo_ends_by_itself(run, tmp_path):
    result = run("demo", "--speed", 20, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "Simulated" in result.stdout and result.stdout.count("drawn as") == 4
    assert "no probability" not in result.stdout and not list(tmp_path.iterdir())
