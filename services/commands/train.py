from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamstyle.errors import InputError, check_target
from streamstyle.formats.options import ReadOptions

from ..console.progress import track
from ..options.reading import TARGET, Command, input_options

if TYPE_CHECKING:
    from streamstyle.model.model import Model

FEW_PEOPLE = 40

out_option = click.option("--out", required=True, type=TARGET, help="The model to write.")
group_option = click.option(
    "--group", metavar="COLUMN", help="The column that tells people apart.  [default: subject]"
)


def training_options(command: Command) -> Command:
    """Passes `label`, `seed`, `group` (None unless given) and `model`, which has no classifier yet.

    It goes below `@input_options`, whose flags also apply to the reference.
    """

    @click.option("--label", default="sex", help="The manifest column to learn: two or more classes.")
    @group_option
    @click.option("--seed", type=click.IntRange(0), default=0, help="For the virtual cameras and the folds.")
    @click.option("--action", default="walk", help="Use the clips of this action, and its bundled reference.")
    @click.option(
        "--measure",
        default="resection",
        help="How people are compared with the reference: resection, or the paper's homology.",
    )
    @click.option(
        "--reference",
        type=click.Path(exists=True, path_type=Path),
        help="Your own clip of one repetition: 3D for resection, 2D or 3D for homology.",
    )
    @click.option(
        "--loops/--no-loops",
        default=None,
        help="Whether the action in --reference repeats without a pause.  [default: only walk and run]",
    )
    @click.option(
        "--precision",
        type=click.FloatRange(0.5, 1, max_open=True),
        default=0.9,
        help="The share of labels that should be right on held-out people. A lower one gives more labels.",
    )
    @wraps(command)
    def with_model(
        *args: Any,
        action: str,
        measure: str,
        reference: Path | None,
        loops: bool | None,
        precision: float,
        **others: Any,
    ) -> Any:
        from streamstyle.formats.reading import read_clip
        from streamstyle.learning.examples import plain
        from streamstyle.learning.references import reference_from_clip
        from streamstyle.learning.training import untrained_model

        if reference is None:
            return command(*args, model=untrained_model(action, measure, precision=precision), **others)
        clip = read_clip(reference, others["options"])
        try:
            cyclic = plain(action) in ("walk", "run") if loops is None else loops
            model = untrained_model(
                action, measure, reference_from_clip(clip, plain(action), cyclic), precision=precision
            )
        except InputError as error:
            raise InputError(f"{reference}: {error}") from error
        return command(*args, model=model, **others)

    return with_model


@click.command()
@click.argument("manifests", metavar="MANIFEST...", nargs=-1, required=True, type=click.Path(path_type=Path))
@out_option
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
    from streamstyle.model.file import load_model, save_model

    check_target(out, "a model", load_model)
    examples = load_examples(manifests, label, model.action, group, options, track)
    name = source_names([Path(out.name)])[0]
    trained = training.train(
        examples,
        replace(
            model,
            name=name,
            card={**model.card, "label": label, "manifests": [own.name for own in manifests], "seed": seed},
        ),
        seed,
        track,
    )
    save_model(trained, out)
    people = ", ".join(f"{count} {name}" for name, count in trained.card["people"].items())
    found = f"{trained.action} was found in {trained.card['clips']} of {len(examples)} clips"
    click.echo(
        f"Wrote {click.format_filename(out)} ({trained.hash}): {found}; people of each class: {people}."
    )
    labelled, precision = trained.card["labelled"], trained.card["precision"]
    if labelled:
        right = trained.card["labels_right"]
        click.echo(f"It would label {labelled:.0%} of held-out people's clips, {right:.0%} of them rightly.")
        if sum(trained.card["people"].values()) < FEW_PEOPLE:
            click.echo(
                "Those few people also chose its threshold, so expect less: `streamstyle evaluate` measures it."
            )
    else:
        click.echo(
            f"It will give probabilities but no label: held-out people do not show that {precision:.0%} of labels would"
            " be right. Add people, or ask for a lower --precision."
        )
    if trained.card["sites"] == 1:
        click.echo(
            "Its people are all from one site, so its probabilities hold only there. On another tracker's input it"
            " is far less sure. For a model that travels, add other sites, with a site column in the manifests."
        )
