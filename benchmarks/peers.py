"""The walking benchmark for streamstyle and its peers, on the same folds and cameras. Needs the bench extra."""

import click
import numpy as np

from streamstyle.evaluation.conditions import BENCHMARK, show
from streamstyle.evaluation.folds import fit_folds, numbered, people_by_class, split_people
from streamstyle.evaluation.metrics import Tally
from streamstyle.evaluation.tables import number, rate_cells, span
from streamstyle.evaluation.trials import Answer, Trial, run_trials, takes_of
from streamstyle.learning.training import observe_for_training, untrained_model

from .datasets import DRAWS, examples_of, folder_option, untouched_people
from .peer_methods import PEERS, held_out_probabilities, normalised, training_views
from .tables import print_table


def own_trials(examples, folds):
    model = untrained_model("walk", "resection")
    fitted = fit_folds(model, observe_for_training(examples, model), examples, folds)
    return run_trials(examples, [[own] for own in fitted], folds, draws=DRAWS)[BENCHMARK.name]


def peer_trials(examples, folds, names, draws=DRAWS):
    """Each peer's name and trials."""
    classes, labels = list(people_by_class(examples)), numbered([example.label for example in examples])
    owners, walks = zip(*((index, normalised(clip)) for index, clip in training_views(examples)), strict=True)
    owners, test_walks, tests = np.array(owners), [], []
    for index, draw in takes_of(examples, np.arange(len(examples)), draws):
        clip, view = next(show(examples[index].clip, index, draw))
        test_walks.append(normalised(clip))
        tests.append((index, view))
    test_folds = folds[[index for index, _ in tests]]
    for name in names:
        peer = PEERS[name](walks, labels[owners], folds[owners])
        second = held_out_probabilities(
            peer, labels[owners], folds[owners], peer.describe(test_walks), test_folds
        )
        answers = [Answer(dict(zip(classes, (1 - p, p), strict=True))) for p in second.tolist()]
        yield (
            name,
            [Trial(i, examples[i], view, answer) for (i, view), answer in zip(tests, answers, strict=True)],
        )


def lead_interval(own, peer):
    """95% of a bootstrap over people of the difference in balanced accuracy."""
    rng, leads = np.random.default_rng(0), []
    for label in own.present:
        rates = []
        for tally in (own, peer):
            people = numbered(tally.people[tally.truth == label])
            rates.append(
                np.bincount(people, tally.credit(tally.fda)[tally.truth == label]) / np.bincount(people)
            )
        leads.append(rng.choice(rates[0] - rates[1], (4000, len(rates[0]))).mean(axis=1))
    low, high = np.quantile(np.mean(leads, axis=0), [0.025, 0.975])
    return f"{low:+.2f} to {high:+.2f}"


@click.command(help=__doc__)
@folder_option("data")
def main(data):
    examples = examples_of(data, "kinect_gait")
    folds, classes, untouched = (
        split_people(examples),
        list(people_by_class(examples)),
        untouched_people(examples),
    )
    results = {"streamstyle": own_trials(examples, folds), **dict(peer_trials(examples, folds, PEERS))}
    own, rows = Tally(results["streamstyle"], classes), []
    for name, trials in results.items():
        tally = Tally(trials, classes)
        third = Tally([trial for trial in trials if trial.example.person in untouched], classes)
        forced, lead = tally.forced(tally.fda), "-" if name == "streamstyle" else lead_interval(own, tally)
        figures = [number(forced.balanced_accuracy), span(forced.interval), *rate_cells(forced.class_rates)]
        rows.append(
            [name, *figures, number(forced.auc), lead, number(third.forced(third.fda).balanced_accuracy)]
        )
    header = [
        "Method",
        "Balanced accuracy",
        "95% interval",
        *classes,
        "AUC",
        "Our lead (95%)",
        "Untouched third",
    ]
    print_table(header, rows, "Peers")


if __name__ == "__main__":
    main()
