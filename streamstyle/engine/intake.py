"""Frames checked and queued as flat arrays for the kernel. `push` runs for every message, so it is kept short."""

import struct
from array import array
from typing import Any

import numpy as np

from streamstyle.engine.state import END_OF_SOURCE, FRAME, NO_KEY
from streamstyle.errors import InputError
from streamstyle.limits import MAX_JOINTS, MAX_PEOPLE, MAX_SKELETONS, MAX_SOURCES
from streamstyle.messages import Frame, NestedJoints
from streamstyle.names import check_name
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import JOINT_NAMES, JOINTS
from streamstyle.pose.skeletons import locate_joints

JOINT_BYTES = 12
MAX_TIME = 1e12  # seconds; a later timestamp is in another unit, and float64 would blur its frames
MAX_CACHED_CHARACTERS = 4 << 20  # of the remembered skeletons' names
_pack_frame = struct.Struct("=dqiiiiff").pack


class Intake:
    def __init__(self) -> None:
        self.source_slots: dict[str, int] = {}
        self.source_names: list[str] = []
        self._free_sources: list[int] = []
        self._ended_sources: list[int] = []
        self._forget_skeletons()
        self.frames, self.values = bytearray(), bytearray()
        self.ids: list[str] = []

    def push(self, source: str, frame: Frame) -> None:
        """Check a frame and queue it, or raise InputError and queue nothing."""
        t, joints = frame.t, frame.joints
        if t is None or not -MAX_TIME < t < MAX_TIME:
            if frame.end and not joints:
                return self.end(source)
            raise InputError(f"t must be the capture time in seconds, not {t}", "time")
        if joints:
            layout, person_bytes = self._skeletons.get(frame.skeleton) or self._add_skeleton(frame.skeleton)
            if not isinstance(joints, bytes):
                joints = flatten_lists(joints, person_bytes // JOINT_BYTES)
            people = len(joints) // person_bytes
            if people * person_bytes != len(joints) or people > MAX_PEOPLE:
                raise wrong_length(len(joints), person_bytes)
        elif joints is None and not frame.end:
            raise InputError("joints is missing; send it empty if nobody is in view", "joints")
        else:
            layout, people, joints = 0, 0, b""
        width, height = (1.0, 1.0) if frame.size is None else checked_size(frame.size)
        ids = frame.ids
        if ids is not None and len(ids) != people:
            raise InputError(f"{len(ids)} ids for {people} people", "ids")
        names = checked_ids(ids) if ids else None
        slot = self.source_slots.get(source)
        if slot is None:
            slot = self._add_source(source)

        first_key = NO_KEY
        if names:
            first_key = len(self.ids)
            self.ids += names
        self.frames += _pack_frame(t, len(self.values) >> 2, slot, layout, people, first_key, width, height)
        self.values += joints
        return self.end(source) if frame.end else None

    def push_clip(self, source: str, clip: Clip) -> None:
        """Queue all of a 2D clip's frames at once."""
        if clip.is_3d:
            raise InputError("the engine takes 2D clips: pass a 3D one through pose.cameras.film", "joints")
        bounds = clip.frame_bounds()
        starts, people = bounds[:-1], np.diff(bounds)
        if not np.all(np.abs(clip.times) < MAX_TIME):
            raise InputError("a time is not a number of seconds", "time")
        if people.max(initial=0) > MAX_PEOPLE:
            raise wrong_length(int(people.max()), 1)
        if clip.ids is not None:
            checked_ids(tuple(set(clip.ids)))
        frames = np.zeros(len(starts), FRAME)
        frames["source"] = (
            self.source_slots[source] if source in self.source_slots else self._add_source(source)
        )
        frames["t"], frames["people"], frames["width"], frames["height"] = clip.times[starts], people, 1, 1
        frames["start"] = len(self.values) // 4 + starts * JOINTS * 3
        frames["first_key"] = NO_KEY if clip.ids is None else len(self.ids) + starts
        self.ids += clip.ids or ()
        self.frames += frames.tobytes()
        self.values += clip.packed().tobytes()

    def end(self, source: str) -> None:
        slot = self.source_slots.pop(source, None)
        if slot is not None:
            self._ended_sources.append(slot)
            self.frames += _pack_frame(0, 0, slot, 0, END_OF_SOURCE, NO_KEY, 1, 1)

    def clear(self) -> None:
        """After the kernel has taken everything; only now may an ended source's slot be used again."""
        self.frames, self.values, self.ids = bytearray(), bytearray(), []
        if self._ended_sources:
            self._free_sources += self._ended_sources
            self._ended_sources.clear()
        if len(self._skeletons) > MAX_SKELETONS or self._cached_characters > MAX_CACHED_CHARACTERS:
            self._forget_skeletons()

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
        self._cached_characters = 0
        self.layouts = np.zeros((8, JOINTS + 1), np.int32)  # each joint's index, then the number of joints
        self._add_skeleton(JOINT_NAMES)

    def _add_skeleton(self, skeleton: str | tuple[str, ...] | None) -> tuple[int, int]:
        if not skeleton or (not isinstance(skeleton, str) and len(skeleton) > MAX_JOINTS):
            raise InputError(
                f"skeleton must be a known name or a list of 1 to {MAX_JOINTS} joint names", "skeleton"
            )
        count, indices = locate_joints(skeleton)
        layout = len(self._skeletons)
        if layout == len(self.layouts):
            self.layouts = np.vstack([self.layouts, self.layouts])
        self.layouts[layout] = (*indices, count)
        self._cached_characters += sum(map(len, skeleton))
        found = self._skeletons[skeleton] = (layout, count * JOINT_BYTES)
        return found


def wrong_length(length: int, person_bytes: int) -> InputError:
    if length % person_bytes == 0:
        return InputError(
            f"{length // person_bytes} people in a frame; the limit is {MAX_PEOPLE}", "too_many_people"
        )
    joints = person_bytes // JOINT_BYTES
    return InputError(f"{length} bytes is not people x {joints} joints x 3 float32 values", "joints")


def checked_size(size: tuple[float, float]) -> tuple[float, float]:
    if not (1 < size[0] < 1e6 and 1 < size[1] < 1e6):
        raise InputError(f"size must be the image's width and height in pixels, not {size}", "size")
    return size


def checked_ids(ids: tuple[int | str, ...]) -> list[str]:
    names = []
    for person in ids:
        if isinstance(person, str):
            check_name(person, "the id")
        names.append(str(person))
    if len(names) > 1 and len(set(names)) < len(names):
        raise InputError("two people in a frame have the same id", "ids")
    return names


def flatten_lists(people: NestedJoints, count: int) -> bytes:
    """Nested lists as the binary form."""
    if len(people) > MAX_PEOPLE:
        raise wrong_length(len(people), 1)
    values: list[Any] = []
    for person in people:
        if len(person) != count:
            raise InputError(f"a person has {len(person)} joints, and the skeleton has {count}", "joints")
        for joint in person:
            if joint is None or None in joint:
                values += (0.0, 0.0, 0.0)
            elif len(joint) == 3:
                values += joint
            elif len(joint) == 2:
                values += (*joint, 1.0)
            else:
                raise InputError(
                    f"a joint has {len(joint)} values; send x, y and optionally confidence", "joints"
                )
    return array("f", values).tobytes()
