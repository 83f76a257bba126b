import json
import signal
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamstyle.errors import InputError, check_target
from streamstyle.formats.options import ReadOptions

from ..options.reading import camera_option, input_options, model_option, view_option

if TYPE_CHECKING:
    from streamstyle.pose.cameras import View

OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command()
@click.argument("files", metavar="FILE|URL...", nargs=-1, required=True)
@model_option
@camera_option()
@input_options
@view_option
@click.option("--json", "as_json", is_flag=True, help="Print each track's final estimate as a line of JSON.")
@click.option(
    "--csv", "table", type=OUTPUT, metavar="OUT", help="Also write a row for each track to this file."
)
@click.option(
    "--out",
    type=OUTPUT,
    metavar="VIDEO",
    help="Write a copy of the video with skeletons and estimates on it.",
)
def classify(
    files: tuple[str, ...],
    models: tuple[str, ...],
    camera: str | None,
    options: ReadOptions,
    view: "View | None",
    as_json: bool,
    table: Path | None,
    out: Path | None,
) -> None:
    """Estimate each person in videos, tracker output or motion capture, without a service.

    The format is recognised from the content, and a flag is needed only for what a file does not store.
    A file that cannot be read is reported, the others are still classified, and the exit status is 2.
    3D motion is filmed by virtual cameras all round, whose answers are averaged, unless --view names one.

    \b
    streamstyle classify walk.mp4 --out seen.mp4 --csv tracks.csv
    streamstyle classify https://example.org/walk.mp4
    streamstyle classify openpose_folder --fps 30
    streamstyle classify landmarks.csv --fps 30 --size 1280x720 --json
    """
    from ..offline.classifying import Classifier
    from ..offline.results import print_table, write_csv

    _check_outputs(files, table, out)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a downloaded video is deleted
    classifier, estimates = Classifier(models, options, view, out, camera), []
    for estimate in classifier.classify(files):
        if as_json:
            views = classifier.views.get(estimate.source)
            print(json.dumps(estimate.to_dict() | ({"views": views} if views else {})))
        if table or not as_json:
            estimates.append(estimate)
    if estimates and not as_json:
        print_table(estimates, classifier.knows_walking, bool(classifier.views))
    if estimates and table:
        write_csv(table, estimates, classifier.engine.classes)
    if classifier.problems:
        raise InputError("\n".join(dict.fromkeys(classifier.problems)))


def _check_outputs(files: tuple[str, ...], table: Path | None, out: Path | None) -> None:
    """Fail before the tracking, which may take long, and never write over an input."""
    from streamstyle.formats.video import is_video_file

    from ..offline.results import is_unedited_csv

    if table:
        check_target(table, "a table of tracks as classify writes it", is_unedited_csv)
    if out:
        from ..camera.drawing import check_video_name

        check_video_name(out)
        check_target(out, "a video", is_video_file)
        if len(files) > 1:
            raise InputError("--out is the copy of one video, so classify them one at a time")
        if out.resolve() == Path(files[0]).resolve():
            raise InputError(f"{out} is the input, and would be overwritten")
