"""Actions that do not loop: what is ignored, what must be at rest, and reports while they are under way."""

import numpy as np
import pytest
from motions import bundled, edited, frames_of, performed, stream, walker

from streamstyle import Engine
from streamstyle.learning.actions import ARMS, adults_clips
from streamstyle.learning.augmentation import with_noise
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import HEAD

ACTIONS = ("kick", "throw", "sit_down", "stand_up")
PAUSE = 1.5


def counted(clip, models=None):
    (final,) = Engine(models).classify(film(clip))
    return final.actions


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("pace", [0.7, 1.0])
def test_an_action_is_reported_with_its_phase_before_it_ends(action, pace):
    seconds = bundled(f"{action}-resection").reference.seconds / pace
    estimates = stream(Engine(rate=15), frames_of(film(performed(action, pace, PAUSE))))
    assert {estimate.action for estimate in estimates} == {None, action}
    reported = [estimate for estimate in estimates if estimate.action]
    early = [estimate for estimate in reported if estimate.t < PAUSE + seconds]
    assert len(early) >= 3 and not any(estimate.actions for estimate in early)
    assert [e.phase for e in early] == pytest.approx([(e.t - PAUSE) / seconds for e in early], abs=0.2)
    assert [e.phase for e in reported] == sorted(e.phase for e in reported) and reported[-1].phase == 1


def test_an_action_that_is_broken_off_is_withdrawn_and_not_counted():
    whole = performed("sit_down", pause=PAUSE)
    turn = np.searchsorted(whole.times, PAUSE + 0.65 * bundled("sit_down-resection").reference.seconds)
    joints = np.concatenate([whole.joints[:turn], whole.joints[turn::-1], whole.joints[:30]])
    estimates = stream(Engine(), frames_of(film(Clip(np.arange(len(joints)) / 30, joints))))
    assert "sit_down" in {estimate.action for estimate in estimates}
    assert (estimates[-2].action, estimates[-1].actions) == (None, {})


@pytest.mark.parametrize("action", ["kick", "sit_down", "stand_up"])
def test_the_arms_may_be_anywhere(action):
    def raise_arms(joints):
        joints[:, ARMS] = joints[:, [HEAD]] + np.outer([1, -1, 2, -2], [0.1, 0, 0]) + [0, 0.3, 0]

    assert counted(edited(performed(action), raise_arms)) == {action: 1}


@pytest.mark.parametrize(("seated", "actions"), [(1.0, {"sit_down": 1, "stand_up": 1}), (0.0, {})])
def test_a_squat_is_not_sitting_down(seated, actions):
    down = performed("sit_down", pause=PAUSE)
    bottom = PAUSE + 0.75 * bundled("sit_down-resection").reference.seconds + seated
    half = down.joints[down.times < bottom]
    assert counted(Clip(np.arange(2 * len(half)) / 30, np.concatenate([half, half[::-1]]))) == actions


@pytest.mark.parametrize("azimuth", range(0, 360, 45))
@pytest.mark.parametrize("seconds", [1.1, 1.4, 1.9, 2.3])
def test_a_walk_cut_off_in_mid_stride_is_no_kick(azimuth, seconds):
    estimates = stream(Engine(), frames_of(walker(seconds=seconds, azimuth=azimuth)))
    assert {estimate.action for estimate in estimates} <= {None, "walk"}
    assert estimates[-1].actions.keys() <= {"walk"}


@pytest.mark.parametrize("action", ["sit_down", "stand_up"])
def test_real_people_sit_and_stand_with_their_hands_on_their_knees(data, action):
    rng, people = np.random.default_rng(0), adults_clips(data, {"utd_mhad": f"{action} .*"})
    clips = [clip for own in people.values() for clip in own for _ in range(5)]
    found = [counted(with_noise(film(clip, View.random(rng)), rng)) == {action: 1} for clip in clips]
    assert np.mean(found) >= 0.85


def test_homology_finds_real_kicks(data):
    rng, people = np.random.default_rng(0), adults_clips(data, {"kinder_gator": "kick .*"})
    engine = Engine("kick-homology")
    clips = [with_noise(film(clip, View.random(rng)), rng) for own in people.values() for clip in own]
    assert np.mean([any(final.actions for final in engine.classify(clip)) for clip in clips]) >= 0.7
