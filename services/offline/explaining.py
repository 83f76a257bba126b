"""Reads what `explain` is given, and writes its report and export."""

import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from streamstyle.errors import InputError
from streamstyle.explanation.export import Table, check_export_target, model_tables, recording_tables
from streamstyle.explanation.model_report import Labelled, model_report
from streamstyle.explanation.recording_report import choose_traces, recording_report
from streamstyle.explanation.tracing import Study, source_frames
from streamstyle.explanation.wording import NOBODY_FOLLOWED
from streamstyle.formats.manifest import read_manifest
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_clip, source_names
from streamstyle.formats.recording import is_recording, read_recording
from streamstyle.formats.text import printable
from streamstyle.learning.examples import load_examples, plain
from streamstyle.learning.sites import class_numbers
from streamstyle.messages import Frame
from streamstyle.model.file import bundled_names, load_model, load_models
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.reports.page import Html, check_page_target
from streamstyle.reports.plots import require_plots

from ..console.progress import track
from .results import warn_of_unused_calibration


class Explanation(NamedTuple):
    report: Html
    tables: Callable[[], list[Table]]
    unreadable: Sequence[str] = ()  # a message for each file that could not be read


class Inputs:
    """Reads files as frames, and notes what became of each."""

    def __init__(self, options: ReadOptions, view: View | None) -> None:
        self._options, self._view = options, view
        self.sources: dict[Path, set[str]] = {}
        self.unreadable: dict[Path, str] = {}
        self.clips_3d: dict[str, Clip] = {}  # by source

    def read(self, path: Path, name: str) -> Iterator[tuple[str, Frame]]:
        sources = self.sources.setdefault(path, set())
        try:
            for source, frame in self._frames(path, name):
                sources.add(source)
                yield source, frame
        except InputError as error:
            self.unreadable[path] = printable(error if str(path) in str(error) else f"{path}: {error}")

    def _frames(self, path: Path, name: str) -> Iterable[tuple[str, Frame]]:
        if is_recording(path):
            return track(read_recording(path, self._options.tracker), name)
        clip = read_clip(path, self._options, track)
        if clip.is_3d:
            self.clips_3d[name] = clip
        return source_frames(name, film(clip, self._view))


def is_model(path: Path) -> bool:
    if path.suffix == ".model" or (str(path) in bundled_names() and not path.exists()):
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return "model.json" in archive.namelist()
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return False


def check_outputs(report: Path, export: Path | None) -> None:
    require_plots()
    check_page_target(report)
    if export:
        check_export_target(export)
        if export.resolve() == report.resolve():
            raise InputError(f"{export}: --out and --export must be different files")


def explain_recordings(
    files: Sequence[Path],
    models: Sequence[str],
    tracks: Sequence[str],
    options: ReadOptions,
    view: View | None,
    camera: str | None,
) -> Explanation:
    """A file that gives nothing gets a line in the report. If none gives anything, that is an error."""
    view = view or (View() if camera else None)  # a calibration is for one camera
    inputs = Inputs(options, view)
    sources = source_names(files)
    frames = chain.from_iterable(map(inputs.read, files, sources))
    first = list(islice(frames, 1))  # so that a missing flag is told before any kernel is compiled
    if not first and len(inputs.unreadable) == len(files):
        raise InputError("\n".join(inputs.unreadable.values()))
    study = Study(load_models(models), chain(first, frames), camera)
    followed = {trace.final.source for trace in study.traces}
    problems = [
        inputs.unreadable.get(path, f"{printable(path)}: {NOBODY_FOLLOWED}")
        for path, own in inputs.sources.items()
        if path in inputs.unreadable or followed.isdisjoint(own)
    ]
    if not study.traces:
        raise InputError("\n".join(problems))
    traces = choose_traces(study, tracks)
    warn_of_unused_calibration(study.engine.models, camera, any(trace.final.calibrated for trace in traces))
    for source in {trace.final.source for trace in traces} & inputs.clips_3d.keys() if view is None else ():
        study.pool_views(source, inputs.clips_3d[source])
    title = ", ".join(sources) if len(sources) <= 3 else f"{len(sources)} recordings"
    report = recording_report(title, study, traces, problems, view if inputs.clips_3d else None)
    return Explanation(report, lambda: recording_tables(study, traces), [*inputs.unreadable.values()])


def explain_model(
    name: str, manifest: Path | None, label: str | None, options: ReadOptions, view: View | None
) -> Explanation:
    model, labelled = load_model(name), None
    if manifest:
        if not model.classes:
            raise InputError(
                f"{name} has no classifier, so there is nothing to project the manifest's clips on"
            )
        actions = {plain(row.columns.get("action", model.action)) for row in read_manifest(manifest)}
        if plain(model.action) not in actions:
            raise InputError(f"{manifest} has no clip of {model.action!r}, the action that {name} classifies")
        column = label or str(model.card.get("label", "sex"))
        examples = load_examples([manifest], column, model.action, None, options, track)
        labels = class_numbers(examples, model).tolist()
        clips = zip(
            labels, (film(example.clip, view) for example in track(examples, "Scoring clips")), strict=True
        )
        origin = (
            f"The manifest is {printable(manifest)}, with {len(examples)} clips, and the label is {column!r}."
        )
        filming = f" 3D ones are filmed from {view or View()}." * any(each.clip.is_3d for each in examples)
        labelled = Labelled(clips, origin + filming)
    return Explanation(model_report(model, labelled), lambda: model_tables(model))
