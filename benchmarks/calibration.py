"""What `calibrate` gains, on people who were used neither to train nor to calibrate.

A site has one tracker and one camera, which people pass at headings that vary by 20 degrees. Each person who
calibrates gives one track. The simulated sites split kinect_gait in two: a model is trained on one half, and the
other half is shared between calibrating and testing.
"""

from collections import defaultdict
from dataclasses import replace

import click
import numpy as np

from streamstyle.errors import InputError
from streamstyle.evaluation.conditions import BENCHMARK
from streamstyle.evaluation.folds import fit_folds, split_people
from streamstyle.evaluation.metrics import CONFIDENT, metrics_of
from streamstyle.evaluation.tables import number, percent
from streamstyle.evaluation.trials import run_trials
from streamstyle.learning.augmentation import OTHER_TRACKERS, TrackerRange, as_another_tracker, with_noise
from streamstyle.learning.calibration import calibrate, site_of_examples
from streamstyle.learning.training import fit_model, observe_for_training, train, untrained_model
from streamstyle.pose.cameras import View, film

from .datasets import examples_of, folder_option
from .tables import print_table

UNLIKE_TRACKERS = TrackerRange(
    head_forward=(0.05, 0.2),
    head_lower=(0.05, 0.2),
    hip_width=(0.6, 2.2),
    hip_lower=(-0.1, 0.15),
    shoulder_width=(0.8, 1.45),
    elsewhere=(0.05, 0.07),
    smoothing=(0.02, 0.06),
)


def at_site(examples, tracker, site):
    rng = np.random.default_rng([1, site])
    camera = View.random(rng)
    for example in examples:
        clip = (
            as_another_tracker(example.clip, np.random.default_rng([2, site]), tracker)
            if tracker
            else example.clip
        )
        view = replace(camera, azimuth=camera.azimuth + rng.normal(0, 20))
        yield replace(example, clip=with_noise(film(clip, view), rng))


def adapted_models(model, examples, count, rng):
    """The model adapted in each way to `count` people drawn at random, and the clips of everyone else."""
    people = rng.permutation(sorted({example.person for example in examples}))[:count]
    tracks = [rng.choice([example for example in examples if example.person == person]) for person in people]
    site, labels = site_of_examples(tracks, model), [example.label for example in examples]
    unlabelled, true_mix = replace(site, labels=None), {name: labels.count(name) for name in model.classes}
    too_many = true_mix["female"] / len(labels) + 0.2
    models = {
        "none": model,
        "labels": calibrate(model, site),
        "the site's mix": calibrate(model, unlabelled, true_mix),
        "a mix 20 points off": calibrate(model, unlabelled, {"female": too_many}),
    }
    return models, [example for example in examples if example.person not in people]


def rows_for(name, pairs, tracker, count, sites):
    """pairs: each a model, and the examples of people that it has not seen."""
    trials = defaultdict(list)
    for site in range(sites):
        model, examples = pairs[site % len(pairs)]
        try:
            seen = list(at_site(examples, tracker, site))
            models, others = adapted_models(model, seen, count, np.random.default_rng([3, site]))
        except InputError as error:
            click.echo(f"{name}, site {site}: {error}", err=True)
            continue
        for way, own in models.items():
            trials[way] += run_trials(others, [[own]], np.zeros(len(others), int))[BENCHMARK.name]
    for way, own in trials.items():
        found = metrics_of(own, model.classes)
        figures = map(number, (found.balanced_accuracy, found.calibration_error))
        shares = map(percent, (found.confidently_wrong, found.decided.coverage, found.decided.accuracy))
        yield [f"{name}; {count} people" if way == "none" else "", way, *figures, *shares]


@click.command(help=__doc__)
@folder_option("data")
@click.option("--sites", default=20)
def main(data, sites):
    kinect, schreiber = examples_of(data, "kinect_gait"), examples_of(data, "schreiber")
    bare, folds = untrained_model("walk", "resection"), split_people(kinect, 2)
    observations = observe_for_training(kinect, bare)
    halves = [
        (model, [example for example, own in zip(kinect, folds, strict=True) if own == fold])
        for fold, model in enumerate(fit_folds(bare, observations, kinect, folds))
    ]
    rows = [
        *rows_for("The training sensor", halves, None, 30, sites),
        *rows_for("Other trackers", halves, OTHER_TRACKERS, 30, sites),
        *rows_for("Trackers unlike any in training", halves, UNLIKE_TRACKERS, 30, sites),
        *rows_for(
            "kinect_gait to schreiber",
            [(fit_model(bare, observations, kinect), schreiber)],
            None,
            14,
            5 * sites,
        ),
        *rows_for("schreiber to kinect_gait", [(train(schreiber, bare), kinect)], None, 30, sites // 2),
    ]
    figures = ["Balanced accuracy", "Calibration error", f"Wrong at {CONFIDENT} or more", "Decided", "Right"]
    print_table(["Site", "Calibrated with", *figures], rows, "Calibration")


if __name__ == "__main__":
    main()
