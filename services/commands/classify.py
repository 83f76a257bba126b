import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions

from ..options.reading import input_options, model_option, view_option

if TYPE_CHECKING:
    from streamstyle.pose.cameras import View


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=Path)
@model_option
@input_options
@view_option
@click.option("--json", "as_json", is_flag=True, help="Print each track's final estimate as a line of JSON.")
def classify(
    files: tuple[Path, ...], models: tuple[str, ...], options: ReadOptions, view: "View | None", as_json: bool
) -> None:
    """Estimate each person in videos, tracker output or motion capture, without a service.

    The format is recognised from the content, and a flag is needed only for what a file does not store.
    A file that cannot be read is reported, the others are still classified, and the exit status is 2.

    \b
    streamstyle classify walk.mp4
    streamstyle classify openpose_folder --fps 30
    streamstyle classify landmarks.csv --fps 30 --size 1280x720 --json
    """
    from msgspec.structs import asdict

    from ..offline.classifying import Classifier, print_table

    classifier = Classifier(models, options, view)
    if as_json:
        for estimate in classifier.classify(files):
            print(json.dumps(asdict(estimate)))
    elif estimates := list(classifier.classify(files)):
        print_table(estimates, classifier.knows_walking)
    if classifier.problems:
        raise InputError("\n".join(classifier.problems))
