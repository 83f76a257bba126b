"""`streamstyle replay`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamstyle.formats.options import ReadOptions
from streamstyle.transport.endpoints import FRAMES_ENDPOINT

from ..interrupts import until_interrupted
from ..options.connection import Keys, Seconds, key_options, setting
from ..options.reading import input_options, view_option

if TYPE_CHECKING:
    from streamstyle.pose.cameras import View

MIN_SPEED = 0.01  # any slower, and the service could take the pause between two frames for silence


def _parse_speed(context: click.Context, parameter: click.Parameter, text: str) -> float:
    try:
        speed = math.inf if text.lower() == "max" else float(text)
    except ValueError:
        speed = math.nan
    if not speed >= MIN_SPEED:
        raise click.BadParameter(f"{text!r} is neither `max` nor a number of at least {MIN_SPEED}")
    return speed


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=Path)
@setting(
    "--to",
    "endpoints",
    default=[FRAMES_ENDPOINT],
    multiple=True,
    metavar="EP",
    help="Where a service takes frames; repeatable.",
)
@click.option("--speed", default="1", metavar="N|max", callback=_parse_speed, help="Times the recorded pace.")
@click.option("--loop", is_flag=True, help="Start again after the last file, until stopped.")
@click.option(
    "--timeout", default=300.0, type=Seconds(), help="Give up after waiting this long for the service."
)
@input_options
@view_option
@key_options
def replay(
    files: tuple[Path, ...],
    endpoints: tuple[str, ...],
    speed: float,
    loop: bool,
    timeout: float,
    options: ReadOptions,
    view: "View | None",
    keys: Keys,
) -> None:
    """Publish recordings to the service, one after another, losing nothing.

    Takes every format that `classify` does, and the files of `serve --record`. It waits for the service,
    and slows down when the service is busy.
    """
    with until_interrupted():
        from ..replay import play_files

        play_files(files, options, view, speed, loop, endpoints, keys, timeout)
