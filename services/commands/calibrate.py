"""`streamstyle calibrate`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamstyle.errors import InputError, check_target
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.text import printable

from ..options.reading import camera_option, input_options, view_option
from .train import group_option, out_option

if TYPE_CHECKING:
    from streamstyle.pose.cameras import View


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


@click.command()
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@out_option
@click.option(
    "--mix",
    metavar="CLASS=SHARE,...",
    callback=parse_mix,
    help="The share of each class among these people: female=0.5,male=0.5.",
)
@click.option(
    "--labels",
    "table",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="CSV",
    help="The table of `classify --csv` for these files, with a column of labels added.",
)
@camera_option("Every file is from this one fixed camera: calibrate only it, and learn its floor.")
@click.option(
    "--model",
    "name",
    metavar="M",
    default="walk-resection",
    help="The model to adapt. It keeps its other cameras.",
)
@click.option("--label", help="The column with the labels.  [default: the model's own, or sex]")
@group_option
@input_options
@view_option
def calibrate(
    files: tuple[Path, ...],
    out: Path,
    mix: dict[str, float] | None,
    table: Path | None,
    camera: str | None,
    name: str,
    label: str | None,
    group: str | None,
    options: ReadOptions,
    view: "View | None",
) -> None:
    """Adapt a model to one site's tracker and camera, from a few dozen people seen there.

    Give videos or recordings with --labels or --mix, or manifests of labelled clips. Each source of a recording
    is a camera of its own. A wrong mix tilts the model, so prefer labels.

    \b
    streamstyle calibrate door.mp4 --labels tracks.csv --camera door --out site.model
    streamstyle calibrate hallway.rec --mix female=0.5,male=0.5 --out site.model
    streamstyle calibrate site.csv --out site.model
    """
    from dataclasses import replace

    from streamstyle.formats.labels import TrackLabels
    from streamstyle.formats.reading import source_names
    from streamstyle.learning.calibration import classifier_of, fit_calibration, with_calibration
    from streamstyle.learning.samples import mix_shares
    from streamstyle.model.file import load_model, save_model

    from ..offline.calibrating import describe, is_manifest, sites_of_files, sites_of_manifests

    check_target(out, "a model", load_model)
    model = adapted = load_model(name)
    classes, notes = classifier_of(model).classes, list[str]()
    if mix is not None:
        mix_shares(mix, classes)
        if label or table:
            raise InputError("pass labels or --mix, not both: a mix is for people without labels")
    files = tuple({path.resolve(): path for path in files}.values())
    if not (recordings := [path for path in files if not is_manifest(path)]):
        if view or table:
            raise InputError("--view and --labels are for recordings, not for manifests")
        column = None if mix is not None else label or str(model.card.get("label", "sex"))
        sites = sites_of_manifests(files, model, column, group, options, camera)
    elif mix is None and table is None:
        raise InputError(
            f"{recordings[0]} has no labels: pass --mix with the expected share of each class ({', '.join(classes)}),"
            " or --labels with a labelled table from `classify --csv`"
        )
    elif len(recordings) < len(files):
        raise InputError(f"give manifests or recordings, not both: {recordings[0]} is not a manifest")
    else:
        labels = TrackLabels(table, classes, label, None if group == "subject" else group) if table else None
        sites, notes = sites_of_files(files, model, labels, options, view, camera)

    lines: list[str] = []
    for source, site in sites.items():
        try:
            outcome = fit_calibration(model, site, mix, is_fixed=source is not None)
        except InputError as error:
            raise InputError("\n".join([f"{source}: {error}" if source else str(error), *notes])) from error
        adapted = with_calibration(adapted, outcome.calibration, source)
        lines += describe(model, site, outcome, source)
    adapted = replace(adapted, name=source_names([Path(out.name)])[0])
    save_model(adapted, out)
    for line in (*lines, *notes, f"Wrote {click.format_filename(out)} ({adapted.hash})."):
        click.echo(printable(line))
