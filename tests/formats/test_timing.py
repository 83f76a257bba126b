import numpy as np
import pytest
from format_writers import FPS, columns, flat_lines, stick_walker, table, timed

from streamstyle import InputError, film, read_clip
from streamstyle.formats.options import ReadOptions
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import JOINT_NAMES

XY = columns(JOINT_NAMES, "xy")
COARSE = {"tenths": lambda t: f"{(58 + t) // 60:02.0f}:{int(580 + 10 * t) % 600 / 10:04.1f}", "seconds": int}


@pytest.fixture(scope="module")
def walk():
    return film(Clip(np.arange(150) / FPS, stick_walker(6))).joints.astype(float)


@pytest.mark.parametrize("stamp", COARSE)
@pytest.mark.parametrize("people", [1, 3])
@pytest.mark.parametrize("has_ids", [False, True])
def test_rows_under_a_coarse_clock_are_frames_and_not_people(path, walk, stamp, people, has_ids):
    rows = [
        [COARSE[stamp](at / FPS + 1e-6), *(pose + 200 * person).ravel(), person]
        for at, pose in enumerate(walk)
        for person in range(people)
    ]
    table(path, ["time", *XY, "track_id" if has_ids else "other"], rows)
    with pytest.raises(InputError, match=r"too coarse.*--fps"):
        read_clip(path)
    clip = read_clip(path, ReadOptions(fps=FPS))
    np.testing.assert_allclose(clip.times, np.repeat(np.arange(len(walk)) / FPS, people))
    assert (clip.ids is not None) == has_ids


def test_a_gap_in_a_coarse_clock_stays_a_gap(path, walk):
    table(path, ["time", *XY], [[int(t + 1e-6) + 20 * (t >= 3), *row] for t, *row in timed(walk)])
    assert np.diff(read_clip(path, ReadOptions(fps=FPS)).times).max() == pytest.approx(20 + 1 / FPS)


@pytest.mark.parametrize("people", [2, 40])
def test_people_who_walk_close_together_are_not_a_coarse_clock(path, walk, people):
    rows = [
        [at / FPS, *(pose + 15 * person).ravel()] for at, pose in enumerate(walk) for person in range(people)
    ]
    table(path, ["time", *XY], rows)
    assert set(np.diff(read_clip(path).frame_bounds())) == {people}


@pytest.mark.parametrize(
    ("name", "stamp"),
    [
        ("time", lambda t: (57 + t) % 60),
        ("time_ms", lambda t: (57_000 + round(t * 1000)) % 60_000),
        ("time", lambda t: f"{(3597 + t) % 3600 // 60:.0f}:{(57 + t) % 60:06.3f}"),
        ("time", lambda t: f"{'23:59' if t < 3 else '00:00'}:{(57 + t) % 60:06.3f}"),
        ("time", lambda t: f"{'12:59' if t < 3 else '01:00'}:{(57 + t) % 60:06.3f}"),
    ],
)
def test_a_clock_that_wraps_round_goes_on(path, walk, name, stamp):
    table(path, [name, *XY], [[stamp(t), *row] for t, *row in timed(walk)])
    np.testing.assert_allclose(np.diff(read_clip(path).times), np.full(len(walk) - 1, 1 / FPS), atol=1e-6)


def test_a_take_whose_clock_restarts_follows_the_last(path, flat, caplog):
    table(path, ["t", *XY], timed(flat) + timed(flat + 300))
    clip = read_clip(path)
    np.testing.assert_allclose(clip.joints, np.vstack([flat, flat + 300]), atol=1e-3)
    np.testing.assert_allclose(np.diff(clip.times), [1 / FPS] * 49 + [10] + [1 / FPS] * 49)
    assert "restarts" in caplog.text


@pytest.mark.parametrize("stray", [0, 1e9])
def test_one_stray_stamp_costs_only_its_row(path, walk, stray):
    rows = timed(walk)
    rows[100][0] = stray
    table(path, ["t", *XY], rows)
    np.testing.assert_allclose(read_clip(path).times * FPS, np.delete(np.arange(len(walk)), 100))


def test_a_late_row_is_put_in_its_place(path, flat):
    rows = timed(flat)
    rows[5], rows[6] = rows[6], rows[5]
    table(path, ["t", *XY], rows)
    np.testing.assert_allclose(read_clip(path).joints, flat, atol=1e-3)


def test_a_record_without_its_time_is_left_out(path, flat, caplog):
    flat_lines(path, flat)
    path.write_text(path.read_text().replace('"t": 0.08', '"t": null'))
    np.testing.assert_allclose(read_clip(path).joints, np.delete(flat, 2, axis=0), atol=1e-3)
    assert "lack of a time" in caplog.text
