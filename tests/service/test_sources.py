"""Trackers that share a name, or whose clocks or joints are wrong."""

import math
import shutil

import msgpack
import numpy as np
import pytest
import wire
from hypothesis import given
from hypothesis import strategies as st
from streamstyle.services.classifier.decoder import Decoder
from streamstyle.services.classifier.receiver import Rejections
from streamstyle.services.classifier.sources import FAULT_SECONDS, MAX_FAULTS, Sources

from streamstyle import Engine, InputError, Publisher
from streamstyle.frames import check_float32


class Site:
    """A decoder and an engine on a simulated clock."""

    def __init__(self):
        self.now, self.closed = 0.0, {}
        self.sources = Sources(lambda connection: self.closed.get(connection, -math.inf))
        self.decoder = Decoder(Engine("walk-resection"), Rejections(), self.sources)

    def send(self, frame, connection=1, source="door"):
        self.now += 1 / 30
        key = f"pose/{source}/".encode() + b"\xff" + connection.to_bytes(4, "big")
        self.decoder.take([key], [msgpack.packb(frame)], self.now)

    def play(self, frames, **options):
        for frame in frames:
            self.send(frame, **options)
        return self

    def finals(self):
        self.decoder.close(list(self.sources.by_key.values()))
        return [estimate for estimate in self.decoder.engine.flush() if estimate.final]

    def problems(self):
        return self.sources.problems(self.now)


def frames(clip, times=None, **fields):
    times = clip.times if times is None else times
    return [wire.message(t, joints[None], **fields) for t, joints in zip(times, clip.joints, strict=True)]


def alone(clip):
    return Engine("walk-resection").classify(clip)[0].probability


@pytest.mark.parametrize("offset", [0.0, 0.01, 5000.0])
def test_two_trackers_with_one_name_are_kept_apart_whatever_their_clocks(walks, offset):
    site = Site()
    for first, second in zip(frames(walks[0]), frames(walks[1], walks[1].times + offset), strict=True):
        site.send(first, connection=1)
        site.send(second, connection=2)
    (problem,) = site.problems()
    assert "'door'" in problem and "two trackers" in problem and "'door~2'" in problem
    first, second = site.finals()
    assert (first.source, second.source) == ("door", "door~2")
    assert first.probability == pytest.approx(alone(walks[0]), abs=1e-4)
    assert second.probability == pytest.approx(alone(walks[1]), abs=1e-4)


def test_a_tracker_that_reconnects_carries_its_source_on(walk):
    site = Site().play(frames(walk)[:100])
    site.closed[1] = site.now = site.now + 0.1
    (final,) = site.play(frames(walk)[100:], connection=2).finals()
    assert (final.source, final.probability, site.problems()) == ("door", pytest.approx(alone(walk)), [])


def test_a_live_tracker_gets_its_name_back_from_a_connection_that_died_unseen(walk):
    site = Site().play(frames(walk)[:10]).play(frames(walk)[10:80], connection=2)
    site.decoder.close(site.sources.due_to_close(10, site.now))
    last = site.play(frames(walk)[80:], connection=2).finals()[-1]
    assert last.source == "door" and last.repetitions > 2


def test_two_replays_of_files_with_one_name_both_get_their_estimates(
    threaded, join, spawn, walk_files, walks, tmp_path
):
    service = threaded(models=("walk-resection",))
    _, consumer = join(service)
    for index in (0, 1):
        (tmp_path / str(index)).mkdir()
        file = shutil.copy(walk_files[index], tmp_path / str(index) / "walk.npz")
        spawn("replay", file, "--to", service.frames, "--loop", "--speed", 8)
    first, second = consumer.final("walk~2"), consumer.final("walk")
    found = sorted(each["probability"]["female"] for each in (first, second))
    assert found == pytest.approx(sorted(alone(clip)["female"] for clip in walks[:2]), abs=1e-4)
    assert any("two trackers" in problem for problem in consumer.status()["problems"])


def test_a_killed_replay_that_is_run_again_keeps_its_name(threaded, join, context, walk):
    service = threaded()
    first, consumer = join(service)
    second = wire.Tracker(context, service.frames).wait()  # so that it has another descriptor
    first.walk("door", walk, stop=50, end=False, recorded=True)
    consumer.counts(50)
    first.socket.close()
    uptime = consumer.status()["uptime"]
    consumer.status(lambda status: status["uptime"] > uptime + 0.5)
    second.walk("door", walk, recorded=True)
    consumer.until("estimate/door/", lambda estimate: estimate["final"] and estimate["probability"])
    assert consumer.status()["problems"] == []


def test_default_names_differ(threaded):
    service = threaded()
    with Publisher(endpoint=service.frames) as first, Publisher(endpoint=service.frames) as second:
        assert first.source != second.source


@pytest.mark.parametrize(
    ("clock", "cause"),
    [
        (lambda t: t * 1000, "not milliseconds"),
        (lambda t: t * 1e6, "not milliseconds"),
        (lambda t: (t + 1.8e9) * 1000, "not milliseconds"),
        (lambda t: t * 30, "not a frame count"),
        (lambda t: (t + 1.8e9).astype("f4"), "float32"),
        (lambda t: (t + 1.8e9 + 7) // 1, "whole seconds"),
        (lambda t: 0 * t + 12.5, "stands still"),
        (lambda t: 100 - t, "backwards"),
    ],
)
@pytest.mark.parametrize("ids", [{}, {"ids": [7]}])
def test_a_bad_clock_is_named_with_its_cause_until_it_is_mended(walk, clock, cause, ids):
    site = Site().play(frames(walk), source="good").play(frames(walk, clock(walk.times), **ids))
    (problem,) = site.problems()
    assert "'door'" in problem and cause in problem
    site.play(frames(walk, **ids)).now += FAULT_SECONDS - walk.times[-1]
    assert site.problems() == []


def test_clocks_that_are_only_unusual_are_not_faults(walk):
    site = Site().play(frames(walk, walk.times * 10), source="slow")
    site.play(frames(walk, walk.times % 3), source="restarting")
    site.play(({**frame, "joints": []} for frame in frames(walk, walk.times * 300)), source="resting")
    site.play(({**frame, "ids": [n]} for frame in frames(walk)[:5] for n in range(30)), source="one-by-one")
    assert site.sources.problems(0) == [] and not site.decoder.counts.rejected


@pytest.mark.parametrize("jump", [0.5, 3.0, 1e6, -0.5, -1e6])
def test_a_stray_stamp_is_dropped_and_splits_no_track(walk, jump):
    sent = [{**frame, "seq": seq} for seq, frame in enumerate(frames(walk))]
    sent[100]["t"] += jump
    site = Site().play(sent)
    (problem,), (final,) = site.problems(), site.finals()
    assert "'door'" in problem and "stray" in problem
    assert final.probability == pytest.approx(alone(walk), abs=0.02)
    counts = site.decoder.counts
    assert (counts.taken, counts.rejected, counts.lost) == (len(sent) - 1, {"time": 1}, 0)


@pytest.mark.parametrize("jump", [60.0, -60.0])
def test_a_real_jump_loses_no_frame(walk, jump):
    site = Site().play(frames(walk, walk.times + jump * (walk.times > 4)))
    assert len(site.finals()) == 2 and site.decoder.counts.taken == len(walk.times) and not site.problems()


def test_a_frame_that_jumps_is_taken_though_none_follows(threaded, join, walk):
    tracker, consumer = join(threaded())
    tracker.walk("door", walk, end=False)
    tracker.send("door", {"v": 1, "t": 60.0, "joints": []})
    assert consumer.until("estimate/", lambda estimate: estimate["final"])["probability"]
    assert consumer.status()["sources"] == 1


def test_the_status_lists_only_so_many_faults(walk):
    site = Site()
    for source in range(3 * MAX_FAULTS):
        site.send(wire.message(1.8e12, walk.joints[:1]), source=source)
    assert len(site.problems()) == MAX_FAULTS + 1 and "more sources" in site.problems()[-1]


def test_float64_joints_are_refused_and_named_by_the_status_command(threaded, join, run, walk):
    service = threaded()
    tracker, consumer = join(service)
    for t, pose in zip(walk.times, [0 * walk.packed()[0], *walk.packed()[1:]], strict=True):
        tracker.send(
            "browser", {"v": 1, "t": t, "skeleton": wire.NAMES, "joints": pose.astype("<f8").tobytes()}
        )
    assert consumer.counts(len(walk.times))["rejected"] == {"float64": len(walk.times) - 1}
    assert not consumer.bodies("estimate/")
    result = run("status", "--from", service.estimates)
    assert result.returncode == 1 and "'browser'" in result.stderr and "float64" in result.stderr


@given(
    seed=st.integers(0, 1000),
    scale=st.sampled_from([1.0, 1.5, 3.0, 640.0, 4000.0]),
    confidence=st.sampled_from([None, 1.0, 3.0, 100.0]),
    missing=st.sampled_from([0.0, math.nan]),
    rounding=st.sampled_from(["f4", "f8", "whole"]),
)
def test_float64_is_told_from_float32(seed, scale, confidence, missing, rounding):
    rng = np.random.default_rng(seed)
    joints = rng.uniform(0.05, 1, (rng.integers(1, 4), 17, 3)) * (scale, scale, confidence or 0)
    joints[..., 2] += confidence is None
    joints[rng.random(joints.shape[:2]) < 0.3] = missing
    joints = (
        joints.round()
        if rounding == "whole" and scale > 100
        else joints.astype(rounding.replace("whole", "f8"))
    )
    assert check_float32(joints.astype("<f4").tobytes())
    with pytest.raises(InputError, match="float64"):
        check_float32(joints.astype("<f8").tobytes())
