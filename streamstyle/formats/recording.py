"""Recordings made by `serve --record`: every frame taken, with its source, in the order taken.

After a line that names the format and its version, the file is a run of blocks, one for each batch that the
service read. A block is a header (HEADER, then its CRC-32) and a msgpack array of [source, frame] pairs. An
empty block ends every source: each run of the service starts with one. Blocks are only ever appended, so a
kill can tear the last one alone, and the frames that it holds whole are still read.
"""

import fcntl
import logging
import os
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple
from zlib import crc32

import msgpack
import msgspec
import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.text import read_bytes
from streamstyle.frames import decode_joints
from streamstyle.messages import END, Frame

log = logging.getLogger(__name__)

MAGIC = b"\x89streamstyle recording "
VERSION = 1
FIRST_LINE = b"%b%d\n" % (MAGIC, VERSION)
HEADER = struct.Struct("<II")  # the body's length and CRC-32
HEADER_BYTES = HEADER.size + 4
MAX_BLOCK_BYTES = 1 << 24  # bounds a reader's memory; the writer splits larger batches

Batch = list[tuple[str, Frame]]

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Batch).decode
_UNREADABLE = (ValueError, TypeError, RecursionError, msgspec.DecodeError, msgpack.UnpackException)


class _Header(NamedTuple):
    offset: int
    length: int
    checksum: int


def is_recording(path: str | Path) -> bool:
    with suppress(OSError, InputError):
        return read_bytes(Path(path), len(MAGIC)) == MAGIC
    return False


def read_recording(path: str | Path, tracker: str | None = None) -> Iterator[tuple[str, Frame]]:
    """Streams (source, frame) from disk, in the order taken. Every source gets its `end`.

    `tracker` replaces the one that the frames name.
    """
    pairs = chain.from_iterable(_read_batches(path))
    if tracker is None:
        return pairs
    return ((source, msgspec.structs.replace(frame, tracker=tracker)) for source, frame in pairs)


def recording_keypoints(path: Path) -> Keypoints:
    """Reads a recording of one source whole."""
    pairs = [(source, frame) for source, frame in read_recording(path) if frame.joints]
    if not pairs:
        return Keypoints(np.empty((0, 0, 2)))
    if len({(source, frame.skeleton, frame.tracker) for source, frame in pairs}) > 1:
        raise InputError(
            "its frames differ in their source, skeleton or tracker: record each to a file of its own"
        )
    frames = [frame for _, frame in pairs]
    people, scales = zip(*map(decode_joints, frames), strict=True)
    values, counts = np.concatenate(people), list(map(len, people))
    ids = [
        person for frame, count in zip(frames, counts, strict=True) for person in frame.ids or [""] * count
    ]
    return Keypoints(
        values[..., :2] * np.repeat(scales, counts, axis=0)[:, None],
        frames[0].skeleton,
        confidence=values[..., 2],
        ids=list(map(str, ids)),
        times=np.repeat(np.array([frame.t for frame in frames], float), counts),
        time_unit=1.0,
        space="standard",
        tracker=frames[0].tracker,
    )


def _read_batches(path: str | Path) -> Iterator[Batch]:
    unended: dict[str, Frame] = {}
    try:
        with Path(path).open("rb") as file:
            _check_first_line(file, path)
            # The service may be recording the very replay that reads this.
            size = os.fstat(file.fileno()).st_size
            while (header := _read_header(file, path)) and header.offset < size:
                if header.length:
                    batch = _read_body(file, header, path)
                    newest = dict(batch)
                    unended.update(newest)
                    for source in [source for source, frame in newest.items() if frame.end]:
                        del unended[source]
                else:
                    batch, unended = [(source, END) for source in unended], {}
                yield batch
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    yield [(source, END) for source in unended]


def _check_first_line(file: BinaryIO, path: str | Path) -> None:
    match = re.fullmatch(re.escape(MAGIC) + rb"(\d+)\n", file.readline(64))
    if not match:
        raise InputError(f"{path} is not a streamstyle recording")
    if int(match[1]) != VERSION:
        raise InputError(f"{path} is a recording of version {int(match[1])}: upgrade streamstyle to read it")


def _read_header(file: BinaryIO, path: str | Path) -> _Header | None:
    offset, raw = file.tell(), file.read(HEADER_BYTES)
    if len(raw) < HEADER_BYTES:
        file.seek(offset)
        return None
    header = _Header(offset, *HEADER.unpack_from(raw))
    intact = crc32(raw[: HEADER.size]) == int.from_bytes(raw[HEADER.size :], "little")
    if not intact or header.length > MAX_BLOCK_BYTES:
        raise InputError(f"{path} is damaged at byte {offset}")
    return header


def _read_body(file: BinaryIO, header: _Header, path: str | Path) -> Batch:
    body = file.read(header.length)
    if len(body) < header.length:
        file.seek(0, os.SEEK_END)
        return _whole_frames(body)
    if crc32(body) == header.checksum:
        with suppress(*_UNREADABLE):
            return _decode(body)
    raise InputError(f"{path} is damaged at byte {header.offset}")


def _whole_frames(torn: bytes) -> Batch:
    unpacker = msgpack.Unpacker(max_buffer_size=MAX_BLOCK_BYTES)
    unpacker.feed(torn)
    batch: Batch = []
    with suppress(*_UNREADABLE):
        for _ in range(unpacker.read_array_header()):
            start = unpacker.tell()
            unpacker.skip()
            batch.append(msgspec.msgpack.decode(torn[start : unpacker.tell()], type=tuple[str, Frame]))
    return batch


class RecordingWriter:
    """Starts a recording that only its owner can read, or appends to one. Any other file is refused."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        try:
            self._file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b")
        except OSError as error:
            raise InputError(f"cannot record to {path}: {error.strerror or error}") from error
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if size := os.fstat(self._file.fileno()).st_size:
                self._seek_end(size)
                log.info("appending to the recording", extra={"file": str(self.path)})
            else:
                self._file.write(FIRST_LINE)
            self._write_block(b"")
        except BlockingIOError as error:
            raise InputError(f"cannot record to {self.path}: another service is writing it") from error
        except OSError as error:
            raise InputError(f"cannot record to {self.path}: {error.strerror}") from error

    def _seek_end(self, size: int) -> None:
        """Go to the end of the last whole block, and write again what is whole in a torn one."""
        if not is_recording(self.path):
            raise InputError(f"{self.path} exists and is not a recording: choose another name")
        _check_first_line(self._file, self.path)
        while header := _read_header(self._file, self.path):
            if header.offset + HEADER_BYTES + header.length > size:
                whole = _read_body(self._file, header, self.path)
                self._file.seek(header.offset)
                self.write(whole)
                break
            self._file.seek(header.length, os.SEEK_CUR)
        self._file.truncate()

    def write(self, batch: Sequence[tuple[str, Frame]]) -> None:
        """Hand a batch to the operating system, which keeps it even if this process is killed."""
        body = _encode(batch)
        if len(body) > MAX_BLOCK_BYTES and len(batch) > 1:
            self.write(batch[: len(batch) // 2])
            self.write(batch[len(batch) // 2 :])
        elif batch:
            self._write_block(body)

    def _write_block(self, body: bytes) -> None:
        header = HEADER.pack(len(body), crc32(body))
        self._file.write(b"".join((header, crc32(header).to_bytes(4, "little"), body)))
        self._file.flush()

    def close(self) -> None:
        with suppress(OSError):  # `write` has already reported a full disk
            self._file.close()
