"""The real rtmlib, on tiny ONNX models that find dots of known colours. This checks the plumbing, not accuracy."""

import io
import json
import zipfile
from itertools import product

import numpy as np
import pytest
from motions import walker

from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_clip
from streamstyle.formats.video import load_backend

onnx = pytest.importorskip("onnx")
rtmpose = pytest.importorskip(
    "streamstyle.video.rtmpose", reason="needs the rtmpose extra", exc_type=InputError
)

COLOURS = np.array(list(product((70, 160, 250), repeat=3))[:17])  # one for each joint
BODY = [0, *range(5, 17)]


def save(path, graph, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 13]> {graph}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(value, name) for name, value in constants.items()
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)


def save_pose_model(path):
    mean, deviation = np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])
    graph = """pose (float[1, 3, 256, 192] input) => (float[1, 17, 384] simcc_x, float[1, 17, 512] simcc_y) {
        difference = Sub(input, colours)
        distance = ReduceL1<axes = [1], keepdims = 1>(difference)
        near = Less(distance, tolerance)
        dots = Cast<to = 1>(near)
        peaks = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(dots)
        doubled = Resize<mode = "linear">(peaks, , twice)
        joints = Transpose<perm = [1, 0, 2, 3]>(doubled)
        simcc_x = ReduceMax<axes = [2], keepdims = 0>(joints)
        simcc_y = ReduceMax<axes = [3], keepdims = 0>(joints)
    }"""
    colours = np.float32((COLOURS - mean) / deviation)[..., None, None]
    save(path, graph, colours=colours, tolerance=np.array(0.7, np.float32), twice=np.float32([1, 1, 2, 2]))


def save_detector(path):
    """The box around all that is not black."""
    graph = """detector (float[1, 3, 416, 416] input) => (float[1, 1, 5] dets, int64[1, 1] labels) {
        bright = Greater(input, dark)
        lit = Cast<to = 1>(bright)
        columns = ReduceMax<axes = [1, 2], keepdims = 0>(lit)
        rows = ReduceMax<axes = [1, 3], keepdims = 0>(lit)
        left = ArgMax<axis = 1>(columns)
        top = ArgMax<axis = 1>(rows)
        right = ArgMax<axis = 1, select_last_index = 1>(columns)
        bottom = ArgMax<axis = 1, select_last_index = 1>(rows)
        corners = Concat<axis = 1>(left, top, right, bottom)
        box = Cast<to = 1>(corners)
        score = ReduceMax<axes = [1]>(rows)
        row = Concat<axis = 1>(box, score)
        dets = Unsqueeze(row, first)
        labels = Sub(left, left)
    }"""
    save(path, graph, dark=np.array(40, np.float32), first=np.array([0]))


@pytest.fixture
def weights(tmp_path):
    """Laid out as the makers' archives unpack."""
    save_detector(tmp_path / "weights" / "a" / "end2end.onnx")
    save_pose_model(tmp_path / "weights" / "b" / "end2end.onnx")
    return tmp_path / "weights"


@pytest.fixture
def dotted_walk(cv2, write_video):
    """The video at 30 a second, and its true joints."""
    joints = walker().joints[:150]
    joints = joints - joints.mean(axis=1, keepdims=True)
    joints = (
        joints * 300 / np.ptp(joints[..., 1]) + (200, 240) + np.arange(len(joints))[:, None, None] * (2, 0)
    )
    pictures = np.zeros((len(joints), 480, 720, 3), np.uint8)
    for picture, pose in zip(pictures, joints.round().astype(int), strict=True):
        for point, colour in zip(pose.tolist(), COLOURS[BODY].tolist(), strict=True):
            cv2.circle(picture, point, 4, colour, cv2.FILLED)
    return write_video("dots.mkv", pictures, 30, "FFV1"), joints


def test_joints_come_back_in_the_pictures_pixels(weights, dotted_walk):
    video, joints = dotted_walk
    clip = read_clip(video, ReadOptions(weights=weights))
    assert (clip.tracker, set(clip.ids), len(clip.times)) == ("coco", {"1"}, len(joints) // 2)
    assert np.nanmedian(np.abs(clip.joints - joints[::2])) < 3


def test_both_commands_run_it_and_print_nothing_of_its_own(weights, dotted_walk, run, camera, service):
    flags = (dotted_walk[0], "--backend", "rtmpose", "--weights", weights)
    status, output, _ = run("classify", *flags, "--json")
    assert status == 0 and json.loads(output)["actions"]["walk"] >= 2
    process = camera(*flags)
    assert {(frame["skeleton"], len(frame["joints"])) for frame in service.frames()} == {("coco17", 17 * 12)}
    assert process.communicate(timeout=60) == ("", "")


def test_bad_weights_are_one_message(weights, dotted_walk, run):
    with pytest.raises(InputError, match="no such folder"):
        load_backend(None, weights / "none")
    with pytest.raises(InputError, match=r"must hold two .* it has 1 and 0"):
        load_backend(None, weights / "a")
    with pytest.raises(InputError, match="--weights is for"):
        load_backend("mediapipe", weights)
    save(weights / "c" / "other.onnx", "other (float[1, 3, 8, 8] x) => (float[1, 3, 8, 8] y) { y = Relu(x) }")
    with pytest.raises(InputError, match=r"other\.onnx is neither"):
        load_backend(None, weights / "c")
    (weights / "b" / "end2end.onnx").write_bytes(b"cut short")
    status, output, errors = run("classify", dotted_walk[0], dotted_walk[0], "--weights", weights)
    assert (status, output, errors.count("\n")) == (2, "", 1) and "end2end.onnx is damaged" in errors


def test_weights_are_downloaded_once_and_a_failure_says_what_to_do(
    weights, serve_http, monkeypatch, tmp_path
):
    asked = []

    def respond(handler):
        asked.append(handler.path)
        if "gone" in handler.path:
            return handler.send_error(404)
        with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
            file.write(weights / handler.path[1] / "end2end.onnx", "model/end2end.onnx")
        handler.send_response(200)
        handler.end_headers()
        return handler.wfile.write(archive.getvalue())

    host = serve_http(respond)
    modes = {"lightweight": {"det": f"http://{host}/a.zip"}, "balanced": {"pose": f"http://{host}/b.zip"}}
    monkeypatch.setattr(rtmpose.rtmlib.Body, "MODE", modes)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    rtmpose.RTMPose(None), rtmpose.RTMPose(None)
    assert asked == ["/a.zip", "/b.zip"]
    modes["balanced"]["pose"] = f"http://{host}/gone.zip"
    with pytest.raises(InputError, match=r"could not be downloaded.*--weights"):
        rtmpose.RTMPose(None)
