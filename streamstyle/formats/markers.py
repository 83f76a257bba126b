"""Places joint centres from skin markers, under the names of the common marker sets.

These are Plug-in Gait, Helen Hayes (also as Motion Analysis names it), Davis, CAST, IOR, the Human Body Model,
OpenSim's, Qualisys's and OptiTrack's.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from streamstyle.formats.body import median, metres_per_unit
from streamstyle.pose.joints import ANKLE, HEAD, HIP, JOINT_NAMES, KNEE, Floats, Integers
from streamstyle.pose.skeletons import SIDES, NameIndex

# Best first: a computed centre, the midpoint of the markers on either side, or one marker.
RECIPES = {
    "shoulder": "sjc hup shoulderjc v*shoulderjc acromion acromium acr sae saj caj shl shouldertop should ac",
    "elbow": "ejc huo elbowjc v*elbowjc hle+hme lel+mel elb+melb lee+mee lelbow+melbow elbowlat+elbowmed "
    "latelbow+medelbow elbowout+elbowin elbow+elbowmedial elbowlateral+elbowmedial "
    "elbow elb hle lel lee lelbow elbowlat latelbow elbowout elbowlateral",
    "wrist": "wjc rao wristjc v*wristjc wra+wrb rsp+uhe rsp+usp rs+us rad+uln radius+ulna faradius+faulna lw+mw "
    "wristlat+wristmed wristlateral+wristmedial lwrist+mwrist wristout+wristin owr+iwr wrr+wru "
    "wrist wri wra wr rsp wristlat wristlateral wristout",
    "hip": "hjc fep hipjc v*hipjc",
    "knee": "kjc feo kneejc v*kneejc fle+fme kne+knm kne+mkne kne+mkn kne+knem lkn+mkn lfc+mfc lek+mek knee+mknee "
    "knee+kneemedial knee+kneemed knee1+kneem kneelat+kneemed kneelateral+kneemedial latknee+medknee "
    "lateralknee+medialknee kneeout+kneein "
    "knee kne knee1 fle lkn lfc lek kneelat kneelateral latknee lateralknee kneeout femoralepicondyle",
    "ankle": "ajc tio anklejc v*anklejc fal+tam ank+med ank+mank ank+mma ank+ankm lak+mak lmal+mmal lm+mm mall+mallm "
    "ankle+mankle ankle+anklemedial ankle+anklemed anklelat+anklemed anklelateral+anklemedial latankle+medankle "
    "lateralankle+medialankle lateralmalleolus+medialmalleolus ankleout+anklein "
    "ankle ank fal lak mall lmal lm anklelat anklelateral latankle lateralankle lateralmalleolus ankleout",
}
# Names that sets use for different places: CA is a heel or an acromion, and LE an epicondyle of a knee or an
# elbow. They count only at the joint's own distance from the ankle, here in lengths of the leg.
AMBIGUOUS_RECIPES = {
    "shoulder": ("a ca", 1.2, 2.5),
    "elbow": ("le+me le", 0.9, 2),
    "knee": ("le+me le", 0.2, 0.8),
}
HEAD_PAIRS = ("fhd", "bhd", "temple", "fronthead", "backhead", "head", "ah", "ph")
HEAD_FRONT_AND_REAR = ("fronthead", "rearhead")
FRONT_PELVIS = ("asis", "asi", "ias", "fwt", "waistfront", "waist*front")
BACK_PELVIS = ("psis", "psi", "ips", "bwt", "waistback", "waist*back")
SACRUM = ("sacr", "sacrum", "sacral", "vsacral", "vsacrum", "vsacr", "sacrummarker", "waistback")
PELVIS_WIDTH = 0.24  # metres between an adult's front markers
TROCHANTER = ("ftc", "gtr", "gtro", "gt", "troc", "troch", "trochanter", "greatertrochanter")


def is_marker_set(names: NameIndex) -> bool:
    """Says whether the names are those of skin markers, since no tracker has points on the bones of the pelvis."""
    return any(names.find((*FRONT_PELVIS, *BACK_PELVIS, *TROCHANTER, "hjc"), side) >= 0 for side in SIDES)


def place_joints(joints: Floats, index: Integers, points: Floats, labels: Sequence[str]) -> None:
    """Writes the centres that the markers give into `joints`, and one marker of each into `index`."""
    frames_seen = np.isfinite(points[..., 0]).sum(axis=0)
    names = NameIndex([label if seen else "" for label, seen in zip(labels, frames_seen, strict=True)])

    def markers(recipes: str, side: str) -> list[int]:
        for recipe in recipes.split():
            found = [names.find([word], side) for word in recipe.split("+")]
            # Inner markers are often worn only to calibrate.
            if min(found) >= 0 and frames_seen[found].min() >= frames_seen[found].max() / 2:
                return found
        return []

    def place(joint: int, found: list[int]) -> None:
        joints[:, joint], index[joint] = points[:, found].mean(axis=1), found[0]

    for part, side in product(RECIPES, SIDES):
        if found := markers(RECIPES[part], side):
            place(JOINT_NAMES.index(f"{side}_{part}"), found)
    pairs = [[names.find([word], side) for side in SIDES] for word in HEAD_PAIRS]
    pairs.append([names.find([word]) for word in HEAD_FRONT_AND_REAR])
    if index[HEAD] < 0 and (band := [at for pair in pairs if min(pair) >= 0 for at in pair]):
        place(HEAD, band)
    if index[HIP] < 0 and index[HIP + 1] < 0:
        for joint, centre in _hips(points, names, joints).items():
            joints[:, joint], index[joint] = centre, 0
    for (part, (recipes, least, most)), (offset, side) in product(
        AMBIGUOUS_RECIPES.items(), enumerate(SIDES)
    ):
        joint, ankle = JOINT_NAMES.index(f"{side}_{part}"), joints[:, ANKLE + offset]
        leg = median(_direction(joints[:, HIP + offset] - ankle)[1])
        for found in (markers(recipe, side) for recipe in recipes.split()):
            if (
                found
                and index[joint] < 0
                and least < median(_direction(points[:, found[0]] - ankle)[1]) / leg < most
            ):
                place(joint, found)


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
    # The file's axes may be left-handed and its unit anything, but the legs are below.
    if np.nansum(above[:, None] * (joints[:, KNEE:] - origin[:, None])) > 0:
        above = -above
    metre = 1 / metres_per_unit(median(width) / PELVIS_WIDTH)
    middle = origin - forward * (0.24 * depth + 0.0099 * metre) - above * (0.3 * width + 0.0109 * metre)
    aside = left * (0.33 * width + 0.0073 * metre)
    return {HIP: middle + aside, HIP + 1: middle - aside}


def _direction(vectors: Floats) -> tuple[Floats, Floats]:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / lengths, lengths
