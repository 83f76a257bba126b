"""Finds our joints in a list of names, however they are spelled.

Case and punctuation mean nothing, the side may stand first or last, and a prefix that most names share
(`mixamorig:`, `JointType_`) is dropped. Animation rigs name bones and not joints, each bone after the
joint that it starts at, and their "shoulder" is the collar bone.
"""

import re
from collections import Counter
from collections.abc import Sequence

SIDES = {"left": ("left", "l", "lft"), "right": ("right", "r", "rgt")}
HEADS = ("head", "nose")

# A limb's three joints, first as trackers name them and then as rigs do; best spelling first.
ARMS = (
    (("shoulder", "sho", "shldr"), ("elbow", "elb"), ("wrist", "wri", "hand")),
    (
        ("upperarm", "uparm", "uarm", "arm", "humerus", "shldr", "shoulder"),
        ("forearm", "lowerarm", "lowarm", "farm", "radius"),
        ("wrist", "hand"),
    ),
)
LEGS = (
    (("hip",), ("knee", "kne"), ("ankle", "ank", "foot")),
    (
        ("upleg", "upperleg", "thigh", "femur", "hip"),
        ("lowerleg", "lowleg", "shin", "calf", "tibia", "leg"),
        ("ankle", "foot"),
    ),
)


def plain(name: str) -> str:
    """`Left Shoulder` as `leftshoulder`."""
    return re.sub(r"[\W_]", "", name.lower())


class Names:
    """A skeleton's or marker set's names, to be looked up by side and word."""

    def __init__(self, names: Sequence[str]) -> None:
        words = [re.findall(r"[^\W_]+", name.rpartition(":")[2].lower()) for name in names]
        self._index: dict[str, int] = {}
        for _ in range(4):  # as deep as NUI_SKELETON_POSITION_HEAD
            for index, parts in enumerate(words):
                self._index.setdefault("".join(parts).lstrip("0123456789"), index)
            firsts = Counter(parts[0] for parts in words if len(parts) > 1).most_common(1)
            if not firsts or firsts[0][1] <= len(words) / 2 or firsts[0][0] in sum(SIDES.values(), ()):
                break
            words = [parts[1:] if parts[:1] == [firsts[0][0]] else parts for parts in words]

    def find(self, words: Sequence[str], side: str | None = None) -> int:
        """The index of the first of `words` that is present on that side, or -1."""
        marks = SIDES[side] if side else ("",)
        spellings = (name for word in words for mark in marks for name in (mark + word, word + mark))
        return next((self._index[name] for name in spellings if name in self._index), -1)

    def joints(self) -> tuple[int, ...]:
        """The index of each of JOINT_NAMES, or -1."""
        found = [self.find(HEADS)]
        for by_joint, by_bone in (ARMS, LEGS):
            is_rig = self._has(by_bone[1]) and not self._has(by_joint[1])
            found += [self.find(words, side) for words in (by_bone if is_rig else by_joint) for side in SIDES]
        return tuple(found)

    def _has(self, words: Sequence[str]) -> bool:
        return any(self.find(words, side) >= 0 for side in SIDES)
