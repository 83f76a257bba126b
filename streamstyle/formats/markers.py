"""Joint centres from skin markers, under the names of the common marker sets.

These are Plug-in Gait, Helen Hayes, CAST and IOR, OpenSim's, Qualisys's and OptiTrack's.
"""

import numpy as np

from streamstyle.formats.body import metres_per_unit, typical
from streamstyle.pose.joints import HEAD, HIP, JOINT_NAMES, KNEE, Floats
from streamstyle.pose.spellings import SIDES, Names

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


def marker_joints(points: Floats, names: Names) -> dict[int, Floats]:
    """(rows, 3) for each joint that the markers give, by its index in JOINT_NAMES."""
    # Inner markers are often worn only to calibrate.
    recorded = np.asarray(np.isfinite(points[..., 0]).any(axis=0))
    joints = {}
    for part, recipes in RECIPES.items():
        for side in SIDES:
            for recipe in recipes.split():
                found = [names.find([word], side) for word in recipe.split("+")]
                if min(found) >= 0 and recorded[found].all():
                    joints[JOINT_NAMES.index(f"{side}_{part}")] = points[:, found].mean(axis=1)
                    break
    pairs = [[names.find([word], side) for side in SIDES] for word in HEAD_PAIRS]
    if band := [index for pair in pairs if min(pair) >= 0 and recorded[pair].all() for index in pair]:
        joints[HEAD] = points[:, band].mean(axis=1)
    return joints


def marker_hips(points: Floats, names: Names, joints: Floats) -> dict[int, Floats]:
    """Hip centres from the pelvis by Harrington et al. (2007), or else the greater trochanters."""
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
    metre = 1 / metres_per_unit(typical(width) / PELVIS_WIDTH)
    middle = origin - forward * (0.24 * depth + 0.0099 * metre) - above * (0.3 * width + 0.0109 * metre)
    aside = left * (0.33 * width + 0.0073 * metre)
    return {HIP: middle + aside, HIP + 1: middle - aside}


def _direction(vectors: Floats) -> tuple[Floats, Floats]:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / lengths, lengths
