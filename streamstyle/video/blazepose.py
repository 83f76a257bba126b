"""MediaPipe's pose detector and landmark model (BlazePose), run on regions that the tracker chooses.

The weights are the two files in the `mediapipe` package, and LiteRT runs them. MediaPipe's own pipeline is not
used: it follows one person, smooths as if every video had 30 pictures a second, and spends half of its time on
a segmentation mask. The steps around the models are MediaPipe's, so the joints keep its convention.
"""

import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from streamstyle.errors import InputError
from streamstyle.optional import import_extra
from streamstyle.pose.joints import Floats
from streamstyle.pose.skeletons import locate_joints
from streamstyle.video.backend import Pose, Region, thread_count
from streamstyle.video.capture import Picture, cv2

DETECTOR_FILE = "modules/pose_detection/pose_detection.tflite"
LANDMARKER_FILE = "modules/pose_landmark/pose_landmark_full.tflite"
DETECTOR_PIXELS, LANDMARKER_PIXELS, HEATMAP_CELLS = 224, 256, 64
LANDMARKS = 33  # the model's next two points are the middle of the hips and a point above the head
REGION_RADII = 2.5  # a region's side, in the distance between those two
MIN_DETECTION = MIN_PRESENCE = MIN_PEAK = 0.5
PEAK_WINDOW = np.arange(-3, 4)  # heatmap cells around a landmark

_BODY = list(locate_joints("mediapipe33")[1])
# The middle of each of the detector's cells, once for each guess that it makes there.
_ANCHORS = np.concatenate(
    [
        np.repeat((np.mgrid[:cells, :cells][::-1].reshape(2, -1).T + 0.5) / cells, guesses, axis=0)
        for cells, guesses in ((28, 2), (14, 2), (7, 6))
    ]
)


def weights_folder() -> Path | None:
    """MediaPipe's folder, if it is installed with its models. Importing it would take a second."""
    spec = find_spec("mediapipe")
    folder = Path(spec.origin).parent if spec and spec.origin else None
    return folder if folder and (folder / LANDMARKER_FILE).is_file() else None


class BlazePose:
    skeleton, reach = "mediapipe33", 3.5
    legs: tuple[tuple[int, int], ...] = ((25, 26), (27, 28), (29, 30), (31, 32))

    def __init__(self, folder: Path) -> None:
        self._detector = _Network(folder / DETECTOR_FILE, (0, 1))
        self._landmarker = _Network(folder / LANDMARKER_FILE, (0, 1, 3))

    def detect(self, picture: Picture, region: Region) -> list[Region]:
        crop = region.crop(picture, DETECTOR_PIXELS, cv2.BORDER_CONSTANT)
        guesses, logits = self._detector.run(_colours(crop) * 2 - 1)
        scores = _sigmoid(logits[:, 0])
        likely = np.flatnonzero(scores > MIN_DETECTION)
        # A guess is a box around the face, then the middle of the hips and a point above the head.
        points = guesses[likely, :8].reshape(-1, 4, 2)
        points[:, [0, 2, 3]] += _ANCHORS[likely, None] * DETECTOR_PIXELS
        faces = np.hstack([points[:, 0] - points[:, 1] / 2, points[:, 1]])
        best = cv2.dnn.NMSBoxes(faces.tolist(), scores[likely].tolist(), MIN_DETECTION, 0.3)
        matrix = region.to_picture(DETECTOR_PIXELS)
        return [_region_of(points[index, 2:] @ matrix[:, :2].T + matrix[:, 2]) for index in best]

    def estimate(self, picture: Picture, region: Region) -> Pose | None:
        values, presence, heatmaps = self._landmarker.run(_colours(region.crop(picture, LANDMARKER_PIXELS)))
        if not presence[0] > MIN_PRESENCE:
            return None
        landmarks = values.reshape(-1, 5)  # x, y, depth, visibility, presence
        points, peaks = _refine(landmarks[:, :2], heatmaps)
        matrix = region.to_picture(LANDMARKER_PIXELS)
        points = points @ matrix[:, :2].T + matrix[:, 2]
        joints = np.column_stack([points, _sigmoid(landmarks[:, 3])])[:LANDMARKS]
        return Pose(joints, _region_of(points[LANDMARKS : LANDMARKS + 2]), float(peaks[_BODY].mean()))


def _colours(crop: Picture) -> Floats:
    """Red, green and blue from 0 to 1."""
    return np.asarray(cv2.cvtColor(crop, cv2.COLOR_BGR2RGB) * np.float32(1 / 255))


def _sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _region_of(hips_and_top: Floats) -> Region:
    (x, y), (top_x, top_y) = hips_and_top.tolist()
    side = REGION_RADII * math.hypot(top_x - x, top_y - y)
    return Region(x, y, max(side, 1.0), math.atan2(top_x - x, y - top_y))


def _refine(points: Floats, heatmaps: Floats) -> tuple[Floats, Floats]:
    """Move each point to the middle of its heatmap's peak, where that is clear. Also gives the peaks' heights."""
    scale = LANDMARKER_PIXELS / HEATMAP_CELLS
    cells = np.floor(points / scale).astype(int)
    xs, ys = cells[:, 0, None, None] + PEAK_WINDOW, cells[:, 1, None, None] + PEAK_WINDOW[:, None]
    inside_x, inside_y = xs.clip(0, HEATMAP_CELLS - 1), ys.clip(0, HEATMAP_CELLS - 1)
    heat = _sigmoid(heatmaps[inside_y, inside_x, np.arange(len(points))[:, None, None]])
    heat *= (xs == inside_x) & (ys == inside_y)
    peaks, total = heat.max(axis=(1, 2)), heat.sum(axis=(1, 2)).clip(min=1e-9)
    middles = np.column_stack([(heat * xs).sum(axis=(1, 2)), (heat * ys).sum(axis=(1, 2))]) / total[:, None]
    return np.where(peaks[:, None] >= MIN_PEAK, middles * scale, points), peaks


class _Network:
    """A model that computes only the given outputs, with one copy for each thread that may run it."""

    def __init__(self, path: Path, outputs: Sequence[int]) -> None:
        litert = import_extra("ai_edge_litert.interpreter", "camera")
        self._idle: SimpleQueue[Any] = SimpleQueue()
        try:
            model = _pruned(path.read_bytes(), outputs)
            with _quiet():
                for _ in range(thread_count()):
                    interpreter = litert.Interpreter(model_content=model, num_threads=1)
                    interpreter.allocate_tensors()
                    self._idle.put(interpreter)
        except Exception as error:  # flatbuffers and LiteRT each have their own
            raise InputError(
                f"the pose model {path} is damaged: pip install --force-reinstall --no-deps mediapipe==0.10.14"
            ) from error
        self._input = interpreter.get_input_details()[0]["index"]
        self._outputs = [output["index"] for output in interpreter.get_output_details()]

    def run(self, colours: Floats) -> list[Floats]:
        interpreter = self._idle.get()
        try:
            interpreter.set_tensor(self._input, colours[None])
            interpreter.invoke()
            return [interpreter.get_tensor(output)[0] for output in self._outputs]
        finally:
            self._idle.put(interpreter)


def _pruned(file: bytes, outputs: Sequence[int]) -> bytes:
    """A model file without the operators that these outputs do not depend on."""
    model = import_extra("ai_edge_litert.schema_py_generated", "camera").ModelT.InitFromPackedBuf(file)
    graph = model.subgraphs[0]
    if len(outputs) == len(graph.outputs):
        return file
    graph.outputs = [graph.outputs[index] for index in outputs]
    needed, operators = set(graph.outputs), []
    for operator in reversed(graph.operators):
        if needed.intersection(operator.outputs):
            operators.append(operator)
            needed.update(operator.inputs)
    graph.operators, model.signatureDefs = operators[::-1], None
    builder = import_extra("flatbuffers", "camera").Builder(len(file))
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


@contextmanager
def _quiet() -> Iterator[None]:
    """LiteRT logs its start from C++, straight to the descriptor, and has no setting against it."""
    sys.stderr.flush()
    kept = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
