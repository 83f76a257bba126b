"""Each file reader against its parsing library alone, on a short and a long walk."""

import importlib
import json
import logging
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np

from streamstyle.formats.reading import read_clip
from streamstyle.pose.cameras import film
from streamstyle.pose.clip import Clip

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
    ("BVH", writers.bvh, True, "pymotion", bvh),
    ("C3D", writers.c3d, True, "c3d", c3d),
]


def best_times(*calls):
    """The least CPU time of each, taken in turns."""
    best, deadline, rounds = [np.inf] * len(calls), process_time() + 0.5, 0
    while rounds < 3 or process_time() < deadline:
        rounds += 1
        for at, call in enumerate(calls):
            start = process_time()
            call()
            best[at] = min(best[at], process_time() - start)
    return best


def main():
    logging.disable(logging.WARNING)
    print("| Format | Against |", " | ".join(f"{s} s walk: ms | ratio" for s in SECONDS), "|")
    print("|---|---|" + "---:|---:|" * len(SECONDS))
    for name, write, is_3d, library, parse in CASES:
        cells = []
        for seconds in SECONDS:
            joints = writers.stick_walker(seconds)
            joints += np.random.default_rng(0).normal(0, 0.003, joints.shape)
            if not is_3d:
                joints = film(Clip(np.arange(len(joints)) / writers.FPS, joints)).joints.astype(float)
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "walk")
                ours, theirs = best_times(partial(read_clip, path, write(path, joints)), partial(parse, path))
            cells.append(f"{ours * 1e3:.1f} | {ours / theirs:.2f}x")
        print(f"| {name} | {library} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
