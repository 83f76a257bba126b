"""A video file or a URL, tracked from start to end for `classify`, and its annotated copy."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from streamstyle.errors import InputError
from streamstyle.formats.clips import to_clip
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.text import printable
from streamstyle.formats.video import Progress, load_backend, to_keypoints, track_video
from streamstyle.messages import Estimate
from streamstyle.pose.clip import Clip
from streamstyle.video.capture import Shot, open_video
from streamstyle.video.people import People, find_people

from ..interrupts import on_interrupt
from .addresses import Address
from .drawing import VideoWriter, annotated
from .live import LiveCamera

log = logging.getLogger(__name__)

STREAM_COPY_FPS = 12.5


class Video:
    """`out` is where `write_copy` writes. Temporary files last until the end of the `with` block."""

    def __init__(self, origin: Path | Address, options: ReadOptions, out: Path | None) -> None:
        self._origin, self._options, self._out = origin, options, out
        self._backend = load_backend(options.backend, options.weights)
        self._stack = ExitStack()

    def track(self, progress: Progress | None) -> Clip:
        """A live stream is followed until it ends or the user interrupts."""
        origin = self._origin
        path = origin if isinstance(origin, Path) else self._stack.enter_context(origin.download())
        if path:
            self._path = path
            tracked = track_video(path, self._options, progress)
        elif isinstance(origin, Address):
            self._options = replace(self._options, fps=None)
            tracked = self._follow_stream(origin)
        try:
            return to_clip(to_keypoints(tracked, self._options), self._options)
        except InputError as error:
            raise InputError(printable(f"{origin}: {str(error).removeprefix(f'{origin}: ')}")) from error

    def _follow_stream(self, address: Address) -> Iterator[tuple[Shot, People]]:
        camera = LiveCamera(address.url, address.name, address.failure, reconnects=False)
        shots = self._until_interrupted(camera)
        return find_people(self._recorded(shots) if self._out else shots, self._backend, self._options.people)

    def _until_interrupted(self, camera: LiveCamera) -> Iterator[Shot]:
        """With times that start from 0."""
        with camera, on_interrupt(camera.stop):
            start = None
            for shot in camera:
                if start is None:
                    start = shot.t
                    log.warning("following %s until it ends; Ctrl-C ends it sooner", camera.name)
                yield shot._replace(t=shot.t - start)

    def _recorded(self, shots: Iterable[Shot]) -> Iterator[Shot]:
        """A stream cannot be read twice, so its pictures wait in a temporary file for the estimates."""
        self._path = Path(self._stack.enter_context(TemporaryDirectory(prefix="streamstyle-")), "stream.avi")
        with VideoWriter(self._path, STREAM_COPY_FPS) as writer:
            for shot in shots:
                while writer.count <= round(shot.t * STREAM_COPY_FPS):
                    writer.write(shot.picture)
                yield shot

    def write_copy(self, clip: Clip, estimates: Sequence[Estimate], progress: Progress | None) -> None:
        """Draw on every picture, if a copy was asked for."""
        if self._out is None:
            return
        with open_video(self._path, self._options.fps) as video, VideoWriter(self._out, video.fps) as writer:
            pictures = annotated(video.shots(sampled=False), clip, estimates)
            for picture in progress(pictures, "Drawing", video.length) if progress else pictures:
                writer.write(picture)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
