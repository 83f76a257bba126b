"""One service with two workers on a real two-node Ray cluster, with keys, a recording and a binding tracker.

Ray is slow to start, so the tests share all this, and the destructive ones come last.
"""

import os
import shutil
import signal
import tempfile
import urllib.request
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import msgpack
import msgspec
import pytest
import wire
import zmq
from cluster import nodes
from cluster.nodes import slot_of
from streamstyle.services import children

from streamstyle.engine.engine import Engine
from streamstyle.formats.recording import read_recording
from streamstyle.messages import END, Frame
from streamstyle.model.file import load_model, save_model
from streamstyle.transport.keys import ClientKeys, write_keys

BINDING_TRACKERS = ("tcp://127.0.0.1:7001", "tcp://127.0.0.1:7002")


def named(stem, slot):
    return next(name for n in count() if slot_of(f"pose/{(name := f'{stem}{n}')}/".encode(), 2) == slot)


def plain(estimates):
    return msgpack.unpackb(msgspec.msgpack.encode(estimates))


def by_track(estimates):
    """Without the repeats that a joining consumer causes."""
    unique = {}
    for estimate in estimates:
        unique.setdefault((estimate["source"], estimate["track"], estimate["seq"]), estimate)
    return unique


@cache
def saved_model():
    """The site's model. Saving one in a newer format changes its hash."""
    with tempfile.TemporaryDirectory() as folder:
        save_model(load_model("walk-resection"), f"{folder}/site.model")
        return load_model(f"{folder}/site.model")


def alone(source, clip):
    engine = Engine(saved_model())
    for t, joints in zip(clip.times, clip.joints, strict=True):
        engine.push(source, Frame.of(t, joints, wire.NAMES))
    engine.push(source, END)
    return plain(engine.flush())


@pytest.fixture(scope="module")
def site(isolated):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray"))  # sockets need a short path
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name, value in nodes.environment(folder).items():
            patch.setenv(name, value)
        site = SimpleNamespace(nodes={}, log=[], model=f"{folder}/site.model", recording=f"{folder}/all.rec")
        for host in nodes.HOSTS:
            node = site.nodes[host] = nodes.Node(host, folder, is_head=not site.nodes)
            stack.callback(node.kill)
            node.wait()
        (public, secret), (allowed, client) = (
            write_keys(Path(folder, name)) for name in ("service", "client")
        )
        keys = ClientKeys.load(client, public)
        site.keys = {
            "curve_publickey": keys.public,
            "curve_secretkey": keys.secret,
            "curve_serverkey": keys.server,
        }
        save_model(load_model("walk-resection"), site.model)
        site.service = stack.enter_context(
            children.service_child(
                *("--workers", 2, "--ray", nodes.HEAD, "--model", site.model, "--record", site.recording),
                *("--key", secret, "--allow", allowed, "--metrics", 9100, "--silence", 600),
                *(word for tracker in BINDING_TRACKERS for word in ("--connect", tracker)),
                on_event=site.log.append,
            )
        )
        context = zmq.Context()
        stack.callback(context.destroy, 0)
        site.witness = wire.Consumer(context, site.service.estimates, rcvhwm=0, **site.keys)
        site.witness.status()
        yield site


@pytest.fixture
def tracker(site, context):
    return wire.Tracker(context, site.service.frames, **site.keys).wait()


@pytest.fixture
def listen(site, context):
    def listen(*topics):
        consumer = wire.Consumer(context, site.service.estimates, topics, rcvhwm=0, **site.keys)
        consumer.welcome = consumer.status()
        return consumer

    return listen


def all_answer(status):
    return not status["problems"] and all(worker["answering"] for worker in status["workers"])


def test_ray_spreads_the_workers_over_both_nodes(site, listen):
    status = listen().welcome
    assert {worker["node"] for worker in status["workers"]} == set(site.nodes)
    assert {os.getpriority(os.PRIO_PROCESS, worker["pid"]) for worker in status["workers"]} == {os.nice(0)}
    assert all_answer(status) and [model["name"] for model in status["models"]] == ["walk-resection"]


def test_the_estimates_equal_one_processs_and_every_message_is_counted(tracker, listen, walks):
    consumer = listen("estimate/")
    before = consumer.welcome["frames"]
    clips = {f"cam{index}": walks[index % 3] for index in range(8)}
    assert {slot_of(f"pose/{source}/".encode(), 2) for source in clips} == {0, 1}
    tracker.socket.send_multipart([b"pose/cam0/", b"\xc1"])
    tracker.socket.send_multipart([b"pose/cam0/", b"\x80", b"\x80"])
    for source, clip in clips.items():
        tracker.walk(source, clip, recorded=True)
    frames = sum(len(clip.times) for clip in clips.values())
    counts = consumer.counts(before["taken"] + before["ends"] + frames + 8 + 2)
    assert counts == {
        **before,
        "taken": before["taken"] + frames,
        "ends": before["ends"] + 8,
        "rejected": {"msgpack": 1, "parts": 1},
    }
    for source, clip in clips.items():
        assert consumer.bodies(f"estimate/{source}/") == alone(source, clip)
    assert consumer.bodies("estimate/")[-1]["probability"]
    status = consumer.bodies("status/")[-1]
    assert status["estimates"] - consumer.welcome["estimates"] == len(consumer.bodies("estimate/"))
    with urllib.request.urlopen("http://127.0.0.1:9100/metrics", timeout=30) as page:
        assert f"streamstyle_frames_taken_total {float(counts['taken'])}" in page.read().decode()


def test_a_workers_log_comes_out_of_the_front(site, tracker):
    tracker.send("faulty", {"v": 1, "t": "noon"})
    line = wire.eventually(lambda: next((line for line in site.log if line.get("source") == "faulty"), None))
    assert line["event"] == "rejected a message" and line["worker"] == slot_of(b"pose/faulty/", 2)
    assert set(line) == {"time", "level", "event", "source", "reason", "cause", "worker"}


def test_binding_trackers_are_dealt_out_and_bypass_the_router(site, context, listen, walk):
    consumer = listen("estimate/")
    # Each has a name that the router would give to the other worker.
    sources = [named("direct", 1), named("direct", 0)]
    for slot, (endpoint, source) in enumerate(zip(BINDING_TRACKERS, sources, strict=True)):
        direct = wire.Tracker(context, endpoint, bind=True, **site.keys).wait()
        direct.walk(source, walk, end=False, recorded=True)
        status = consumer.status(lambda status: status["sources"] == 1)
        assert [worker["sources"] for worker in status["workers"]] == [1 - slot, slot]
        direct.send(source, {"v": 1, "end": True})
        consumer.final(source)
        assert consumer.bodies(f"estimate/{source}/") == alone(source, walk)
        consumer.status(lambda status: status["sources"] == 0)


def test_two_trackers_with_one_name_are_kept_apart_behind_the_router(site, context, tracker, listen, walks):
    consumer = listen("estimate/")
    other = wire.Tracker(context, site.service.frames, **site.keys).wait()
    tracker.walk("twin", walks[0], stop=100, end=False, recorded=True)
    consumer.until("estimate/twin/")
    other.walk("twin", walks[1], recorded=True)
    consumer.final("twin~2")
    tracker.walk("twin", walks[0], start=100, recorded=True)
    consumer.final("twin")
    assert consumer.bodies("estimate/twin/") == alone("twin", walks[0])
    assert consumer.bodies("estimate/twin~2/") == alone("twin~2", walks[1])
    assert "two trackers" in consumer.status()["problems"][0]
    consumer.status(all_answer)


def test_a_late_consumer_gets_current_estimates_frames_and_details(tracker, listen, walk):
    sources = [named("late", 0), named("late", 1)]
    early = listen("")
    for source in sources:
        tracker.walk(source, walk, stop=120, end=False, recorded=True)
    early.status(lambda status: status["frames"]["taken"] == early.welcome["frames"]["taken"] + 240)
    assert not early.bodies("frame/") and not early.bodies("detail/")
    late = listen("estimate/", f"frame/{sources[0]}/", f"detail/{sources[1]}/")
    current = [late.until("estimate/") for _ in sources]
    assert {each["source"]: each for each in current} == {
        source: early.bodies(f"estimate/{source}/")[-1] for source in sources
    }
    for source in sources:
        tracker.walk(source, walk, start=120, end=False, recorded=True)
    late.until("detail/")  # a track that closes in the same batch has none
    for source in sources:
        tracker.send(source, {"v": 1, "end": True})
    late.status(lambda status: status["frames"]["ends"] == late.welcome["frames"]["ends"] + 2)
    assert [frame.get("seq") for frame in late.bodies("frame/")] == [*range(120, len(walk.times)), None]
    assert {detail["source"] for detail in late.bodies("detail/")} == {sources[1]}


def test_a_stalled_worker_holds_its_recorded_stream_and_stalls_no_other(tracker, listen, walk):
    consumer = listen("estimate/")
    stalled, live = named("stalled", 0), named("live", 1)
    pid, before = consumer.welcome["workers"][0]["pid"], consumer.welcome["frames"]
    os.kill(pid, signal.SIGSTOP)
    try:
        for _ in range(25):  # more than the hop's queues hold
            tracker.walk(stalled, walk, recorded=True)
        tracker.walk(live, walk)
        consumer.final(live)
        assert consumer.bodies("estimate/") == alone(live, walk)
        consumer.status(lambda status: status["problems"] == ["worker 0 is not answering"])
    finally:
        os.kill(pid, signal.SIGCONT)
    status = consumer.status(lambda status: status["frames"]["ends"] == before["ends"] + 26)
    assert status["frames"]["taken"] == before["taken"] + 26 * len(walk.times) and all_answer(status)


def test_sighup_changes_every_workers_model_unless_the_file_is_bad(site, listen):
    def reloads():
        return [line for line in site.log if line["event"].startswith("reload")]

    consumer = listen()
    original = consumer.welcome["models"]
    save_model(replace(load_model("walk-resection"), name="second"), site.model)
    site.service.process.send_signal(signal.SIGHUP)
    wire.eventually(lambda: len(reloads()) == 2)
    assert {line["worker"] for line in reloads() if line["model"].startswith("second@")} == {0, 1}
    consumer.status(lambda status: status["models"][0]["name"] == "second")
    save_model(load_model("walk-resection"), site.model)
    site.service.process.send_signal(signal.SIGHUP)
    wire.eventually(lambda: len(reloads()) == 4)
    # It stays bad, so the workers that are restarted below cannot be reading it.
    shutil.copy(__file__, site.model)
    site.service.process.send_signal(signal.SIGHUP)
    wire.eventually(lambda: len(reloads()) == 5)
    assert reloads()[-1]["level"] == "error" and listen().welcome["models"] == original


@pytest.mark.parametrize("victim", ["node", "actor"])
def test_after_a_kill_its_sources_resume_as_new_tracks_and_others_carry_on(
    site, tracker, listen, walk, victim
):
    consumer = listen("estimate/")
    host = nodes.HOSTS[victim == "node"]  # the head must outlive the test
    worker = next(worker for worker in consumer.welcome["workers"] if worker["node"] == host)
    slot = worker["slot"]
    hit, spared = named(victim, slot), named(victim, 1 - slot)
    tracker.walk(hit, walk, stop=1)  # a closed track, whose name must not come back either
    earlier = consumer.final(hit)["track"]
    consumer.welcome = listen().welcome
    for source in (hit, spared):
        tracker.walk(source, walk, stop=60, end=False, recorded=True)
    before = consumer.status(
        lambda status: status["frames"]["taken"] == consumer.welcome["frames"]["taken"] + 120
    )
    os.kill(worker["pid"], signal.SIGKILL) if victim == "actor" else site.nodes[worker["node"]].kill()
    closed = consumer.final(hit)
    last = consumer.bodies(f"estimate/{hit}/")[-2]
    assert closed == {**last, "seq": last["seq"] + 1, "final": True}

    for source in (hit, spared):
        tracker.walk(source, walk, start=60, recorded=True)
    consumer.final(spared)
    assert consumer.bodies(f"estimate/{spared}/") == alone(spared, walk)
    wire.eventually(lambda: all_answer(consumer.status()), 120)
    after = consumer.status(lambda status: status["frames"]["ends"] == before["frames"]["ends"] + 2)
    resumed = [
        each
        for each in consumer.bodies(f"estimate/{hit}/")
        if each["track"] not in (earlier, closed["track"])
    ]
    assert resumed[0]["t"] == walk.times[60] and resumed[-1]["final"] and resumed[-1]["probability"]
    assert after["frames"]["taken"] == before["frames"]["taken"] + 2 * (len(walk.times) - 60)
    assert after["instance"] == before["instance"] and after["frames"]["lost"] == before["frames"]["lost"]
    assert after["workers"][slot]["restarts"] == worker["restarts"] + 1
    assert after["workers"][1 - slot]["pid"] == before["workers"][1 - slot]["pid"]


def test_sigterm_publishes_final_estimates_and_the_recording_replays_them_all(site, tracker, listen, walk):
    consumer = listen("estimate/")
    sources = [named("last", 0), named("last", 1)]
    for source in sources:
        tracker.walk(source, walk, end=False, recorded=True)
    taken = consumer.welcome["frames"]["taken"] + 2 * len(walk.times)
    pids = [
        worker["pid"]
        for worker in consumer.status(lambda status: status["frames"]["taken"] == taken)["workers"]
    ]
    site.service.process.terminate()
    assert consumer.status(lambda status: status["tracks"] == 0)["problems"] == []
    for source in sources:
        assert consumer.bodies(f"estimate/{source}/") == alone(source, walk)
    assert site.service.process.wait(30) == 0
    wire.eventually(lambda: not any(map(nodes.is_running, pids)))

    site.witness.status(lambda status: status["frames"]["taken"] == taken and status["tracks"] == 0)
    engine, frames = Engine(saved_model()), list(read_recording(site.recording))
    for source, frame in frames:
        engine.push(source, frame)
    assert sum(frame.joints is not None for _, frame in frames) == taken

    def finals(estimates):
        return sorted(
            (each["source"], each["track"], each["repetitions"]) for each in estimates if each["final"]
        )

    replayed, served = plain(engine.flush()), site.witness.bodies("estimate/")
    assert finals(replayed) == finals(served)
    unharmed = [each for each in replayed if each["source"].startswith(("cam", "direct", "stalled", "last"))]
    assert by_track(unharmed).items() <= by_track(served).items() and len(unharmed) > 1000
