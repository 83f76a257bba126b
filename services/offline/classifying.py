"""Runs files through the engine, and shows the final estimates."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from streamstyle.errors import InputError
from streamstyle.explanation.wording import CAVEAT, NOBODY_FOLLOWED
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_clip, source_names
from streamstyle.formats.recording import is_recording, read_recording
from streamstyle.formats.text import printable
from streamstyle.formats.video import Progress
from streamstyle.messages import Estimate
from streamstyle.pose.cameras import View, film

from ..console.progress import track
from ..console.wording import describe_actions, describe_probability

if TYPE_CHECKING:
    from streamstyle.engine.engine import Engine

BATCH_FRAMES = 512  # of a recording, which may be longer than memory
ADVICE = {
    "too_few_frames": "too few frames",
    "needs_size": "coordinates are fractions: pass --size",
    "legs_not_visible": "legs not visible",
    "implausible_cadence": "implausible cadence: check --fps",
    "no_classifier": "no model classifies this action",
    "distorted_input": "squeezed or stretched: check --size and the order of x and y",
    "unfamiliar_input": "unlike the model's training data",
}


class Classifier:
    """`problems` has a message for each file that could not be read."""

    def __init__(self, models: Sequence[str], options: ReadOptions, view: View | None) -> None:
        self._models, self._options, self._view = models, options, view
        self.problems: list[str] = []

    @cached_property
    def _engine(self) -> "Engine":
        """Not until a file has been read, so that a missing flag is told at once."""
        from streamstyle.engine.engine import Engine

        return Engine(self._models)

    @property
    def knows_walking(self) -> bool:
        return any(model.action == "walk" for model in self._engine.models)

    def classify(self, files: Sequence[Path]) -> Iterator[Estimate]:
        sources = list(zip(files, source_names(files), strict=True))
        many = len(files) > 1
        for path, source in track(sources, "Classifying") if many else sources:
            is_empty, problems = True, len(self.problems)
            progress = None if many else track
            for estimate in (
                self._recording(path) if is_recording(path) else self._file(path, source, progress)
            ):
                is_empty = False
                yield estimate
            if is_empty and len(self.problems) == problems:
                self.problems.append(f"{printable(path)}: {NOBODY_FOLLOWED}")

    def _file(self, path: Path, source: str, progress: Progress | None) -> list[Estimate]:
        try:
            clip = read_clip(path, self._options, progress)
        except InputError as error:
            self.problems.append(str(error))
            return []
        estimates = self._engine.classify(film(clip, self._view), source)
        return sorted(estimates, key=lambda estimate: (len(estimate.track), estimate.track))

    def _recording(self, path: Path) -> Iterator[Estimate]:
        engine = self._engine
        try:
            for count, (source, frame) in enumerate(read_recording(path, self._options.tracker), 1):
                engine.push(source, frame)
                if count % BATCH_FRAMES == 0:
                    yield from (estimate for estimate in engine.flush() if estimate.final)
        except InputError as error:
            self.problems.append(printable(error if str(path) in str(error) else f"{path}: {error}"))
        yield from (estimate for estimate in engine.close() if estimate.final)


def _why_not_decided(estimate: Estimate, knows_walking: bool) -> str:
    reason = estimate.reason or ""
    advice = ADVICE.get(reason, reason.replace("_", " "))
    # Gestures can pass for another action; what the user can put right is that nobody walked.
    if reason == "no_classifier" and knows_walking and not estimate.actions.get("walk"):
        return f"not walking, and {advice}"
    return advice


def print_table(estimates: Sequence[Estimate], knows_walking: bool) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    headings = ("Source", "Track", "Estimate", "Probability", "Seen", "Why not decided")
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for estimate in estimates:
        cells = (
            estimate.source,
            estimate.track,
            estimate.label or ("uncertain" if estimate.probability else "none"),
            describe_probability(estimate.probability),
            describe_actions(estimate),
            _why_not_decided(estimate, knows_walking),
        )
        table.add_row(*(Text(printable(cell)) for cell in cells))
    console = Console()
    if not console.is_terminal:
        console.width = 1000  # a row to a line, for grep
    console.print(table)
    if any(estimate.probability for estimate in estimates):
        console.print(CAVEAT, style="dim")
