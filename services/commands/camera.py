from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamstyle.formats.options import ReadOptions

from ..interrupts import until_interrupted
from ..options.connection import key_options, to_option
from ..options.reading import model_option, video_options

if TYPE_CHECKING:
    from streamstyle.transport.keys import ClientKeys


# Click would repeat an extra argument in its error, and that may be an address with a password.
@click.command(context_settings={"allow_extra_args": True})
@click.argument("origin", metavar="DEVICE|URL|VIDEO")
@to_option
@video_options
@click.option(
    "--source",
    metavar="NAME",
    help="By default camera0, the video's name, or the stream's host and a digest of its path.",
)
@click.option(
    "--show", is_flag=True, help="Open a window with the skeletons and the estimates of --model. Q closes it."
)
@model_option
@key_options
def camera(
    origin: str,
    endpoint: str,
    people: int | None,
    backend: str | None,
    weights: Path | None,
    source: str | None,
    show: bool,
    models: tuple[str, ...],
    keys: "ClientKeys | None",
) -> None:
    """Follow everyone in a camera or a video, and publish their joints.

    No picture is kept or sent. A live camera takes fewer pictures when the tracker cannot keep up, and says so.
    It is opened again when it drops.

    \b
    streamstyle camera 0 --show
    streamstyle camera rtsp://door.example/live --source door
    streamstyle camera walk.mp4
    """
    if click.get_current_context().args:
        raise click.UsageError("give one camera, and put its address in quotes")
    if models and not show:
        raise click.UsageError("--model is for --show; the service has its own --model")
    with until_interrupted():
        from ..camera.publishing import publish_camera

        options = ReadOptions(people=people, backend=backend, weights=weights)
        publish_camera(origin, source, endpoint, keys, options, models if show else None)
