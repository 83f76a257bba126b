"""Labelled clips, gathered from manifests."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from streamstyle.errors import InputError
from streamstyle.formats.manifest import ManifestRow, read_manifest
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import NO_OPTIONS, read_clip
from streamstyle.formats.table import MISSING
from streamstyle.formats.text import canonical, printable
from streamstyle.pose.clip import Clip

log = logging.getLogger(__name__)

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
    site: str = ""  # where the person was recorded; empty if the manifest does not say


def plain(text: str) -> str:
    """`Sit Down` and `sit_down` are one action."""
    return "_".join(canonical(text).lower().replace("-", " ").split())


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
    labelled = [row for row in chosen if not _is_unlabelled(_cell(row, label), label)]
    if len(labelled) < len(chosen):
        log.warning(
            "%s: rows left out for lack of a label: %d", printable(manifest), len(chosen) - len(labelled)
        )
    return labelled


def load_examples(
    manifests: Sequence[str | Path],
    label: str = "sex",
    action: str = "walk",
    group: str | None = "subject",
    options: ReadOptions = NO_OPTIONS,
    progress: Progress = no_progress,
) -> list[Example]:
    """Reads the labelled clips. A person is a `group` value within a site, in whichever manifest it stands.

    With `group` None, a row's subject is used if it has one, and otherwise its file is a person of its own.
    """
    label, group = label.strip().lower(), group and group.strip().lower()
    listed = [labelled_rows(Path(manifest), label, action, group) for manifest in manifests]
    _check_shared_people(listed, label, group or "subject")
    rows = {row.path.resolve(): row for own in listed for row in own}
    examples = []
    for path, row in progress(rows.items(), "Reading clips", len(rows)):
        subject, site = _cell(row, group or "subject"), _site(row)
        if group and not subject:
            raise InputError(f"{row.where}: the {group!r} cell is empty")
        try:
            clip = read_clip(row.path, row.options.over(options))
        except InputError as error:
            raise InputError(f"{row.where}: {error}") from error
        person = f"{site}/{subject}" if site and subject else subject or str(path)
        examples.append(Example(clip, _cell(row, label), person, row.columns["file"], site))
    return examples


def _cell(row: ManifestRow, column: str) -> str:
    return canonical(row.columns.get(column, "")).lower()


def _site(row: ManifestRow) -> str:
    site = _cell(row, "site")
    return "" if MISSING.fullmatch(site) else site


def _is_unlabelled(cell: str, label: str) -> bool:
    """Says whether the cell is empty, `NA` or the like. `none` can be a class of load or style, but not a sex."""
    if cell in ("none", "unknown"):
        return label in ("sex", "gender")
    return MISSING.fullmatch(cell) is not None


def _check_shared_people(manifests: list[list[ManifestRow]], label: str, group: str) -> None:
    """Refuses a name without a site that has other labels in another manifest: it is likely two people."""
    earlier: dict[str, dict[str, ManifestRow]] = {}
    for rows in manifests:
        people: dict[str, dict[str, ManifestRow]] = {}
        for row in rows:
            if _cell(row, group) and not _site(row):
                people.setdefault(_cell(row, group), {}).setdefault(_cell(row, label), row)
        for person, labels in people.items():
            known = earlier.setdefault(person, labels)
            if known.keys().isdisjoint(labels):
                (first, there), (second, here) = next(iter(known.items())), next(iter(labels.items()))
                raise InputError(
                    f"the {group} {person!r} is {first!r} in {there.where}, but {second!r} in {here.where}. Add "
                    "a site column: with a different value in each manifest if these are two people, or the "
                    "same if they are one"
                )
            known |= labels
