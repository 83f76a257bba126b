"""The counter on files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from streamstyle.counting.counter import Count
from streamstyle.counting.recorded import FileCounter
from streamstyle.errors import InputError
from streamstyle.formats.clips import NOBODY
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_clip, source_names
from streamstyle.formats.recording import is_recording, read_recording
from streamstyle.formats.text import printable
from streamstyle.formats.video import is_video_file
from streamstyle.pose.cameras import View, film

from ..console.progress import track
from .printing import Printer
from .table import CountTable


def count_files(
    files: Sequence[Path],
    counter: FileCounter,
    options: ReadOptions,
    view: View | None,
    as_json: bool,
    out: Path | None,
) -> None:
    """A file that cannot be read is reported at the end, and the others are still counted."""
    names, problems = source_names(files), []
    printer = Printer(as_json, [] if any(map(is_recording, files)) else names)
    with ExitStack() as stack:
        table = stack.enter_context(closing(CountTable(out))) if out else None
        if table:
            table.set_columns(counter.classes, counter.directions)
        for path, source in zip(files, names, strict=True):
            counts = []
            try:
                for count in _count_file(path, source, counter, options, view):
                    printer.show(count, counter.classes)
                    counts += [count] if table else []
            except InputError as error:
                problems.append(printable(error if str(path) in str(error) else f"{path}: {error}"))
            if table:
                table.add_new(counts)
    printer.finish()
    if problems:
        raise InputError("\n".join(problems))


def _count_file(
    path: Path, source: str, counter: FileCounter, options: ReadOptions, view: View | None
) -> Iterator[Count]:
    if is_recording(path):
        return counter.count_frames(read_recording(path, options.tracker))
    try:
        clip = film(read_clip(path, options, track), view)
        first, last = float(clip.times.min()), float(clip.times.max())
    except InputError as error:
        if not (is_video_file(path) and str(error).endswith(NOBODY)):
            raise
        clip, first, last = None, 0.0, 0.0
    if is_video_file(path):  # its empty start and end were watched too
        from streamstyle.video.capture import open_video

        with open_video(path, options.fps) as video:
            first, last = 0.0, max(last, (video.length or 0) / video.fps)
    return counter.count_clip(source, clip, first, last)
