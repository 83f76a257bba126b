"""RTMPose and its YOLOX person detector, run by rtmlib on ONNX Runtime."""

import io
import os
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from streamstyle.errors import InputError
from streamstyle.optional import import_extra
from streamstyle.pose.skeletons import locate_joints
from streamstyle.video.backend import MARGIN, Pose, Region
from streamstyle.video.capture import Picture, cv2

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
onnxruntime = import_extra("onnxruntime", "rtmpose")
onnxruntime.disable_telemetry_events()
onnxruntime.set_default_logger_severity(4)  # a bad model is reported once, by its exception
rtmlib = import_extra("rtmlib", "rtmpose")

COCO_JOINTS, _BODY = locate_joints("coco17")
JOINT_COUNTS = (17, 26, 133)  # Halpe and WholeBody begin with COCO's
MIN_SCORE = 0.3  # the model always gives a pose, and rtmlib draws no joint below this
BOX_ASPECT = 0.75  # of the box that the pose model takes
BODY_PER_JOINTS = 1.12  # a person's height over that of their joints, which end at the eyes and ankles


class _Model(NamedTuple):
    path: Path
    height: int
    width: int
    is_pose: bool


class RTMPose:
    """`folder` holds the two ONNX models. Without one, rtmlib downloads them from their makers, once."""

    skeleton, reach = "coco17", 8.0
    legs: tuple[tuple[int, int], ...] = ((13, 14), (15, 16))

    def __init__(self, folder: Path | None) -> None:
        models = [_inspect(path) for path in (_download() if folder is None else _files_in(folder))]
        if sorted(model.is_pose for model in models) != [False, True]:
            poses = sum(model.is_pose for model in models)
            raise InputError(
                f"{folder} must hold two .onnx files, a YOLOX detector and an RTMPose model; "
                f"it has {len(models) - poses} and {poses}"
            )
        detector, pose = sorted(models, key=lambda model: model.is_pose)
        self._detector_pixels = max(detector.height, detector.width)
        with redirect_stdout(io.StringIO()):  # rtmlib prints each model that it loads
            self._detector = rtmlib.YOLOX(str(detector.path), (detector.height, detector.width))
            self._pose = rtmlib.RTMPose(str(pose.path), (pose.width, pose.height))

    def detect(self, picture: Picture, region: Region) -> list[Region]:
        boxes = self._detector(region.crop(picture, self._detector_pixels, cv2.BORDER_CONSTANT))
        matrix = region.to_picture(self._detector_pixels)
        return [_region_of(box @ matrix[:, :2].T + matrix[:, 2], 1.0) for box in boxes.reshape(-1, 2, 2)]

    def estimate(self, picture: Picture, region: Region) -> Pose | None:
        middle, half = np.array([region.x, region.y]), np.array([BOX_ASPECT, 1]) * region.side / MARGIN / 2
        points, scores = self._pose(picture, [[*(middle - half), *(middle + half)]])
        joints = np.column_stack([points[0], scores[0].clip(0, 1)])[:COCO_JOINTS]
        clarity = float(joints[list(_BODY), 2].mean())
        if not clarity >= MIN_SCORE:
            return None
        return Pose(joints, _region_of(joints[joints[:, 2] > 0, :2], BODY_PER_JOINTS), clarity)


def _region_of(points: Any, growth: float) -> Region:
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    height = growth * max(bottom - top, (right - left) / BOX_ASPECT, 1.0)
    return Region((left + right) / 2, (top + bottom) / 2, MARGIN * height)


def _files_in(folder: Path) -> Iterable[Path]:
    if not folder.is_dir():
        raise InputError(f"--weights {folder}: there is no such folder")
    return sorted(folder.rglob("*.onnx"))


def _download() -> Iterable[Path]:
    """The small detector, since it only has to find people, and the middle pose model."""
    download = import_extra("rtmlib.tools.file", "rtmpose").download_checkpoint
    addresses = rtmlib.Body.MODE["lightweight"]["det"], rtmlib.Body.MODE["balanced"]["pose"]
    try:
        return [Path(download(address)) for address in addresses]
    except Exception as error:  # urllib, zipfile and rtmlib each have their own
        raise InputError(
            f"RTMPose's weights could not be downloaded ({error}). "
            f"Unpack {' and '.join(addresses)} into a folder, and pass it as --weights"
        ) from error


def _inspect(path: Path) -> _Model:
    """Tell the two models apart by what they put out, since their makers call both end2end.onnx."""
    try:
        session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
        (picture,) = session.get_inputs()
        height, width = picture.shape[2:]
        outputs = session.run(None, {picture.name: np.zeros((1, 3, height, width), np.float32)})
    except Exception as error:  # ONNX Runtime's have no common class
        raise InputError(
            f"{path} is damaged, or is not an ONNX model for pictures of a fixed size"
        ) from error
    shapes = [output.shape for output in outputs]
    is_pose = any(shapes == [(1, count, 2 * width), (1, count, 2 * height)] for count in JOINT_COUNTS)
    cells = sum((height // stride) * (width // stride) for stride in (8, 16, 32))
    is_detector = len(shapes[0]) == 3 and (shapes[0][2] == 5 or (shapes[0][1] == cells and shapes[0][2] > 5))
    if not (is_pose or is_detector):
        raise InputError(f"{path} is neither a YOLOX detector nor an RTMPose model of the body")
    return _Model(path, height, width, is_pose)
