"""streamstyle and its peers, on the same folds and cameras: with sites left out, and at one site.

Needs the bench extra.
"""

import click
import numpy as np

from streamstyle.evaluation.conditions import BENCHMARK, show
from streamstyle.evaluation.folds import fit_folds, people_by_class, split_people, split_sites
from streamstyle.evaluation.metrics import Tally
from streamstyle.evaluation.tables import number, rate_cells, span
from streamstyle.evaluation.trials import Answer, Trial, run_trials, takes_of
from streamstyle.learning.fitting import numbered
from streamstyle.learning.training import observe_for_training, untrained_model

from .datasets import DRAWS, examples_of, folder_option, walking_sites
from .peer_methods import PEERS, held_out_probabilities, normalised, training_views
from .tables import print_table


def own_trials(examples, folds, tested):
    model = untrained_model("walk", "resection")
    fitted = fit_folds(model, observe_for_training(examples, model), examples, folds)
    return run_trials(examples, [[own] for own in fitted], np.where(tested, folds, -1), draws=DRAWS)[
        BENCHMARK.name
    ]


def peer_trials(examples, folds, names, draws=DRAWS, tested=True):
    """Each peer's name and trials."""
    classes, labels = list(people_by_class(examples)), numbered([example.label for example in examples])
    owners, walks = zip(*((index, normalised(clip)) for index, clip in training_views(examples)), strict=True)
    owners, test_walks, tests = np.array(owners), [], []
    for index, draw in takes_of(examples, np.broadcast_to(tested, len(examples)), draws):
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
    """95% of a Bayesian bootstrap over people of the difference in balanced accuracy, on the same trials."""
    draws, leads = np.random.default_rng(0).exponential(size=(4000, own.people.max() + 1)), []
    for label in own.present:
        weights = own.weights * (own.truth == label)
        ahead = np.bincount(own.people, weights * (own.credit(own.fda) - peer.credit(peer.fda)))
        leads.append(draws @ ahead / (draws @ np.bincount(own.people, weights)))
    low, high = np.quantile(np.mean(leads, axis=0), [0.025, 0.975])
    return f"{low:+.2f} to {high:+.2f}"


def compare(title, examples, folds, tested):
    classes, sites = list(people_by_class(examples)), sorted({example.site for example in examples})
    ours = sorted(own_trials(examples, folds, tested), key=lambda trial: trial.index)
    own, rows = Tally(ours, classes), []
    for name, trials in [("streamstyle", ours), *peer_trials(examples, folds, PEERS, tested=tested)]:
        tally = Tally(trials, classes)
        forced, lead = tally.forced(tally.fda), "-" if trials is ours else lead_interval(own, tally)
        at_site = [
            tally.mean(tally.credit(tally.fda), [t.example.site == site for t in trials]) for site in sites
        ]
        figures = [number(forced.balanced_accuracy), span(forced.interval), *rate_cells(forced.class_rates)]
        rows.append([name, *figures, lead, *map(number, at_site)])
    print_table(
        ["Method", "Balanced accuracy", "95% interval", *classes, "Our lead (95%)", *sites], rows, title
    )


@click.command(help=__doc__)
@folder_option("data")
def main(data):
    examples, tested = walking_sites(data)
    compare("Each site left out", examples, split_sites(examples), tested)
    examples = examples_of(data, "kinect_gait")
    compare("One site", examples, split_people(examples), True)


if __name__ == "__main__":
    main()
