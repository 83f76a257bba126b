"""One site's own model, on `kinect_gait`: with every sweep, and with shuffled labels.

With --everything it goes on to the other tables of docs/evaluation.md, for which it needs the bench extra.
"""

import os
import subprocess
import sys

import click
import numpy as np

from streamstyle.evaluation import tables
from streamstyle.evaluation.conditions import BENCHMARK, SWEEPS
from streamstyle.evaluation.folds import fit_folds, people_by_class, shuffle_labels, split_people
from streamstyle.evaluation.metrics import metrics_of
from streamstyle.evaluation.results import gather
from streamstyle.evaluation.runs import Settings, describe
from streamstyle.evaluation.tables import Table, number, percent, span
from streamstyle.evaluation.trials import run_trials
from streamstyle.learning.training import observe_for_training, untrained_model

from .datasets import DRAWS, examples_of, folder_option
from .tables import print_table

OTHER_BENCHMARKS = ("sites", "peers", "calibration", "styles")


def headline(own):
    by_class = own.decided_by_class.items()
    cells = {
        "FDA: balanced accuracy": number(own.balanced_accuracy),
        "FDA: 95% interval": span(own.interval),
        **{f"FDA: {label} rate": number(rate) for label, rate in own.class_rates.items()},
        "FDA: AUC": number(own.auc),
        "PCA: balanced accuracy": number(own.pca.balanced_accuracy),
        "Decided": percent(own.decided.coverage),
        "Right when decided": percent(own.decided.accuracy),
        **{f"Decided, {label}": percent(one.coverage) for label, one in by_class},
        **{f"Right when decided, {label}": percent(one.accuracy) for label, one in by_class},
        **dict(tables.conduct_table(own).rows),
    }
    return Table("One site", ["Figure", "Value"], list(cells.items()))


def spread_row(name, results):
    accuracies = [own.balanced_accuracy for own in results]
    each = ", ".join(map(number, accuracies))
    decided = np.mean([own.decided.coverage for own in results])
    return [
        name,
        number(np.mean(accuracies)),
        each,
        percent(decided),
    ]


@click.command(help=__doc__)
@folder_option("data")
@click.option("--sweeps/--no-sweeps", default=True)
@click.option(
    "--repeats", default=0, help="Runs on other folds and cameras, and as many with shuffled labels."
)
@click.option("--everything", is_flag=True, help="Implies --repeats 4. Takes a quarter of an hour.")
def main(data, sweeps, repeats, everything):
    examples, model = examples_of(data, "kinect_gait"), untrained_model("walk", "resection")
    classes, observations = tuple(people_by_class(examples)), observe_for_training(examples, model)

    def trials_of(examples, settings):
        folds = split_people(examples, settings.folds, settings.seed)
        fitted = [[own] for own in fit_folds(model, observations, examples, folds, settings.seed)]
        return run_trials(examples, fitted, folds, settings.conditions, settings.draws, settings.seed)

    settings = Settings(draws=DRAWS, sweeps=tuple(SWEEPS) if sweeps else ())
    trials = trials_of(examples, settings)
    found = gather(describe(examples, model, settings, None, settings.folds), classes, trials)
    print(tables.summary(found))
    print_table(**vars(headline(found.overall)))
    print_table(**vars(tables.coverage_table(found)))
    for kind in ("camera_angle", "camera_elevation", "seconds"):
        print_table(**vars(tables.breakdown_tables(found)[kind]))
    if sweeps:
        worse = {BENCHMARK.name: found.overall}
        for sweep in SWEEPS:
            worse |= found.by[sweep.replace("-", "_")]
        print_table(**vars(tables.comparison_table("Worse input", worse)))

    if seeds := range(1, (repeats or 4 * everything) + 1):
        rows = []
        for name, relabel in (
            ("True labels", lambda examples, seed: examples),
            ("Shuffled labels", shuffle_labels),
        ):
            runs = [trials_of(relabel(examples, seed), Settings(seed=seed))[BENCHMARK.name] for seed in seeds]
            rows.append(spread_row(name, [metrics_of(run, classes) for run in runs]))
        print_table(["", "Balanced accuracy", "Each run", "Decided"], rows, "Other folds and cameras")
    for name in OTHER_BENCHMARKS if everything else ():
        environment = os.environ | {"STREAMSTYLE_DATA": str(data)}
        subprocess.run(
            [sys.executable, "-m", f"benchmarks.{name}"], env=environment, check=True, timeout=3600
        )


if __name__ == "__main__":
    main()
