"""Reads files and publishes their frames."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_streams
from streamstyle.messages import Frame
from streamstyle.pose.cameras import View
from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.publisher import Publisher

from ..console.progress import track
from .pacing import paced


def play_files(
    files: Sequence[Path],
    options: ReadOptions,
    view: View | None,
    speed: float,
    loop: bool,
    endpoint: str,
    keys: ClientKeys | None,
    timeout: float,
) -> None:
    def read() -> Iterator[tuple[str, Frame]]:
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
