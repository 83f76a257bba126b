"""The `camera` command, and how it reads files and streams."""

import logging
import os
import re
import shutil
import signal
import struct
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
from streamstyle.formats.reading import read_clip
from streamstyle.formats.video import is_video

pytest.importorskip("cv2", reason="needs the camera extra", exc_type=ImportError)

from streamstyle.services.camera import live

from streamstyle.video.capture import MAX_SAMPLE_GAP, Capture, Sampler


def grey(shade):
    return np.full((96, 128, 3), shade, np.uint8)


@pytest.fixture
def empty_video(blazepose, write_video):
    return write_video("hall.avi", map(grey, range(16)))


def test_a_video_is_published_in_media_time(empty_video, camera, service):
    process = camera(empty_video)
    frames = list(service.frames())
    assert [frame["t"] for frame in frames] == pytest.approx(np.arange(8) / 12.5)
    assert all(frame["recorded"] and not frame["joints"] and "missed" not in frame for frame in frames)
    assert service.topic == b"pose/hall/"
    assert (process.communicate(timeout=30)[1], process.returncode) == ("", 0)


@pytest.mark.parametrize("fps", [5, 10, 12.5, 15, 20, 23.976, 25, 29.97, 50, 60, 120, 240])
def test_samples_are_evenly_spaced_and_as_few_as_will_do(fps):
    sampler = Sampler()
    gaps = np.diff([t for t in np.arange(300) / fps if sampler.takes(t)])
    assert gaps == pytest.approx(gaps[0])
    assert gaps[0] <= max(MAX_SAMPLE_GAP, 1.001 / fps) < gaps[0] + 1 / fps


@pytest.mark.parametrize("has_length", [True, False])
def test_an_mp4_from_a_server_without_ranges_is_a_video(
    blazepose, write_video, serve_file, camera, service, tmp_path, has_length
):
    noise = np.random.default_rng(0).integers(0, 256, (2, 480, 640, 3), np.uint8)
    data = write_video("hall.mp4", noise, 10, "mp4v").read_bytes()
    assert data.index(b"moov") > 1 << 17  # its index is at the end, and beyond FFmpeg's buffer
    (scratch := tmp_path / "scratch").mkdir()
    address = f"http://{serve_file(data, has_length)}/get?id=7"
    process = camera(address, "--source", "door", env=os.environ | {"TMPDIR": str(scratch)})
    assert [frame["recorded"] for frame in service.frames()] == [True, True]
    assert (service.topic, process.wait(30), list(scratch.iterdir())) == (b"pose/door/", 0, [])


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


def test_a_video_that_breaks_off_says_so(write_video, read_pictures, caplog):
    path = write_video("hall.avi", map(grey, range(200)))
    assert len(read_pictures(path)) == 200 and not caplog.text
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert len(read_pictures(path)) < 120
    assert re.search(r"damaged: it ends at \d s of 8", caplog.text)


def test_a_missing_extra_says_how_to_install_it():
    script = "import sys; sys.modules['cv2'] = None; from streamstyle.services.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "camera", "a.mp4"], capture_output=True, timeout=60)
    assert done.returncode == 2 and b"pip install 'streamstyle[camera]'" in done.stderr


@pytest.mark.parametrize(("turned", "shape"), [(False, (96, 256)), (True, (256, 96))])
def test_pixels_are_made_square(write_video, read_pictures, turned, shape):
    path = write_video("wide.mp4", [grey(90)] * 3, codec="mp4v")
    data = bytearray(path.read_bytes())
    # A track header ends in a matrix and the size to display.
    matrix = data.index(b"tkhd") + 44
    struct.pack_into(">2i", data, matrix + 36, 256 << 16, 96 << 16)
    data[data.index(b"moov") :] = data[data.index(b"moov") :].replace(b"pasp", b"free")
    if turned:
        struct.pack_into(">5i", data, matrix, 0, 1 << 16, 0, -1 << 16, 0)
    path.write_bytes(data)
    assert read_pictures(path)[0].shape[:2] == shape


@pytest.mark.parametrize(
    ("suffix", "codec"), [("mp4", "mp4v"), ("mkv", "mp4v"), ("ts", "mp4v"), ("mpg", "PIM1")]
)
def test_containers_are_recognised_and_give_media_time(write_video, suffix, codec):
    path = write_video(f"hall.{suffix}", map(grey, range(8)), codec=codec)
    assert is_video(path.read_bytes()[:256])
    with Capture(str(path)) as capture:
        assert np.diff(list(capture.times())) == pytest.approx([0.04] * 7)


def test_a_stream_with_a_clock_keeps_it_however_it_arrives(write_video, serve_file, serve_mjpeg):
    stream = write_video("hall.ts", map(grey, range(100)), codec="mp4v").read_bytes()
    with live.LiveCamera(f"http://{serve_file(stream, has_length=False)}/", "hall") as camera:
        frames = np.diff([shot.t for shot in islice(camera, 10)]) * 25
    assert frames == pytest.approx(frames.round(), abs=1e-3) and np.median(frames) == pytest.approx(2)
    with Capture(f"http://{serve_mjpeg(lambda: [grey(0)] * 9, 100)}/") as capture:
        assert len(list(capture.times())) == 9 and not capture.has_clock


def test_a_tracker_under_load_gets_even_gaps():
    sampler = Sampler()
    assert np.diff([t for t in np.arange(99) / 25 if sampler.takes(t, 0.1)]) == pytest.approx(0.12)


def test_a_slow_tracker_does_not_fall_behind_and_its_losses_are_counted(serve_mjpeg):
    with live.LiveCamera(f"http://{serve_mjpeg(lambda: map(grey, count()), 10)}/", "hall") as camera:
        shots = []
        for shot in islice(camera, 10):
            shots.append(shot)
            time.sleep(0.4)
    gaps = np.diff([shot.t for shot in shots])
    assert np.median(gaps[-4:]) > 0.25 and shots[-1].number > 15


def test_a_window_closed_while_the_stream_is_down_ends_the_camera(serve_mjpeg):
    bursts = iter([[grey(0)] * 9])
    with live.LiveCamera(f"http://{serve_mjpeg(lambda: next(bursts, []), 25)}/", "hall") as camera:
        shots = iter(camera)
        next(shots)
        camera.is_wanted = lambda: False
        assert len(list(shots)) < 9


def test_a_low_rate_is_told_once_with_its_cause_and_so_is_recovery(caplog):
    report, now, number = live.RateReport("hall"), 0.0, 0
    with caplog.at_level(logging.WARNING):
        for rate, step in ((12.5, 1), (12.5 / 4, 4), (12.5, 1), (5, 1)):
            for _ in range(round(20 * rate)):
                now, number = now + 1 / rate, number + step
                report.count(number, now)
    slow, recovered, starved = caplog.messages
    assert re.match(
        r"hall: tracking only 3\.\d pictures a second: this machine is too slow, and misses 7\d%", slow
    )
    assert "again" in recovered
    assert re.search(r"only 5\.\d pictures a second: no more arrive", starved)


def test_a_stream_that_never_works_is_an_error(serve_http, monkeypatch):
    monkeypatch.setattr(live, "FIRST_PICTURE_SECONDS", 0.3)
    with (
        live.LiveCamera(f"http://{serve_http(lambda handler: handler.send_error(404))}/", "hall") as camera,
        pytest.raises(InputError, match="hall: it gives no pictures"),
    ):
        next(iter(camera))


def test_a_stream_is_reopened_its_clock_goes_on_and_its_password_stays_unsaid(
    blazepose, serve_mjpeg, camera, service
):
    connections = []

    def pictures():
        connections.append(time.monotonic())
        return [grey(0)] * 25

    host = serve_mjpeg(pictures, 50)
    process = camera(f"http://user:secret@{host}/live?pwd=my@secret")
    frames = []
    for frame in service.frames():
        frames.append(frame)
        if frame["t"] > connections[-1] and len(connections) > 2:
            break
    process.send_signal(signal.SIGTERM)
    frames += service.frames()
    errors = process.communicate(timeout=30)[1]
    assert all(first["t"] < second["t"] for first, second in pairwise(frames))
    assert not any(frame.get("recorded") for frame in frames)
    assert re.fullmatch(f"pose/{host}-[0-9a-f]{{6}}/", service.topic.decode()) and process.returncode == 0
    assert "reconnecting" in errors and "secret" not in errors


def test_a_window_needs_a_screen(empty_video, run):
    if sys.platform != "linux":
        pytest.skip("other systems always have one")
    status, _, errors = run("camera", empty_video, "--show", env=os.environ | {"DISPLAY": ""})
    assert status == 2 and re.fullmatch("Error: --show needs a screen.*\n", errors)


@pytest.mark.skipif(not shutil.which("Xvfb"), reason="needs Xvfb")
def test_a_window_leaves_what_is_published_as_it_is(blazepose, samples, camera, service):
    video = samples / "video" / "treadmill27.mp4"
    camera(video)
    plain = list(service.frames())
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE) as screen:
        try:
            process = camera(
                video, "--show", env=os.environ | {"DISPLAY": f":{int(screen.stdout.readline())}"}
            )
            assert list(service.frames()) == plain and process.wait(60) == 0
        finally:
            screen.terminate()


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
