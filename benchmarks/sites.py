"""Accuracy at each site when it is left out, when its other people are in training, and from one site alone."""

import logging
from collections import Counter

import click
import numpy as np

from streamstyle.engine.engine import Engine
from streamstyle.evaluation.conditions import BENCHMARK, show
from streamstyle.evaluation.folds import fit_folds, split_people, split_sites
from streamstyle.evaluation.metrics import metrics_of
from streamstyle.evaluation.tables import Table, number, percent, rate_cells, span
from streamstyle.evaluation.trials import run_trials, watch
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_clip
from streamstyle.learning.training import fit_model, observe_for_training, untrained_model

from .datasets import DRAWS, examples_of, folder_option, walking_sites
from .tables import print_table

CLASSES = ("female", "male")
FORCED = ["Balanced accuracy", "95% interval", *CLASSES, "AUC", "PCA"]
HEADER = ["", *FORCED, "Labelled", "Labels right", "Wrongly labelled", "Calibration error"]
TREADMILL_FPS = 23.976
TREADMILL = {
    "OpenPose": ("openpose/treadmill27_body25", ReadOptions(fps=TREADMILL_FPS)),
    "MediaPipe": (
        "mediapipe/mediapipe_treadmill27_720x720.csv",
        ReadOptions(fps=TREADMILL_FPS, size=(720, 720)),
    ),
}


def row(name, trials):
    own = metrics_of(trials, CLASSES)
    forced = [
        number(own.balanced_accuracy),
        span(own.interval),
        *rate_cells(own.class_rates),
        number(own.auc),
    ]
    coverage, right = own.decided.coverage, own.decided.accuracy
    labels = map(percent, (coverage, right, coverage * (1 - (right or 0))))
    return [name, *forced, number(own.pca.balanced_accuracy), *labels, number(own.calibration_error)]


def by_data_set(title, trials):
    sets = {}
    for trial in trials:
        sets.setdefault(f"`{trial.example.site}`, {trial.example.clip.tracker}", []).append(trial)
    return Table(
        title, HEADER, [*(row(name, sets[name]) for name in sorted(sets)), row("Mean of the sites", trials)]
    )


def one_site_table(model, observations, examples, tested):
    rows, sites = [], np.array([example.site for example in examples])
    for site in np.unique(sites):
        alone = fit_model(model, observations.of(np.flatnonzero(sites == site)), examples)
        trials = run_trials(examples, [[alone]], np.where(tested & (sites != site), 0, -1), draws=2)
        rows.append(row(f"`{site}`", trials[BENCHMARK.name]))
    return Table("Trained on one site, tested on the other four", HEADER, rows)


def patients_table(data, elsewhere, examples):
    """They are in no model, and `elsewhere` has not seen their site either."""
    healthy = {example.person for example in examples}
    everybody = examples_of(data, "koa_openpose") + examples_of(data, "koa_mediapipe")
    patients = [example for example in everybody if example.person not in healthy]
    trials = run_trials(patients, [elsewhere], np.zeros(len(patients), int))[BENCHMARK.name]
    return Table("koa's patients", HEADER, by_data_set("", trials).rows[:-1])


def cmu_table(data):
    """Its sexes are not recorded, but most of its walkers are men."""
    engine, labels = Engine(["walk-resection"]), Counter()
    for index, example in enumerate(examples_of(data, "cmu", label="action")):
        labels.update(
            watch(engine, next(show(example.clip, index, draw))[0])[-1].label for draw in range(DRAWS)
        )
    return Table("cmu's walks", CLASSES, [[percent(labels[label] / labels.total()) for label in CLASSES]])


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
    (examples, tested), model = walking_sites(data), untrained_model("walk", "resection")
    observations = observe_for_training(examples, model)
    for title, split in (("Each site left out", split_sites), ("Its other people in training", split_people)):
        folds = split(examples)
        fitted = [[own] for own in fit_folds(model, observations, examples, folds)]
        trials = run_trials(examples, fitted, np.where(tested, folds, -1), draws=DRAWS)[BENCHMARK.name]
        print_table(**vars(by_data_set(title, trials)))
        if split is split_sites:
            without_koa = fitted[folds[[example.site for example in examples].index("koa")]]
    print_table(**vars(one_site_table(model, observations, examples, tested)))
    print_table(**vars(patients_table(data, without_koa, examples)))
    print_table(**vars(cmu_table(data)))
    print_table(**vars(treadmill_table(samples)))


if __name__ == "__main__":
    main()
