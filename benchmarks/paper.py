"""The paper's experiments under both measures, beside its own tables. Walking under homology takes minutes."""

import click

from streamstyle.evaluation.paper import METHODS
from streamstyle.evaluation.runs import Settings, cross_validate
from streamstyle.evaluation.tables import span
from streamstyle.learning.training import untrained_model

from .datasets import adults_of_kinder_gator, examples_of, folder_option
from .tables import print_table

# Tables I to III of Shen and Foroosh, arXiv 1705.07609: thousandths for men and for women, from d' = 1.
PUBLISHED = {
    "walk": ("524 603 635 714 762 810 841 873 873 873 873", "476 571 603 714 746 762 825 825 873 889 889"),
    "kick": (
        "540 619 635 730 778 778 841 857 873 873 873 873 873",
        "492 571 603 683 762 810 825 825 873 873 873 889 889",
    ),
    "throw": (
        "520 611 635 660 682 703 721 742 751 783 803 823 843",
        "498 561 600 681 721 743 754 782 795 832 842 854 881",
    ),
}


def pair(male, female):
    return f"{male:.2f} / {female:.2f}"


def column(experiment, answered):
    results = [*experiment.pca, experiment.fda]
    rates = [pair(own.class_rates["male"], own.class_rates["female"]) for own in results]
    return [*rates, span(experiment.pca[-1].spread), span(experiment.fda.spread), f"{answered:.0%}"]


@click.command(help=__doc__)
@folder_option("data")
@click.option(
    "--action", "actions", type=click.Choice(list(PUBLISHED)), multiple=True, default=list(PUBLISHED)
)
def main(data, actions):
    names = [*METHODS, f"{METHODS[-2]}: 90% of draws", "FDA: 90% of draws", "Action found"]
    for action in actions:
        examples = (
            examples_of(data, "kinect_gait") if action == "walk" else adults_of_kinder_gator(data, action)
        )
        men, women = ([int(rate) / 1000 for rate in rates.split()] for rates in PUBLISHED[action])
        columns = {"Paper, 2 + 2": list(map(pair, men, women)) + ["-"] * (len(names) - len(men))}
        for measure in ("homology", "resection"):
            found = cross_validate(examples, untrained_model(action, measure), Settings(paper=True))
            for name, experiment in zip(("2 + 2", "5 folds"), found.paper[::-1], strict=True):
                columns[f"{measure}, {name}"] = column(experiment, found.overall.answered)
        rows = list(zip(names, *columns.values(), strict=True))
        print_table(["", *columns], rows, f"{action.capitalize()}: male / female rates")


if __name__ == "__main__":
    main()
