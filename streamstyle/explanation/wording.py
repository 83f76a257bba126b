"""What pages and tables say to people about an estimate."""

CAVEAT = "An estimate is a statistical guess at a label in the training data, not a person's identity."

NOBODY_FOLLOWED = "nobody in it is seen for long enough, and with enough joints, to be followed"

# The ends of the bones that features are named for.
BONE_ENDS = {
    "trunk": "pelvis to neck",
    "head": "neck to head",
    "shoulder": "neck to shoulder",
    "upper_arm": "shoulder to elbow",
    "forearm": "elbow to wrist",
    "hip": "pelvis to hip",
    "thigh": "hip to knee",
    "shank": "knee to ankle",
}


def in_words(name: str) -> str:
    return name.replace("_", " ")


def by_its_joints(bone: str) -> str:
    """
    >>> by_its_joints("left_thigh"), by_its_joints("thighs"), by_its_joints("duration")
    ('left hip to knee', 'hip to knee', 'duration')
    """
    side = next((side for side in ("left_", "right_") if bone.startswith(side)), "")
    return in_words(side + BONE_ENDS.get(bone.removeprefix(side).removesuffix("s"), bone.removeprefix(side)))
