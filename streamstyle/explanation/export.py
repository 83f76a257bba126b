"""A report's numbers, as CSV files or one NPZ file."""

import csv
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from streamstyle.errors import InputError, check_target
from streamstyle.explanation.tracing import Study, Trace, samples_of
from streamstyle.features.matrices import MATRICES
from streamstyle.formats.text import text_cell
from streamstyle.model.model import Model
from streamstyle.pose.joints import Floats
from streamstyle.pose.sampling import SAMPLE_RATE
from streamstyle.reports.page import open_output

EXPORT_VERSION = 1
# How each kind of table begins, by which an earlier export is told from a user's own file.
REPETITIONS_HEADER = b"source,track,start,end,weight,"
OWN_HEADERS = (b"source,track,t,state,reason,", REPETITIONS_HEADER, b"feature,centre,")
FIELDS = ("source", "track", "t", "state", "reason", "label", "action", "phase", "repetitions", "final")


@dataclass(frozen=True)
class Table:
    """Named columns, and beside them a block of numbers with a name for each of its own columns."""

    name: str
    columns: dict[str, Sequence[Any]]
    value_names: list[str]
    values: Floats


def estimates_table(traces: Sequence[Trace], classes: Sequence[str]) -> Table:
    rows = [estimate for trace in traces for estimate in trace.estimates]
    columns: dict[str, Sequence[Any]] = {}
    for name in FIELDS:
        absent = np.nan if name == "phase" else ""
        columns[name] = [absent if (value := getattr(row, name)) is None else value for row in rows]
    pairs = [(classifier, label) for classifier in ("fda", "pca") for label in classes]
    values = [
        [row.classifiers[kind][label] if row.classifiers else np.nan for kind, label in pairs] for row in rows
    ]
    return Table("estimates", columns, [f"{kind}.{label}" for kind, label in pairs], np.array(values))


def recording_tables(study: Study, traces: Sequence[Trace]) -> list[Table]:
    """The estimates; then, for each model that found any, the repetitions with their raw features."""
    tables = [estimates_table(traces, study.engine.classes)]
    for matches in zip(*(trace.matches for trace in traces), strict=True):
        model = matches[0].model
        rows = [
            (trace.final, row)
            for trace, match in zip(traces, matches, strict=True)
            for row in match.repetitions
        ]
        if not rows:
            continue
        columns: dict[str, Sequence[Any]] = {
            "source": [final.source for final, _ in rows],
            "track": [final.track for final, _ in rows],
            "start": [row.origin + samples_of(row).start / SAMPLE_RATE for _, row in rows],
            "end": [row.origin + samples_of(row).stop / SAMPLE_RATE for _, row in rows],
            "weight": [row.quality.weight for _, row in rows],
            "mirrored": [bool(row.mirrored) for _, row in rows],
        }
        name = re.sub(r"[^\w-]", "_", model.name)[:60]
        if name.lower() in (table.name.lower() for table in tables):
            name += f"-{model.hash}"
        features = np.vstack([model.feature_set.extract(match.records) for match in matches])
        tables.append(
            Table(name, columns, [feature.name for feature in model.feature_set.features], features)
        )
        if MATRICES.name not in model.features:
            names = [feature.name for feature in MATRICES.describe(model.reference)]
            tables.append(Table(f"{name}.matrices", columns, names, np.vstack([m.matrices for m in matches])))
    return tables


def model_tables(model: Model) -> list[Table]:
    """A row for each raw feature. The weights apply after the squashing, if the model has one."""
    classifier = model.classifier
    if classifier is None:
        raise InputError(f"{model.name} has no classifier, so it has no weights to export")
    space, weights = classifier.space, classifier.fda.weights[0]
    by_view = weights if len(weights) > 1 else weights[:0]
    directions = space.expand(np.vstack([weights.mean(axis=0), classifier.pca.looks, *by_view]))
    columns: dict[str, Sequence[Any]] = {
        "feature": [feature.name for feature in model.feature_set.features],
        "centre": space.centre.tolist(),
    }
    if space.inverse_scale is not None:
        columns["inverse_scale"] = space.inverse_scale.tolist()
    names = [f"fda.{label}" for label in model.classes]
    names += (f"eigenstyle{index + 1}" for index in range(len(classifier.pca.looks)))
    names += (f"fda.{label}.view{view + 1}" for view in range(len(by_view)) for label in model.classes)
    return [Table("weights", columns, names, directions.T)]


def check_export_target(path: Path) -> None:
    """Recordings are CSV and NPZ files too, so only an earlier export may be replaced."""
    if path.suffix.lower() not in (".csv", ".npz"):
        raise InputError(f"{path}: --export writes .csv or .npz; give the name one of those endings")
    check_target(path, "an earlier export", _is_export)


def _is_export(path: Path) -> bool:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return "export_version.npy" in archive.namelist()
    with path.open("rb") as file:
        return file.read(64).startswith(OWN_HEADERS)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return text_cell(value)
    return "" if value != value else value


def _write_csv(output: BinaryIO, table: Table) -> None:
    with TextIOWrapper(output, "utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*table.columns, *table.value_names])
        for *cells, values in zip(*table.columns.values(), table.values, strict=True):
            writer.writerow([*map(_cell, cells), *("" if v != v else f"{v:.9g}" for v in values.tolist())])


def _write_npz(file: BinaryIO, tables: Sequence[Table]) -> None:
    arrays: dict[str, Any] = {"export_version": EXPORT_VERSION}
    for table in tables:
        parts = {**table.columns, "names": np.array(table.value_names, str), "values": table.values}
        arrays |= {f"{table.name}.{name}": np.asarray(values) for name, values in parts.items()}
    np.savez(file, **arrays)


def write_tables(path: Path, tables: Sequence[Table], private: bool = False) -> list[Path]:
    """Replace an export, and return the files written. Only their owner can read `private` ones.

    As CSV, each table after the first goes beside `path`, with its name added.
    """
    is_csv = path.suffix.lower() == ".csv"
    paths = [path, *(path.with_stem(f"{path.stem}.{table.name}") for table in tables[1:] if is_csv)]
    for target in paths:
        check_export_target(target)
    try:
        for earlier in _tables_beside(path) if is_csv else ():
            earlier.unlink()
        for target, table in zip(paths, tables, strict=False):
            with open_output(target, private) as file:
                _write_csv(file, table) if is_csv else _write_npz(file, tables)
    except OSError as error:
        raise InputError(f"{path}: cannot write the export: {error.strerror}") from error
    return paths


def _tables_beside(path: Path) -> Iterator[Path]:
    """The further tables of an earlier export to this path, known by their names and their header."""
    pattern = re.escape(path.stem) + r"\.[\w-]+(\.matrices)?" + re.escape(path.suffix)
    for other in list(path.parent.iterdir()):
        if re.fullmatch(pattern, other.name) and other.is_file():
            with suppress(PermissionError), other.open("rb") as file:
                if file.read(len(REPETITIONS_HEADER)) == REPETITIONS_HEADER:
                    yield other
