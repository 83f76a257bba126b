"""How often the default models give a probability, or a label, to something that is not walking.

The gates were set on every second person of each data set; these are the others, from random cameras.
"""

import re
from dataclasses import replace

import click
import numpy as np

from streamstyle.engine.engine import Engine
from streamstyle.formats.manifest import read_manifest
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_clip
from streamstyle.learning.augmentation import with_noise
from streamstyle.learning.observations import on_engines
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip

from .datasets import folder_option
from .tables import print_table

KINDS = {
    "standing": ("accad", r"other (Stand|Sway\w*|Look\w*|Wait)"),
    "waving": ("kinder_gator", r"wave .*"),
    "jumping": ("kinder_gator", r"jump .*"),
    "bowing": ("kinder_gator", r"bow .*"),
    "kicking": ("kinder_gator", r"kick .*"),
    "throwing": ("kinder_gator", r"throw .*"),
    "running and jogging": ("accad", r"run .*"),
    "walking in place": ("kinder_gator", r"walk_in_place .*"),
    "walking backwards": ("accad", r"other WalkBackwards"),
}


def real_clips(data, name, pattern, half):
    rows = [row for row in read_manifest(data / name / "manifest.csv") if row.columns.get("group") != "child"]
    people = sorted({row.columns["subject"] for row in rows})[half::2]
    return [
        read_clip(row.path)
        for row in rows
        if row.columns["subject"] in people
        and re.fullmatch(pattern, f"{row.columns['action']} {row.columns.get('description', '')}")
    ]


def negatives(data, half, views, rng):
    """{kind: 2D clips}."""

    def filmed(clips):
        return [
            with_noise(film(clip, View.random(rng)), rng)
            for clip in clips
            for _ in range(-(-views // len(clips)))
        ]

    kinds = {kind: filmed(real_clips(data, *source, half)) for kind, source in KINDS.items()}
    runs = real_clips(data, *KINDS["running and jogging"], half)
    kinds["running at three quarters of the pace"] = filmed(
        [replace(run, times=run.times / 0.75) for run in runs]
    )
    walks = filmed(real_clips(data, "kinect_gait", "walk .*", half)[::5])
    kinds["shuffled frames of a walk"] = [
        replace(walk, joints=rng.permutation(walk.joints)) for walk in walks
    ]
    kinds["a frozen frame, with jitter"] = [
        with_noise(
            replace(walk, joints=walk.joints[np.full(len(walk.times), len(walk.times) // 4)]), rng, 0.01
        )
        for walk in walks
    ]
    times = np.arange(600) / 30
    kinds["random points"] = [Clip(times, rng.uniform(100, 500, (600, 13, 2))) for _ in range(views)]
    kinds["random points that drift"] = [
        Clip(times, rng.uniform(100, 500, (13, 2)) + np.cumsum(rng.normal(0, 4, (600, 13, 2)), axis=0))
        for _ in range(views)
    ]
    return kinds


def outcome(engine, clip):
    """Whether any estimate had a probability, and whether any was decided."""
    engine.push_clip("clip", clip)
    estimates = engine.close()
    return any(e.probability for e in estimates), any(e.state == "decided" for e in estimates)


def rates(clips, models=()):
    return np.mean(list(on_engines(lambda: Engine(models), outcome, clips)), axis=0)


@click.command(help=__doc__)
@folder_option("data")
@folder_option("samples")
@click.option("--views", default=200, help="Clips of each kind.")
@click.option("--model", "models", multiple=True)
def main(data, samples, views, models):
    kinds = negatives(data, 1, views, np.random.default_rng(1))
    table = samples / "mediapipe" / "mediapipe_intel_one_by_one_768x432.csv"
    furniture = read_clip(table, ReadOptions(size=(768, 432)))
    kinds["a tracked table, and people standing by it"] = [furniture]
    rows = (
        (kind, len(clips), *(f"{rate:.1%}" for rate in rates(clips, models))) for kind, clips in kinds.items()
    )
    print_table(("Not walking", "Clips", "Given a probability", "Decided"), rows)


if __name__ == "__main__":
    main()
