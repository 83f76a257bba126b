"""`streamstyle count`."""

import math
import signal
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from streamstyle.counting.line import Line
from streamstyle.counting.periods import Schedule, parse_every, parse_zone
from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions

from ..options.connection import Keys, from_option, key_options, setting
from ..options.reading import camera_option, input_options, model_option, parsed_by, view_option

if TYPE_CHECKING:
    from streamstyle.pose.cameras import View

LIVE_EVERY = 3600.0
LIVE_FLAGS = {"endpoint": "--from", "sources": "--source", "metrics": "--metrics"}
FILE_FLAGS = {"models": "--model", "camera": "--camera", "start": "--start"}


def parse_start(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError as error:
        raise InputError(f"{text!r} is not a date and time, such as 2026-03-14T09:00") from error


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1, type=Path)
@from_option
@setting(
    "--every",
    callback=parsed_by(parse_every),
    metavar="TIME",
    help="A period's length, such as 15m.  [default: 1h, or the whole of a file]",
)
@setting(
    "--line",
    callback=parsed_by(Line.parse),
    metavar="X0,Y0,X1,Y1",
    help="Also count crossings of this line on the floor, in each direction.",
)
@click.option("--json", "as_json", is_flag=True, help="Print each period as a line of JSON.")
@setting(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="CSV",
    help="Also add rows to this table.",
)
@setting(
    "--timezone",
    "zone",
    callback=parsed_by(parse_zone),
    metavar="ZONE",
    help="Such as Europe/Paris.  [default: this machine's]",
)
@click.option(
    "--source", "sources", multiple=True, metavar="NAME", help="Live: only this source; repeatable."
)
@click.option("--metrics", metavar="[HOST:]PORT", help="Live: serve Prometheus counters here.")
@click.option("--insecure", is_flag=True, help="Allow --metrics beyond this machine.")
@key_options
@click.option(
    "--start", callback=parsed_by(parse_start), metavar="TIME", help="When a file began: 2026-03-14T09:00."
)
@model_option
@camera_option()
@input_options
@view_option
def count(
    files: tuple[Path, ...],
    endpoint: str,
    every: float | None,
    line: Line | None,
    as_json: bool,
    out: Path | None,
    zone: tzinfo | None,
    sources: tuple[str, ...],
    metrics: str | None,
    insecure: bool,
    keys: Keys,
    start: datetime | None,
    models: tuple[str, ...],
    camera: str | None,
    options: ReadOptions,
    view: "View | None",
) -> None:
    """Count visitors, and each class's share of them with a 90% interval, for each source and period.

    It reads files, or else follows a running service until it is stopped. Only totals are kept.

    \b
    streamstyle count --every 1h --out counts.csv
    streamstyle count corridor.mp4 --line 640,0,640,720
    """
    _check_flags(bool(files))
    if files:
        from streamstyle.counting.recorded import FileCounter
        from streamstyle.engine.engine import Engine

        from ..counter.files import count_files
        from ..offline.results import warn_of_unused_calibration

        if start and len(files) > 1:
            raise InputError("--start is the time of one file, so count them one at a time")
        began = start.replace(tzinfo=start.tzinfo or zone).timestamp() if start else None
        schedule = Schedule(every or math.inf, zone=zone or (start.tzinfo if start else None))
        engine = Engine(models, camera=camera)
        counter = FileCounter(engine, schedule, line, began)
        count_files(files, counter, options, view, as_json, out)
        warn_of_unused_calibration(engine.models, camera, counter.was_calibrated)
    else:
        from ..counter.consumer import Consumer
        from ..counter.printing import Printer

        consumer = Consumer(
            Schedule(every or LIVE_EVERY, True, zone), line, sources, Printer(as_json, sources), out
        )
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: consumer.stop())
        consumer.run(endpoint, keys, metrics, insecure)


def _check_flags(has_files: bool) -> None:
    context = click.get_current_context()
    for name, flag in (LIVE_FLAGS if has_files else FILE_FLAGS).items():
        if context.get_parameter_source(name) == ParameterSource.COMMANDLINE:
            use = (
                "a running service, not for files"
                if has_files
                else "files; a service has its own models and clock"
            )
            raise InputError(f"{flag} is for {use}")
