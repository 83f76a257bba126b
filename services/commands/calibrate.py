import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamstyle.errors import InputError, check_target
from streamstyle.formats.options import ReadOptions

from ..console.progress import track
from ..options.reading import input_options, view_option
from .train import group_option, out_option

if TYPE_CHECKING:
    from streamstyle.pose.cameras import View

FILE_HEADING = re.compile(rb"(?im)(^|[,;\t|])[^\w\n]*file[\" ]*([,;\t|]|\r?$)")
LARGE_LOSS = 0.7  # of confidence


def parse_mix(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> dict[str, float] | None:
    if text is None:
        return None
    mix = {}
    for part in filter(None, map(str.strip, text.split(","))):
        name, _, share = (piece.strip().lower() for piece in part.rpartition("="))
        if not re.fullmatch(r"(\d+\.?\d*|\.\d+) ?%?", share) or not name or name in mix:
            raise click.BadParameter("give each class once, with its share, such as female=0.4,male=0.6")
        mix[name] = float(share.removesuffix("%")) / (100 if share.endswith("%") else 1)
    return mix


def is_manifest(path: Path) -> bool:
    """A table with a `file` column. Dropping NULs lets the same test read UTF-16."""
    try:
        with path.open("rb") as file:
            start = file.read(8192).replace(b"\0", b"")
    except OSError:
        return False
    return path.suffix.lower() in (".csv", ".tsv", ".txt") and bool(FILE_HEADING.search(start))


@click.command()
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@out_option
@click.option(
    "--model", "name", metavar="M", default="walk-resection", help="The model file or bundled model to adapt."
)
@click.option(
    "--mix",
    metavar="CLASS=SHARE,...",
    callback=parse_mix,
    help="Use no labels, but the share of each class among these people: female=0.5,male=0.5.",
)
@click.option("--label", help="The manifest column with the labels.  [default: the model's own, or sex]")
@group_option
@input_options
@view_option
def calibrate(
    files: tuple[Path, ...],
    out: Path,
    name: str,
    mix: dict[str, float] | None,
    label: str | None,
    group: str | None,
    options: ReadOptions,
    view: "View | None",
) -> None:
    """Adapt a model to one site's tracker and camera, from a few dozen people seen there.

    Give manifests of labelled clips. Or give --mix, and then any recordings will do: every track counts as a
    person. A wrong mix tilts the model, so prefer labels.

    \b
    streamstyle calibrate site.csv --out site.model
    streamstyle calibrate hallway.rec --mix female=0.5,male=0.5 --out site.model
    """
    from dataclasses import replace

    from streamstyle.formats.reading import read_streams, source_names
    from streamstyle.learning import calibration
    from streamstyle.learning.examples import load_examples
    from streamstyle.model.file import load_model, save_model

    check_target(out, "a model", load_model)
    model = load_model(name)
    classes = calibration.classifier_of(model).classes
    if mix is not None:
        calibration.mix_shares(mix, classes)
        if label:
            raise InputError("pass --label or --mix, not both: a mix is for people without labels")
    files = tuple({path.resolve(): path for path in files}.values())
    if not (recordings := [path for path in files if not is_manifest(path)]):
        if view:
            raise InputError("--view is for recordings; a manifest's 3D clips are filmed from all round")
        column = "file" if mix is not None else label or str(model.card.get("label", "sex"))
        try:
            examples = load_examples(files, column, model.action, group, options, track)
        except InputError as error:
            unlabelled = f"has no column {column!r}" in str(error)
            raise InputError(f"{error}{'; without labels, pass --mix' if unlabelled else ''}") from error
        site = calibration.site_of_examples(examples, model, mix is None, track)
    elif mix is None:
        raise InputError(
            f"{recordings[0]} is not a manifest, so it has no labels: pass --mix with the expected share of each"
            f" class ({', '.join(classes)}), or list the clips and their labels in a manifest"
        )
    elif len(recordings) < len(files):
        raise InputError(f"give manifests or recordings, not both: {recordings[0]} is not a manifest")
    else:
        site = calibration.site_of_streams(read_streams(files, options, view), model)

    adapted = replace(calibration.calibrate(model, site, mix), name=source_names([Path(out.name)])[0])
    save_model(adapted, out)
    record = adapted.card["calibration"]
    click.echo(f"Wrote {click.format_filename(out)} ({adapted.hash}), adapted to {record['people']} people.")
    if rates := calibration.held_out_gain(model, site):
        click.echo(
            f"Balanced accuracy on people held out in turn: {rates[0]:.2f} before, {rates[1]:.2f} after."
        )
    if record["gain_factor"] < LARGE_LOSS:
        cause = "are unlike its training data" if mix is not None else "fit it poorly"
        click.echo(f"These people {cause}, so the model keeps {record['gain_factor']:.0%} of its confidence.")
    if mix is not None:
        click.echo(
            "Without labels its accuracy here is unknown; `streamstyle evaluate --model` can measure it."
        )
