"""Reads a batch of messages from a ZeroMQ socket in one compiled call.

The service must know how many parts each message has, and which connection it came by. Asking pyzmq either
costs more than receiving the message, so a kernel asks ZeroMQ's C API. It copies the batch into one msgpack
array, which a single call then turns into Python objects.

Each message becomes a *key* and a body. The key is its topic, followed by MARK and its connection's file
descriptor, so that two trackers never share one. The body is None unless the message has exactly two parts.
"""

import ctypes
import errno
import inspect
from typing import Any

import msgspec
import numpy as np
import zmq
from llvmlite.binding import add_symbol
from numba import types

from streamstyle.compiled import entry, kernel
from streamstyle.limits import MAX_PART_BYTES
from streamstyle.transport.sockets import NO_WAIT, Socket

MARK = 0xFF  # never part of UTF-8
SUFFIX_BYTES = 5  # of a key: the mark and the descriptor
BATCH_BYTES = 1 << 20  # a batch ends with the message that takes it past this
ARRAY_32, BINARY_32, NIL, HEADER_BYTES = 0xDD, 0xC6, 0xC0, 5  # msgpack's
HAS_MORE, DESCRIPTOR, INTERRUPTED = int(zmq.MORE), int(zmq.SRCFD), errno.EINTR

Bytes = np.ndarray[Any, np.dtype[np.uint8]]

_library = ctypes.CDLL(inspect.getfile(zmq.backend.Socket))  # leads to the very libzmq that pyzmq uses
_decode = msgspec.msgpack.Decoder(list[bytes | None]).decode


def _c_function(name: str, signature: Any) -> Any:
    add_symbol(name, ctypes.cast(getattr(_library, name), ctypes.c_void_p).value)
    return types.ExternalFunction(name, signature)


_init = _c_function("zmq_msg_init", types.intc(types.uintp))
_receive = _c_function("zmq_msg_recv", types.intc(types.uintp, types.uintp, types.intc))
_property = _c_function("zmq_msg_get", types.intc(types.uintp, types.intc))
_data = _c_function("zmq_msg_data", types.uintp(types.uintp))
_close = _c_function("zmq_msg_close", types.intc(types.uintp))
_errno = _c_function("zmq_errno", types.intc())
_copy = _c_function("memcpy", types.uintp(types.uintp, types.uintp, types.uintp))


@kernel
def _receive_part(socket: int, part: int) -> int:
    """Receive into the `zmq_msg_t` at `part`, and return its size, or -1 if nothing is waiting."""
    while True:
        size: int = _receive(part, socket, NO_WAIT)
        if size >= 0 or _errno() != INTERRUPTED:
            return size


@kernel
def _write_tagged(out: Bytes, at: int, tag: int, number: int) -> int:
    """Write a byte and a big-endian uint32, and return where they end."""
    out[at] = tag
    for place in range(4):
        out[at + 1 + place] = number >> (24 - 8 * place)
    return at + HEADER_BYTES


@entry
def _read_batch(socket: int, part: int, out: Bytes, limit: int) -> int:
    """Fill `out` with a msgpack array of keys and bodies, and return its length in bytes."""
    count, at = 0, HEADER_BYTES
    _init(part)
    while count < limit and at < BATCH_BYTES:
        size = min(_receive_part(socket, part), MAX_PART_BYTES)
        if size < 0:
            break
        count += 1
        at = _write_tagged(out, at, BINARY_32, size + SUFFIX_BYTES)
        _copy(out[at:].ctypes.data, _data(part), size)
        at = _write_tagged(out, at + size, MARK, _property(part, DESCRIPTOR))
        parts = 1
        while size >= 0 and _property(part, HAS_MORE):
            size = _receive_part(socket, part)
            parts += 1
        if parts == 2 and 0 <= size <= MAX_PART_BYTES:
            at = _write_tagged(out, at, BINARY_32, size)
            _copy(out[at:].ctypes.data, _data(part), size)
            at += size
        else:
            out[at] = NIL
            at += 1
    _close(part)
    _write_tagged(out, 0, ARRAY_32, 2 * count)
    return at


class BatchReader:
    def __init__(self, socket: Socket) -> None:
        self._socket = socket.underlying
        self._part = np.zeros(8, np.uint64)  # a zmq_msg_t
        self._part_address = self._part.ctypes.data
        self._out = np.zeros(BATCH_BYTES + 2 * MAX_PART_BYTES + 4 * HEADER_BYTES, np.uint8)
        self.read(0)  # compile or load now, and not in the service's loop

    def read(self, limit: int) -> tuple[list[Any], list[Any], bool]:
        """The keys and bodies of at most `limit` messages, and whether the socket has been emptied."""
        length = _read_batch(self._socket, self._part_address, self._out, limit)
        written = self._out[:length]
        parts = _decode(written.data)
        written.fill(0)  # joints must not outlive their track
        return parts[::2], parts[1::2], len(parts) < 2 * limit and length < BATCH_BYTES


def split_key(key: bytes) -> tuple[bytes, int]:
    """A key's topic and connection. Behind a cluster's router, the topic that arrives is itself a key."""
    connection = int.from_bytes(key[1 - SUFFIX_BYTES :], "big")
    for _ in range(2):
        if len(key) >= SUFFIX_BYTES and key[-SUFFIX_BYTES] == MARK:
            key = key[:-SUFFIX_BYTES]
    return key, connection
