"""BVH and C3D files, each read by its own library."""

import io
import re
import tempfile
import warnings
from pathlib import Path

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.body import median
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.text import read_bytes
from streamstyle.limits import MAX_JOINTS
from streamstyle.optional import import_extra

REST_POSE_JUMP = 10.0  # times the usual change between frames


def read_bvh(text: str, options: ReadOptions) -> Keypoints:
    bvh = import_extra("pymotion.io.bvh", "mocap").BVH()
    tidy = [line.strip() for line in text.split("\n") if line.strip()]
    start = next((at + 1 for at, line in enumerate(tidy) if re.match(r"Frame\s+Time", line)), len(tidy))
    channels = sum(len(line.split()) - 2 for line in tidy[:start] if line.startswith("CHANNELS"))
    nodes = sum(line.startswith(("ROOT", "JOINT")) for line in tidy[:start])
    rows = tidy[start:]
    if not rows or not 0 < nodes <= min(MAX_JOINTS, channels / 3):
        raise InputError(f"a BVH file needs frames, and up to {MAX_JOINTS} joints of three or six channels")
    for number, row in enumerate(rows, 1):
        if (count := len(row.split())) != channels:
            raise InputError(f"frame {number} has {count} values, where its joints have {channels} channels")
    # The library opens only paths, stops at a space in a name, and trusts the stated number of frames.
    head = "\n".join(" ".join(line.split()) for line in tidy[:start])
    head = re.sub(
        r"(?m)^(ROOT|JOINT) ([^{\n]*)\{?", lambda line: f"{line[1]} {'_'.join(line[2].split())}", head
    )
    head = re.sub(r"(?m)^Frames\s*:.*", f"Frames: {len(rows)}", head)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "motion.bvh")
        copy.write_text("\n".join([head, *rows]), "ascii", "backslashreplace")
        try:
            bvh.load(str(copy))
        except Exception as error:  # it raises plain Exception
            raise InputError(f"it is not a BVH file that can be read ({error!r:.100})") from error
    rotations, offsets, parents, *_ = bvh.get_data()
    skeleton = import_extra("pymotion.ops.skeleton", "mocap")
    points = skeleton.fk(rotations, offsets[:, 0], offsets, parents)[0]
    changes = np.abs(np.diff(points[:50] - points[:50, :1], axis=0)).mean(axis=(1, 2))
    first = int(len(changes) > 2 and changes[0] > REST_POSE_JUMP * median(changes))
    names, interval = tuple(bvh.data["names"].tolist()), bvh.data["frame_time"]
    if not interval > 0:
        raise InputError("its Frame Time is not above zero")
    return Keypoints(points[first:], names, fps=1 / interval, space="rig")


def read_c3d(path: Path) -> Keypoints:
    c3d, data = import_extra("c3d", "mocap"), read_bytes(path)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            reader = c3d.Reader(io.BytesIO(data))
            if not reader.point_used:
                raise ValueError("it has no markers")
            more = reader.get("POINT:LABELS2")  # a parameter holds at most 255
            labels = [*reader.point_labels, *(more.string_array if more else ())][: reader.point_used]
            frames = np.array([points[: len(labels), :4] for _, points, _ in reader.read_frames()], float)
            points = np.where(frames[..., 3:] < 0, np.nan, frames[..., :3])
            keypoints = Keypoints(
                points, tuple(map(str.strip, labels)), fps=float(reader.point_rate), space="markers"
            )
        except Exception as error:  # it validates with assert, among much else
            raise InputError(f"it is not a C3D file that can be read ({error!r:.100})") from error
    if any("end of file" in str(warning.message) for warning in caught):
        keypoints.notes.append(f"it is cut short after {len(points)} frames")
    return keypoints
