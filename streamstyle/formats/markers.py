"""Joint centres from skin markers, under the names of the common marker sets.

These are Plug-in Gait, Helen Hayes, CAST and IOR, OpenSim's, Qualisys's and OptiTrack's.
"""

import numpy as np

from streamstyle.formats.body import median, metres_per_unit
from streamstyle.pose.joints import HEAD, HIP, JOINT_NAMES, KNEE, Floats, Integers
from streamstyle.pose.skeletons import SIDES, NameIndex

# Best first: a computed centre, the midpoint of the markers on either side, or one marker.
RECIPES = {
    "shoulder": "sjc hup acromion acromium acr sae saj shl shouldertop ac ca",
    "elbow": "ejc huo hle+hme lel+mel elb+melb lelbow+melbow elbowlat+elbowmed latelbow+medelbow "
    "elbowout+elbowin elbow elb hle lel lelbow elbowlat latelbow elbowout",
    "wrist": "wjc rao wra+wrb rsp+uhe rsp+usp rs+us rad+uln faradius+faulna wristlat+wristmed "
    "lwrist+mwrist wristout+wristin owr+iwr wrr+wru wrist wri wra wr rsp wristlat wristout",
    "hip": "hjc fep",
    "knee": "kjc feo fle+fme kne+knm kne+mkne kne+knem lkn+mkn lfc+mfc le+me knee+mknee knee+kneemedial "
    "kneelat+kneemed latknee+medknee kneeout+kneein knee kne fle lkn lfc kneelat latknee kneeout",
    "ankle": "ajc tio fal+tam ank+med ank+mank ank+ankm lak+mak lmal+mmal lm+mm ankle+mankle "
    "ankle+anklemedial anklelat+anklemed latankle+medankle ankleout+anklein "
    "ankle ank fal lak lmal anklelat latankle ankleout",
}
HEAD_PAIRS = ("fhd", "bhd", "temple", "fronthead", "backhead", "head", "ah", "ph")
FRONT_PELVIS = ("asis", "asi", "ias", "fwt", "waistfront")
BACK_PELVIS = ("psis", "psi", "ips", "bwt", "waistback")
SACRUM = ("sacr", "sacrum", "sacral", "vsacral")
PELVIS_WIDTH = 0.24  # metres between an adult's front markers
TROCHANTER = ("ftc", "gtr", "gt", "troc", "trochanter")


def has_pelvis_markers(names: NameIndex) -> bool:
    """Says whether these are skin markers, since no tracker has points on the pelvis's bones."""
    return any(names.find(FRONT_PELVIS + BACK_PELVIS + TROCHANTER, side) >= 0 for side in SIDES)


def place_joints(joints: Floats, index: Integers, points: Floats, names: NameIndex) -> None:
    """Writes the centres that the markers give into `joints`, and one marker of each into `index`."""
    # Inner markers are often worn only to calibrate.
    recorded = np.asarray(np.isfinite(points[..., 0]).any(axis=0))
    for part, recipes in RECIPES.items():
        for side in SIDES:
            for recipe in recipes.split():
                found = [names.find([word], side) for word in recipe.split("+")]
                if min(found) >= 0 and recorded[found].all():
                    joint = JOINT_NAMES.index(f"{side}_{part}")
                    joints[:, joint], index[joint] = points[:, found].mean(axis=1), found[0]
                    break
    pairs = [[names.find([word], side) for side in SIDES] for word in HEAD_PAIRS]
    band = [at for pair in pairs if min(pair) >= 0 and recorded[pair].all() for at in pair]
    if band and index[HEAD] < 0:
        joints[:, HEAD], index[HEAD] = points[:, band].mean(axis=1), band[0]
    if index[HIP] < 0 and index[HIP + 1] < 0:
        for joint, centre in _hips(points, names, joints).items():
            joints[:, joint], index[joint] = centre, 0


def _hips(points: Floats, names: NameIndex, joints: Floats) -> dict[int, Floats]:
    """Places the hips from the pelvis by Harrington et al. (2007), or else at the greater trochanters."""
    front = [names.find(FRONT_PELVIS, side) for side in SIDES]
    back = [names.find(BACK_PELVIS, side) for side in SIDES]
    back = back if min(back) >= 0 else [names.find(SACRUM)]
    if min(front + back) < 0:
        sides = [names.find(TROCHANTER, side) for side in SIDES]
        return {HIP + offset: points[:, index] for offset, index in enumerate(sides) if index >= 0}
    origin = points[:, front].mean(axis=1)
    left, width = _direction(points[:, front[0]] - points[:, front[1]])
    forward, depth = _direction(origin - points[:, back].mean(axis=1))
    above, _ = _direction(np.cross(forward, left))
    forward = np.cross(left, above)
    # The file's axes may be left-handed and its unit anything, but the knees are below.
    if np.nansum(above[:, None] * (joints[:, KNEE : KNEE + 2] - origin[:, None])) > 0:
        above = -above
    metre = 1 / metres_per_unit(median(width) / PELVIS_WIDTH)
    middle = origin - forward * (0.24 * depth + 0.0099 * metre) - above * (0.3 * width + 0.0109 * metre)
    aside = left * (0.33 * width + 0.0073 * metre)
    return {HIP: middle + aside, HIP + 1: middle - aside}


def _direction(vectors: Floats) -> tuple[Floats, Floats]:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / lengths, lengths
