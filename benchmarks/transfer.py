"""How a model fares on a sensor that it was not trained on, and how far two trackers of one video disagree."""

import logging

import click
import numpy as np

from streamstyle.engine.engine import Engine
from streamstyle.evaluation.conditions import BENCHMARK
from streamstyle.evaluation.metrics import CONFIDENT, metrics_of
from streamstyle.evaluation.tables import Table, number, percent, rate_cells, span
from streamstyle.evaluation.trials import run_trials
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_clip
from streamstyle.learning.training import train, untrained_model

from .datasets import DRAWS, examples_of, folder_option
from .tables import print_table

TREADMILL_FPS = 23.976
TREADMILL = {
    "OpenPose": ("openpose/treadmill27_body25", ReadOptions(fps=TREADMILL_FPS)),
    "MediaPipe": (
        "mediapipe/mediapipe_treadmill27_720x720.csv",
        ReadOptions(fps=TREADMILL_FPS, size=(720, 720)),
    ),
}


def transfer_table(sets, draws):
    rows = []
    for trained, tested in (("kinect_gait", "schreiber"), ("schreiber", "kinect_gait")):
        model, examples = train(sets[trained], untrained_model("walk", "resection")), sets[tested]
        # Few clips need more cameras for a steady figure.
        cameras = draws * (4 if len(examples) < 100 else 1)
        trials = run_trials(examples, [[model]], np.zeros(len(examples), int), draws=cameras)[BENCHMARK.name]
        own = metrics_of(trials, model.classes)
        forced = [
            number(own.balanced_accuracy),
            span(own.interval),
            *rate_cells(own.class_rates),
            number(own.auc),
        ]
        forced.append(number(metrics_of([trial for trial in trials if trial.answer.fda], model.classes).auc))
        shares = own.answered, own.confidently_wrong, own.decided.coverage, own.decided.accuracy
        rows.append([f"{trained} to {tested}", *forced, *map(percent, shares)])
    forced = ["Balanced accuracy", "95% interval", *model.classes, "AUC", "AUC where answered"]
    header = ["Trained to tested", *forced, "Answered", f"Wrong at {CONFIDENT} or more", "Decided", "Right"]
    return Table("Another sensor", header, rows)


def treadmill_table(samples):
    engine, rows, shares = Engine(["walk-resection"]), [], []
    for tracker, (path, options) in TREADMILL.items():
        main = max(
            engine.classify(read_clip(samples / path, options)), key=lambda estimate: estimate.repetitions
        )
        shares.append([main.classifiers[name]["female"] for name in ("fda", "pca")])
        state = main.state + (f" ({main.reason})" if main.reason else "")
        rows.append([tracker, *(f"{share:.2f}" for share in shares[-1]), str(main.repetitions), state])
    rows.append(["Gap", *(f"{abs(a - b):.2f}" for a, b in zip(*shares, strict=True)), "", ""])
    return Table("One video, two trackers", ["Tracker", "P(female), FDA", "PCA", "Cycles", "State"], rows)


@click.command(help=__doc__)
@folder_option("data")
@folder_option("samples")
def main(data, samples):
    logging.disable(logging.WARNING)
    sets = {name: examples_of(data, name) for name in ("kinect_gait", "schreiber")}
    print_table(**vars(transfer_table(sets, DRAWS)))
    print_table(**vars(treadmill_table(samples)))


if __name__ == "__main__":
    main()
