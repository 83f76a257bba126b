"""Runs the tracker over a device, a stream or a video, and publishes the joints."""

import re
from collections.abc import Iterable
from pathlib import Path

from streamstyle.errors import InputError
from streamstyle.formats.reading import source_names
from streamstyle.formats.text import printable, read_bytes
from streamstyle.formats.video import UNDECODABLE, is_video
from streamstyle.limits import MAX_NAME_LENGTH
from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.publisher import Publisher
from streamstyle.video.capture import Capture, Picture
from streamstyle.video.landmarks import SKELETON
from streamstyle.video.tracker import Tracker

from ..progress import track
from .live import LiveCamera


def publish_camera(
    origin: str, source: str | None, endpoint: str, keys: ClientKeys | None, people: int
) -> None:
    """Returns at the end of a video; a live camera runs until it is interrupted."""
    device = re.fullmatch(r"(?:/dev/video)?([0-9]{1,4})", origin)
    # Not the user's name, password, path or query: any of them may be a secret.
    host = re.match(r"(?s)[a-zA-Z][\w+.-]*://(?:.*@)?([^/?#]*)", origin)
    if device or host:
        name = f"camera{device[1]}" if device else printable(host and host[1])[:MAX_NAME_LENGTH] or "stream"
        with (
            Tracker(people) as tracker,
            Publisher(source or name, endpoint, skeleton=SKELETON, keys=keys) as publisher,
            LiveCamera(int(device[1]) if device else origin, name) as camera,
        ):
            publish_pictures(camera, tracker, publisher)
        return
    path = Path(origin)
    with _open_video(path) as capture, Tracker(people) as tracker:
        name = source or source_names([path])[0]
        with Publisher(name, endpoint, skeleton=SKELETON, keys=keys, recorded=True) as publisher:
            if not publish_pictures(track(capture, "Finding people", capture.length), tracker, publisher):
                raise InputError(f"{printable(path)}: {UNDECODABLE}")


def _open_video(path: Path) -> Capture:
    try:
        if not is_video(read_bytes(path, 256)):
            raise InputError("it is not a video; files of joints are published by `streamstyle replay`")
        capture = Capture(str(path.absolute()))
        if not capture.is_open:
            raise InputError(UNDECODABLE)
    except OSError as error:
        raise InputError(f"{printable(path)}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{printable(path)}: {error}") from error
    return capture


def publish_pictures(
    pictures: Iterable[tuple[float, Picture]], tracker: Tracker, publisher: Publisher
) -> int:
    """Returns how many there were."""
    count = 0
    for t, picture in pictures:
        publisher.send(tracker.track(picture), t)
        count += 1
    return count
