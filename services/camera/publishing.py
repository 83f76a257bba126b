"""Runs the tracker over a device, a stream or a video, and publishes the joints."""

import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import source_names
from streamstyle.formats.text import printable, read_bytes
from streamstyle.formats.video import is_video, load_backend
from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.publisher import Publisher
from streamstyle.video.capture import Capture, Shot, open_video
from streamstyle.video.people import FILE_DELAY, LIVE_DELAY, find_people

from ..console.progress import track
from .addresses import Address, is_address
from .drawing import Window
from .live import LiveCamera


def publish_camera(
    origin: str,
    source: str | None,
    endpoint: str,
    keys: ClientKeys | None,
    options: ReadOptions,
    shown_models: Sequence[str] | None = None,
) -> None:
    """Returns at the end of a video; a live camera runs until it is interrupted.

    With `shown_models`, a window shows the pictures with their estimates. Empty means the bundled models.
    """
    if shown_models is not None:
        Window.check_screen()
    with ExitStack() as stack:
        name, camera = _open(origin, stack)
        is_live = isinstance(camera, LiveCamera)
        backend, window = load_backend(options.backend, options.weights), None
        if shown_models is not None:
            from streamstyle.engine.engine import Engine

            window = stack.enter_context(Window(source or name, backend.skeleton, Engine(shown_models)))
        publisher = stack.enter_context(
            Publisher(source or name, endpoint, skeleton=backend.skeleton, keys=keys, recorded=not is_live)
        )
        if isinstance(camera, LiveCamera):
            if window:
                camera.is_wanted = window.is_open
            shots: Iterable[Shot] = stack.enter_context(camera)
        else:
            shots = track(camera.shots(sampled=True), "Finding people", camera.samples)
        previous = 0
        for shot, people in find_people(
            shots, backend, options.people, LIVE_DELAY if is_live else FILE_DELAY
        ):
            missed, previous = max(shot.number - previous - 1, 0) if is_live else 0, shot.number
            publisher.send(people.joints, shot.t, people.ids, missed=missed)
            if window and not window.show(shot, people):
                return


def _open(origin: str, stack: ExitStack) -> tuple[str, LiveCamera | Capture]:
    """The source's default name, and its pictures. A live camera is not started yet."""
    if device := re.fullmatch(r"(?:/dev/video)?([0-9]{1,4})", origin):
        name = f"camera{device[1]}"
        return name, LiveCamera(int(device[1]), name)
    if is_address(origin):
        address = Address(origin)
        name, shown, path = address.name, address.name, stack.enter_context(address.download())
        if path is None:
            return name, LiveCamera(origin, name, address.failure)
    else:
        path = Path(origin)
        name, shown = source_names([path])[0], printable(path)
    try:
        if not is_video(read_bytes(path, 256)):
            raise InputError("it is not a video; files of joints are published by `streamstyle replay`")
        return name, stack.enter_context(open_video(path))
    except OSError as error:
        raise InputError(f"{shown}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{shown}: {error}") from error
