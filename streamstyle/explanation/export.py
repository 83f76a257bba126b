"""A report's numbers, as CSV files or one NPZ file."""

import csv
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from streamstyle.errors import InputError
from streamstyle.explanation.attribution import raw_features
from streamstyle.explanation.layouts import feature_names, matrix_names
from streamstyle.explanation.tracing import Study, Trace
from streamstyle.model.model import Model
from streamstyle.pose.joints import Floats

EXPORT_VERSION = 1
# How each kind of table begins, by which an earlier export is told from a user's own file.
OWN_HEADERS = (b"source,track,t,state,reason,", b"source,track,start,end,weight,", b"feature,centre,")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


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
    for name in (
        "source",
        "track",
        "t",
        "state",
        "reason",
        "label",
        "action",
        "phase",
        "repetitions",
        "final",
    ):
        absent = np.nan if name == "phase" else ""
        columns[name] = [absent if (value := getattr(row, name)) is None else value for row in rows]
    pairs = [(classifier, label) for classifier in ("fda", "pca") for label in classes]
    values = [
        [row.classifiers[kind][label] if row.classifiers else np.nan for kind, label in pairs] for row in rows
    ]
    return Table("estimates", columns, [f"{kind}.{label}" for kind, label in pairs], np.array(values))


def recording_tables(study: Study, traces: Sequence[Trace]) -> list[Table]:
    """The estimates; then, for each model that found any, the repetitions with their raw features."""
    tables = [estimates_table(traces, study.classes)]
    for matches in zip(*(trace.matches for trace in traces), strict=True):
        model, rows = matches[0].model, [each for match in matches for each in match.repetitions]
        if not rows:
            continue
        columns: dict[str, Sequence[Any]] = {
            "source": [row.source for row in rows],
            "track": [row.track for row in rows],
            "start": [row.span[0] for row in rows],
            "end": [row.span[1] for row in rows],
            "weight": [row.measured("weight") for row in rows],
            "mirrored": [row.mirrored for row in rows],
        }
        name = re.sub(r"[^\w-]", "_", model.name)[:60]
        if name.lower() in (table.name.lower() for table in tables):
            name += f"-{model.hash}"
        tables.append(Table(name, columns, feature_names(model), raw_features(model, rows)))
        if model.measure != "homology":
            matrices = np.array([each for match in matches for each in match.matrices])
            tables.append(Table(f"{name}.matrices", columns, matrix_names(), matrices))
    return tables


def model_tables(model: Model) -> list[Table]:
    """A row for each raw feature. Resection's weights apply after its squashing; homology's, directly."""
    classifier = model.classifier
    if classifier is None:
        raise InputError(f"{model.name} has no classifier, so it has no weights to export")
    directions = np.vstack([classifier.weights, classifier.eigenstyles])
    columns: dict[str, Sequence[Any]] = {
        "feature": feature_names(model),
        "centre": classifier.centre.tolist(),
    }
    if model.measure == "homology":
        directions = directions @ classifier.transform
    else:
        columns["inverse_scale"] = classifier.transform.tolist()
    names = [f"fda.{label}" for label in model.classes]
    names += (f"eigenstyle{index + 1}" for index in range(len(classifier.eigenstyles)))
    return [Table("weights", columns, names, directions.T)]


def check_export_target(path: Path) -> None:
    """Recordings are CSV and NPZ files too, so only an earlier export may be replaced."""
    if path.suffix.lower() not in (".csv", ".npz"):
        raise InputError(f"{path}: --export writes .csv or .npz; give the name one of those endings")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist")
    try:
        if path.exists() and path.stat().st_size and not _is_export(path):
            raise InputError(f"{path} exists and is not an earlier export; it was left alone")
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} exists and cannot be replaced: {error}") from error


def _is_export(path: Path) -> bool:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return "export_version.npy" in archive.namelist()
    with path.open("rb") as file:
        return file.read(64).startswith(OWN_HEADERS)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if value.startswith(FORMULA_STARTS) else value  # a spreadsheet would run it
    return "" if value != value else value


def _write_csv(path: Path, table: Table) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*table.columns, *table.value_names])
        for *cells, values in zip(*table.columns.values(), table.values, strict=True):
            writer.writerow([*map(_cell, cells), *("" if v != v else f"{v:.9g}" for v in values.tolist())])


def _write_npz(path: Path, tables: Sequence[Table]) -> None:
    arrays: dict[str, Any] = {"export_version": EXPORT_VERSION}
    for table in tables:
        parts = {**table.columns, "names": np.array(table.value_names, str), "values": table.values}
        arrays |= {f"{table.name}.{name}": np.asarray(values) for name, values in parts.items()}
    with path.open("wb") as file:
        np.savez(file, **arrays)


def write_tables(path: Path, tables: Sequence[Table]) -> list[Path]:
    """Returns the files written. As CSV, each table after the first goes beside `path`, with its name added."""
    is_csv = path.suffix.lower() == ".csv"
    paths = [path, *(path.with_stem(f"{path.stem}.{table.name}") for table in tables[1:] if is_csv)]
    for target in paths:
        check_export_target(target)
    try:
        for target, table in zip(paths, tables, strict=False):
            _write_csv(target, table) if is_csv else _write_npz(target, tables)
    except OSError as error:
        raise InputError(f"{path}: cannot write the export: {error.strerror}") from error
    return paths
