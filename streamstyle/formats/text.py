"""Files as bytes and as text, within the limit on their size."""

import json
import stat
from pathlib import Path

from streamstyle.errors import InputError

MAX_FILE_BYTES = 512 << 20  # ten hours of one person at 30 fps as a table; files are read into memory whole


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"it holds more than the limit of {MAX_FILE_BYTES >> 20} MB: split it")


def read_bytes(path: Path, count: int | None = None) -> bytes:
    """The whole file, or its first `count` bytes."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError("it is not a regular file")
    check_size(count or status.st_size)
    with path.open("rb") as file:
        return file.read(count)


def decode(data: bytes) -> str:
    """UTF-8 or UTF-16. What matters in a file of joints is ASCII, so other bytes are only kept distinct."""
    return data.decode(json.detect_encoding(data), "backslashreplace")


def printable(text: object) -> str:
    """Safe to show in a terminal."""
    text = str(text)
    return text if text.isprintable() else "".join(letter if letter.isprintable() else "_" for letter in text)
