import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from streamstyle.services.commands import evaluate

from streamstyle.evaluation.conditions import BENCHMARK, SWEEPS, show
from streamstyle.learning.augmentation import body_height
from streamstyle.pose.cameras import film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import ANKLE, ELBOW, HEAD, KNEE, OPPOSITE, SHOULDER, WRIST

CONDITIONS = {condition.name: condition for sweep in SWEEPS.values() for condition in sweep}


@pytest.fixture(scope="module")
def walk(crowd):
    return crowd(1, seconds=30)[0].clip


def plain_and(name, clip, draw=0):
    (plain, _), (changed, view) = show(clip, 0, draw, conditions=[BENCHMARK, CONDITIONS[name]])
    return plain, changed, view


def test_the_command_offers_every_sweep_and_no_two_conditions_share_a_name():
    assert tuple(SWEEPS) == evaluate.SWEEPS
    assert len(CONDITIONS) == sum(map(len, SWEEPS.values()))


def test_each_clip_and_draw_has_its_own_camera_and_a_seed_repeats(walk):
    views = [next(show(walk, *key))[1] for key in [(0, 0, 0), (0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)]]
    assert views[0] == views[1] and len(set(views)) == 4


@pytest.mark.parametrize("name", CONDITIONS)
def test_a_condition_changes_the_clip_but_not_the_original(walk, name):
    before = walk.joints.copy()
    plain, changed, _ = plain_and(name, walk)
    assert not np.array_equal(plain.joints, changed.joints)
    assert np.array_equal(walk.joints, before) and np.array_equal(
        plain.joints, next(show(walk, 0, 0))[0].joints
    )


def test_noise_is_a_share_of_height_and_a_2d_clip_gets_none_unasked(walk):
    plain, noisy, view = plain_and("1.0% of height", walk)
    clean = film(walk, view)
    shares = [np.std(clip.joints - clean.joints) / body_height(clean.joints) for clip in (plain, noisy)]
    assert shares == pytest.approx([0.003, 0.01], rel=0.03)
    assert next(show(clean, 0, 0))[0] is clean


@pytest.mark.parametrize(
    ("name", "share"), [("10% at random", 0.1), ("10% in bursts", 0.1), ("head", 1 / 13)]
)
def test_the_stated_share_goes_missing(walk, name, share):
    assert np.isnan(plain_and(name, walk)[1].joints).mean() == pytest.approx(share, abs=0.025)


@pytest.mark.parametrize("draw", range(6))
def test_the_far_arm_is_the_deeper_one(walk, draw):
    _, changed, view = plain_and("far arm", walk, draw)
    far = np.argmax(walk.joints[:, SHOULDER : SHOULDER + 2].mean(axis=0) @ view.axes()[2])
    assert np.flatnonzero(np.isnan(changed.joints).all(axis=(0, 2))).tolist() == [ELBOW + far, WRIST + far]


def test_legs_swap_in_a_twentieth_of_frames(walk):
    plain, changed, _ = plain_and("5% leg swaps", walk)
    swapped = (plain.joints != changed.joints).any(axis=(1, 2))
    assert swapped.mean() == pytest.approx(0.05, abs=0.02)
    assert np.array_equal(changed.joints[swapped, ANKLE], plain.joints[swapped, ANKLE + 1])
    assert np.array_equal(changed.joints[:, :KNEE], plain.joints[:, :KNEE])


def test_a_mirror_flips_x_and_trades_sides(walk):
    plain, changed, _ = plain_and("mirrored video", walk)
    back = changed.joints[:, OPPOSITE]
    assert np.ptp(back[..., 0] + plain.joints[..., 0]) < 1e-3 and np.array_equal(
        back[..., 1], plain.joints[..., 1]
    )


def test_a_lower_frame_rate_keeps_whole_frames_of_several_people(walk):
    flat = film(walk)
    pair = Clip(np.repeat(flat.times, 2), np.repeat(flat.joints, 2, axis=0), ids=("x", "y") * len(flat.times))
    thinned = plain_and("10 fps", pair)[1]
    assert np.allclose(np.diff(thinned.times[::2]), 0.1) and thinned.ids == ("x", "y") * 300
    assert np.array_equal(thinned.joints[::2, HEAD], flat.joints[::3, HEAD])


def test_a_fixed_view_holds_while_the_person_turns(walk):
    turn = Rotation.from_rotvec(np.outer(walk.times / 30 * np.pi, [0, 1, 0])).as_matrix()
    turning = Clip(walk.times, walk.joints @ turn)

    def shoulder_width(name):
        joints = plain_and(name, turning)[1].joints
        return (joints[:, SHOULDER, 0] - joints[:, SHOULDER + 1, 0]) / body_height(joints)

    assert shoulder_width("from the front").min() > 0.15 and shoulder_width("from behind").max() < -0.15
    assert np.abs(shoulder_width("from the side")).max() < 0.07
