"""The tracker's rules, on drawn scenes and a back end that sees coloured bars as people."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

cv2 = pytest.importorskip("cv2", reason="needs the camera extra", exc_type=ImportError)

from streamstyle.video.backend import MARGIN, Pose, Region  # noqa: E402
from streamstyle.video.capture import Shot  # noqa: E402
from streamstyle.video.legs import are_exchanged  # noqa: E402
from streamstyle.video.people import Review, find_people  # noqa: E402
from streamstyle.video.tracker import Body  # noqa: E402

RATE = 12.5
PLAIN, FAINT = 255, 120  # a bar's red is its clarity
# COCO's joints on a standing person, in their height from the middle.
FIGURE = np.array(
    [(0, -0.45)] * 5 + [(side * 0.04, y) for y in (-0.3, -0.15, 0, 0, 0.25, 0.5) for side in (1, -1)]
)
GROUND = cv2.resize(np.random.default_rng(0).integers(0, 100, (45, 160), np.uint8), (2560, 720))


class Bars:
    skeleton, legs, reach = "coco17", ((13, 14), (15, 16)), 3.5

    def __init__(self):
        self.calls = []

    def _bars(self, picture, region):
        self.calls.append(region)
        left, top = (max(round(middle - region.side / 2), 0) for middle in (region.x, region.y))
        red = picture[
            top : max(round(region.y + region.side / 2), 0),
            left : max(round(region.x + region.side / 2), 0),
            2,
        ]
        for shade in set(np.unique(red)) - {0}:
            x, y, width, height = cv2.boundingRect((picture[..., 2] == shade).astype(np.uint8))
            yield Region(x + width / 2, y + height / 2, MARGIN * height), shade / 255

    def detect(self, picture, region):
        return [
            bar
            for bar, _ in self._bars(picture, region)
            if bar.side / MARGIN * self.reach >= 0.99 * region.side
        ]

    def estimate(self, picture, region):
        bars = [
            (np.hypot(bar.x - region.x, bar.y - region.y), clarity, bar)
            for bar, clarity in self._bars(picture, region)
        ]
        if not bars:
            return None
        _, clarity, bar = min(bars, key=lambda found: found[:2])
        return Pose(np.column_stack([FIGURE * bar.side / MARGIN + (bar.x, bar.y), np.ones(17)]), bar, clarity)


def follow(scene, seconds, most=None, pan=0, backend=None):
    """`scene(t)` lists bars as (x, y, height, red). Returns each id's (t, x of the hips)."""

    def shots():
        for number in range(round(seconds * RATE)):
            t, picture = number / RATE, np.zeros((720, 1280, 3), np.uint8)
            picture[..., 1] = GROUND[:, round(pan * t) :][:, :1280]
            for x, y, height, red in scene(t):
                corners = np.round([(x - height / 8, y - height / 2), (x + height / 8, y + height / 2)])
                cv2.rectangle(picture, *corners.astype(int).tolist(), (255, 255, red), cv2.FILLED)
            yield Shot(number, t, picture)

    paths = {}
    for shot, people in find_people(shots(), backend or Bars(), most):
        for person, joints in zip(people.ids, people.joints, strict=True):
            paths.setdefault(person, []).append((shot.t, joints[11:13, 0].mean()))
    return {person: np.array(path) for person, path in paths.items()}


def six_small_walkers(t):
    return [(100 + 400 * (n % 3) + 70 * t, 150 + 350 * (n // 3), 80, PLAIN - n) for n in range(6)]


def test_everyone_is_followed_down_to_80_pixels_and_the_cap_holds():
    paths = follow(six_small_walkers, 2)
    assert list(paths) == [1, 2, 3, 4, 5, 6]
    assert all(path[0, 0] < 0.4 and np.ptp(path[:, 1]) > 100 for path in paths.values())
    assert len(follow(six_small_walkers, 2, most=2)) == 2


def test_people_who_cross_keep_their_ids():
    paths = follow(lambda t: [(400 + 150 * t, 360, 200, PLAIN), (880 - 150 * t, 360, 200, PLAIN - 1)], 3.2)
    leftward, rightward = sorted(path[-1, 1] - path[0, 1] for path in paths.values())
    assert leftward < -400 and rightward > 400


@pytest.mark.parametrize(("hidden_for", "tracks"), [(0.6, 1), (1.5, 2)])
def test_a_walker_behind_a_pillar_keeps_their_id(hidden_for, tracks):
    paths = follow(lambda t: [] if 0 < t - 1.2 < hidden_for else [(200 + 150 * t, 360, 200, PLAIN)], 3.6)
    assert len(paths) == tracks


def test_someone_who_stands_still_is_found_and_costs_little():
    backend = Bars()
    (path,) = follow(lambda t: [(900, 400, 400, PLAIN)], 6, backend=backend).values()
    assert path[0, 0] < 0.2 and np.diff(path[:, 0]) == pytest.approx(1 / RATE)
    assert sum((call.x, call.y) == (900.5, 400.5) for call in backend.calls) < len(path) / 4


def test_a_faint_figure_is_a_person_only_if_it_moves():
    assert not follow(lambda t: [(900, 400, 400, FAINT)], 3)
    assert len(follow(lambda t: [(300 + 250 * t, 400, 400, FAINT)], 2)) == 1


@pytest.mark.parametrize("pan", [0, 20])
def test_an_empty_scene_costs_nothing_once_it_has_been_swept(pan):
    backend, calls = Bars(), {}

    def nobody(t):
        calls[round(t)] = len(backend.calls)
        return []

    assert not follow(nobody, 30, pan=pan, backend=backend)
    assert calls[29] == calls[25] < 60


def test_a_walker_is_found_while_the_camera_pans():
    (path,) = follow(lambda t: [(640, 500, 90, PLAIN)], 2, pan=120).values()
    assert path[0, 0] < 0.5


def test_joints_beyond_the_edge_have_no_confidence():
    class Overhanging(Bars):
        def estimate(self, picture, region):
            pose = super().estimate(picture, region)
            pose.joints[15:, 1] = 730
            return pose

    picture = np.zeros((720, 1280, 3), np.uint8)
    picture[300:, 600:700] = PLAIN
    *_, (_, people) = find_people((Shot(n, n / RATE, picture) for n in range(5)), Overhanging())
    assert people.joints[0, :, 2].tolist() == [1] * 15 + [0, 0]


def walking(times, steps, phase, shoulders=0.0):
    """(times, 17, 3) of someone 100 tall, from the side unless their shoulders are apart."""
    swing = np.cos(np.pi * steps * times + phase)[:, None] * (1, -1)
    joints = np.tile(np.column_stack([FIGURE * (0, 100), np.ones(17)]), (len(times), 1, 1))
    joints[:, 5:7, 0], joints[:, 9:11, 0] = (shoulders / 2, -shoulders / 2), -8 * swing
    joints[:, 13:15, 0], joints[:, 15:17, 0] = 10 * swing, 20 * swing
    return joints


def with_one_leg_always_in_front(joints):
    wrong = joints.copy()
    wrong[:, 13:, 0] = np.abs(joints[:, 13:, 0]) * (1, -1, 1, -1)
    return wrong


def reviewed(times, joints):
    review = Review(Bars.skeleton, Bars.legs)
    for t, pose in zip(times, joints.copy(), strict=True):
        review.add(t, [Body(1, pose, True)])
    return np.array([review.release().joints[0] for _ in times])


@given(st.floats(1.3, 2.8), st.floats(0, 6.3), st.sampled_from([10, 12.5, 15]), st.floats(0, 6.3))
def test_legs_are_told_apart_at_any_pace_and_roll(steps, phase, rate, roll):
    times = np.arange(0, 3, 1 / rate)
    turn = np.array([[np.cos(roll), np.sin(roll), 0], [-np.sin(roll), np.cos(roll), 0], [0, 0, 1]])
    true = walking(times, steps, phase)
    smooth = reviewed(times, true @ turn) @ turn.T
    assert np.abs(smooth - true).max() < 3.5
    mended = reviewed(times, with_one_leg_always_in_front(true) @ turn) @ turn.T
    apart = np.abs(true[:, 15, 0]) > 8
    assert np.abs(mended - smooth)[apart].max() < 3.5


def test_smoothing_is_the_same_at_any_rate_and_does_not_lag():
    kept = []
    for rate in (12.5, 15, 20):
        times = np.arange(0, 4, 1 / rate)
        true = walking(times, 2, 0)
        true[..., 0] += 90 * times[:, None]
        smooth = reviewed(times, true)
        assert smooth[:, 0, 0] == pytest.approx(true[:, 0, 0], abs=1e-3)
        kept.append(
            np.std(smooth[:, 15] - smooth[:, 16], axis=0)[0] / np.std(true[:, 15, 0] - true[:, 16, 0])
        )
    assert kept == pytest.approx([0.95] * 3, abs=0.01)


def test_side_steps_and_a_single_kick_are_left_alone():
    times, body = np.arange(0, 3, 1 / RATE), [0, *range(5, 17)]
    side_steps = with_one_leg_always_in_front(walking(times, 2, 0, shoulders=22))
    kick = walking(times, 0, np.pi / 2)
    kick[:, [13, 15], 0] = 40 * np.exp(-(((times - 1.5) / 0.25) ** 2))[:, None]
    for joints in (side_steps, kick):
        assert not any(are_exchanged(times, joints[:, body, :2], now) for now in range(len(times)))
