"""The pose tracker: its speed against a plain MediaPipe loop, and what it finds in the KTH walking videos.

`python -m benchmarks.camera` times `classify`. `python -m benchmarks.camera kth` counts passes.
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import click
import cv2
import numpy as np

from streamstyle import Engine
from streamstyle.formats.reading import read_clip

from .datasets import folder_option
from .tables import print_table
from .timing import best_times, elapsed

# The tracker's settings were chosen on these people, and on no others.
TUNED = {f"person{number:02}" for number in (1, 4, 7, 11, 14, 17, 21, 24)}
PASSES = defaultdict(lambda: 4, person01_d3=6)
CROWD = ["person02_d1", "person06_d1", "person09_d4", "person12_d1", "person16_d4", "person19_d3"]
FPS = 25

PLAIN_LOOP = """
import cv2, mediapipe

def plain_loop(video):
    capture = cv2.VideoCapture(str(video))
    with mediapipe.solutions.pose.Pose() as pose:
        while (picture := capture.read()[1]) is not None:
            pose.process(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))
"""


def pictures_of(video):
    capture = cv2.VideoCapture(str(video))
    while (picture := capture.read()[1]) is not None:
        yield picture


def write_video(path, pictures, size):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), FPS, size)
    for picture in pictures:
        writer.write(picture)
    writer.release()
    return path


def tiled(videos, width, height):
    """720p pictures with six videos in two rows. One that has ended holds its last picture."""
    films = [list(pictures_of(video)) for video in videos]
    for number in range(max(map(len, films))):
        picture = np.full((720, 1280, 3), 110, np.uint8)
        for place, film in enumerate(films):
            top, left = place // 3 * 360, place % 3 * 426
            tile = cv2.resize(film[min(number, len(film) - 1)], (width, height))
            picture[top : top + height, left : left + width] = tile
        yield picture


def seconds_of(video):
    capture = cv2.VideoCapture(str(video))
    return capture.get(cv2.CAP_PROP_FRAME_COUNT) / capture.get(cv2.CAP_PROP_FPS)


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True).stdout


def classify_command(video):
    return list(
        map(json.loads, python("-m", "streamstyle.services", "classify", video, "--json").splitlines())
    )


def speed_row(name, video, engine, plain_loop):
    plain, ours = best_times(
        lambda: plain_loop(video), lambda: engine.classify(read_clip(video)), clock=perf_counter, rounds=2
    )
    plain_command = elapsed(lambda: python("-c", f"{PLAIN_LOOP}\nplain_loop({str(video)!r})"), perf_counter)
    command = elapsed(lambda: classify_command(video), perf_counter)
    seconds = seconds_of(video)
    ratios = (plain / ours, plain_command / command, seconds / ours)
    return name, f"{seconds:.0f} s", *(f"{ratio:.1f}" for ratio in ratios)


def crowd_row(name, video, engine, alone):
    found = []
    spent = elapsed(lambda: found.extend(engine.classify(read_clip(video))), perf_counter)
    command = elapsed(lambda: classify_command(video), perf_counter)
    passes, seconds = sum(bool(estimate.probability) for estimate in found), seconds_of(video)
    return name, len(found), f"{passes} of {alone}", f"{seconds / spent:.1f}", f"{seconds / command:.1f}"


def speed(data, samples):
    engine, scope = Engine(), {}
    exec(PLAIN_LOOP, scope)
    crowd = [data / "kth" / f"{name}.mp4" for name in CROWD]
    alone = sum(bool(each.probability) for video in crowd for each in engine.classify(read_clip(video)))
    with TemporaryDirectory() as folder:
        walk = (cv2.resize(picture, (960, 720)) for picture in pictures_of(crowd[0]))
        treadmill = list(pictures_of(samples / "video" / "treadmill27.mp4"))
        videos = {
            "Four passes, 160x120": crowd[0],
            "The same, 960x720": write_video(Path(folder, "walk.mp4"), walk, (960, 720)),
            "Always in view, 720x720": write_video(
                Path(folder, "treadmill.mp4"), (treadmill + treadmill[::-1]) * 3, (720, 720)
            ),
        }
        print_table(
            ("Video", "Length", "Times a plain loop's speed", "With start-up", "Times real time"),
            (speed_row(name, video, engine, scope["plain_loop"]) for name, video in videos.items()),
            "One walker, 25 pictures a second",
        )
        sizes = {"About 240 pixels tall": (426, 320), "About 80 pixels tall": (140, 105)}
        print_table(
            (
                "Walkers",
                "Tracks",
                "Passes with a probability, of those alone",
                "Times real time",
                "With start-up",
            ),
            (
                crowd_row(
                    name,
                    write_video(Path(folder, "six.mp4"), tiled(crowd, *size), (1280, 720)),
                    engine,
                    alone,
                )
                for name, size in sizes.items()
            ),
            "Six walkers in 720p",
        )


def agreement(log_odds):
    """1 less the variance within a person's passes over the variance of all."""
    people = [np.array(passes) for passes in log_odds.values() if len(passes) > 1]
    within = sum(passes.var() * len(passes) for passes in people) / sum(len(passes) - 1 for passes in people)
    return 1 - within / np.concatenate(people).var(ddof=1)


def kth_row(name, results):
    passes = found = tracks = 0
    log_odds = defaultdict(list)
    for video, estimates in results.items():
        chances = [estimate.probability["female"] for estimate in estimates if estimate.probability]
        passes += PASSES[video]
        found += min(len(chances), PASSES[video])
        tracks += len(estimates)
        log_odds[video.partition("_")[0]] += [np.log(chance / (1 - chance)) for chance in chances]
    figures = (found / passes, tracks / passes, agreement(log_odds))
    return name, len(log_odds), passes, *(f"{figure:.2f}" for figure in figures)


def kth(data):
    engine = Engine()
    results = {
        video.stem: engine.classify(read_clip(video)) for video in sorted((data / "kth").glob("*.mp4"))
    }
    tuned = {video: each for video, each in results.items() if video.partition("_")[0] in TUNED}
    untouched = {video: each for video, each in results.items() if video not in tuned}
    print_table(
        ("People", "Count", "Passes", "With a probability", "Tracks for each pass", "Agreement"),
        (kth_row("Tuned on", tuned), kth_row("Untouched", untouched), kth_row("All", results)),
    )


@click.command(help=__doc__)
@click.argument("part", type=click.Choice(["speed", "kth"]), default="speed")
@folder_option("data")
@folder_option("samples")
def main(part, data, samples):
    speed(data, samples) if part == "speed" else kth(data)


if __name__ == "__main__":
    main()
