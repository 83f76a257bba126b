import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from motions import finals, frames_of, joined, moved, stream, walker

from streamstyle import Engine, Frame
from streamstyle.engine.naming import REMEMBERED_NAMES, TrackNames
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_clip
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import JOINT_NAMES

WOMAN, MAN = walker("female"), walker("male", seed=1)


def crossing(clip, start, speed):
    return replace(
        clip, joints=clip.joints + np.outer(start + speed * clip.times, [1, 0]).astype("f4")[:, None]
    )


def together(clips, rng, ids=None, absent=0.0):
    frames = []
    for index in range(min(len(clip.times) for clip in clips)):
        order = [p for p in rng.permutation(len(clips)) if index == 0 or rng.random() >= absent]
        named = ids and [ids(index, person) for person in order]
        frames.append(Frame.of(index / 30, [clips[p].joints[index] for p in order], JOINT_NAMES, ids=named))
    return frames


def female(estimates):
    return sorted(estimate.probability["female"] for estimate in finals(estimates))


def alone(clips):
    return female(estimate for clip in clips for estimate in Engine().classify(clip))


def test_six_people_who_cross_without_ids_get_what_they_get_alone():
    clips = [
        crossing(
            walker(("female", "male")[p % 2], seed=p, azimuth=50 + 40 * p),
            260 * p - 650,
            (-1) ** (p > 2) * 130,
        )
        for p in range(6)
    ]
    assert female(stream(Engine(), together(clips, np.random.default_rng(0)))) == pytest.approx(
        alone(clips), abs=1e-6
    )
    gaps = stream(Engine(), together(clips, np.random.default_rng(1), absent=0.15))
    assert female(gaps) == pytest.approx(alone(clips), abs=0.06)


def test_six_real_people_without_ids_get_what_they_get_alone(data):
    files = sorted((data / "kinect_gait").glob("*_2.npz"))[:6]
    filmed = [film(read_clip(file), View(60 * index, 10)) for index, file in enumerate(files)]
    clips = [moved(Clip(c.times[:400], c.joints[:400]), (400 * index, 0)) for index, c in enumerate(filmed)]
    assert female(stream(Engine(), together(clips, np.random.default_rng(0)))) == pytest.approx(
        alone(clips), abs=1e-6
    )


@pytest.mark.parametrize("ids", [None, ["a"]])
@pytest.mark.parametrize(
    "change", [lambda joints: joints + np.float32([500, 0]), lambda joints: (joints - 700) * 1.6 + 700]
)
def test_another_person_gets_another_track(ids, change):
    second = Clip(MAN.times + 10, change(MAN.joints))
    found = finals(stream(Engine(), frames_of(joined(WOMAN, second), ids=ids)))
    names = ["a", "a~2"] if ids else ["1", "2"]
    assert [(estimate.track, estimate.label) for estimate in found] == list(
        zip(names, ["female", "male"], strict=True)
    )


def after_gap(first, second, gap, speed=0):
    """The first walk until 5 s, and the second from the end of the gap, both moving at this speed."""
    first, second = crossing(first, 0, speed), crossing(second, 0, speed)
    before, after = first.times < 5, second.times > 5 + gap
    return joined(
        Clip(first.times[before], first.joints[before]), Clip(second.times[after], second.joints[after])
    )


@pytest.mark.parametrize("ids", [None, ["a"]])
@pytest.mark.parametrize("gap", [0.5, 1.0, 1.5, 1.9])
def test_the_next_person_at_a_spot_starts_with_no_evidence(ids, gap):
    estimates = stream(Engine(), frames_of(after_gap(WOMAN, MAN, gap), ids=ids))
    woman, man = finals(estimates)
    his = [estimate for estimate in estimates if estimate.t > 5]
    assert woman.t < 5 and {estimate.track for estimate in his} == {man.track} != {woman.track}
    assert his[0].probability is None and "female" not in {estimate.label for estimate in his}


@pytest.mark.parametrize("ids", [None, ["a"]])
@pytest.mark.parametrize("speed", [0, 250])
@pytest.mark.parametrize("gap", [0.3, 1.0, 1.5])
def test_the_same_person_keeps_their_track_over_a_gap(ids, gap, speed):
    (estimate,) = finals(stream(Engine(), frames_of(after_gap(WOMAN, WOMAN, gap, speed), ids=ids)))
    assert estimate.label == "female"


def test_real_people_do_not_inherit_each_others_tracks(data):
    files = sorted((data / "kinect_gait").glob("*_2.npz"))[:17]
    clips = [film(read_clip(file), View(60, 10)) for file in files]
    for index, pair in enumerate(pairwise(clips)):
        clip = after_gap(*pair, 1.5)
        last = np.flatnonzero(clip.times < 5)[-1]
        clip.joints[last + 1 :] += np.nanmean(clip.joints[last] - clip.joints[last + 1], axis=0)
        estimates = stream(Engine(), frames_of(clip, ids=[1] if index % 2 else None))
        earned = {estimate.track for estimate in estimates if estimate.probability and estimate.t < 5}
        assert not any(estimate.track in earned for estimate in estimates if estimate.t > 5)


@pytest.mark.parametrize("noise", [0, 6])
@pytest.mark.parametrize("swapped_at", [146, 150, 152, 154, 999])
def test_ids_exchanged_where_people_overlap_blend_no_evidence(swapped_at, noise):
    rng = np.random.default_rng(swapped_at)
    clips = [crossing(WOMAN, -1000, 200), crossing(MAN, 1000, -200)]
    clips = [replace(clip, joints=rng.normal(clip.joints, noise)) for clip in clips]
    frames = together(clips, rng, ids=lambda index, person: (person + (index >= swapped_at)) % 2)
    leanings = {e.track: e.probability["female"] > 0.5 for e in finals(stream(Engine(), frames))}
    later = {"0~2": False, "1~2": True} if swapped_at < len(frames) else {}
    assert leanings == {"0": True, "1": False, **later}


def test_ids_exchanged_as_people_pass_split_both_tracks():
    clips = [crossing(WOMAN, -400, 80), crossing(MAN, 400, -80)]
    frames = together(
        clips, np.random.default_rng(0), ids=lambda index, person: (person + (index >= 158)) % 2
    )
    leanings = {e.track: e.probability["female"] > 0.5 for e in finals(stream(Engine(), frames))}
    assert leanings == {"0": True, "1": False, "0~2": False, "1~2": True}


@pytest.mark.parametrize("ids", [None, [1]])
def test_a_brief_glitch_or_ghost_makes_no_track(ids):
    joints = WOMAN.joints.copy()
    joints[100:104] += 600
    (estimate,) = finals(stream(Engine(), frames_of(replace(WOMAN, joints=joints), ids=ids)))
    assert estimate.label == "female"


def test_the_sports2d_sample_is_three_tracks(samples):
    clip = read_clip(
        samples / "mediapipe/mediapipe_sports2d_demo_1768x994.csv", ReadOptions(size=(1768, 994))
    )
    assert len(Engine().classify(replace(clip, ids=None))) == 3
    assert len(Engine().classify(replace(clip, ids=("0",) * len(clip.times)))) == 3


def test_a_track_expires_after_two_seconds_of_its_own_source():
    engine = Engine()
    for frame in frames_of(WOMAN, ids=[1]):
        engine.push("cam", frame)
    assert not finals(engine.feed("other", Frame.of(500, [], JOINT_NAMES)))
    assert not engine.feed("cam", Frame.of(11.9, [], JOINT_NAMES))
    (closed,) = engine.feed("cam", Frame.of(12.1, [], JOINT_NAMES))
    assert (closed.final, closed.t, engine.track_count) == (True, WOMAN.times[-1], 0)
    (returned,) = engine.feed("cam", Frame.of(13, WOMAN.joints[0], JOINT_NAMES, ids=["1"]))
    assert (returned.track, returned.seq, returned.probability) == ("1~2", 0, None)


@pytest.mark.parametrize("ids", [None, [1]])
def test_a_clock_that_restarts_closes_its_tracks(ids):
    found = finals(stream(Engine(), frames_of(joined(WOMAN, MAN), ids=ids)))
    assert [estimate.label for estimate in found] == ["female", "male"]


@pytest.mark.parametrize("ids", [None, [1]])
def test_repeated_and_late_frames_change_nothing(ids):
    frames = frames_of(WOMAN, ids=ids)
    messy = [f for index, frame in enumerate(frames) for f in (frame, frame, frames[max(index - 2, 0)])]
    assert stream(Engine(), messy) == stream(Engine(), frames)


def test_people_may_come_in_messages_of_their_own():
    pairs = zip(frames_of(WOMAN, ids=["w"]), frames_of(moved(MAN, (500, 0)), ids=["m"]), strict=True)
    found = finals(stream(Engine(), [frame for pair in pairs for frame in pair]))
    assert {estimate.track: estimate.label for estimate in found} == {"w": "female", "m": "male"}


def test_unix_time_gives_the_same_estimate():
    assert alone([moved(WOMAN, later=1.8e9)]) == pytest.approx(alone([WOMAN]), abs=1e-4)


def test_names_stay_distinct_and_short_enough():
    names = TrackNames()
    given = [names.give("cam", person) for person in ("a~2", "a", "a", "1", None, "x" * 128, "x" * 128)]
    assert given == ["a~2", "a", "a~3", "1", "2", "x" * 128, "x" * 126 + "~2"]


def test_a_tracker_may_skip_its_ids_now_and_then():
    frames = frames_of(WOMAN, ids=[4])
    frames[9::10] = frames_of(WOMAN)[9::10]
    assert stream(Engine(), frames) == stream(Engine(), frames_of(WOMAN, ids=[4]))


def test_only_the_latest_names_are_remembered_but_a_live_one_is_never_given_twice():
    names = TrackNames()
    names.give("cam", "live")
    for person in range(3 * REMEMBERED_NAMES):
        names.release("cam", names.give("cam", str(person)))
    recent = str(2 * REMEMBERED_NAMES + 1)
    assert [names.give("cam", person) for person in ("0", recent, "live")] == ["0", f"{recent}~2", "live~2"]


def test_names_pass_to_the_next_engine_even_in_another_process():
    first, second = Engine(), Engine()
    before = {estimate.track for ids in (None, [7]) for estimate in stream(first, frames_of(WOMAN, ids=ids))}
    second.names = pickle.loads(pickle.dumps(first.names))
    after = {estimate.track for ids in (None, [7]) for estimate in stream(second, frames_of(WOMAN, ids=ids))}
    assert (before, after) == ({"1", "7"}, {"2", "7~2"})


@pytest.mark.parametrize("source", ["cam", "clip"])
def test_classify_keeps_the_estimates_of_frames_that_were_queued(source):
    engine = Engine()
    for frame in frames_of(WOMAN):
        engine.push(source, frame)
    (man,) = engine.classify(MAN)
    assert man.probability == Engine().classify(MAN)[0].probability
    kept, expected = engine.close(), stream(Engine(), frames_of(WOMAN), source)
    assert [(each.source, each.t, each.label) for each in kept] == [
        (e.source, e.t, e.label) for e in expected
    ]
