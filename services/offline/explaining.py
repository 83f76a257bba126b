"""Reads what `explain` is given, and writes its report and export."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from streamstyle.errors import InputError
from streamstyle.explanation.export import Table, check_export_target, model_tables, recording_tables
from streamstyle.explanation.model_report import model_report
from streamstyle.explanation.recording_report import choose_traces, recording_report
from streamstyle.explanation.tracing import Study
from streamstyle.explanation.wording import NOBODY_FOLLOWED
from streamstyle.formats.manifest import read_manifest
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import clip_frames, read_clip, source_names
from streamstyle.formats.recording import is_recording, read_recording
from streamstyle.formats.text import printable
from streamstyle.learning.examples import load_examples, plain
from streamstyle.learning.sites import class_numbers
from streamstyle.messages import END, Frame
from streamstyle.model.file import bundled_names, load_model, load_models
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.reports.page import Html, check_page_target
from streamstyle.reports.plots import require_plots

from ..console.progress import track

Explanation = tuple[Html, Callable[[], list[Table]]]  # a report, and how to get its numbers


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
) -> Explanation:
    sources, clips_3d = source_names(files), list[Clip]()

    def read() -> Iterator[tuple[str, Frame]]:
        for path, source in zip(files, sources, strict=True):
            if is_recording(path):
                yield from track(read_recording(path, options.tracker), source)
                continue
            clip = read_clip(path, options, track)
            if clip.is_3d and len(files) == 1:
                clips_3d.append(clip)
            yield from ((source, frame) for frame in chain(clip_frames(film(clip, view)), [END]))

    frames = read()
    first = list(islice(frames, 1))  # so that a missing flag is told before any kernel is compiled
    study = Study(load_models(models), chain(first, frames))
    if not study.traces:
        raise InputError(f"{printable(files[0])}: {NOBODY_FOLLOWED}")
    traces = choose_traces(study, tracks)
    title = ", ".join(sources) if len(sources) <= 3 else f"{len(sources)} recordings"
    return recording_report(title, study, traces, *clips_3d), lambda: recording_tables(study, traces)


def explain_model(
    name: str, manifest: Path | None, label: str | None, options: ReadOptions, view: View | None
) -> Explanation:
    model, clips = load_model(name), None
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
    return model_report(model, clips), lambda: model_tables(model)
