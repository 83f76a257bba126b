"""`streamstyle explain`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions

from ..options.reading import TARGET, camera_option, input_options, model_option, view_option

if TYPE_CHECKING:
    from streamstyle.pose.cameras import View


@click.command()
@click.argument("files", metavar="FILE...|MODEL", nargs=-1, type=Path)
@click.option("--out", type=TARGET, help="The HTML report.  [default: NAME.explain.html]")
@click.option("--export", type=TARGET, help="Also write the numbers, to a .csv or .npz file.")
@click.option("--track", "tracks", multiple=True, metavar="NAME", help="Only this track; repeatable.")
@model_option
@camera_option()
@click.option("--manifest", type=Path, help="For a model: labelled clips to make the FDA histogram of.")
@click.option("--label", metavar="COLUMN", help="The manifest's classes.  [default: the model's own label]")
@input_options
@view_option
def explain(
    files: tuple[Path, ...],
    out: Path | None,
    export: Path | None,
    tracks: tuple[str, ...],
    models: tuple[str, ...],
    camera: str | None,
    manifest: Path | None,
    label: str | None,
    options: ReadOptions,
    view: "View | None",
) -> None:
    """Draw how the estimates of a recording came about, or what a model has learned.

    Takes every format that `classify` does. The report is one HTML file that needs nothing else.
    A file that cannot be read gets a line in it, and the exit status is 2.

    \b
    streamstyle explain walk.mp4
    streamstyle explain first.npz second.npz --export numbers.csv
    streamstyle explain walk-resection
    """
    if not files and len(models) != 1:
        raise click.UsageError("Give a recording to explain, or one model.")
    from streamstyle.explanation.export import write_tables
    from streamstyle.formats.reading import source_names
    from streamstyle.reports.page import write_page

    from ..offline.explaining import check_outputs, explain_model, explain_recordings, is_model

    named = [str(file) for file in files if is_model(file)]
    if named and (len(files) > 1 or models):
        raise InputError(f"{named[0]} is a model: explain it alone, or pass it as --model with recordings")
    out = out or Path(f"{source_names([Path((files or models)[0])])[0][:56]}.explain.html")
    check_outputs(out, export)
    is_of_people = bool(files and not named)  # then what is written is as private as a recording
    if is_of_people:
        if manifest or label:
            raise InputError("--manifest and --label are for explaining a model, not a recording")
        report, tables, unreadable = explain_recordings(files, models, tracks, options, view, camera)
    elif tracks or camera:
        raise InputError("--track and --camera are for explaining a recording, not a model")
    else:
        report, tables, unreadable = explain_model((named or models)[0], manifest, label, options, view)
    exported = write_tables(export, tables(), is_of_people) if export else []
    write_page(out, report, is_of_people)
    for path in [out, *exported]:
        click.echo(f"Wrote {click.format_filename(path)}")
    if unreadable:
        raise InputError("\n".join(unreadable))
