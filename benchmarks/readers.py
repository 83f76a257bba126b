"""Each file reader against its parsing library alone, on a short and a long walk."""

import importlib
import json
import logging
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from streamstyle.formats.reading import read_clip
from streamstyle.pose.cameras import film
from streamstyle.pose.clip import Clip

from .tables import print_table
from .timing import best_times

sys.path.append(str(Path(__file__).parents[1] / "tests"))
writers = importlib.import_module("format_writers")

SECONDS = (20, 300)


def arrays(path):
    with np.load(path) as file:
        return dict(file)


def json_file(path):
    return json.loads(path.read_bytes())


def json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def each_file(parse):
    return lambda folder: [parse(file) for file in folder.iterdir()]


def numbers(delimiter, skiprows=0, **options):
    return partial(np.loadtxt, delimiter=delimiter, skiprows=skiprows, **options)


def bvh(path):
    from pymotion.io.bvh import BVH
    from pymotion.ops.skeleton import fk

    file = BVH()
    file.load(str(path))
    rotations, offsets, parents, *_ = file.get_data()
    return fk(rotations, offsets[:, 0], offsets, parents)


def c3d(path):
    from c3d import Reader

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        return list(Reader(file).read_frames())


# The format, its writer, whether it is 3D, and the library's own reading of it.
CASES = [
    ("Clip", writers.npz, True, "numpy.load", arrays),
    ("OpenPose folder", writers.openpose, False, "json", each_file(json_file)),
    ("AlphaPose", writers.alphapose, False, "json", json_file),
    ("MMPose", writers.mmpose_bare, False, "json", json_file),
    ("JSON lines", writers.frame_lines, False, "json", json_lines),
    ("Ultralytics folder", writers.ultralytics, False, "numpy.loadtxt", each_file(np.loadtxt)),
    ("Wide CSV", writers.mediapipe_wide, False, "numpy.loadtxt", numbers(",", 1, usecols=range(1, 133))),
    ("Long CSV", writers.mediapipe_long, False, "numpy.loadtxt", numbers(",", 1)),
    ("Kinect v1 text", writers.kinect_text, True, "numpy.loadtxt", numbers(";", dtype="O,f8,f8,f8")),
    ("Kinect v2 rows", writers.kinect_numbered, True, "numpy.loadtxt", numbers("\t")),
    ("TRC", writers.trc, True, "numpy.loadtxt", numbers("\t", 6)),
    ("Qualisys TSV", writers.qualisys, True, "numpy.loadtxt", numbers("\t", 6)),
    ("OptiTrack CSV", writers.optitrack, True, "numpy.loadtxt", numbers(",", 7)),
    ("Azure Kinect", writers.azure_kinect, True, "json", json_file),
    ("BVH", writers.bvh, True, "pymotion", bvh),
    ("C3D", writers.c3d, True, "c3d", c3d),
]


def timed_row(name, write, is_3d, library, parse):
    row = [name, library]
    for seconds in SECONDS:
        joints = writers.stick_walker(seconds)
        joints += np.random.default_rng(0).normal(0, 0.003, joints.shape)
        if not is_3d:
            joints = film(Clip(np.arange(len(joints)) / writers.FPS, joints)).joints.astype(float)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "walk")
            read = partial(read_clip, path, write(path, joints))
            ours, theirs = best_times(read, partial(parse, path), seconds=0.5)
        row += [f"{ours * 1e3:.1f}", f"{ours / theirs:.2f}x"]
    return row


def main():
    logging.disable(logging.WARNING)
    columns = [name for seconds in SECONDS for name in (f"{seconds} s walk: ms", "ratio")]
    print_table(("Format", "Against", *columns), (timed_row(*case) for case in CASES))


if __name__ == "__main__":
    main()
