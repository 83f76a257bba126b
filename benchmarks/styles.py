"""Other actions and other labels: sex from kicks and throws, child against adult, and seven acted walks."""

import click
import numpy as np

from streamstyle.evaluation.conditions import BENCHMARK
from streamstyle.evaluation.folds import people_by_class, split_people
from streamstyle.evaluation.metrics import metrics_of
from streamstyle.evaluation.runs import cross_validate
from streamstyle.evaluation.tables import confusion_table, number, percent, span
from streamstyle.evaluation.trials import run_trials
from streamstyle.learning.actions import action_reference
from streamstyle.learning.training import train, untrained_model

from .datasets import DRAWS, adults_of_kinder_gator, examples_of, folder_option
from .tables import print_table


def with_own_references(examples, action, adults):
    """The bundled kick and throw average these very adults, so each fold makes its own from those it trains on."""
    folds, models = split_people(examples), []
    for fold in np.unique(folds):
        training, people = [example for example, own in zip(examples, folds, strict=True) if own != fold], {}
        for example in training:
            if example.person in adults:
                people.setdefault(example.person, []).append(example.clip)
        models.append(
            [train(training, untrained_model(action, "resection", action_reference(action, people)))]
        )
    return metrics_of(
        run_trials(examples, models, folds, draws=DRAWS)[BENCHMARK.name], list(people_by_class(examples))
    )


def row(name, own):
    forced = [
        number(own.balanced_accuracy),
        span(own.interval),
        f"{1 / len(own.class_rates):.2f}",
        number(own.auc),
    ]
    return [name, *forced, number(own.pca.balanced_accuracy), percent(own.answered)]


@click.command(help=__doc__)
@folder_option("data")
def main(data):
    rows = []
    for action in ("kick", "throw"):
        adults = adults_of_kinder_gator(data, action)
        names, everyone = (
            {example.person for example in adults},
            examples_of(data, "kinder_gator", "group", action),
        )
        rows.append(row(f"Sex, {action} (5 + 5 adults)", with_own_references(adults, action, names)))
        rows.append(row(f"Child or adult, {action} (10 + 10)", with_own_references(everyone, action, names)))
    acted = cross_validate(
        examples_of(data, "bandai", "style", group="take"), untrained_model("walk", "resection")
    )
    rows = [
        *sorted(rows, key=lambda row: not row[0].startswith("Sex")),
        row("Seven acted walks, by take", acted.overall),
    ]
    header = ["Label and action", "Balanced accuracy", "95% interval", "Chance", "AUC", "PCA", "Answered"]
    print_table(header, rows, "Other actions and labels")
    print_table(**vars(confusion_table(acted)))


if __name__ == "__main__":
    main()
