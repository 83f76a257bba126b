"""What holds for every set of models, whatever comes in."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from motions import finals, frames_of, stream, walker

from streamstyle import Engine, Frame, InputError
from streamstyle.limits import MAX_PEOPLE, MAX_SOURCE_TRACKS
from streamstyle.messages import END
from streamstyle.pose.joints import JOINT_NAMES

EVERY_KIND = pytest.mark.parametrize(
    "models", [None, ["walk-homology", "kick-homology"]], ids=["default", "homology"]
)
WALK = walker(seconds=5)
POSE = WALK.joints[0]


@EVERY_KIND
@pytest.mark.parametrize("seed", range(3))
def test_neither_batches_nor_other_sources_change_a_result(models, seed):
    rng = np.random.default_rng(seed)
    sources = {
        f"s{n}": frames_of(walker(seed=n, seconds=3 + n), ids=[n] if n % 2 else None) for n in range(4)
    }
    expected = {name: stream(Engine(models), frames, name) for name, frames in sources.items()}
    waiting, engine, found = {name: [*frames, END] for name, frames in sources.items()}, Engine(models), []
    while waiting:
        name = rng.choice(sorted(waiting)).item()
        engine.push(name, waiting[name].pop(0))
        if not waiting[name]:
            del waiting[name]
        if rng.random() < 0.02:
            found += engine.flush()
    found += engine.flush()
    assert {name: [e for e in found if e.source == name] for name in sources} == expected


@EVERY_KIND
def test_a_clip_nested_lists_and_binary_frames_agree(models):
    expected = finals(stream(Engine(models), frames_of(WALK), "clip"))
    nested = [
        Frame(1, float(t), JOINT_NAMES, [pose.tolist()])
        for t, pose in zip(WALK.times, WALK.joints, strict=True)
    ]
    assert Engine(models).classify(WALK) == expected
    assert finals(stream(Engine(models), nested, "clip")) == expected


@pytest.mark.parametrize(
    "missing", [None, [None, None], [0, 0, 0.4], [math.nan, 5], [5, 5, 0], [5, 5, None], [1e300, 1]]
)
def test_every_way_to_say_missing_is_the_same(missing):
    def run(head):
        poses = ([head, *pose[1:].tolist()] for pose in WALK.joints)
        return stream(
            Engine(), [Frame(1, float(t), JOINT_NAMES, [p]) for t, p in zip(WALK.times, poses, strict=True)]
        )

    assert run(missing) == run([math.nan] * 3)


@EVERY_KIND
def test_nothing_of_a_person_is_left_when_their_track_closes(models):
    engine = Engine(models)
    assert finals(stream(engine, frames_of(WALK, ids=["secret"])))[0].probability
    evidence = [scorer.evidence._totals for scorer in engine._estimator._scorers]
    arrays = (
        engine._pool.tracks,
        engine._pool.progress,
        engine._outputs.repetitions,
        engine._outputs.reports,
    )
    assert not any(array.view(np.uint8).any() for array in (*arrays, *evidence))
    parts = (engine, engine._buffer, engine._estimator, engine._estimator.names)
    assert "secret" not in repr([vars(part) for part in parts])
    assert (engine.track_count, engine.source_count) == (0, 0)


def test_memory_does_not_grow_with_the_stream_and_a_track_is_small():
    engine = Engine()
    engine.classify(WALK)
    before = [array.nbytes for array in (*engine._pool, *engine._outputs)]
    for _ in range(5):
        engine.classify(walker(seconds=300))
    assert [array.nbytes for array in (*engine._pool, *engine._outputs)] == before
    assert engine._pool.tracks[0].nbytes + engine._pool.progress[0].nbytes < 60 << 10


def test_looking_does_not_change_the_estimates():
    engine, found = Engine(), []
    for frame in frames_of(WALK, ids=[1]):
        found += engine.feed("cam", frame)
        detail, (current,) = engine.detail("cam", "1"), engine.current()
        assert (current.t, current.seq) == (frame.t, found[-1].seq)
    assert found + engine.close() == stream(Engine(), frames_of(WALK, ids=[1]))
    on_path = [row[phase] for row, phase in zip(detail.costs, detail.path, strict=True)]
    assert np.mean(on_path) < 0.7 * np.mean(detail.costs)
    assert engine.detail("cam", "1") is None


BAD = {
    "time": [Frame(1, t, JOINT_NAMES, b"") for t in (None, math.nan, math.inf, 1.8e15)],
    "skeleton": [Frame(1, 0.0, "coco99", POSE.tobytes()), Frame(1, 0.0, None, POSE.tobytes())],
    "joints": [
        Frame(1, 0.0, "coco17", bytes(13 * 12)),
        Frame(1, 0.0, "coco17", [[[1.0]] * 17]),
        Frame(1, 0.0, "coco17"),
    ],
    "ids": [Frame.of(0, POSE, JOINT_NAMES, ids=[1, 2]), Frame.of(0, [POSE] * 2, JOINT_NAMES, ids=[1, "1"])],
    "name": [Frame.of(0, POSE, JOINT_NAMES, ids=[name]) for name in ("a/b", "", "\x1b[0m", "x" * 129)],
    "size": [Frame.of(0, POSE, JOINT_NAMES, size=(0, math.nan))],
    "too_many_people": [Frame.of(0, [POSE] * (MAX_PEOPLE + 1), JOINT_NAMES)],
}


@pytest.mark.parametrize(
    ("reason", "bad"), [(reason, frame) for reason, frames in BAD.items() for frame in frames]
)
def test_a_bad_frame_is_refused_and_spoils_nothing(reason, bad):
    engine, frames = Engine(), frames_of(WALK)
    for frame in frames:
        engine.push("cam", frame)
        with pytest.raises(InputError) as refusal:
            engine.push("cam", bad)
    assert refusal.value.reason == reason
    assert engine.close() == stream(Engine(), frames)


def test_one_source_cannot_take_every_track():
    engine = Engine(["walk-resection"])
    for start in range(0, MAX_SOURCE_TRACKS + 200, 200):
        engine.push("cam", Frame.of(0, [POSE] * 200, JOINT_NAMES, ids=range(start, start + 200)))
    engine.push("other", Frame.of(0, POSE, JOINT_NAMES))
    assert len(finals(engine.close())) == MAX_SOURCE_TRACKS + 1
    assert engine.refused_people == 1400 - MAX_SOURCE_TRACKS


WILD = st.sampled_from([0.0, 1.0, -1.0, 1e-30, 1e-3, 999_999.0, 1e30, math.inf, -math.inf, math.nan])
EDITS = st.tuples(
    st.integers(0, 149), st.integers(1, 150), st.integers(0, 12), st.integers(1, 13), st.integers(0, 2), WILD
)


@EVERY_KIND
@given(
    st.lists(EDITS, max_size=6),
    st.lists(st.tuples(st.integers(0, 149), st.floats(-3, 3)), max_size=4),
    st.booleans(),
)
def test_wild_values_never_come_out(models, edits, jumps, keyed):
    values, times = WALK.packed(), WALK.times.copy()
    for frame, frames, joint, joints, axis, value in edits:
        values[frame : frame + frames, joint : joint + joints, axis] = value
    for frame, jump in jumps:
        times[frame:] += jump
    frames = [
        Frame.of(t, pose, JOINT_NAMES, ids=[1] if keyed else None)
        for t, pose in zip(times, values, strict=True)
    ]
    estimates = stream(Engine(models), frames)
    assert sorted(e.track for e in finals(estimates)) == sorted({e.track for e in estimates})
    for estimate in estimates:
        assert np.isfinite([estimate.t, *estimate.box]).all()
        assert (estimate.label is None) == (estimate.reason is not None) == (estimate.state != "decided")
        assert (estimate.probability is None) == (estimate.state in ("warming_up", "no_action"))
        for shares in (estimate.classifiers or {}).values():
            assert min(shares.values()) > 0
            assert sum(shares.values()) == pytest.approx(1)
