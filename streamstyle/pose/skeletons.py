"""Finds our thirteen joints in a tracker's skeleton, given by its name or as a list of joint names.

In joint names, case and punctuation mean nothing, and the side may stand first or last. A prefix that most names
share (`mixamorig:`, `JointType_`) is dropped, as is Apple's ending `_joint`. Animation rigs name bones and not
joints, each bone after the joint that it starts at, and their "shoulder" is the collar bone.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import product

from streamstyle.errors import InputError
from streamstyle.limits import MAX_JOINTS, MAX_NAME_LENGTH

Skeleton = str | tuple[str, ...]  # a name in SKELETONS, or the joints' names in order

_COCO = (0, *range(5, 17))
_KINECT = (3, 4, 8, 5, 9, 6, 10, 12, 16, 13, 17, 14, 18)

# The number of joints, and the index of each of JOINT_NAMES.
SKELETONS = {
    "coco17": (17, _COCO),
    "coco18": (18, (0, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10)),
    "body25": (25, (0, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11)),
    "body25b": (25, _COCO),
    "halpe26": (26, _COCO),
    "halpe136": (136, _COCO),
    "wholebody133": (133, _COCO),
    "h36m17": (17, (10, 11, 14, 12, 15, 13, 16, 4, 1, 5, 2, 6, 3)),
    "mediapipe33": (33, (0, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28)),
    "kinect1": (20, _KINECT),
    "kinect2": (25, _KINECT),
    "azure32": (32, (26, 5, 12, 6, 13, 7, 14, 18, 22, 19, 23, 20, 24)),
    "zed34": (34, (26, 5, 12, 6, 13, 7, 14, 18, 22, 19, 23, 20, 24)),
    "zed38": (38, (5, *range(12, 24))),
}

# Each convention of placing joints, and the skeletons that imply it.
TRACKERS = {
    "coco": ("coco17", "coco18", "body25", "body25b", "halpe26", "halpe136", "wholebody133"),
    "mediapipe": ("mediapipe33",),
    "metrabs": (),
    "kinect1": ("kinect1",),
    "kinect2": ("kinect2",),
    "markers": (),
}
# A list of joints implies the first of these whose names it all has. Azure Kinect's would pass for COCO's.
TELLING_JOINTS = (
    (None, ("leftclavicle",)),
    ("mediapipe", ("lefteyeinner",)),
    ("mediapipe", ("leftfootindex",)),
    ("kinect2", ("spineshoulder",)),
    ("kinect1", ("shouldercenter",)),
    ("coco", ("nose", "leftear", "leftelbow")),
    ("coco", ("nose", "leftbigtoe")),
)

SIDES = {"left": ("left", "l", "lft"), "right": ("right", "r", "rgt")}
HEADS = ("head", "nose")

# A limb's three joints, first as trackers name them and then as rigs do; best spelling first.
ARMS = (
    (("shoulder", "sho", "shldr"), ("elbow", "elb"), ("wrist", "wri", "hand")),
    (
        ("upperarm", "uparm", "uarm", "arm", "humerus", "shldr", "shoulder", "shoulder1"),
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


def locate_joints(skeleton: Skeleton) -> tuple[int, tuple[int, ...]]:
    """Returns the skeleton's number of joints, and the index in it of each of JOINT_NAMES (-1 if absent).

    >>> locate_joints(("Nose", "RShoulder", "shoulder_left"))[1][:4]
    (0, 2, 1, -1)
    """
    if isinstance(skeleton, str):
        known = SKELETONS.get(name_key(skeleton[:MAX_NAME_LENGTH]))
        if known is None:
            message = f"unknown skeleton {skeleton[:40]!r}: list the joints, or use {', '.join(SKELETONS)}"
            raise InputError(message, "skeleton")
        return known
    if len(skeleton) > MAX_JOINTS or any(len(name) > MAX_NAME_LENGTH for name in skeleton):
        message = f"a skeleton has at most {MAX_JOINTS} names of up to {MAX_NAME_LENGTH} characters"
        raise InputError(message, "skeleton")
    found = NameIndex(skeleton).joints()
    if max(found) < 0:
        raise InputError("the skeleton names no joint that is used, such as left_hip or RKnee", "skeleton")
    return len(skeleton), found


def tracker_of(skeleton: Skeleton | None, stated: str | None = None) -> str | None:
    """Returns `stated` if it is one of TRACKERS, or else the tracker that the skeleton implies, or else `stated`.

    >>> tracker_of("BODY_25"), tracker_of("coco17", "MeTRAbs"), tracker_of("h36m17", "mine"), tracker_of("h36m17")
    ('coco', 'metrabs', 'mine', None)
    """
    stated = (stated or "")[:MAX_NAME_LENGTH].strip()
    if name_key(stated) in TRACKERS:
        return name_key(stated)
    if isinstance(skeleton, str):
        implied = (tracker for tracker, own in TRACKERS.items() if name_key(skeleton) in own)
        return next(implied, stated or None)
    names = NameIndex(skeleton or ())
    telling = (tracker for tracker, joints in TELLING_JOINTS if all(map(names.has, joints)))
    return next(telling, None) or stated or None


def name_key(name: str) -> str:
    """Drops case and punctuation: `Left Shoulder` becomes `leftshoulder`."""
    return re.sub(r"[\W_]", "", name.lower())


class NameIndex:
    """A skeleton's or marker set's names, to be looked up by side and word."""

    def __init__(self, names: Sequence[str]) -> None:
        words = [
            re.findall(r"[^\W_]+", name.rpartition(":")[2].lower().removesuffix("_joint")) for name in names
        ]
        self._index: dict[str, int] = {}
        for _ in range(4):  # as deep as NUI_SKELETON_POSITION_HEAD
            for index, parts in enumerate(words):
                self._index.setdefault("".join(parts).lstrip("0123456789"), index)
            firsts = Counter(parts[0] for parts in words if len(parts) > 1).most_common(1)
            if (
                not firsts
                or firsts[0][1] <= sum(map(bool, words)) / 2
                or firsts[0][0] in sum(SIDES.values(), ())
            ):
                break
            words = [parts[1:] if parts[:1] == [firsts[0][0]] else parts for parts in words]

    def find(self, words: Sequence[str], side: str | None = None) -> int:
        """Returns the index of the first of `words` that is present on that side, or -1.

        The side's mark stands before or after a word, or in place of its `*`, as in `waist*front`.
        """
        marks = SIDES[side] if side else ("",)
        for word, mark in product(words, marks):
            for name in (word.replace("*", mark),) if "*" in word else (mark + word, word + mark):
                if name in self._index:
                    return self._index[name]
        return -1

    def joints(self, rigs: bool = True) -> tuple[int, ...]:
        """Returns the index of each of JOINT_NAMES, or -1. With `rigs`, the names of bones count too."""
        found = [self.find(HEADS)]
        for by_joint, by_bone in (ARMS, LEGS):
            is_rig = rigs and self._on_either_side(by_bone[1]) and not self._on_either_side(by_joint[1])
            found += [self.find(words, side) for words in (by_bone if is_rig else by_joint) for side in SIDES]
        return tuple(found)

    def has(self, name: str) -> bool:
        """Says whether a name such as `nose` or `leftear` is present, in any spelling."""
        return self.find([name.removeprefix("left")], "left" if name.startswith("left") else None) >= 0

    def _on_either_side(self, words: Sequence[str]) -> bool:
        return any(self.find(words, side) >= 0 for side in SIDES)
