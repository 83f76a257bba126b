"""`streamstyle replay`."""

import math
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions

from ..input_options import input_options, view_option
from ..interrupts import until_interrupted
from ..key_options import Seconds, key_options, to_option

if TYPE_CHECKING:
    from streamstyle.messages import Frame
    from streamstyle.pose.cameras import View
    from streamstyle.transport.keys import ClientKeys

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
@to_option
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
    endpoint: str,
    speed: float,
    loop: bool,
    timeout: float,
    options: ReadOptions,
    view: "View | None",
    keys: "ClientKeys | None",
) -> None:
    """Publish recordings to the service, one after another, losing nothing.

    Takes every format that `classify` does, and the files of `serve --record`. It waits for the service,
    and slows down when the service is busy.
    """
    with until_interrupted():
        from streamstyle.formats.reading import read_streams
        from streamstyle.transport.publisher import Publisher

        from ..pacing import paced
        from ..progress import track

        def read() -> Iterator[tuple[str, "Frame"]]:
            """Reads up to the first frame at once, so that a bad file is reported before any waiting."""
            frames = read_streams(files, options, view)
            if not (first := list(islice(frames, 1))):
                raise InputError(f"{files[0]} holds no frames")
            return chain(first, frames if speed == math.inf else paced(frames, speed))

        for file in files:
            if not file.exists():
                raise InputError(f"{file}: no such file")
        frames = read()
        with Publisher(endpoint=endpoint, recorded=True, keys=keys, timeout=timeout) as publisher:
            while True:
                publisher.send_frames(track(frames, "Replaying"))
                if not loop:
                    break
                frames = read()
