"""Frames checked and buffered as flat arrays for the frame loop. `push` runs for every message, so it is kept short."""

import struct
from array import array
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from streamstyle.compiled import Record, field
from streamstyle.errors import InputError
from streamstyle.frames import (
    MAX_TIME,
    check_crowd,
    check_float32,
    checked_ids,
    checked_size,
    count_people,
    flatten_lists,
)
from streamstyle.limits import MAX_JOINTS, MAX_SKELETONS, MAX_SOURCES, check_name
from streamstyle.messages import Frame
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import JOINT_NAMES, JOINTS, Floats, Integers
from streamstyle.pose.skeletons import Skeleton, locate_joints, tracker_of

END_OF_SOURCE = -1  # in place of a header's `people`
MAX_CACHED_CHARACTERS = 4 << 20  # of the remembered skeletons' names
_pack_header = struct.Struct("=iiiiff").pack
_pack_frame = struct.Struct("=d24s").pack

# What a source's frames have in common until someone comes or goes, and what was worked out from it.
Form = tuple[object, object, object, object, int]  # skeleton, tracker, ids, size, and the length of joints
Prepared = tuple[Form, bytes, bytes, list[str]]  # then the header, the keys, and the ids as text


class Header(Record):
    """One frame. Its people's values, and their keys if it is `keyed`, follow those of the frame before."""

    t: float
    source: int = field("i4")
    layout: int = field("i4")
    people: int = field("i4")
    keyed: int = field("i4")
    width: float = field("f4")
    height: float = field("f4")


class Buffered(NamedTuple):
    headers: Any
    values: Floats
    keys: Integers  # the hash of each id
    layouts: Integers  # a row for each skeleton: the index of each of our joints, then the number of joints


class FrameBuffer:
    def __init__(self) -> None:
        self.source_slots: dict[str, int] = {}
        self.source_names: list[str] = []
        self._free_sources: list[int] = []
        self._ended_sources: list[int] = []
        self._forget_skeletons()
        self.clear()

    def push(self, source: str, frame: Frame) -> None:
        """Check a frame and queue it, or raise InputError and queue nothing."""
        t, joints = frame.t, frame.joints
        if t is None or joints is None or not abs(t) < MAX_TIME:
            if frame.end and not joints:
                return self.end(source)
            if joints is None:
                raise InputError("joints is missing; send it empty if nobody is in view", "joints")
            raise InputError(f"t must be the capture time in seconds, not {t}", "time")
        if type(joints) is not bytes:
            joints = flatten_lists(joints, self._layout(frame.skeleton, frame.tracker)[1]) if joints else b""  # type: ignore[arg-type]
        form = (frame.skeleton, frame.tracker, frame.ids, frame.size, len(joints))
        prepared = self._prepared.get(source)
        if prepared is None or prepared[0] != form:
            is_checked = joints is not frame.joints or not joints or check_float32(joints)
            prepared = (form, *self._prepare(source, frame, len(joints)))
            if is_checked:  # or else the next frame is checked too
                self._prepared[source] = prepared
        self.frames += _pack_frame(t, prepared[1])
        self.values += joints
        self.keys += prepared[2]
        self.ids += prepared[3]
        return self.end(source) if frame.end else None

    def _prepare(self, source: str, frame: Frame, length: int) -> tuple[bytes, bytes, list[str]]:
        layout, count = self._layout(frame.skeleton, frame.tracker) if length else (0, 1)
        people = count_people(length, count)
        size = (1.0, 1.0) if frame.size is None else checked_size(frame.size)
        if frame.ids is not None and len(frame.ids) != people:
            raise InputError(f"{len(frame.ids)} ids for {people} people", "ids")
        names = checked_ids(frame.ids or ())
        return _pack_header(self._slot(source), layout, people, bool(names), *size), packed_keys(names), names

    def push_clip(self, source: str, clip: Clip) -> None:
        """Queue all of a 2D clip's frames at once."""
        if clip.joints.shape != (len(clip.times), JOINTS, 2):
            raise InputError(f"a clip must be rows x {JOINTS} joints x 2; film a 3D one first", "joints")
        if not np.all(np.abs(clip.times) < MAX_TIME):
            raise InputError("a time is not a number of seconds", "time")
        bounds = clip.frame_bounds()
        people = np.diff(bounds)
        check_crowd(int(people.max(initial=0)))
        if clip.ids is not None:
            if len(clip.ids) != len(clip.times):
                raise InputError(f"{len(clip.ids)} ids for {len(clip.times)} rows", "ids")
            checked_ids(tuple(set(clip.ids)))
            for frame in np.flatnonzero(people > 1):
                checked_ids(clip.ids[bounds[frame] : bounds[frame + 1]])
        values, frames = clip.packed().tobytes(), Header.zeros(len(people))
        frames["t"], frames["people"], frames["keyed"] = clip.times[bounds[:-1]], people, clip.ids is not None
        frames["layout"] = self._layout(JOINT_NAMES, clip.tracker)[0]
        frames["source"], frames["width"], frames["height"] = self._slot(source), 1, 1
        self.frames += frames.tobytes()
        self.values += values
        self.keys += packed_keys(clip.ids or ())
        self.ids += clip.ids or ()

    def end(self, source: str) -> None:
        slot = self.source_slots.pop(source, None)
        if slot is not None:
            self._prepared.pop(source, None)
            self._ended_sources.append(slot)
            self.frames += _pack_frame(0, _pack_header(slot, 0, END_OF_SOURCE, False, 1, 1))

    def arrays(self) -> Buffered:
        headers, values = np.frombuffer(self.frames, Header.dtype), np.frombuffer(self.values, np.float32)
        return Buffered(headers, values, np.frombuffer(self.keys, np.int64), self.layouts)

    def clear(self) -> None:
        """Call once the frame loop has taken everything. Only now may an ended source's slot be used again."""
        self.frames, self.values, self.keys = bytearray(), bytearray(), bytearray()
        self.ids: list[str] = []
        if self._ended_sources:
            self._free_sources += self._ended_sources
            self._ended_sources.clear()
        if len(self._skeletons) > MAX_SKELETONS or self._cached_characters > MAX_CACHED_CHARACTERS:
            self._forget_skeletons()

    def _slot(self, source: str) -> int:
        return self.source_slots[source] if source in self.source_slots else self._add_source(source)

    def _layout(self, skeleton: Skeleton | None, tracker: str | None) -> tuple[int, int]:
        """Its row in `layouts` and `trackers`, and its number of joints."""
        return self._skeletons.get((skeleton, tracker)) or self._add_skeleton(skeleton, tracker)

    def _add_source(self, source: str) -> int:
        check_name(source, "the source")
        if not self._free_sources:
            if len(self.source_names) >= MAX_SOURCES:
                raise InputError(f"more than {MAX_SOURCES} sources", "too_many_sources")
            self._free_sources.append(len(self.source_names))
            self.source_names.append("")
        slot = self.source_slots[source] = self._free_sources.pop()
        self.source_names[slot] = source
        return slot

    def _forget_skeletons(self) -> None:
        self._skeletons: dict[object, tuple[int, int]] = {}
        self._prepared: dict[str, Prepared] = {}
        self._cached_characters = 0
        self.layouts = np.zeros((8, JOINTS + 1), np.int32)
        self.trackers: list[str | None] = []
        self._add_skeleton(JOINT_NAMES, None)

    def _add_skeleton(self, skeleton: Skeleton | None, tracker: str | None) -> tuple[int, int]:
        if not skeleton or (not isinstance(skeleton, str) and len(skeleton) > MAX_JOINTS):
            raise InputError(
                f"skeleton must be a known name or a list of 1 to {MAX_JOINTS} joint names", "skeleton"
            )
        count, indices = locate_joints(skeleton)
        layout = len(self._skeletons)
        if layout == len(self.layouts):
            self.layouts = np.vstack([self.layouts, self.layouts])
        self.layouts[layout] = (*indices, count)
        self._cached_characters += sum(map(len, skeleton)) + len(tracker or "")
        self.trackers.append(tracker_of(skeleton, tracker))
        found = self._skeletons[skeleton, tracker] = (layout, count)
        return found


def packed_keys(names: Iterable[str]) -> bytes:
    return array("q", map(hash, names)).tobytes()
