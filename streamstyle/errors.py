"""The one exception for bad input; any other exception is a bug."""

from collections.abc import Callable
from pathlib import Path
from zipfile import BadZipFile


class InputError(ValueError):
    """A file, option or message is wrong. The text names the cause; `reason` is a code to count by."""

    def __init__(self, message: str, reason: str = "invalid") -> None:
        super().__init__(message)
        self.reason = reason


def check_target(path: Path, kind: str, is_of_kind: Callable[[Path], object]) -> None:
    """Call it before the work. Only a file of the same kind may be replaced, so a slip cannot cost a recording."""
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist")
    try:
        replaceable = not path.is_file() or not path.stat().st_size or is_of_kind(path)
    except (InputError, OSError, BadZipFile):
        replaceable = False
    if not replaceable:
        raise InputError(f"{path} exists and is not {kind}; it was left alone")
