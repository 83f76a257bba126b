"""The life of one track: opened, given a pose at a time, closed and wiped."""

import math

from streamstyle.alignment import align_row, start_alignment
from streamstyle.compiled import Record, kernel, step
from streamstyle.engine import state as s
from streamstyle.engine.cycles import cut_cycle, finish_cycle, follow_cycle
from streamstyle.engine.repetitions import ACCEPTED, REJECTED, examine, fill_costs
from streamstyle.engine.spotting import (
    STRIDE_SAMPLES,
    cut_candidate,
    cut_claim,
    follow_end,
    is_outclaimed,
    stake_claim,
)
from streamstyle.engine.verdicts import decide, pool_models
from streamstyle.measures.paths import TERMS
from streamstyle.model.scoring import weigh_repetition
from streamstyle.pose.cleaning import drop_outliers, restore_sides
from streamstyle.pose.following import is_seen, move_body, start_body
from streamstyle.pose.joints import JOINTS, KNEE, Floats
from streamstyle.pose.sampling import load_transition

MAX_FRACTION = 4.0  # coordinates that all stay under this are fractions of the image, not pixels
LEG_MEMORY_FRAMES = 60


@kernel
def start_track(track: Record, lanes: Record, progress: Record, pose: Floats, t: float) -> None:
    """On a record of zeros."""
    start_body(track, pose, t)
    track.origin = t
    track.label = track.lane = track.reported_state = track.matched_until = -1
    for lane in range(len(lanes)):
        start_alignment(progress[lane], lanes[lane].cyclic)


@kernel
def wipe(records: Record) -> None:
    """Nothing about a person outlives their track."""
    words = records.view(s.WORD)
    for index in range(len(words)):
        words[index] = 0


@kernel
def take_pose(track: Record, pose: Floats, t: float, width: float, height: float) -> None:
    """Repair the pose in place and move the body to it."""
    left, top, right, bottom, legs = math.inf, math.inf, -math.inf, -math.inf, 0.0
    for joint in range(JOINTS):
        if is_seen(pose, joint):
            left, right = min(left, pose[joint, 0]), max(right, pose[joint, 0])
            top, bottom = min(top, pose[joint, 1]), max(bottom, pose[joint, 1])
            legs += (joint >= KNEE) / (JOINTS - KNEE)
    track.box[0], track.box[1], track.box[2], track.box[3] = (
        left / width,
        top / height,
        right / width,
        bottom / height,
    )
    track.fractional = max(-left, -top, right, bottom) < MAX_FRACTION and width == 1
    if track.frames:
        restore_sides(track, pose, t - track.seen_at)
        drop_outliers(track, pose, t - track.seen_at)
        move_body(track, pose, t)
    track.frames += 1
    track.legs += (legs - track.legs) / min(track.frames, LEG_MEMORY_FRAMES)


@kernel
def log_repetition(work: Record, row: Floats) -> None:
    """In the order of `state.LOGGED`, then the camera, the lifted residual and the raw features."""
    numbers = (
        work.seconds,
        work.correlation,
        work.gain,
        work.clarity,
        work.misfit,
        work.path_cost,
        work.weight,
    )
    at = 0
    for value in numbers:
        row[at] = value
        at += 1
    row[at], row[at + 1], row[at + 2] = work.first, work.count, work.phases[0]
    at += 3
    for index in range(6):
        row[at + index] = work.camera[index // 3, index % 3]
    for index in range(JOINTS * TERMS * 3):
        row[at + 6 + index] = work.lifted[index // (TERMS * 3), index // 3 % TERMS, index % 3]
    for index in range(len(row) - s.LOG_RAW):
        row[s.LOG_RAW + index] = work.raw[index]


@step
def credit_repetition(memory: s.Memory, slot: int, index: int) -> None:
    work, track, lane = memory.work[0], memory.tracks[slot], memory.lanes[index]
    progress, evidence = memory.progress[slot, index], memory.evidence[slot, lane.model]
    if len(memory.log):
        log_repetition(work, memory.log[work.logged])
        event = memory.events[work.events]
        event[s.KIND], event[s.SLOT], event[s.LANE_NOW] = s.REPEATED, slot, index
        event[s.T], event[s.SEQ], event[s.PHASE] = track.seen_at, work.logged, track.origin
        work.logged, work.events = work.logged + 1, work.events + 1
    evidence.repetitions += 1
    progress.done_until = track.matched_until = work.first + work.count
    track.lane, track.matched_score, track.changed = index, work.correlation, True
    if lane.cyclic and work.convincing:
        track.striding_until = track.matched_until + STRIDE_SAMPLES
    if memory.scorers[lane.model].classes:
        track.confirmed |= work.convincing if lane.cyclic else evidence.repetitions > 1
        weigh_repetition(memory.scorers[lane.model], memory.reductions[lane.model], evidence, work)
        pool_models(track, memory.scorers, memory.evidence[slot], work.classes)
        decide(track, work.classes)


@step
def align_sample(track: Record, lanes: Record, progresses: Record, work: Record) -> None:
    """One DP step on every lane, for the newest sample."""
    sample = track.samples - 1
    for index in range(len(lanes)):
        lane, progress = lanes[index], progresses[index]
        if not lane.same_transition:
            load_transition(track, sample, lane, work)
        fill_costs(lane, work)
        align_row(progress, lane, work, sample)
        if lane.cyclic:
            follow_cycle(progress, sample)
        else:
            follow_end(progress)


@kernel
def take_repetitions(memory: s.Memory, slot: int, closing: bool) -> None:
    """Credit whatever the newest sample has completed; or, when the track closes, whatever is nearly done."""
    work, track, progresses = memory.work[0], memory.tracks[slot], memory.progress[slot]
    # Every lane offers what is new before any claim is settled.
    for settling in (False, True):
        for index in range(len(memory.lanes)):
            lane, progress = memory.lanes[index], progresses[index]
            if lane.cyclic:
                due = not settling and cut_cycle(progress, work, track.samples - 1, closing)
            elif settling:
                due = progress.claim_score > 0 and cut_claim(
                    track, memory.lanes, progresses, index, work, closing
                )
            else:
                due = cut_candidate(track, lane, progress, work, closing)
            if not due:
                continue
            outcome = examine(track, lane, work, lane.cyclic or settling)
            if lane.cyclic:
                if outcome != REJECTED and is_outclaimed(track, memory.lanes, progresses, work):
                    outcome = REJECTED
                finish_cycle(track, progress, work, outcome)
            if outcome == ACCEPTED and (lane.cyclic or settling):
                credit_repetition(memory, slot, index)
            elif outcome == ACCEPTED:
                stake_claim(progress, work)
