import math

import msgspec
import numpy as np
import pytest
from counting.scenes import SPEED, in_order, track
from hypothesis import given
from hypothesis import strategies as st

from streamstyle.counting.line import Line
from streamstyle.counting.visitors import MAX_WAITING, Visitors


def counted(*tracks, line=None):
    """Each visitor's votes, and the directions of the crossings."""
    people, crossings = [], []
    visitors = Visitors(
        line and Line(*line), lambda _, votes: people.append(votes), lambda _, way: crossings.append(way)
    )
    for now, estimate in in_order(*tracks):
        visitors.take(estimate, now)
    visitors.advance(math.inf)
    assert visitors.earliest == math.inf
    return people, crossings


@pytest.mark.parametrize("gap", [-0.3, 0.1, 1, 2.5, 3.9])
@pytest.mark.parametrize("speed", [SPEED, -SPEED, 0])
def test_a_broken_track_is_one_visitor(gap, speed):
    people, _ = counted(track(1, 0, 3, 0, speed), track(2, 3 + gap, 9, speed * (3 + gap), speed))
    assert len(people) == 1


@pytest.mark.parametrize(
    "second",
    [
        track(2, 4, 7, 3 * SPEED, -SPEED),  # comes in where the first went out
        track(2, 3.2, 7, 3 * SPEED, -SPEED),
        track(2, 4, 7, 0),  # follows the first
        track(2, 4.5, 7, 3 * SPEED),  # appears where the first vanished, too late to be them
        track(2, 4, 7, 4 * SPEED, size=(35, 120)),
        track(2, 9, 12, 9 * SPEED),
        track(2, 1, 6, SPEED),  # in view at the same time
    ],
)
def test_someone_else_is_another_visitor(second):
    assert len(counted(track(1, 0, 3), second)[0]) == 2


def test_two_who_pass_behind_a_pillar_keep_their_own_evidence():
    people, _ = counted(
        track(1, 0, 3, 0, vote=1),
        track(2, 0, 3, 1200, -SPEED, vote=0),
        track(3, 4.5, 8, 1200 - 4.5 * SPEED, -SPEED, vote=0.2),
        track(4, 4.6, 8, 4.6 * SPEED, vote=0.8),
    )
    assert sorted(votes.votes["female"] / votes.weight for votes in people) == pytest.approx([0.1, 0.9])


@given(st.lists(st.tuples(st.floats(0.4, 4), st.floats(0.05, 3)), min_size=2, max_size=8))
def test_a_walk_in_any_pieces_is_one_visitor_and_one_crossing(pieces):
    tracks, t = [], 0.0
    for name, (seen, hidden) in enumerate([(1, 0.1), *pieces, (1, 0)]):
        tracks.append(track(name, t, t + seen, SPEED * t))
        t += seen + hidden
    people, crossings = counted(*tracks, line=(SPEED * t / 2, 0, SPEED * t / 2, 720))
    assert (len(people), crossings) == (1, ["right"])


def test_furniture_and_glitches_are_not_visitors_but_someone_standing_is():
    assert not counted(track(1, 0, 9, speed=0, size=(50, 45)), track(2, 20, 20.2))[0]
    assert len(counted(track(1, 0, 9, speed=0))[0]) == 1


def test_crossings_have_directions_and_stay_within_the_segment():
    there, back = track(1, 0, 4), track(2, 10, 14, 640, -SPEED)
    for line in ((300, 0, 300, 720), (300, 720, 300, 0)):
        assert counted(there, back, line=line)[1] == ["right", "left"]
    assert counted(there, back, line=(300, 0, 300, 350))[1] == []
    for line in (Line(0, 300, 600, 310), Line(600, 310, 0, 300)):
        assert line.crossing(line.footing((90, 0, 110, 200)), line.footing((90, 200, 110, 400))) == "down"


def test_swaying_on_the_line_crosses_nothing():
    rng, sent = np.random.default_rng(0), []
    for now, estimate in track(1, 0, 30, 300, 0):
        sent.append((now, msgspec.structs.replace(estimate, box=tuple(estimate.box + rng.uniform(-8, 8, 4)))))
    assert counted(sent, line=(300, 0, 300, 720))[1] == []


def test_a_clock_that_restarts_joins_nobody_across_it():
    people = []
    visitors = Visitors(None, lambda *visitor: people.append(visitor), print)
    for _ in range(3):
        for now, estimate in track(1, 0, 3, speed=0):
            visitors.take(estimate, now)
    visitors.advance(math.inf)
    assert len(people) == 3


def test_ids_that_never_hold_take_bounded_memory():
    visitors = Visitors(None, print, print)
    for name in range(3000):
        for now, estimate in track(name, name / 1e4, name / 1e4):
            visitors.take(estimate, now)
        assert max(len(visitors._ended), len(visitors._new)) <= 2 * MAX_WAITING
