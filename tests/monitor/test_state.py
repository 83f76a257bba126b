"""What the monitor remembers, and what it tells a page."""

import gc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from streamstyle.services.monitor.figures import stick_figures
from streamstyle.services.monitor.state import CLOSED_SECONDS, HISTORY_POINTS, ServiceState
from streamstyle.services.monitor.viewer import LISTED_CLOSED, LISTED_SOURCES, LISTED_TRACKS, Request, Viewer

from streamstyle.messages import Estimate, Frame
from streamstyle.pose.joints import JOINT_NAMES
from streamstyle.transport.status import FrameCounts, Rejection, SourceClocks, Status

POSE = np.random.default_rng(0).uniform((10, 10), (60, 200), (13, 2))


def estimate(track="1", seq=0, share=None, pose=POSE, final=False):
    shares = share and {"a": share, "b": 1 - share}
    answers = shares and {"fda": shares, "pca": shares}
    box = (*pose.min(axis=0), *pose.max(axis=0))
    return Estimate(
        1,
        "door",
        track,
        seq / 5,
        seq,
        box,
        "uncertain",
        None,
        None,
        shares,
        answers,
        None,
        None,
        0,
        {},
        "",
        final,
    )


def status(tracks=0, taken=0, uptime=0.0, instance="a"):
    return Status(1, (), 1, tracks, 0.0, FrameCounts(taken), instance, uptime)


def live_state():
    state = ServiceState()
    state.take_status(status(), 0)
    return state


def test_a_page_gets_only_what_changed():
    state = live_state()
    viewer = Viewer(state)
    state.take_estimate(estimate(share=0.6), 0)
    assert len(viewer.update(Request(), "", 0)["tracks"][0]["history"]) == 1
    assert viewer.update(Request(), "", 0) == {}
    state.take_estimate(estimate(seq=1, share=0.6), 0)
    assert list(viewer.update(Request(), "", 0)["tracks"][0]) == ["number", "estimate"]
    for seq in range(2, 1000):
        state.take_estimate(estimate(seq=seq, share=seq / 1000), 0)
    history = viewer.update(Request(), "", 0)["tracks"][0]["history"]
    assert len(history) == HISTORY_POINTS and history[-1].classifiers["fda"]["a"] == 0.999


def test_closed_tracks_wait_for_any_page_and_are_then_forgotten():
    state, remembered = live_state(), weakref.WeakSet()
    for name in map(str, range(1000)):
        remembered.add(state.take_estimate(estimate(name, final=True), 0))
    state.expire(CLOSED_SECONDS - 1)
    viewer = Viewer(state)
    assert len(viewer.update(Request(), "", 29)["tracks"]) == LISTED_CLOSED
    assert [each["estimate"].track for each in viewer.update(Request(filter="door/0"), "", 29)["tracks"]] == [
        "0"
    ]
    state.expire(CLOSED_SECONDS + 1)
    assert viewer.update(Request(), "", 31)["listed"] == []
    gc.collect()
    assert not remembered and not state.sources and state.track_count == 0


def test_an_empty_room_a_dead_camera_a_shed_one_and_an_ended_file_differ():
    state = live_state()
    for second in range(20):
        clocks = {
            "empty": second,
            "shed": 0,
            **({"dead": 0} if second < 10 else {}),
            **({"file": second} if second < 10 else {}),
        }
        state.take_clocks(SourceClocks(1, clocks, ("shed",)), second)
        state.expire(second)
    assert sorted(Viewer(state).update(Request(), "", 19)["sources"]) == [
        ("dead", "silent", 19, False),
        ("empty", "live", 0, False),
        ("file", "ended", 0, False),
        ("shed", "shed", 0, False),
    ]
    state.take_clocks(SourceClocks(1, {f"cam{index}": 0 for index in range(LISTED_SOURCES)}, ()), 3600)
    state.expire(3600)
    assert "file" not in state.sources
    assert ("dead", "silent", 3600, False) in Viewer(state).update(Request(), "", 3600)["sources"]


def test_trouble_fades_in_a_minute():
    state, rejection = live_state(), Rejection("door", "joints", "a person has 17 joints")

    def after(second, rejections=()):
        frames = FrameCounts(rejected={"joints": 5})
        state.take_status(replace(status(uptime=second), frames=frames, rejections=rejections), second)
        health = state.health.describe()
        return health["recent"]["rejected"], [(text[:28], age) for text, age in health["problems"]]

    assert after(1, (rejection,)) == (5, [("door: a person has 17 joints", 0)])
    assert after(31) == (5, [("door: a person has 17 joints", 30)])
    assert after(62) == (0, [])


def test_tracks_outlast_a_short_silence_of_the_service_and_are_not_shown_during_it():
    state = live_state()
    track = state.take_estimate(estimate(share=0.6), 0)
    state.lose_service(5)
    assert Viewer(state).update(Request(), "", 5)["listed"] == []
    state.take_status(status(tracks=1), 5)
    assert Viewer(state).update(Request(), "", 5)["listed"] == [track.number]
    state.lose_service(CLOSED_SECONDS + 1)
    assert not state.sources


def test_tracks_whose_end_was_missed_go_and_slow_ones_stay():
    state = ServiceState()
    state.take_estimate(estimate("gone"), 0)
    state.take_estimate(estimate("slow"), 1)
    state.take_status(status(tracks=2), 100)
    assert state.track_count == 2
    state.take_status(status(tracks=1), 101)
    assert list(state.sources["door"].tracks) == ["slow"]


def test_a_restart_or_a_reused_name_inherits_nothing():
    state = ServiceState()
    state.take_status(status(), 0)
    state.take_estimate(estimate(seq=9, share=0.9), 0)
    assert not state.take_estimate(estimate(seq=0), 0).history
    state.take_status(status(tracks=1, instance="b"), 0)
    assert state.track_count == 0


def test_the_frame_rate_ignores_welcomes():
    state = ServiceState()
    for taken, uptime in ((100, 1.0), (130, 2.0), (131, 2.001)):
        state.take_status(status(taken=taken, uptime=uptime), 0)
    assert state.health.describe()["frame_rate"] == 30


def test_the_filter_reaches_tracks_beyond_the_list():
    state = live_state()
    for index in range(LISTED_TRACKS + 1):
        last = state.take_estimate(estimate(f"P{index}"), 0)
    assert len(Viewer(state).update(Request(), "", 0)["listed"]) == LISTED_TRACKS
    assert Viewer(state).update(Request(filter=f"or/p{LISTED_TRACKS}"), "", 0)["listed"] == [last.number]


@given(st.permutations(range(7)), st.booleans())
def test_each_skeleton_finds_its_track_in_any_order(order, with_ids):
    """The seventh has no track yet. With ids they stand on one spot, where boxes cannot tell them apart."""
    state = ServiceState()
    poses = np.array([POSE + (0 if with_ids else 40 * index, 0) for index in range(7)])  # noqa: RUF005
    tracks = [state.take_estimate(estimate(f"{index}~2", pose=poses[index]), 0) for index in range(6)]
    frame = Frame.of(0, poses[order] + 8, JOINT_NAMES, ids=order if with_ids else None)
    assert [figure.track for figure in stick_figures(frame, tracks)] == [
        tracks[index].number if index < 6 else None for index in order
    ]
    assert len({track.colour for track in tracks}) == 6


def test_fractions_nested_lists_and_missing_joints_are_drawn_as_pixels():
    joints = [[[0.5, 0.5, 1], [0, 0, 1], [0.1, 0.1, 0], None, [0.25, 1.0]]]
    frame = Frame(1, 0.0, JOINT_NAMES[:5], joints, size=(400, 200))
    points = np.reshape(stick_figures(frame, [])[0].points, (13, 2))
    assert points[[0, 4]].tolist() == [[200, 100], [100, 200]]
    assert np.isnan(np.delete(points, [0, 4], axis=0)).all()


@pytest.mark.parametrize("fault", [{"skeleton": "unknown"}, {"skeleton": None}, {"joints": b"12345"}])
def test_a_bad_frame_draws_nobody(fault):
    assert stick_figures(replace(Frame.of(0, POSE, JOINT_NAMES), **fault), []) == []
