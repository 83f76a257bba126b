"""One track inside the frame loop: its record, how a pose moves it, and what is reported of it."""

import math
from collections.abc import Sequence

import numpy as np

from streamstyle.alignment import PHASES, start_alignment
from streamstyle.compiled import Record, field, kernel
from streamstyle.engine.templates import Progress, Spotted, Template
from streamstyle.frames import MAX_FRACTION
from streamstyle.pose.cleaning import Repairs, drop_outliers, restore_sides
from streamstyle.pose.joints import JOINTS, KNEE, Floats
from streamstyle.pose.sampling import SAMPLE_RATE, TIME_TOLERANCE, PoseBuffer, start_buffer
from streamstyle.pose.tracking import Body, is_seen, move_body, start_body

NO_KEY = -1  # a track's key without ids; no Python hash has this value
LEG_MEMORY_FRAMES = 60
WARM_UP_SECONDS = 3.0  # a person who walks has finished a cycle by now
MIN_OFF_PACE = 2  # clear cycles of an impossible length, before the frame rate is blamed
MIN_FRAME_RATE = 4.0
MIN_LEGS = 0.4
STALL_SAMPLES = 8  # without progress, after which a looping action has stopped
HOLD_SAMPLES = 15  # for which an action that does not loop is still reported

# Why a track has no evidence.
OBSTACLES = (
    "too_few_frames",
    "needs_size",
    "legs_not_visible",
    "implausible_cadence",
    "not_walking",
    "no_classifier",
    "distorted_input",
)
TOO_FEW_FRAMES, NEEDS_SIZE, LEGS_NOT_VISIBLE, IMPLAUSIBLE_CADENCE, NOT_MATCHED, NO_CLASSIFIER, DISTORTED = (
    range(7)
)


class Track(Record):
    number: int  # serial, from 1; 0 until the track is published
    key: int  # the hash of its id
    next_track: int  # the slot of its source's next track, or -1
    next_report: float  # seconds from its first frame
    warm: bool  # it has been reported at an age of WARM_UP_SECONDS
    doubted: bool  # its id's latest detections look like someone else
    doubted_since: float
    fractional: bool  # its coordinates are fractions of an image of unknown size
    legs: float  # the share of knees and ankles lately seen
    box: Floats = field("f4", 4)
    spotted: Spotted
    repairs: Repairs
    body: Body
    buffer: PoseBuffer


class Report(Record):
    """A track at one moment. The estimator unpacks its bytes, field by field."""

    track: int
    repetition: int  # the row of the repetition that this frame completed last, or -1
    template: int  # of the action under way, or -1
    obstacle: int
    t: float
    phase: float
    box: Floats = field("f8", 4)
    warming_up: bool
    due: bool  # if not, it is published only if the track's state has changed
    final: bool


@kernel
def start_track(
    track: Track, templates: Sequence[Template], progresses: Sequence[Progress], pose: Floats, t: float
) -> None:
    """Begin a track, in records that are all zeros, at its first pose."""
    start_body(track.body, pose, t)
    start_buffer(track.buffer, t)
    track.spotted.template = track.spotted.until = -1
    for index in range(len(templates)):
        start_alignment(progresses[index].alignment, templates[index].criteria.cyclic)


@kernel
def wipe(records: np.ndarray) -> None:
    """Zero an array of records, so that nothing about a person outlives their track."""
    words = records.view(np.int64)
    for index in range(len(words)):
        words[index] = 0


@kernel
def take_pose(track: Track, pose: Floats, t: float, width: float, height: float) -> None:
    """Repair the pose in place and move the track to it. Fractions of an unknown image cannot be aligned, and
    are then masked."""
    left, top, right, bottom, legs = math.inf, math.inf, -math.inf, -math.inf, 0.0
    for joint in range(JOINTS):
        if is_seen(pose, joint):
            left, right = min(left, pose[joint, 0]), max(right, pose[joint, 0])
            top, bottom = min(top, pose[joint, 1]), max(bottom, pose[joint, 1])
            legs += (joint >= KNEE) / (JOINTS - KNEE)
    box, body = track.box, track.body
    box[0], box[1], box[2], box[3] = left / width, top / height, right / width, bottom / height
    track.fractional = max(-left, -top, right, bottom) < MAX_FRACTION and width == 1
    if body.frames:
        restore_sides(pose, body, t - body.seen_at, track.repairs)
        drop_outliers(pose, body, t - body.seen_at, track.repairs)
        move_body(body, pose, t)
    body.frames += 1
    track.legs += (legs - track.legs) / min(body.frames, LEG_MEMORY_FRAMES)
    for joint in range(JOINTS if track.fractional else 0):
        pose[joint, 0] = pose[joint, 1] = math.nan


@kernel
def take_turn(track: Track, interval: float) -> bool:
    """Whether the track's next regular report is due. If so, schedule the one after."""
    age = track.body.seen_at - track.buffer.origin + TIME_TOLERANCE
    if age < track.next_report:
        return False
    track.next_report = (math.floor(age / interval) + 1) * interval
    return True


@kernel
def obstacle(track: Track, warming_up: bool) -> int:
    """What stands in the way of a classified repetition."""
    age = track.body.seen_at - track.buffer.origin
    if track.fractional:
        return NEEDS_SIZE
    if track.legs < MIN_LEGS:
        return LEGS_NOT_VISIBLE
    if track.spotted.template >= 0:
        return NO_CLASSIFIER
    if track.spotted.is_distorted:
        return DISTORTED
    if track.spotted.off_pace >= MIN_OFF_PACE:
        return IMPLAUSIBLE_CADENCE
    if warming_up or age < WARM_UP_SECONDS / 2 or track.body.frames < MIN_FRAME_RATE * age:
        return TOO_FEW_FRAMES
    return NOT_MATCHED


@kernel
def describe(
    track: Track, templates: Sequence[Template], progresses: Sequence[Progress], final: bool, report: Report
) -> None:
    """Write a report that is due, and brings no repetition."""
    report.track, report.t, report.repetition, report.template = track.number, track.body.seen_at, -1, -1
    report.due, report.final, report.warming_up = True, final, not (track.warm or final)
    report.obstacle = obstacle(track, report.warming_up)
    for edge in range(4):
        report.box[edge] = track.box[edge]
    index, samples = track.spotted.template, track.buffer.samples
    under_way = track.spotted.under_way
    if samples <= under_way.until and under_way.until and not final:
        report.template, report.phase = under_way.template, under_way.phase / (PHASES - 1)
        return
    if index < 0:
        return
    criteria, progress = templates[index].criteria, progresses[index]
    since, stalled = samples - track.spotted.until, samples - progress.cycle.moved_at
    if not criteria.cyclic and since <= HOLD_SAMPLES:
        report.template, report.phase = index, 1
    if criteria.cyclic and since <= 1.5 * criteria.longest * SAMPLE_RATE and stalled <= STALL_SAMPLES:
        report.template, report.phase = index, progress.alignment.best / PHASES
