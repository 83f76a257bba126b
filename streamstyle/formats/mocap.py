"""Motion-capture files: TRC, BVH and C3D."""

import io
import re
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.body import median
from streamstyle.formats.joint_tables import find_header, read_joint_table
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.table import find_delimiter, split_cells
from streamstyle.formats.text import read_bytes, split_lines
from streamstyle.limits import MAX_JOINTS
from streamstyle.optional import import_extra

REST_POSE_JUMP = 10.0  # times the usual change between frames


def read_trc(text: str, options: ReadOptions) -> Keypoints:
    """Reads it as a table, in which an empty cell keeps its place: a hidden marker is written as three."""
    header = find_header(lines := split_lines(text))
    if header is None:
        raise InputError("it is a TRC file without its rows of marker names and of X1, Y1, Z1")
    keypoints = read_joint_table(*header)
    keypoints.space, keypoints.time_unit = "markers", 1.0
    # Times are often rounded to fewer digits than the rate needs.
    values = next((lines[at + 1] for at, line in enumerate(lines[:9]) if "datarate" in line.lower()), "")
    rate = re.fullmatch(r"\d+([.,]\d*)?", "".join(split_cells(values, find_delimiter(values))[:1]))
    if rate and keypoints.times is not None and keypoints.frames is not None:
        keypoints.fps = float(rate[0].replace(",", "."))
        counted = (keypoints.frames - keypoints.frames[0]) / keypoints.fps + keypoints.times[0]
        if np.allclose(counted, keypoints.times, rtol=0, atol=0.006):
            keypoints.times = counted
    return split_subjects(keypoints)


def read_bvh(text: str, options: ReadOptions) -> Keypoints:
    bvh = import_extra("pymotion.io.bvh", "mocap").BVH()
    tidy = [line.strip() for line in split_lines(text) if line.strip()]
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
            labels = [label.strip() for label in reader.point_labels][: reader.point_used]
            frames = np.array([points[: len(labels), :4] for _, points, _ in reader.read_frames()], float)
            points = np.where(frames[..., 3:] < 0, np.nan, frames[..., :3])
            keypoints = Keypoints(points, tuple(labels), fps=float(reader.point_rate), space="markers")
        except Exception as error:  # it validates with assert, among much else
            raise InputError(f"it is not a C3D file that can be read ({error!r:.100})") from error
    if any("end of file" in str(warning.message) for warning in caught):
        keypoints.notes.append(f"it is cut short after {len(points)} frames")
    return split_subjects(keypoints)


def split_subjects(keypoints: Keypoints) -> Keypoints:
    """Gives each subject rows of their own, where markers are named as `Ann:LASI` and `Bob:LASI`."""
    subjects: dict[str, dict[str, int]] = {}
    for at, label in enumerate(keypoints.skeleton or ()):
        subject, _, name = label.rpartition(":")
        subjects.setdefault(subject, {})[name] = at
    bodies = {subject: own for subject, own in subjects.items() if subject and len(own) >= 12}
    if len(bodies) < 2:
        return keypoints
    names = tuple(dict.fromkeys(name for own in bodies.values() for name in own))
    if len(names) * len(bodies) > 4 * len(keypoints.skeleton or ()):
        raise InputError("its subjects wear different marker sets: export each to a file of its own")
    index = np.array([[own.get(name, -1) for name in names] for own in bodies.values()])
    points = np.where(index[..., None] < 0, np.nan, keypoints.points[:, index])
    if keypoints.frames is None:
        keypoints.frames = np.arange(float(len(points)))
    return replace(
        keypoints.take(np.repeat(np.arange(len(points)), len(bodies))),
        points=points.reshape(-1, *points.shape[2:]),
        skeleton=names,
        confidence=None,
        ids=list(bodies) * len(points),
    )
