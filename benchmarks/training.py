"""The time that training and cross-validation take: against the MiniRocket peer, and on ten times the data.

Needs the bench extra. Clips are read and kernels compiled beforehand, for both sides.
"""

import os
from dataclasses import replace
from time import perf_counter, process_time

import click
import numpy as np

from streamstyle.evaluation.folds import people_by_class, split_people
from streamstyle.evaluation.runs import DEFAULTS, cross_validate
from streamstyle.learning.training import train, untrained_model

from .datasets import examples_of, folder_option
from .peer_methods import Rocket, normalised, training_views
from .peers import peer_trials
from .tables import print_table
from .timing import elapsed

PEER = "MiniRocket + ridge"


def timed(work, examples):
    """Seconds on the clock, and of CPU."""
    return elapsed(lambda: work(examples), lambda: (perf_counter(), process_time()))


def train_rocket(examples):
    """It fits each setting once and is spared the cross-validation that our training does."""
    owners, walks = zip(*((index, normalised(clip)) for index, clip in training_views(examples)), strict=True)
    labels = np.array([examples[index].label == "male" for index in owners], int)
    rocket = Rocket(walks, labels, np.zeros_like(labels))
    rocket.scores([0], rocket.training[:1])


def share_of_people(examples, step):
    kept = {person for people in people_by_class(examples).values() for person in people[::step]}
    return [example for example in examples if example.person in kept]


@click.command(help=__doc__)
@folder_option("data")
@click.option("--whole", is_flag=True, help="Multiply all of kinect_gait by ten, not a fifth of it.")
def main(data, whole):
    examples, model = examples_of(data, "kinect_gait"), untrained_model("walk", "resection")
    small = examples if whole else share_of_people(examples, 5)
    large = [replace(example, person=f"{example.person}/{copy}") for copy in range(10) for example in small]
    jobs = {
        "train": (lambda some: train(some, model), train_rocket),
        "evaluate": (
            lambda some: cross_validate(some, model),
            lambda some: list(peer_trials(some, split_people(some), [PEER], DEFAULTS.draws)),
        ),
    }
    for work in jobs["train"]:
        work(share_of_people(examples, 15))
    rows = []
    for name, (own, peer) in jobs.items():
        ours, theirs, base, tenfold = map(timed, (own, peer, own, own), (examples, examples, small, large))
        pairs = [(ours, " s"), (theirs, " s"), (theirs / ours, "x"), (tenfold / base, "x")]
        rows.append([f"`{name}`", *(f"{clock:.1f}{unit} ({cpu:.1f})" for (clock, cpu), unit in pairs)])
    header = ["Clock (CPU)", "streamstyle", PEER, "Faster by", f"{len(large):,} clips against {len(small)}"]
    print_table(header, rows, f"Training on kinect_gait, {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
