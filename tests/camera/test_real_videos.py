"""MediaPipe's models on real videos, and `classify` on them."""

import csv
import json
import shutil
import signal
import threading
from itertools import islice

import numpy as np
import pytest

from streamstyle import Engine
from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_clip
from streamstyle.pose.skeletons import locate_joints

OURS = list(locate_joints("mediapipe33")[1])


@pytest.fixture
def treadmill(blazepose, samples):
    return samples / "video" / "treadmill27.mp4"


def test_the_joints_are_those_of_mediapipe_itself(treadmill, read_pictures):
    import mediapipe

    clip, pictures = read_clip(treadmill), read_pictures(treadmill)[::2]
    with mediapipe.solutions.pose.Pose(smooth_landmarks=False) as pose:
        found = [pose.process(picture[..., ::-1].copy()).pose_landmarks.landmark for picture in pictures]
    theirs = np.array([[(marks[joint].x, marks[joint].y) for joint in OURS] for marks in found]) * 720
    assert clip.tracker == "mediapipe" and np.diff(clip.times) == pytest.approx(2 / 23.976, abs=1e-3)
    assert np.median(np.abs(clip.joints - theirs)) < 3


def test_a_video_gives_the_same_tracks_on_any_number_of_threads(treadmill, monkeypatch):
    first = read_clip(treadmill)
    monkeypatch.setattr("streamstyle.video.tracker.thread_count", lambda: 1)
    second = read_clip(treadmill)
    assert first.ids == second.ids and np.array_equal(first.joints, second.joints, equal_nan=True)


def test_a_given_frame_rate_sets_the_times_and_the_sampling(treadmill):
    assert np.diff(read_clip(treadmill, ReadOptions(fps=60)).times) == pytest.approx(5 / 60)


def test_six_visitors_are_six_tracks_and_the_table_is_none(blazepose, samples):
    assert len(Engine().classify(read_clip(samples / "video" / "intel_one_by_one.mp4"))) == 6


def test_three_people_outdoors_are_all_followed(blazepose, samples):
    clip = read_clip(samples / "video" / "sports2d_demo.mp4")
    walker = clip.joints[np.array(clip.ids) == "2", 7:9, 0].mean(axis=1)
    assert set(clip.ids) == {"1", "2", "3"}
    assert np.nanmax(walker) - np.nanmin(walker) > 1400 and np.nanmax(np.abs(np.diff(walker))) < 80


def test_six_small_walkers_in_720p(blazepose, data, read_pictures, write_video):
    names = ["01_d1", "04_d1", "07_d1", "11_d4", "14_d4", "24_d4"]
    pictures = np.full((100, 720, 1280, 3), 110, np.uint8)  # long enough for the first pass of each
    for place, name in enumerate(names):
        top, left = 100 + place // 3 * 360, 100 + place % 3 * 420
        pictures[:, top : top + 120, left : left + 160] = read_pictures(data / "kth" / f"person{name}.mp4")[
            :100
        ]
    estimates = Engine().classify(read_clip(write_video("crowd.avi", pictures)))
    assert len(estimates) == 6 and sum(bool(estimate.probability) for estimate in estimates) >= 5


def test_a_damaged_model_file_is_one_message(blazepose, tmp_path):
    from streamstyle.video.blazepose import DETECTOR_FILE, BlazePose

    (tmp_path / DETECTOR_FILE).parent.mkdir(parents=True)
    (tmp_path / DETECTOR_FILE).write_bytes(b"not a model")
    with pytest.raises(InputError, match=r"pose_detection\.tflite is damaged"):
        BlazePose(tmp_path)


def test_a_stream_is_published(treadmill, read_pictures, serve_mjpeg, camera, service):
    pictures = read_pictures(treadmill)
    camera(f"http://{serve_mjpeg(lambda: pictures, 24)}/")
    frames = list(islice(filter(lambda frame: frame["joints"], service.frames()), 10))
    joints = np.array([np.frombuffer(frame["joints"], "<f4").reshape(33, 3)[OURS] for frame in frames])
    assert np.all(joints[:, 11:, 1] - joints[:, :1, 1] > 350)  # ankles far below the head, in pixels


def test_classify_writes_rows_and_a_copy_with_the_person_drawn_on(treadmill, read_pictures, run, tmp_path):
    video, table, copy = tmp_path / "=walk.mp4", tmp_path / "tracks.csv", tmp_path / "seen.mp4"
    shutil.copy(treadmill, video)
    status, output, _ = run("classify", video, "--json", "--csv", table, "--out", copy)
    estimate, (row,) = json.loads(output), csv.DictReader(table.read_text().splitlines())
    assert (status, row["source"], row["track"], row["start"]) == (0, "'=walk", "1", "0.000")
    assert float(row["duration"]) == pytest.approx(88 / 23.976, abs=0.01)
    assert float(row["p_female"]) == pytest.approx(estimate["probability"]["female"], abs=1e-6)

    before, after = read_pictures(video), read_pictures(copy)
    assert len(after) == len(before)
    for number in (20, 21):  # one that the tracker took, and one between two
        rows, columns = np.nonzero(np.abs(after[number].astype(int) - before[number]).max(axis=2) > 80)
        assert np.ptp(rows) > 400 and 200 < np.median(columns) < 550


def test_classify_takes_a_url_as_it_takes_the_file(treadmill, serve_file, run):
    address = f"http://{serve_file(treadmill.read_bytes())}/walks/treadmill27.mp4?pwd=S@cret"
    assert run("classify", address, "--json")[:2] == (0, run("classify", treadmill, "--json")[1])


def test_classify_follows_a_stream_until_it_is_interrupted(
    treadmill, read_pictures, serve_mjpeg, start, tmp_path
):
    pictures, has_played = read_pictures(treadmill), threading.Event()

    def play():
        yield from pictures * 2
        has_played.set()
        yield from pictures * 100

    process = start("classify", f"http://{serve_mjpeg(play, 24)}/", "--json", "--out", tmp_path / "seen.avi")
    assert "Ctrl-C" in next(line for line in process.stderr if "following" in line) and has_played.wait(60)
    process.send_signal(signal.SIGINT)
    assert json.loads(process.stdout.readline())["final"] and process.wait(300) == 0
    assert len(read_pictures(tmp_path / "seen.avi")) > 40


def test_outputs_are_checked_before_any_work(cv2, run, tmp_path):
    files = {
        (video := tmp_path / "a.mp4"): b"\0\0\0\x18ftypisom",
        (
            labelled := tmp_path / "a.csv"
        ): b"source,track,start,duration,estimate,state,reason,repetitions,sex\n",
    }
    for path, content in files.items():
        path.write_bytes(content)
    for arguments, cause in (
        ([video, "--out", video], "would be overwritten"),
        ([video, "--csv", labelled], "left alone"),
        ([video, "--out", tmp_path / "a.gif"], "must end in"),
        ([video, "--csv", tmp_path / "none" / "a.csv"], "does not exist"),
        ([video, video, "--out", tmp_path / "b.mp4"], "one at a time"),
        ([labelled, "--out", tmp_path / "b.mp4"], "this is not one"),
    ):
        status, _, errors = run("classify", *arguments)
        assert status == 2 and cause in errors
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files
