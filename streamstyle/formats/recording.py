"""Recordings made by `serve --record`: every frame taken, with its source, in the order taken.

After a line that names the format and its version, the file is a run of blocks, one for each batch that the
service read. A block is a header (HEADER, then its CRC-32) and a msgpack array of [source, frame] pairs. An
empty block ends every source: each run of the service starts with one. Blocks are only ever appended, after
whatever a kill or a power cut left at the end. A reader skips from anything that is not a block to the next one
that is, and of a block that was cut short it still takes the frames that are whole.
"""

import errno
import fcntl
import logging
import os
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

import msgpack
import msgspec
import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.text import printable, read_bytes
from streamstyle.frames import decode_joints
from streamstyle.messages import END, Frame

log = logging.getLogger(__name__)

MAGIC = b"\x89streamstyle recording "
VERSION = 1
FIRST_LINE = b"%b%d\n" % (MAGIC, VERSION)
HEADER = struct.Struct("<II")  # the body's length and CRC-32
HEADER_BYTES = HEADER.size + 4
MAX_BLOCK_BYTES = 1 << 24  # bounds a reader's memory; the writer splits larger batches
SEARCH_BYTES = 1 << 20
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

Batch = list[tuple[str, Frame]]

# Where a block may start: an empty one, or a length under 32 MB with an array of pairs after its header.
_BLOCK_START = re.compile(
    rb"(?s)(?=...[\0\1](?:\0{4}\x69\xdf\x22\x65|.{8}(?:[\x91-\x9f]|\xdc..|\xdd....)\x92))"
)
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Batch).decode
_UNREADABLE = (ValueError, TypeError, RecursionError, msgspec.DecodeError, msgpack.UnpackException)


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
            for batch in _read_blocks(file, path):
                if batch is None:
                    batch, unended = [(source, END) for source in unended], {}
                else:
                    newest = dict(batch)
                    unended.update(newest)
                    for source in [source for source, frame in newest.items() if frame.end]:
                        del unended[source]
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


def _read_blocks(file: BinaryIO, path: str | Path) -> Iterator[Batch | None]:
    """Yields the frames of each block, or None for an empty one, and warns of any damage between them."""
    # The service may be recording the very replay that reads this.
    offset, size = file.tell(), os.fstat(file.fileno()).st_size
    while offset < size:
        length, body, is_whole = _read_block(file, offset)
        if is_whole:
            try:
                batch = _decode(body) if body else None
            except _UNREADABLE:
                log.warning("%s is damaged: the block at byte %d was left out", printable(path), offset)
            else:
                yield batch
            offset += HEADER_BYTES + length
            continue
        following = _find_block(file, offset + 1, size)
        written = following - offset - HEADER_BYTES
        if written < max(length, 0):  # cut short by a kill, or by a power cut that left zeros
            torn = body[: max(written, 0)]
            yield _whole_frames(torn.rstrip(b"\0") if torn.endswith(bytes(16)) else torn)
        else:
            log.warning("%s is damaged: bytes %d to %d were left out", printable(path), offset, following)
        offset = following


def _read_block(file: BinaryIO, offset: int) -> tuple[int, bytes, bool]:
    """Returns the length in the header (-1 if there is none), the body, and whether the body is whole."""
    file.seek(offset)
    header = file.read(HEADER_BYTES)
    if len(header) < HEADER_BYTES or crc32(header[: HEADER.size]) != int.from_bytes(
        header[HEADER.size :], "little"
    ):
        return -1, b"", False
    length, checksum = HEADER.unpack_from(header)
    if length > MAX_BLOCK_BYTES:
        return -1, b"", False
    body = file.read(length)
    return length, body, len(body) == length and crc32(body) == checksum


def _find_block(file: BinaryIO, offset: int, size: int) -> int:
    """Returns where the next block starts, whole or not, or else `size`."""
    for start in range(offset, size, SEARCH_BYTES):
        file.seek(start)
        for match in _BLOCK_START.finditer(file.read(SEARCH_BYTES + 2 * HEADER_BYTES)):
            if _read_block(file, start + match.start())[0] >= 0:
                return start + match.start()
    return size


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
    """Starts a recording that only its owner can read, or appends to one. Any other file is refused.

    A full disk is no reason to refuse: `write` raises OSError for as long as it lasts, and leaves the file whole.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._file: BinaryIO | None = None
        self._opening: bytes | None = None  # what this run has yet to write before its first frames
        try:
            self._append(b"")
        except BaseException as error:
            if isinstance(error, OSError) and error.errno in DISK_FULL:
                log.warning(
                    "the recording cannot start yet", extra={"file": str(path), "cause": error.strerror}
                )
                return
            self.close()
            if isinstance(error, BlockingIOError):
                raise InputError(f"cannot record to {path}: another service is writing it") from error
            if isinstance(error, OSError):
                raise InputError(f"cannot record to {path}: {error.strerror or error}") from error
            raise

    def write(self, batch: Sequence[tuple[str, Frame]]) -> None:
        """Hands a batch to the operating system, which keeps it even if this process is killed."""
        body = _encode(batch)
        if len(body) > MAX_BLOCK_BYTES and len(batch) > 1:
            self.write(batch[: len(batch) // 2])
            self.write(batch[len(batch) // 2 :])
        elif batch:
            self._append(_block(body))

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # `write` has already reported a full disk
                self._file.close()

    def _append(self, data: bytes) -> None:
        """Writes all of the data or none of it."""
        if self._file is None:
            self._file = os.fdopen(os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "r+b", 0)
        if self._opening is None:
            self._opening = self._claim(self._file)
        data, written = self._opening + data, 0
        try:
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError:
            if written:
                self._file.truncate(self._file.tell() - written)
            raise
        self._opening = b""

    def _claim(self, file: BinaryIO) -> bytes:
        """Locks the file, checks that it is a recording or blank, and returns what a run starts with."""
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.fstat(file.fileno()).st_size:
            return FIRST_LINE + _block(b"")
        # A power cut may leave part of the first line, or none of it, and then zeros.
        start = file.read(len(FIRST_LINE)).rstrip(b"\0")
        rest = iter(partial(file.read, SEARCH_BYTES), b"")
        if (
            start != FIRST_LINE
            and FIRST_LINE.startswith(start)
            and not any(chunk.strip(b"\0") for chunk in rest)
        ):
            file.truncate(0)
            return FIRST_LINE + _block(b"")
        if not start.startswith(MAGIC):
            raise InputError(f"{self.path} exists and is not a recording: choose another name")
        file.seek(0)
        _check_first_line(file, self.path)
        log.info("appending to the recording", extra={"file": str(self.path)})
        return _block(b"")


def _block(body: bytes) -> bytes:
    header = HEADER.pack(len(body), crc32(body))
    return b"".join((header, crc32(header).to_bytes(4, "little"), body))
