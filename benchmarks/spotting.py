"""Precision and recall of spotting each action in long streams, on people who are not in the references.

Every second person of each data set gives the references, and the gates were set on those people alone.
The streams join the other people's clips, with standing and other actions between them.
"""

from collections import Counter
from dataclasses import replace

import click
import numpy as np

from streamstyle.engine.engine import Engine
from streamstyle.learning.actions import action_reference
from streamstyle.learning.augmentation import with_noise
from streamstyle.learning.bundle import REFERENCE_DATA, adults_clips
from streamstyle.learning.observations import on_engines
from streamstyle.learning.references import in_body_frame, poses_at
from streamstyle.measures import MEASURES
from streamstyle.model.model import Model
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import ANKLE

from .datasets import folder_option
from .tables import print_table

FPS = 30
METRES = 1.3  # from shoulder to ankle
BLEND_SECONDS = 0.7
PIECES = 24  # in a stream
SLACK_SECONDS = 0.5
OTHER_ACTIONS = ("wave", "bow", "jump")


def halves(data):
    """Two of {action: {person: clips}}, with no person in both."""
    sources = REFERENCE_DATA | dict.fromkeys(OTHER_ACTIONS, ("kinder_gator",))
    clips = {action: adults_clips(data, names, action) for action, names in sources.items()}
    return [
        {
            action: {person: people[person] for person in sorted(people)[half::2]}
            for action, people in clips.items()
        }
        for half in (0, 1)
    ]


def placed(clip, action):
    """At 30 fps and one height, facing +z, with the feet on the ground."""
    joints = in_body_frame(clip, turning=action == "walk") * METRES
    joints = poses_at(clip.times, joints, np.arange(clip.times[0], clip.times[-1], 1 / FPS))
    joints[..., 1] -= joints[:, ANKLE : ANKLE + 2, 1].min(axis=1, keepdims=True)
    return joints


def make_stream(people, rng):
    """A 3D clip, and the (action, start, stop) of each clip in it. Whoever sits down stands up next."""
    standing = placed(next(iter(people["sit_down"].values()))[0], "")[0]
    frames, truth = [standing] * FPS, []

    def blend_to(pose):
        shares = (1 - np.cos(np.linspace(0, np.pi, int(BLEND_SECONDS * FPS)))) / 2
        start = frames[-1]
        frames.extend(start + share * (pose - start) for share in shares)

    def hold():
        frames.extend([frames[-1]] * int(rng.uniform(0.5, 2) * FPS))

    for kind in rng.choice(["walk", "kick", "throw", "sit_down", "other"], PIECES):
        first = str(rng.choice(OTHER_ACTIONS)) if kind == "other" else str(kind)
        person = rng.choice(sorted(people[first]))
        for action in ("sit_down", "stand_up") if first == "sit_down" else (first,):
            clips = people[action][person]
            joints = placed(clips[rng.integers(len(clips))], action)
            blend_to(joints[0])
            truth.append((action, len(frames) / FPS, (len(frames) + len(joints)) / FPS))
            frames.extend(joints)
            if action == "sit_down":
                hold()
        blend_to(standing)
        hold()
    return Clip(np.arange(len(frames)) / FPS, np.array(frames)), truth


def filmed_streams(people, count, seed):
    rng = np.random.default_rng(seed)
    streams = [make_stream(people, rng) for _ in range(count)]
    return [(with_noise(film(clip, View.random(rng)), rng), truth) for clip, truth in streams]


def count_stream(engine, stream):
    """A second find in one clip is false, except for walking, where each cycle is one."""
    clip, truth = stream
    engine.classify(clip)
    found, engine.repetitions = engine.repetitions, []
    counts, hit = Counter((action, "clips") for action, _, _ in truth), set()
    for repetition in found:
        action, middle = engine.models[repetition.model].action, np.mean(repetition.span)
        inside = [
            p for p in truth if p[0] == action and p[1] - SLACK_SECONDS <= middle <= p[2] + SLACK_SECONDS
        ]
        counts[action, "finds"] += 1
        counts[action, "true"] += bool(inside and (action == "walk" or inside[0] not in hit))
        hit.update(inside[:1])
    return counts + Counter((action, "hit") for action, _, _ in hit)


def measure(models, streams):
    """{action: (clips, precision, recall)}."""
    counts = sum(
        on_engines(lambda: Engine(models, 1e-3, keep_repetitions=True), count_stream, streams), Counter()
    )
    return {
        name: (
            counts[name, "clips"],
            counts[name, "true"] / max(counts[name, "finds"], 1),
            counts[name, "hit"] / counts[name, "clips"],
        )
        for name in (model.action for model in models)
    }


@click.command(help=__doc__)
@folder_option("data")
@click.option("--streams", default=64)
def main(data, streams):
    known, unseen = halves(data)
    models = [
        Model(action, "resection", action_reference(action, known[action])) for action in REFERENCE_DATA
    ]
    filmed = filmed_streams(unseen, streams, seed=1)
    rows = []
    for name in MEASURES:
        found = measure([replace(model, measure=name) for model in models], filmed)
        for action, (clips, precision, recall) in found.items():
            rows.append((name, action, clips, f"{precision:.2f}", f"{recall:.2f}"))
    print_table(("Measure", "Action", "Clips", "Precision", "Recall"), rows)


if __name__ == "__main__":
    main()
