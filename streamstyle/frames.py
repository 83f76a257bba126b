"""Checks a frame's fields and decodes its joints, for the engine, recordings, the monitor and `Publisher`."""

import struct
from collections.abc import Sequence
from itertools import starmap
from typing import cast

import numpy as np

from streamstyle.errors import InputError
from streamstyle.limits import MAX_PEOPLE, check_name
from streamstyle.messages import Frame, NestedJoints
from streamstyle.pose.joints import Floats
from streamstyle.pose.skeletons import locate_joints

JOINT_BYTES = 12  # x, y and confidence as float32
MAX_TIME = 1e12  # seconds; a later timestamp is in another unit, and float64 would blur its frames
MAX_FRACTION = 4.0  # coordinates under this are fractions of the image, not pixels

_pack_pair, _pack_triple = struct.Struct("<2f").pack, struct.Struct("<3f").pack
_FULL_CONFIDENCE = struct.pack("<f", 1)


def check_crowd(people: int) -> None:
    if people > MAX_PEOPLE:
        raise InputError(f"{people} people in a frame; the limit is {MAX_PEOPLE}", "too_many_people")


def checked_size(size: tuple[float, float]) -> tuple[float, float]:
    if not (1 < size[0] < 1e6 and 1 < size[1] < 1e6):
        raise InputError(f"size must be the image's width and height in pixels, not {size}", "size")
    return size


def checked_ids(ids: tuple[int | str, ...]) -> list[str]:
    """Returns the ids as text, if they are valid names and distinct."""
    names = []
    for person in ids:
        if isinstance(person, str):
            check_name(person, "the id")
        names.append(str(person))
    if len(names) > 1 and len(set(names)) < len(names):
        raise InputError("two people in a frame have the same id", "ids")
    return names


def count_people(length: int, count: int) -> int:
    """Counts the people in `length` bytes of binary joints, for a skeleton of `count` joints."""
    people, spare = divmod(length, count * JOINT_BYTES)
    if spare:
        raise InputError(f"{length} bytes is not people x {count} joints x 3 float32 values", "joints")
    check_crowd(people)
    return people


def check_float32(joints: bytes) -> bool:
    """Refuses binary joints that are float64. Returns False if they hold too few numbers to tell.

    Pixels or fractions in float64 are ordinary numbers when read so. Read as float32, every other value is then
    the low half of one: zero, two or wild. No real float32 pose looks like both.
    """
    start = joints[: min(len(joints), 1024) // 8 * 8]
    largest, count, ordinary_halves = 0.0, 0, 0
    for double, half in zip(memoryview(start).cast("d"), memoryview(start).cast("f")[::2], strict=True):
        if abs(double) > 1e6:
            return True
        if abs(double) > 0:
            largest, count = max(largest, abs(double)), count + 1
            ordinary_halves += 1e-4 < abs(half) < 1e5 and abs(half) != 2
    if count < 6:
        return False
    if largest > 0.05 and ordinary_halves < 0.4 * count:
        raise InputError("binary joints are float64: send float32, such as a Float32Array", "float64")
    return True


def decode_joints(frame: Frame) -> tuple[Floats, tuple[float, float]]:
    """Returns (people, the skeleton's joints, 3) of x, y and confidence as sent, and the factors by which x
    and y become pixels. The frame must have joints.

    >>> decode_joints(Frame(1, 0.0, ("nose",), [[[0.5, 0.25]]], size=(640, 480)))[1]
    (640, 480)
    >>> decode_joints(Frame(1, 0.0, ("nose",), [[[320, 120]]], size=(640, 480)))[1]
    (1, 1)
    """
    count = locate_joints(frame.skeleton or ())[0]
    packed = frame.joints if isinstance(frame.joints, bytes) else flatten_lists(frame.joints or [], count)
    values = np.frombuffer(packed, "<f4")
    scale = (1, 1) if frame.size is None or are_pixels(values.tolist()) else frame.size
    return values.reshape(count_people(len(packed), count), count, 3), scale


def are_pixels(values: Sequence[float] | Floats) -> bool:
    """Says whether most of these flat (x, y, confidence) values are too large to be fractions of the image.

    It is a plain loop because the engine compiles it too.
    """
    balance = 0
    for at in range(0, len(values), 3):
        extent = max(abs(values[at]), abs(values[at + 1]))
        balance += (extent >= MAX_FRACTION) - (0 < extent < MAX_FRACTION)
    return balance > 0


def flatten_lists(people: NestedJoints, count: int) -> bytes:
    """Converts nested lists of joints to the binary form."""
    check_crowd(len(people))
    packed = b""
    for person in people:
        if len(person) != count:
            raise InputError(f"a person has {len(person)} joints, and the skeleton has {count}", "joints")
        whole = cast(list[list[float]], person)
        try:
            if len(whole[0]) == 3:
                packed += b"".join(starmap(_pack_triple, whole))
            else:
                packed += _FULL_CONFIDENCE.join(starmap(_pack_pair, whole)) + _FULL_CONFIDENCE
        except (struct.error, TypeError, OverflowError):
            packed += b"".join(map(_pack_any_joint, person))
    return packed


def _pack_any_joint(joint: list[float | None] | None) -> bytes:
    """Packs one joint. A nil, or a number beyond float32, becomes a missing joint."""
    if joint is not None and len(joint) not in (2, 3):
        raise InputError(f"a joint has {len(joint)} values; send x, y and optionally confidence", "joints")
    try:
        return _pack_triple(*(*joint, 1.0)[:3]) if joint else bytes(JOINT_BYTES)
    except (struct.error, OverflowError):
        return bytes(JOINT_BYTES)
