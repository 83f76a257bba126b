"""What becomes of walks whose x and y have different units, and what the test for that costs good walks.

3D sets are filmed by random cameras, and people with a disease of gait are left out.
The first table compares the walking model with a copy that lacks the test.
"""

from dataclasses import replace

import click
import numpy as np

from streamstyle.engine.engine import Engine
from streamstyle.learning.augmentation import with_noise
from streamstyle.learning.bundle import healthy_examples
from streamstyle.learning.observations import on_engines
from streamstyle.model.file import load_model
from streamstyle.pose.cameras import View, film
from streamstyle.pose.joints import OPPOSITE
from streamstyle.reference import Gate

from .datasets import folder_option
from .tables import print_table

SETS = ("kinect_gait", "schreiber", "koa_openpose", "koa_mediapipe", "visionmd_2d", "calgary")
LEAST_TRIALS = 300  # of a 3D set
WIDE = 16 / 9


def rolled(joints, degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return joints @ [[cos, sin], [-sin, cos]] + 3000


def in_percent(joints):
    """Of the least 16:9 image, from 1920 x 1080 up, that holds the joints."""
    height = max(np.nanmax(joints / [WIDE, 1]), 1080)
    return joints * 100 / [height * WIDE, height]


HARMLESS = {
    "as it is": lambda joints: joints,
    "rolled 30 degrees": lambda joints: rolled(joints, 30),
    "rolled 90 degrees": lambda joints: rolled(joints, 90),
    "mirrored": lambda joints: joints[:, OPPOSITE] * [-1, 1] + [4000, 0],
    "(y, x) pixels": lambda joints: joints[..., ::-1],
}
DISTORTIONS = {
    "half-width pixels": lambda joints: joints * [0.5, 1],
    "0-100 of a 16:9 image": in_percent,
    "size swapped": lambda joints: joints * [1 / WIDE, WIDE],
    "(y, x) fractions with size": lambda joints: joints[..., ::-1] * [WIDE, 1 / WIDE],
}


def trials_of(examples, elevations=(0, 35)):
    """(label, 2D clip) pairs."""
    rng = np.random.default_rng(1)

    def shown(clip):
        view = replace(View.random(rng), elevation=rng.uniform(*elevations))
        return with_noise(film(clip, view), rng) if clip.is_3d else clip

    draws = -(-LEAST_TRIALS // len(examples)) if examples[0].clip.is_3d else 1
    return [(example.label, shown(example.clip)) for example in examples for _ in range(draws)]


def outcomes(model, trials, change):
    """(trials, 4): labelled, labelled wrongly, 0.75 or more for a wrong class, and told that it is distorted."""

    def outcome(engine, trial):
        label, clip = trial
        finals = engine.classify(replace(clip, joints=change(clip.joints).astype(np.float32)))
        if not finals:
            return (False,) * 4
        final = max(finals, key=lambda estimate: estimate.repetitions)
        misled = bool(final.probability) and final.probability[label] <= 0.25
        return bool(final.label), final.label not in (None, label), misled, final.reason == "distorted_input"

    return np.array(list(on_engines(lambda: Engine([model], 1e-3), outcome, trials)))


def without_test(model):
    gate = replace(model.reference.gate, min_aspect=Gate.min_aspect, max_aspect=Gate.max_aspect)
    return replace(model, reference=replace(model.reference, gate=gate))


def cost(model, trials, change):
    tested, untested = outcomes(model, trials, change), outcomes(without_test(model), trials, change)
    return f"{np.mean(untested[:, 0] & ~tested[:, 0]):.1%} ({tested[:, 3].mean():.1%})"


@click.command(help=__doc__)
@folder_option("data")
@click.option("--model", "name", default="walk-resection")
def main(data, name):
    model, examples = load_model(name), {name: healthy_examples(data, [name]) for name in SETS}
    sets = {name: trials_of(own) for name, own in examples.items()}
    high = [trials_of(own, (35, 85)) if own[0].clip.is_3d else None for own in examples.values()]
    rows = [[kind, *(cost(model, own, change) for own in sets.values())] for kind, change in HARMLESS.items()]
    rows.append(["from 35-85 degrees up", *(cost(model, own, np.asarray) if own else "" for own in high)])
    print_table(("Good walks", *SETS), rows, "Labels lost to the test (and walks called distorted)")
    rows = (
        [
            kind,
            *(
                " / ".join(f"{100 * rate:.0f}" for rate in outcomes(model, own, change).mean(axis=0))
                for own in sets.values()
            ),
        ]
        for kind, change in DISTORTIONS.items()
    )
    title = "Percent labelled / labelled wrongly / with 0.75 for the wrong class / called distorted"
    print_table(("Distorted walks", *SETS), rows, title)


if __name__ == "__main__":
    main()
