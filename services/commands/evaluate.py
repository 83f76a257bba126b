from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions

from ..console.progress import track
from ..options.reading import TARGET, Command, input_options
from .train import training_options

if TYPE_CHECKING:
    from streamstyle.model.model import Model

SWEEPS = ("noise", "missing-joints", "frame-rate", "trackers", "views")
TRAINING_ONLY = (
    "measure",
    "reference",
    "loops",
    "precision",
    "hold_out",
    "folds",
    "paper",
    "train_people",
    "repeats",
)
MORE = "For noise, missing joints, frame rates, other trackers and fixed views, add --sweep all."


def given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def unless_model_given(command: Command) -> Command:
    """The training options. With --model there is nothing to train, and the defaults are that model's own."""
    training = training_options(command)

    @wraps(training)
    def choose(*, names: tuple[str, ...], action: str, **others: Any) -> Any:
        from streamstyle.evaluation.runs import classifier_for
        from streamstyle.learning.examples import plain
        from streamstyle.model.file import load_models

        if not names:
            return training(models=[], action=action, **others)
        if unused := [name for name in TRAINING_ONLY if given(name)]:
            raise InputError(
                f"--{unused[0].replace('_', '-')} is for cross-validation; --model is already trained"
            )
        models = load_models(names)
        model = classifier_for(models, plain(action) if given("action") else None)
        if not given("label"):
            others["label"] = str(model.card.get("label", others["label"]))
        del others["measure"], others["reference"], others["loops"], others["precision"]
        return command(models=models, model=model, **others)

    return choose


@click.command()
@click.argument("manifests", metavar="MANIFEST...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--model",
    "names",
    metavar="M",
    multiple=True,
    help="Test this model file or bundled model, in place of cross-validating. May be repeated.",
)
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@click.option("--html", type=TARGET, help="Also write a report with plots.")
@click.option(
    "--sweep",
    "sweeps",
    type=click.Choice([*SWEEPS, "all"]),
    multiple=True,
    help="Also test on input made worse in this way. May be repeated.",
)
@click.option(
    "--shuffle-labels", "shuffled", is_flag=True, help="Deal the labels out at random: expect chance."
)
@click.option(
    "--hold-out",
    type=click.Choice(["sites", "people"]),
    help="What to leave out in turn.  [default: sites, if the manifests name several]",
)
@click.option(
    "--folds", type=click.IntRange(2, 1000), default=5, help="Groups of people, each held out in turn."
)
@click.option("--draws", type=click.IntRange(1, 100), default=5, help="Random cameras for each 3D test clip.")
@click.option(
    "--paper", is_flag=True, help="Add the paper's experiments: d' from 1 to 13, and few training people."
)
@click.option(
    "--train-people", type=click.IntRange(2), default=2, help="For --paper: how few, of each class."
)
@click.option(
    "--repeats", type=click.IntRange(1, 1000), default=30, help="For --paper: how often they are drawn."
)
@input_options
@unless_model_given
def evaluate(
    manifests: tuple[Path, ...],
    models: list["Model"],
    model: "Model",
    label: str,
    group: str | None,
    as_json: bool,
    html: Path | None,
    sweeps: tuple[str, ...],
    paper: bool,
    options: ReadOptions,
    **others: Any,
) -> None:
    """Measure accuracy on people whom the model has not seen.

    Leaves out each site in turn or, with one site, groups of people. With --model it tests a trained model.
    The clips go through the serving engine: 2D clips as they are, and 3D clips through random
    virtual cameras.
    """
    import json

    from streamstyle.evaluation import runs, tables
    from streamstyle.evaluation.report import report
    from streamstyle.learning.examples import load_examples
    from streamstyle.reports.page import check_page_target, write_page
    from streamstyle.reports.plots import require_plots

    from ..console.evaluation import print_evaluation

    if html:
        require_plots()
        check_page_target(html)
    paper = paper or given("train_people") or given("repeats")
    settings = runs.Settings(sweeps=SWEEPS if "all" in sweeps else sweeps, paper=paper, **others)
    group = (group or "subject").strip().lower()
    examples = load_examples(manifests, label, model.action, group, options, track)
    if models:
        found = runs.assess(examples, models, settings, track, model.action)
    else:
        found = runs.cross_validate(examples, model, settings, track)
    if group != "subject":
        found.notes.insert(
            0, f"Clips are grouped by {group!r}. Unless that names the person, people are not held out."
        )
    if html:  # first, since a closed pipe ends the command
        write_page(html, report(found, [*map(str, manifests)], label))
    if as_json:
        click.echo(json.dumps(found.to_dict(), allow_nan=False))
    else:
        print_evaluation(
            tables.summary(found), tables.all_tables(found), found.notes + ([] if sweeps else [MORE])
        )
