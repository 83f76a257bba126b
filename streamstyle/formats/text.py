"""Files as bytes and as text, within the limit on their size."""

import math
import re
import stat
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from streamstyle.errors import InputError

MAX_FILE_BYTES = 512 << 20  # ten hours of one person at 30 fps as a table; files are read into memory whole
CHUNK_CHARACTERS = 4 << 20
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"it holds more than the limit of {MAX_FILE_BYTES >> 20} MB: split it")


def read_bytes(path: Path, count: int | None = None) -> bytes:
    """Reads the whole file, or its first `count` bytes."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError("it is not a regular file")
    check_size(count or status.st_size)
    with path.open("rb") as file:
        return file.read(count)


def decode(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # Latin-1 takes any bytes, and a threshold of infinity any mess, so there is always a match.
    return str(
        from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False).best()
    )


def read_text(path: Path) -> str:
    """Reads the whole file, with `\\n` for the line ends of any system."""
    text = decode(read_bytes(path))
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def iterate_lines(text: str) -> Iterator[list[str]]:
    """Yields the lines some megabytes at a time, since a list of them all takes several times the text's memory."""
    start = 0
    while (end := text.find("\n", start + CHUNK_CHARACTERS)) >= 0:
        yield text[start:end].split("\n")
        start = end + 1
    yield text[start:].split("\n")


def first_lines(text: str, count: int) -> list[str]:
    return [line[1] for line in islice(re.finditer(r"([^\n]*)\n?", text), count)]


def canonical(text: str) -> str:
    """Returns one form for text that looks the same, whatever its Unicode form and its kinds of space."""
    if not text.isascii():
        text = re.sub("[\u200b\u200e\u200f\u2060\ufeff\xad]", "", unicodedata.normalize("NFKC", text))
    return " ".join(text.split())


def printable(text: object) -> str:
    """Replaces what is not safe to show in a terminal."""
    text = str(text)
    return text if text.isprintable() else "".join(letter if letter.isprintable() else "_" for letter in text)


def text_cell(text: str) -> str:
    """Marks as text a CSV cell that a spreadsheet would run as a formula."""
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text
