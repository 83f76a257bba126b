import re
import signal
import subprocess
import sys
import threading
import time
from itertools import count, islice, pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_clip
from streamstyle.formats.video import is_video
from streamstyle.pose.skeletons import locate_joints

OURS = list(locate_joints("mediapipe33")[1])


@pytest.fixture
def camera(service):
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "streamstyle.services", "camera", "--to", service.endpoint]
        started.append(subprocess.Popen([*command, *map(str, arguments)], stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def grey(shade):
    return np.full((96, 128, 3), shade, np.uint8)


def write_video(cv2, path, codec, fps, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), fps, (128, 96))
    for shade in range(frames):
        writer.write(grey(shade))
    writer.release()
    return path


@pytest.fixture
def empty_video(cv2, tmp_path):
    return write_video(cv2, tmp_path / "hall.avi", "MJPG", 12.5, 8)


def test_a_video_is_published_whole_in_media_time(empty_video, camera, service):
    process = camera(empty_video)
    frames = list(service.frames())
    assert [frame["t"] for frame in frames] == pytest.approx(np.arange(8) / 12.5)
    assert all(frame["recorded"] and not frame["joints"] for frame in frames)
    assert service.topic == b"pose/hall/"
    assert (process.communicate(timeout=30)[1], process.returncode) == ("", 0)


def test_a_video_over_http_is_a_video(empty_video, serve_http, camera, service):
    def respond(handler):
        handler.send_response(200)
        handler.send_header("Content-Length", str(empty_video.stat().st_size))
        handler.end_headers()
        handler.wfile.write(empty_video.read_bytes())

    process = camera(f"http://{serve_http(respond)}/hall.avi", "--source", "door")
    assert (len(list(service.frames())), service.topic, process.wait(30)) == (8, b"pose/door/", 0)


def test_videos_that_give_nothing_say_why(empty_video, camera):
    with pytest.raises(InputError, match=r"hall.avi: nobody is seen"):
        read_clip(empty_video)
    empty_video.write_bytes(empty_video.read_bytes()[:60])
    with pytest.raises(InputError, match="damaged"):
        read_clip(empty_video)
    for path, cause in ((empty_video, "damaged"), (__file__, "not a video"), ("none.mp4", "No such file")):
        process = camera(path)
        assert re.fullmatch(f"Error: .*{cause}.*\n", process.communicate(timeout=60)[1])
        assert process.returncode == 2


def test_a_missing_extra_says_how_to_install_it():
    script = "import sys; sys.modules['cv2'] = None; from streamstyle.services.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "camera", "a.mp4"], capture_output=True, timeout=60)
    assert done.returncode == 2 and b"pip install 'streamstyle[camera]'" in done.stderr


def test_a_slow_reader_gets_the_newest_picture(serve_mjpeg):
    from streamstyle.services.camera.live import LiveCamera

    sent = []

    def pictures():
        for shade in count():
            sent.append(shade)
            yield grey(min(shade, 255))

    with LiveCamera(f"http://{serve_mjpeg(pictures, 50)}/", "hall") as live:
        pictures_seen = iter(live)
        next(pictures_seen)
        behind, deadline = len(sent), time.monotonic() + 30
        while len(sent) < behind + 40 and time.monotonic() < deadline:
            time.sleep(0.02)
        assert next(pictures_seen)[1].mean() > behind + 20


@pytest.mark.parametrize(
    ("suffix", "codec"), [("mp4", "mp4v"), ("mkv", "mp4v"), ("ts", "mp4v"), ("mpg", "PIM1")]
)
def test_containers_are_recognised_and_give_media_time(cv2, tmp_path, suffix, codec):
    from streamstyle.video.capture import Capture

    path = write_video(cv2, tmp_path / f"hall.{suffix}", codec, 25, 8)
    assert is_video(path.read_bytes()[:256])
    with Capture(str(path)) as capture:
        assert np.diff([t for t, _ in capture]) == pytest.approx([0.04] * 7)


def test_a_stream_with_a_clock_keeps_it_however_it_arrives(cv2, tmp_path, serve_http, serve_mjpeg):
    from streamstyle.services.camera.live import LiveCamera

    from streamstyle.video.capture import Capture

    stream = write_video(cv2, tmp_path / "hall.ts", "mp4v", 25, 100).read_bytes()

    def respond(handler):
        handler.send_response(200)
        handler.end_headers()
        handler.wfile.write(stream)

    with LiveCamera(f"http://{serve_http(respond)}/", "hall") as live:
        frames = np.diff([t for t, _ in islice(live, 10)]) * 25
    assert frames == pytest.approx(frames.round(), abs=1e-3) and np.median(frames) < 3
    with Capture(f"http://{serve_mjpeg(lambda: [grey(0)] * 9, 100)}/") as capture:
        assert capture.is_open and not capture.has_clock


def test_a_stream_that_never_works_is_an_error(cv2, serve_http, monkeypatch):
    from streamstyle.services.camera import live

    monkeypatch.setattr(live, "FIRST_PICTURE_SECONDS", 0.3)
    with (
        live.LiveCamera(f"http://{serve_http(lambda handler: handler.send_error(404))}/", "hall") as camera,
        pytest.raises(InputError, match="hall gives no pictures"),
    ):
        next(iter(camera))


def test_a_stream_is_reopened_its_clock_goes_on_and_its_password_stays_unsaid(serve_mjpeg, camera, service):
    connections = []

    def pictures():
        connections.append(time.monotonic())
        return [grey(0)] * 25

    host = serve_mjpeg(pictures, 50)
    process = camera(f"http://user:secret@{host}/live?token=secret")
    frames = []
    for frame in service.frames():
        frames.append(frame)
        if frame["t"] > connections[-1] > connections[0]:
            break
    process.send_signal(signal.SIGTERM)
    frames += service.frames()
    errors = process.communicate(timeout=30)[1]
    assert all(first["t"] < second["t"] for first, second in pairwise(frames))
    assert not any(frame.get("recorded") for frame in frames)
    assert (service.topic, process.returncode) == (f"pose/{host}/".encode(), 0)
    assert "reconnecting" in errors and "secret" not in errors


def test_the_real_model_gives_the_joints_that_mediapipe_alone_gave(cv2, samples):
    clip = read_clip(samples / "video" / "treadmill27.mp4")
    table = read_clip(
        samples / "mediapipe" / "mediapipe_treadmill27_720x720.csv", ReadOptions(size=(720, 720))
    )
    np.testing.assert_allclose(clip.times, table.times, atol=1e-3)
    assert np.median(np.abs(clip.joints - table.joints)) < 2


def test_the_real_model_on_a_stream(samples, serve_mjpeg, camera, service):
    from streamstyle.video.capture import Capture

    with Capture(str(samples / "video" / "treadmill27.mp4")) as video:
        pictures = [picture for _, picture in video]
    camera(f"http://{serve_mjpeg(lambda: pictures, 24)}/")
    frames = list(islice(service.frames(), 20))
    joints = np.array([np.frombuffer(frame["joints"], "<f4").reshape(33, 3)[OURS] for frame in frames])
    assert np.all(joints[:, 11:, 1] - joints[:, :1, 1] > 350)  # ankles far below the head, in pixels


def test_several_people_include_the_walker_whom_mediapipe_alone_misses(cv2, samples):
    clip = read_clip(samples / "video" / "sports2d_demo.mp4", ReadOptions(people=2))
    hips = clip.joints[:, 7:9].mean(axis=1)
    during = (clip.times > 2) & (clip.times < 5)
    walker, jumper = hips[during & (hips[:, 1] > 600), 0], hips[during & (hips[:, 1] < 400), 0]
    assert len(walker) > 85 and len(jumper) > 85
    assert walker[0] - walker[-1] > 800 and np.abs(np.diff(walker)).max() < 40


def test_the_bridge_in_the_docs(service, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "camera.md").read_text()
    bridge = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    people = np.arange(2 * 17 * 3, dtype="<f4").reshape(2, 17, 3)
    results = [
        SimpleNamespace(keypoints=SimpleNamespace(data=data), boxes=SimpleNamespace(id=ids))
        for data, ids in ((people, np.array([4.0, 9.0])), (people[:0], None))
    ]
    model = SimpleNamespace(track=lambda *_, **__: results)
    monkeypatch.setitem(sys.modules, "ultralytics", SimpleNamespace(YOLO=lambda _: model))
    tracker = threading.Thread(
        target=exec, args=(bridge.replace("tcp://127.0.0.1:5555", service.endpoint), {})
    )
    tracker.start()
    frames = list(service.frames())
    tracker.join(10)
    assert len(bridge.splitlines()) <= 10
    assert [(frame["joints"], frame.get("ids")) for frame in frames] == [
        (people.tobytes(), [4, 9]),
        (b"", None),
    ]
