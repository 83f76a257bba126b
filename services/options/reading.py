"""The flags of every command that reads recordings or loads models."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamstyle.errors import InputError
from streamstyle.formats.options import (
    BACKENDS,
    ReadOptions,
    parse_fps,
    parse_joints,
    parse_size,
    parse_skeleton,
)
from streamstyle.limits import MAX_PEOPLE, check_name

if TYPE_CHECKING:
    from streamstyle.pose.cameras import View

Command = Callable[..., Any]
TARGET = click.Path(dir_okay=False, path_type=Path)  # a file to write


def parsed_by(parse: Callable[[str], Any]) -> Callable[..., Any]:
    """An option's callback, which reports an InputError under the flag's name."""

    def convert(context: click.Context, parameter: click.Parameter, value: str | None) -> Any:
        try:
            return None if value is None else parse(value)
        except InputError as error:
            raise click.BadParameter(str(error)) from error

    return convert


def _parsed(flag: str, parse: Callable[[str], Any], metavar: str, text: str) -> Callable[[Command], Command]:
    return click.option(flag, metavar=metavar, help=text, callback=parsed_by(parse))


def _parse_view(text: str) -> "View":
    from streamstyle.pose.cameras import View

    try:
        azimuth, elevation = map(float, text.split(","))
    except ValueError as error:
        raise InputError(f"{text!r} is not two angles in degrees, such as 60,15") from error
    if not (abs(azimuth) <= 360 and abs(elevation) <= 90):
        raise InputError("the azimuth must be within 360 degrees of 0, and the elevation within 90")
    return View(azimuth, elevation)


def video_options(command: Command) -> Command:
    """Adds the pose tracker's flags, and passes them as `people`, `backend` and `weights`."""
    people = click.option(
        "--people",
        type=click.IntRange(1, MAX_PEOPLE),
        metavar="N",
        help="Follow at most this many people at once in a video. By default, everyone.",
    )
    backend = click.option(
        "--backend",
        type=click.Choice(BACKENDS),
        help="The pose model for video. By default mediapipe, where it is installed.",
    )
    weights = click.option(
        "--weights", type=Path, metavar="FOLDER", help="RTMPose's two .onnx models, in place of a download."
    )
    return people(backend(weights(command)))


def input_options(command: Command) -> Command:
    """Adds the flags that say what a file leaves out, and passes them as `options: ReadOptions`."""

    @_parsed("--fps", parse_fps, "N", "Frames a second, for files without times. Overrides a file's own.")
    @_parsed("--size", parse_size, "WxH", "Image size, for files whose coordinates are fractions of it.")
    @_parsed(
        "--skeleton",
        parse_skeleton,
        "S",
        "For files that do not name their joints: a skeleton such as coco17, or names with commas.",
    )
    @_parsed("--joints", parse_joints, "MAP", "Your own names for joints: left_hip=M7,left_knee=M8+M9.")
    @click.option(
        "--tracker",
        metavar="NAME",
        help="What found the joints, if the file does not say: coco, mediapipe, metrabs, kinect1, kinect2, markers.",
    )
    @video_options
    @wraps(command)
    def with_options(*args: Any, **others: Any) -> Any:
        given = {field.name: others.pop(field.name) for field in fields(ReadOptions)}
        return command(*args, options=ReadOptions(**given), **others)

    return with_options


def camera_option(
    text: str = "Treat the files as this camera's, and so use its calibration.",
) -> Callable[[Command], Command]:
    def checked(name: str) -> str:
        check_name(name, "the camera")
        return name

    return _parsed("--camera", checked, "NAME", text)


view_option = _parsed(
    "--view",
    _parse_view,
    "AZ,EL",
    "Film 3D files by one camera, at these degrees round from the front and above level.",
)
model_option = click.option(
    "--model",
    "models",
    metavar="M",
    multiple=True,
    help="A model file or a bundled model's name; may be repeated. By default, the bundled resection models.",
)
