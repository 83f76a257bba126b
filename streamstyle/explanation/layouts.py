"""What each raw feature of either measure stands for."""

import numpy as np

from streamstyle.measures.epipoles import POINTS
from streamstyle.measures.homology import TRIPLET_COUNT, TRIPLETS
from streamstyle.measures.matrices import COLUMNS, TDM_SIZE
from streamstyle.measures.paths import TERMS
from streamstyle.measures.residuals import JOINT_FEATURES, feature_joints
from streamstyle.model.model import Model
from streamstyle.pose.joints import JOINT_NAMES, Floats

TRIPLET_JOINTS = POINTS[TRIPLETS]
AXES = ("lateral", "vertical", "forward")


def split_matrices(raw: Floats) -> tuple[Floats, Floats]:
    """Homology's TDM (triplets, phases) and PDM (the person's phases, the reference's)."""
    return raw[:TDM_SIZE].reshape(TRIPLET_COUNT, COLUMNS), raw[TDM_SIZE:].reshape(COLUMNS, COLUMNS)


def split_residuals(raw: Floats, symmetric: bool) -> tuple[Floats, Floats]:
    """Resection's (joints, TERMS path terms and then amplitudes, 3); and its duration and view terms."""
    joints = len(feature_joints(symmetric))
    return raw[: joints * JOINT_FEATURES].reshape(joints, -1, len(AXES)), raw[joints * JOINT_FEATURES :]


def block_names(symmetric: bool) -> list[str]:
    """A symmetric action's left and right joints share their features."""
    names = [JOINT_NAMES[joint] for joint in feature_joints(symmetric)]
    return [f"{name[5:]}s" if symmetric and name.startswith("left_") else name for name in names]


def matrix_names() -> list[str]:
    triplets = ["+".join(JOINT_NAMES[joint] for joint in triplet) for triplet in TRIPLET_JOINTS]
    tdm = [f"tdm.{triplet}.{phase}" for triplet in triplets for phase in range(COLUMNS)]
    return tdm + [f"pdm.{own}.{other}" for own in range(COLUMNS) for other in range(COLUMNS)]


def feature_names(model: Model) -> list[str]:
    if model.measure == "homology":
        return matrix_names()
    reference = model.reference
    blocks, rest = split_residuals(np.zeros(model.raw_feature_count), reference.symmetric)
    waves = [
        f"{('cos', 'sin')[term % 2]}{term // 2 + 1}" if reference.cyclic else f"cos{term + 1}"
        for term in range(TERMS - 1)
    ]
    rows = ["mean", *waves, *(f"amplitude{row + 1}" for row in range(blocks.shape[1] - TERMS))]
    names = [
        f"{joint}.{row}.{axis}" for joint in block_names(reference.symmetric) for row in rows for axis in AXES
    ]
    return [*names, "log_seconds", *(f"view{term}" for term in range(1, len(rest)))]
