"""What the monitor remembers, and what it tells a page."""

import gc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from streamstyle.services.monitor.figures import stick_figures
from streamstyle.services.monitor.state import HISTORY_POINTS, ServiceState
from streamstyle.services.monitor.viewer import CLOSED_TRACKS, LISTED_TRACKS, Request, Viewer

from streamstyle.messages import Estimate, Frame
from streamstyle.pose.joints import JOINT_NAMES
from streamstyle.transport.status import FrameCounts, Status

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


def test_a_page_gets_only_what_changed():
    state = ServiceState()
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


def test_closed_tracks_are_told_once_and_forgotten():
    state, remembered = ServiceState(), weakref.WeakSet()
    viewer = Viewer(state)
    for name in map(str, range(1000)):
        remembered.add(state.take_estimate(estimate(name), 0))
        viewer.note_closed(state.take_estimate(estimate(name, 1, final=True), 0))
    assert len(remembered) == CLOSED_TRACKS
    assert [each["estimate"].final for each in viewer.update(Request(), "", 0)["tracks"]] == [
        True
    ] * CLOSED_TRACKS
    gc.collect()
    state.take_status(status(), 0)
    assert not remembered and not state.sources and state.track_count == 0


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
    assert state.frame_rate == 30


def test_the_filter_reaches_tracks_beyond_the_list():
    state = ServiceState()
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
