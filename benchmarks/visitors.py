"""How many visitors `count` finds in real videos, against how many there were.

A visitor is one pass through the picture. The broken rows cut a stretch out of the middle of every track, and
give the rest another id. The crowd lays the broken videos over one another, four at a time.
"""

import math
import pickle
from pathlib import Path

import click
import numpy as np

from streamstyle.counting.line import Line
from streamstyle.counting.periods import Schedule
from streamstyle.counting.recorded import FileCounter
from streamstyle.engine.engine import Engine
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_clip
from streamstyle.pose.clip import Clip

from .datasets import folder_option
from .tables import print_table

PASSES = {"person01_d3": 6}  # model-labelled; the set's authors give four for each video
TUNED_ON = ("01", "04", "07", "11", "14", "17", "21", "24")
MIDDLE = Line(80, -100, 80, 300)


def tracked(video, cache):
    saved = cache and cache / f"{video.stem}.pickle"
    if saved and saved.exists():
        return pickle.loads(saved.read_bytes())
    clip = read_clip(video)
    if saved:
        saved.write_bytes(pickle.dumps(clip))
    return clip


def broken(clip, gap):
    """At least 0.5 s of each track is left on each side of its gap."""
    ids, kept = np.array(clip.ids, object), np.ones(len(clip.times), bool)
    for name in set(clip.ids):
        own = ids == name
        first, last = clip.times[own][[0, -1]]
        middle, half = (first + last) / 2, min(gap, last - first - 1) / 2
        kept &= ~(own & (abs(clip.times - middle) < half))
        ids[own & (clip.times > middle)] = f"{name}b"
    return Clip(clip.times[kept], clip.joints[kept], None, tuple(ids[kept]))


def overlaid(clips):
    times = np.concatenate([clip.times for clip in clips])
    ids = np.array([f"{place}-{name}" for place, clip in enumerate(clips) for name in clip.ids], object)
    order = np.argsort(times, kind="stable")
    return Clip(times[order], np.concatenate([clip.joints for clip in clips])[order], None, tuple(ids[order]))


def row(engine, name, clips, truth, line=MIDDLE):
    counter = FileCounter(engine, Schedule(math.inf), line)
    counts = [count for clip in clips for count in counter.count_clip("video", clip, 0.0, clip.times[-1])]
    tracks, people = sum(len(engine.classify(clip)) for clip in clips), sum(count.people for count in counts)
    crossings = [str(sum(count.crossings[way] for count in counts)) for way in counter.directions]
    return name, truth, tracks, people, f"{people / truth - 1:+.1%}", " + ".join(crossings)


def kth_rows(engine, name, videos, cache):
    clips, truth = [tracked(video, cache) for video in videos], sum(PASSES.get(v.stem, 4) for v in videos)
    yield row(engine, name, clips, truth)
    for gap in (0.5, 1.5, 3.0):
        yield row(engine, f"broken for up to {gap:g} s", [broken(clip, gap) for clip in clips], truth)
    cut, groups = [broken(clip, 1.0) for clip in clips], math.ceil(len(clips) / 4)
    yield row(engine, "a crowd, broken for 1 s", [overlaid(cut[n::groups]) for n in range(groups)], truth)


@click.command(help=__doc__)
@folder_option("data")
@folder_option("samples")
@click.option("--cache", type=click.Path(exists=True, path_type=Path), help="A folder that keeps the tracks.")
def main(data, samples, cache):
    engine, videos = Engine(), sorted((data / "kth").glob("*.mp4"))
    tuned = [video for video in videos if video.stem[6:8] in TUNED_ON]
    table = samples / "mediapipe/mediapipe_intel_one_by_one_768x432.csv"
    rows = [
        *kth_rows(engine, "`kth`, people not tuned on", [v for v in videos if v not in tuned], cache),
        *kth_rows(engine, "`kth`, people tuned on", tuned, cache),
        row(
            engine, "intel_one_by_one.mp4", [tracked(samples / "video/intel_one_by_one.mp4", cache)], 6, None
        ),
        row(engine, "the same by plain MediaPipe", [read_clip(table, ReadOptions(10, (768, 432)))], 6, None),
    ]
    print_table(("Videos", "Truth", "Tracks", "Visitors", "Error", "Crossings left + right"), rows)


if __name__ == "__main__":
    main()
