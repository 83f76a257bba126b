"""Runs the tracker over a device, a stream or a video, and publishes the joints."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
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

from ..console.progress import track
from .live import LiveCamera

Pictures = Iterable[tuple[float, Picture]]

# Without the user's name, password, path or query: any of them may be a secret.
_HOST = re.compile(r"(?s)[a-zA-Z][\w+.-]*://(?:.*@)?([^/?#]*)")
_VIDEO_ON_THE_WEB = re.compile(r"(?i)https?://[^?#]*\.(mp4|m4v|mov|avi|mkv|webm)([?#].*)?")


def publish_camera(
    origin: str, source: str | None, endpoint: str, keys: ClientKeys | None, people: int
) -> None:
    """Returns at the end of a video; a live camera runs until it is interrupted."""
    device, host = re.fullmatch(r"(?:/dev/video)?([0-9]{1,4})", origin), _HOST.match(origin)
    with ExitStack() as stack:
        video: Capture | None = None
        if device:
            name = f"camera{device[1]}"
        elif host:
            name = printable(host[1])[:MAX_NAME_LENGTH] or "stream"
            video = _open_download(origin)
        else:
            name, video = source_names([Path(origin)])[0], _open_video(Path(origin))
        tracker = stack.enter_context(Tracker(people))
        publisher = stack.enter_context(
            Publisher(source or name, endpoint, skeleton=SKELETON, keys=keys, recorded=video is not None)
        )
        if video is None:
            pictures: Pictures = stack.enter_context(LiveCamera(int(device[1]) if device else origin, name))
        else:
            pictures = track(stack.enter_context(video), "Finding people", video.length)
        if not publish_pictures(pictures, tracker, publisher):
            raise InputError(f"{name}: {UNDECODABLE}")


def _open_download(address: str) -> Capture | None:
    """None if the address is that of a stream, which has no length."""
    if not _VIDEO_ON_THE_WEB.fullmatch(address):
        return None
    capture = Capture(address)
    if capture.length is None:
        capture.close()
        return None
    return capture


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


def publish_pictures(pictures: Pictures, tracker: Tracker, publisher: Publisher) -> int:
    """Returns how many there were."""
    count = 0
    for t, picture in pictures:
        publisher.send(tracker.track(picture), t)
        count += 1
    return count
