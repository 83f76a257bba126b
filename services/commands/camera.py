from typing import TYPE_CHECKING

import click

from ..interrupts import until_interrupted
from ..options.connection import key_options, to_option
from ..options.reading import people_option

if TYPE_CHECKING:
    from streamstyle.transport.keys import ClientKeys


@click.command()
@click.argument("origin", metavar="DEVICE|URL|VIDEO")
@to_option
@people_option
@click.option("--source", metavar="NAME", help="By default camera0, the stream's host, or the video's name.")
@key_options
def camera(origin: str, endpoint: str, people: int, source: str | None, keys: "ClientKeys | None") -> None:
    """Find people in a camera or a video, and publish their joints.

    No picture is kept or sent. A live camera skips pictures when the tracker falls behind, and is opened
    again when it drops; a video is published whole.

    \b
    streamstyle camera 0
    streamstyle camera rtsp://door.example/live --people 3
    streamstyle camera walk.mp4
    """
    with until_interrupted():
        from ..camera.publishing import publish_camera

        publish_camera(origin, source, endpoint, keys, people)
