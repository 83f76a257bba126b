"""Files as bytes and as text, within the limit on their size."""

from pathlib import Path

from streamstyle.errors import InputError

MAX_FILE_BYTES = 1 << 30  # ten hours of one person at 30 fps as a table; files are read into memory whole
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]  # what editors and spreadsheets save


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MB: split it")
    return path.read_bytes()


def decode(data: bytes) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=ENCODINGS, threshold=1.0, preemptive_behaviour=False).best()
    if match is None:
        raise InputError("the file is not text in UTF-8, UTF-16 or Windows-1252")
    return str(match)
