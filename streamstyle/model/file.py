"""The model file: a zip of NumPy arrays and one JSON header, with a format version and no pickle."""

import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterable
from functools import reduce
from operator import getitem
from pathlib import Path
from tokenize import TokenError
from typing import Any

import msgspec
import numpy as np

from streamstyle.errors import InputError
from streamstyle.model.checks import check_model
from streamstyle.model.migrations import MIGRATIONS
from streamstyle.model.model import Model, content_hash, join_cameras

FORMAT_VERSION = 3
MAX_BYTES = 32 << 20  # unpacked; only many cameras' calibrations come near it
BUNDLED = Path(__file__).parent / "bundled"
DEFAULT_FIRST = "walk-resection"
# What zipfile, NumPy and the constructors raise for damaged or foreign content.
DAMAGE = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    EOFError,
    RuntimeError,
    MemoryError,
    OverflowError,
)


def bundled_names() -> list[str]:
    return sorted(
        (path.stem for path in BUNDLED.glob("*.model")), key=lambda name: (name != DEFAULT_FIRST, name)
    )


def load_models(names: Iterable[str | Path] = ()) -> list[Model]:
    """The named models, or every bundled `resection` model."""
    return join_cameras(
        [load_model(name) for name in list(names) or [n for n in bundled_names() if n.endswith("-resection")]]
    )


def load_model(name: str | Path) -> Model:
    """A model from its file, or a bundled one by name.

    >>> load_model("walk-resection").classes
    ('female', 'male')
    """
    path = BUNDLED / f"{name}.model" if name in bundled_names() and not Path(name).is_file() else Path(name)
    if not path.is_file():
        raise InputError(f"{name}: no such model file; the bundled models are {', '.join(bundled_names())}")
    try:
        model = assemble(*read_archive(path))
        check_model(model)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except (OSError, zipfile.BadZipFile, zlib.error, TokenError, SyntaxError, *DAMAGE) as error:
        raise InputError(f"{name}: not a model file, or a damaged one ({error!r:.200})") from error
    return model


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The header, and the arrays by their dotted names."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"it unpacks to more than the {MAX_BYTES >> 20} MB that a model may have")
        if "model.json" not in archive.namelist():
            raise InputError("not a model file: it has no model.json")
        header = json.loads(archive.read("model.json"))
        if header["format"] not in (*MIGRATIONS, FORMAT_VERSION):
            raise InputError(
                f"its format is {header['format']!r:.20} and this release reads 1 to {FORMAT_VERSION}:"
                " upgrade streamstyle"
            )
        arrays = {}
        for member in set(archive.namelist()) - {"model.json"}:
            with archive.open(member) as stream:
                array = np.lib.format.read_array(stream, allow_pickle=False)
            if array.dtype.kind not in "fiu":
                raise InputError(f"{member!r:.60} does not hold numbers")
            arrays[member.removesuffix(".npy")] = array
    return header, arrays


def assemble(header: dict[str, Any], arrays: dict[str, Any]) -> Model:
    """The model in a file of any format. It keeps the hash that it had when it was saved."""
    version = header.pop("format")
    saved_hash = content_hash(header, arrays)
    for name, array in arrays.items():
        *holders, last = name.split(".")
        reduce(getitem, holders, header)[last] = array
    for older in range(version, FORMAT_VERSION):
        MIGRATIONS[older](header)
    model = msgspec.convert(header, Model, dec_hook=lambda _, array: array)
    object.__setattr__(model, "hash", saved_hash)
    return model


def save_model(model: Model, path: str | Path) -> None:
    """Write beside the target and rename, so that a service never loads half a model."""
    check_model(model)
    path = Path(path)
    header, arrays = model.contents()
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            draft = Path(folder, path.name)
            with draft.open("wb") as file:
                # A bare ZipInfo has a fixed date, so the same model is always the same bytes.
                with zipfile.ZipFile(file, "w") as archive:
                    text = json.dumps({"format": FORMAT_VERSION, **header}, indent=1)
                    archive.writestr(zipfile.ZipInfo("model.json"), text)
                    for name, array in arrays.items():
                        with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as stream:
                            np.lib.format.write_array(
                                stream, array.astype("<f4" if array.dtype.kind == "f" else "<i4")
                            )
                if file.tell() > MAX_BYTES:
                    raise InputError(
                        f"{path}: a model may have {MAX_BYTES >> 20} MB; put further cameras in another file"
                    )
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot write the model: {error.strerror}") from error
