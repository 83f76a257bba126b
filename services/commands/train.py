from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions

from ..console.progress import track
from ..options.reading import input_options
from ..options.training import training_options

if TYPE_CHECKING:
    from streamstyle.model.model import Model


def check_target(out: Path) -> None:
    """Before the work, not after it. Only a model may be replaced."""
    from streamstyle.model.file import load_model

    if not out.parent.is_dir():
        raise InputError(f"{out}: the folder {out.parent} does not exist")
    if out.exists() and out.stat().st_size:
        try:
            load_model(out)
        except InputError:
            raise InputError(f"{out} exists and is not a model; it was left alone") from None


@click.command()
@click.argument("manifests", metavar="MANIFEST...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The model to write."
)
@click.option("--seed", type=click.IntRange(0), default=0, help="For the virtual cameras and the folds.")
@input_options
@training_options
def train(
    manifests: tuple[Path, ...],
    out: Path,
    seed: int,
    label: str,
    group: str | None,
    model: "Model",
    options: ReadOptions,
) -> None:
    """Build a model from labelled clips.

    A manifest is a CSV file with the columns file, action, subject and a label. 2D clips are used as they
    are; 3D clips are filmed by virtual cameras.
    """
    from dataclasses import replace

    from streamstyle.formats.reading import source_names
    from streamstyle.learning import training
    from streamstyle.learning.examples import load_examples
    from streamstyle.model.file import save_model

    check_target(out)
    examples = load_examples(manifests, label, model.action, group, options, track)
    name = source_names([Path(out.name)])[0]
    trained = training.train(
        examples, replace(model, name=name, card={**model.card, "label": label}), seed, track
    )
    save_model(trained, out)
    people = ", ".join(f"{count} {name}" for name, count in trained.card["people"].items())
    found = f"{trained.action} was found in {trained.card['clips']} of {len(examples)} clips"
    click.echo(f"Wrote {click.format_filename(out)} ({trained.hash}): {found}; people: {people}.")
