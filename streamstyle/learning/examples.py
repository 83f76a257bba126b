"""Labelled clips, gathered from manifests."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from streamstyle.errors import InputError
from streamstyle.formats.manifest import ManifestRow, read_manifest
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import NO_OPTIONS, read_clip
from streamstyle.pose.clip import Clip

Item = TypeVar("Item")


class Progress(Protocol):
    def __call__(
        self, items: Iterable[Item], description: str, total: float | None = None
    ) -> Iterable[Item]: ...


def no_progress(items: Iterable[Item], description: str, total: float | None = None) -> Iterable[Item]:
    return items


@dataclass(frozen=True)
class Example:
    clip: Clip
    label: str
    person: str  # or whatever else must never be split between training and testing
    name: str = ""


def plain(text: str) -> str:
    """`Sit Down` and `sit_down` are one action."""
    return "_".join(text.lower().replace("-", " ").split())


def labelled_rows(manifest: Path, label: str, action: str, group: str | None) -> list[ManifestRow]:
    """The rows of this action that have a label. A manifest with no action column is all one action."""
    rows = read_manifest(manifest)
    for column, flag in ((label, "--label"), (group, "--group")):
        if column and column not in rows[0].columns:
            columns = ", ".join(map(repr, rows[0].columns))
            raise InputError(f"{manifest} has no column {column!r}: pass {flag} with one of {columns}")
    chosen = [row for row in rows if plain(row.columns.get("action", action)) == plain(action)]
    if not chosen:
        actions = ", ".join(sorted({repr(row.columns["action"]) for row in rows}))
        raise InputError(
            f"{manifest} has no clip of the action {action!r}: pass --action with one of {actions}"
        )
    return [row for row in chosen if row.columns[label]]


def load_examples(
    manifests: Sequence[str | Path],
    label: str = "sex",
    action: str = "walk",
    group: str | None = "subject",
    options: ReadOptions = NO_OPTIONS,
    progress: Progress = no_progress,
) -> list[Example]:
    """Labels are read in lower case. The same `group` value in two manifests is the same person.

    With `group` None, a row's subject is used if it has one, and otherwise its file is a person of its own.
    """
    label, group = label.strip().lower(), group and group.strip().lower()
    rows: dict[Any, ManifestRow] = {}
    for manifest in manifests:
        rows |= {row.path.resolve(): row for row in labelled_rows(Path(manifest), label, action, group)}
    examples = []
    for path, row in progress(rows.items(), "Reading clips", len(rows)):
        person = row.columns.get(group or "subject", "").lower()
        if group and not person:
            raise InputError(f"{row.where}: the {group!r} cell is empty")
        try:
            clip = read_clip(row.path, row.options.over(options))
        except InputError as error:
            raise InputError(f"{row.where}: {error}") from error
        examples.append(Example(clip, row.columns[label].lower(), person or str(path), row.columns["file"]))
    return examples
