"""Where each tracker's skeleton keeps the joints that we use."""

from streamstyle.errors import InputError
from streamstyle.pose.joints import JOINT_NAMES

SKELETONS = {"coco17": (17, (0, *range(5, 17)))}


def locate_joints(skeleton: str | tuple[str, ...]) -> tuple[int, tuple[int, ...]]:
    """The skeleton's number of joints, and the index in it of each of JOINT_NAMES (-1 if absent)."""
    if isinstance(skeleton, str):
        if skeleton not in SKELETONS:
            raise InputError(f"unknown skeleton {skeleton!r}", "skeleton")
        return SKELETONS[skeleton]
    return len(skeleton), tuple(skeleton.index(name) if name in skeleton else -1 for name in JOINT_NAMES)
