"""Turns a file's keypoints into a Clip: our thirteen joints, in pixels or metres, in the order of time."""

from dataclasses import replace

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats import body
from streamstyle.formats.joint_selection import HUMAN_ERROR, has_markers, pick_joints
from streamstyle.formats.keypoints import Keypoints, MissingOption
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.subjects import merge_repeats, split_subjects
from streamstyle.formats.text import printable
from streamstyle.formats.timing import row_times, time_order
from streamstyle.limits import MAX_JOINTS, MAX_NAME_LENGTH, MAX_PEOPLE
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import HIP, JOINTS, Floats, Integers
from streamstyle.pose.skeletons import SKELETONS

MAX_COORDINATE = 1e7  # ten kilometres in millimetres; beyond it are the markers of missing data
MAX_FRACTION = 3.0  # joints just outside the image pass 1; nobody is three pixels tall
PIXELS_PER_METRE = 300.0  # for flat drawings in metres; any scale gives the same estimate
NOBODY = "nobody is seen in it"


def to_clip(keypoints: Keypoints, options: ReadOptions) -> Clip:
    """Raises one InputError that names every flag that the file needs."""
    if not keypoints.points.size:
        raise InputError(NOBODY)
    if keypoints.points.shape[1] > MAX_JOINTS:
        raise InputError(f"it has {keypoints.points.shape[1]} joints, over the limit of {MAX_JOINTS}")
    if keypoints.confidence_may_be_z:
        keypoints = _with_any_z(keypoints, options)
    _mark_missing(keypoints)
    is_unknown_3d = keypoints.space == "unknown" and keypoints.points.shape[2] == 3
    if is_unknown_3d and isinstance(keypoints.skeleton, tuple) and has_markers(keypoints.skeleton):
        keypoints.space = "markers"
    merge_repeats(keypoints)
    if keypoints.space == "markers":
        keypoints = split_subjects(keypoints)
    missing = []
    try:
        times = row_times(keypoints, options.fps)
    except MissingOption as problem:
        missing.append(str(problem))
    try:
        joints, confidence, tracker = pick_joints(keypoints, options)
        seen = np.flatnonzero(np.isfinite(joints[..., 0]) @ np.ones(JOINTS, np.float32))
        if not len(seen):
            raise InputError(NOBODY)
        joints = _convert_units(joints, joints[body.sample(seen)], keypoints, options)
    except MissingOption as problem:
        missing.append(str(problem))
    if missing:
        raise InputError("; and ".join(missing))
    timed = seen[np.isfinite(times[seen])]
    if untimed := len(seen) - len(timed):
        keypoints.notes.append(f"rows left out for lack of a time or a frame number: {untimed}")
    rows, times = time_order(keypoints, times, timed)
    scores = None if confidence is None else confidence[rows].astype(np.float32, copy=False)
    clip = Clip(times, joints[rows].astype(np.float32, copy=False), scores, tracker=tracker)
    if np.diff(clip.frame_bounds()).max() > MAX_PEOPLE:
        raise InputError(f"a frame has more than the limit of {MAX_PEOPLE} people")
    return replace(clip, ids=_usable_ids(keypoints, rows, clip))


def _with_any_z(keypoints: Keypoints, options: ReadOptions) -> Keypoints:
    """Makes the third value a coordinate if it gives a human shape, and the first two are no picture of one."""
    points = np.dstack([keypoints.points, np.asarray(keypoints.confidence)])
    solid = replace(keypoints, points=points, confidence=None)
    some = replace(solid.take(body.sample(np.arange(len(solid.points)))), notes=[])
    _mark_missing(some)
    try:
        joints = pick_joints(some, options)[0]
    except MissingOption:
        return keypoints
    with_z, without = body.proportion_error(joints), body.proportion_error(joints[..., :2])
    is_from_above = without > 1.5 * max(with_z, 0.2) and abs(body.upward(joints)[2]) > 0.9
    # In fractions of an image, a whole body is under 0.6 to the metre.
    is_in_metres = without > with_z and 0.7 < body.body_scale(joints[..., :2]) < 1.5
    is_3d = with_z < HUMAN_ERROR and (
        is_from_above or (is_in_metres and not (keypoints.size or options.size))
    )
    return solid if is_3d else keypoints


def _mark_missing(keypoints: Keypoints) -> None:
    points, confidence = keypoints.points, keypoints.confidence
    # Zero for the origin, at which trackers put what they did not see; others put it at (-1, -1).
    reach = np.abs(points).reshape(-1, points.shape[2]) @ np.ones(points.shape[2], points.dtype)
    missing = ~((reach > 0) & (reach < MAX_COORDINATE)).reshape(points.shape[:2])
    if points.shape[2] == 2 or keypoints.space == "unknown":
        missing |= (points[..., 0] == -1) & (points[..., 1] == -1)
    if confidence is not None and np.any(confidence > 0):
        missing |= confidence <= 0
        keypoints.confidence = np.where(confidence < MAX_COORDINATE, confidence, 1)
    else:
        keypoints.confidence = None  # a column that the tracker never filled
    if missing.any():
        keypoints.points = np.where(missing[..., None], np.nan, points)


def _convert_units(joints: Floats, some: Floats, keypoints: Keypoints, options: ReadOptions) -> Floats:
    if joints.shape[2] == 3 and keypoints.space == "standard":
        up = body.upward(some)
        if _is_flat(some) or up[1] < -0.5:
            raise InputError(
                "its three coordinates are not a body in metres with y up. For pixels, keep x and y in "
                "'joints' and put any score in 'confidence'; for 3D with y down, negate y and z"
            )
        if not abs(up[2]) > 0.9:
            joints *= body.metres_per_unit(body.body_scale(some))
            return joints
        keypoints.notes.append("read with z up, since people would be lying down otherwise")
        keypoints.space = "rig"
    if joints.shape[2] == 3 and not _is_image(some, keypoints):
        order, signs = body.standard_axes(some)
        return np.asarray(joints[..., order] * (signs * body.metres_per_unit(body.body_scale(some))))
    joints, some = joints[..., :2], some[..., :2]
    scale = np.ones(2)
    small = body.median(np.abs(some)) < MAX_FRACTION and not body.body_scale(some) > MAX_FRACTION
    if keypoints.space == "markers":
        scale *= PIXELS_PER_METRE if body.body_scale(some) < MAX_FRACTION else 1
    elif small or keypoints.space == "fractions":
        size = keypoints.size or options.size
        if size is None:
            raise MissingOption(
                "its coordinates are fractions of an image whose size it does not store: "
                "pass --size, such as --size 1920x1080"
            )
        scale *= size
        if _is_y_first(some, scale, keypoints):
            keypoints.notes.append(
                "read as (y, x), MoveNet's order, since people would lie on their side otherwise"
            )
            joints, some = joints[..., ::-1], some[..., ::-1]
    if keypoints.space in ("unknown", "markers") and body.upward(some * scale)[1] > 0.8:
        keypoints.notes.append("read with y up, since people would be upside down otherwise")
        scale[1] *= -1
    return joints * scale


def _is_y_first(fractions: Floats, size: Floats, keypoints: Keypoints) -> bool:
    """Says whether the pairs are (y, x). A camera on its side also lays people down, but in proportion."""
    if keypoints.space != "unknown" or keypoints.points.shape[1] > SKELETONS["coco17"][0]:
        return False
    as_given, exchanged = (body.proportion_error(pairs * size) for pairs in (fractions, fractions[..., ::-1]))
    return bool(body.upward(fractions)[0] < -0.8) and not exchanged > as_given + 1e-6


def _is_flat(joints: Floats) -> bool:
    depths = joints[..., 2]
    spread = body.median(np.fmax.reduce(depths, axis=1) - np.fmin.reduce(depths, axis=1))
    return spread <= 0.015 * body.body_scale(joints[..., :2])


def _is_image(joints: Floats, keypoints: Keypoints) -> bool:
    """Says whether z is only a filler or a tracker's guess at depth beside image coordinates."""
    if _is_flat(joints):
        return True
    scale = body.body_scale(joints[..., :2])
    hips = np.abs(joints[:, HIP : HIP + 2].mean(axis=1))
    if keypoints.space in ("markers", "rig") or body.median(hips[:, :2].max(axis=1)) < 0.05 * scale:
        return False  # MediaPipe's world landmarks and lifters' output are centred on the hips
    # MediaPipe measures the depth of its image landmarks from the hips.
    from_hips = body.median(hips[:, 2]) < 0.02 * scale
    x, y = body.sample(keypoints.points)[..., :2].T
    is_mediapipe = len(x) == SKELETONS["mediapipe33"][0] and body.median(x) > 0 and body.median(y) > 0
    return (from_hips or is_mediapipe) and bool(body.upward(joints)[1] < -0.3)


def _usable_ids(keypoints: Keypoints, rows: Integers, clip: Clip) -> tuple[str, ...] | None:
    """Returns the ids as valid names, or None if they are a constant, a -1 or a row number, and follow nobody."""
    if keypoints.ids is None:
        return None
    ids = [keypoints.ids[row] for row in rows.tolist()]
    distinct = set(ids)
    if distinct & {"", "-1"} or len(distinct) > max(len(ids) / 2, 1):
        return None
    frames = np.cumsum(np.diff(clip.times, prepend=np.nan) != 0)
    if len(set(zip(frames.tolist(), ids, strict=True))) < len(ids):
        return None
    valid = {name: printable(name).replace("/", "_")[-MAX_NAME_LENGTH:] for name in distinct}
    return tuple(map(valid.__getitem__, ids)) if len(set(valid.values())) == len(valid) else None
