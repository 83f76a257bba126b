"""Where each tracker's skeleton keeps the joints that we use."""

from streamstyle.errors import InputError
from streamstyle.limits import MAX_JOINTS, MAX_NAME_LENGTH
from streamstyle.pose.spellings import Names, plain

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
}


def locate_joints(skeleton: str | tuple[str, ...]) -> tuple[int, tuple[int, ...]]:
    """The skeleton's number of joints, and the index in it of each of JOINT_NAMES (-1 if absent).

    >>> locate_joints(("Nose", "RShoulder", "shoulder_left"))[1][:4]
    (0, 2, 1, -1)
    """
    if isinstance(skeleton, str):
        known = SKELETONS.get(plain(skeleton[:MAX_NAME_LENGTH]))
        if known is None:
            message = f"unknown skeleton {skeleton[:40]!r}: list the joints, or use {', '.join(SKELETONS)}"
            raise InputError(message, "skeleton")
        return known
    if len(skeleton) > MAX_JOINTS or any(len(name) > MAX_NAME_LENGTH for name in skeleton):
        message = f"a skeleton has at most {MAX_JOINTS} names of up to {MAX_NAME_LENGTH} characters"
        raise InputError(message, "skeleton")
    found = Names(skeleton).joints()
    if max(found) < 0:
        raise InputError("the skeleton names no joint that is used, such as left_hip or RKnee", "skeleton")
    return len(skeleton), found
