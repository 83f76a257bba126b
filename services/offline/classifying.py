"""Runs files, and videos on the web, through the engine."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

from streamstyle.errors import InputError
from streamstyle.explanation.wording import NOBODY_FOLLOWED
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_clip, source_names
from streamstyle.formats.recording import is_recording, read_recording
from streamstyle.formats.text import printable
from streamstyle.formats.video import Progress, is_video_file
from streamstyle.messages import Estimate
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip

from ..camera.addresses import Address, is_address
from ..console.progress import track
from .results import warn_of_unused_calibration

if TYPE_CHECKING:
    from streamstyle.engine.engine import Engine

BATCH_FRAMES = 512  # of a recording, which may be longer than memory


class Classifier:
    """`problems` has a message for each input that could not be read. `out` is for a video's annotated copy."""

    def __init__(
        self,
        models: Sequence[str],
        options: ReadOptions,
        view: View | None,
        out: Path | None = None,
        camera: str | None = None,
    ) -> None:
        self._models, self._options, self._view, self._out = models, options, view, out
        self._camera = camera
        self._loading: Future[Engine] | None = None
        self.problems: list[str] = []
        self.views: dict[str, int] = {}  # how many were pooled, for each source of 3D motion

    @property
    def engine(self) -> "Engine":
        """Not loaded until a file has been read, so that a missing flag is told at once."""
        return self._load_engine().result()

    def _load_engine(self) -> "Future[Engine]":
        """Start loading on another thread, which a video's tracking then hides."""

        def load(loading: "Future[Engine]") -> None:
            try:
                from streamstyle.engine.engine import Engine

                loading.set_result(Engine(self._models, camera=self._camera))
            except Exception as error:
                loading.set_exception(error)

        if self._loading is None:
            self._loading = Future()
            Thread(target=load, args=(self._loading,), name="engine", daemon=True).start()
        return self._loading

    @property
    def knows_walking(self) -> bool:
        return any(model.action == "walk" for model in self.engine.models)

    def classify(self, inputs: Sequence[str]) -> Iterator[Estimate]:
        """The final estimate of each track in these files, folders and URLs."""
        origins: list[Path | Address] = []
        for text in inputs:
            try:
                origins.append(Address(text) if is_address(text) else Path(text))
            except InputError as error:
                self.problems.append(str(error))
        names = source_names(
            origin if isinstance(origin, Path) else Path(f"{origin.file_name or origin.name}.url")
            for origin in origins
        )
        sources, many = list(zip(origins, names, strict=True)), len(origins) > 1
        is_followed = is_calibrated = False
        for origin, source in track(sources, "Classifying") if many else sources:
            is_empty, problems = True, len(self.problems)
            for estimate in self._estimates(origin, source, None if many else track):
                is_empty, is_followed, is_calibrated = False, True, is_calibrated or estimate.calibrated
                yield estimate
            if is_empty and len(self.problems) == problems:
                self.problems.append(f"{printable(origin)}: {NOBODY_FOLLOWED}")
        if is_followed:
            warn_of_unused_calibration(self.engine.models, self._camera, is_calibrated)

    def _estimates(
        self, origin: Path | Address, source: str, progress: Progress | None
    ) -> Iterator[Estimate]:
        try:
            if isinstance(origin, Address) or is_video_file(origin):
                yield from self._video(origin, source, progress)
            elif self._out and origin.exists():
                raise InputError(f"{printable(origin)}: --out draws on a video, and this is not one")
            elif is_recording(origin):
                yield from self._recording(origin)
            else:
                yield from self._classify(read_clip(origin, self._options, progress), source)
        except InputError as error:
            if self._loading:
                self._loading.result()  # a bad model fails every input alike, and is told once
            self.problems.append(str(error))

    def _classify(self, clip: Clip, source: str) -> list[Estimate]:
        engine = self.engine  # first, since it may still be importing on its own thread
        from streamstyle.engine.views import VIEWS, classify_views, name_order

        if clip.is_3d and self._view is None and self._camera is None:
            self.views[source] = len(VIEWS)
            return classify_views(engine, clip, source)
        return sorted(engine.classify(film(clip, self._view), source), key=name_order)

    def _video(self, origin: Path | Address, source: str, progress: Progress | None) -> Iterator[Estimate]:
        from ..camera.videos import Video

        def watch(shots: Iterable[object], description: str, total: float | None) -> Iterator[object]:
            for shot in progress(shots, description, total) if progress else shots:
                if loading.done():
                    loading.result()  # a bad model is told now, not after an hour of video
                yield shot

        with Video(origin, self._options, self._out) as video:
            loading = self._load_engine()
            clip = video.track(watch)
            estimates = self._classify(clip, source)
            yield from estimates
            video.write_copy(clip, estimates, progress)

    def _recording(self, path: Path) -> Iterator[Estimate]:
        engine = self.engine
        try:
            for count, (source, frame) in enumerate(read_recording(path, self._options.tracker), 1):
                engine.push(source, frame)
                if count % BATCH_FRAMES == 0:
                    yield from (estimate for estimate in engine.flush() if estimate.final)
        except InputError as error:
            self.problems.append(printable(error if str(path) in str(error) else f"{path}: {error}"))
        yield from (estimate for estimate in engine.close() if estimate.final)
