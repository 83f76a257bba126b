"""What a track's evidence comes to: its probabilities, its state and the reason, written out as events."""

import math

from streamstyle.alignment import PHASES
from streamstyle.compiled import Record, kernel
from streamstyle.engine import state as s
from streamstyle.pose.joints import Floats
from streamstyle.pose.sampling import SAMPLE_RATE, TIME_TOLERANCE

DECIDE_AT = 0.85
RETRACT_AT = 0.8  # lower, so that a label does not flicker
MAX_UNCONFIRMED = 0.8  # while the repetitions may still be some other motion
REVERSE_AT = 0.92  # to publish one label after another
MIN_TRUST = 0.4  # below it the input is too unlike the training data to decide on
LOW_TRUST = 0.6  # below it that is why the evidence is weak
WARM_UP_SECONDS = 3.0  # a person who walks has finished a cycle by now
MIN_OFF_PACE = 2  # clear cycles of an impossible length, before the frame rate is blamed
MIN_FRAME_RATE = 4.0
MIN_LEGS = 0.4  # the share of knees and ankles lately seen
STALL_SAMPLES = 8  # without progress, after which a looping action has stopped
HOLD_SAMPLES = 15  # for which an action that does not loop is still reported


@kernel
def pool_models(track: Record, scorers: Record, evidence: Record, classes: int) -> None:
    """A mean of the models' answers, weighted by how much each has to say. They all see one body, so
    agreement between them is not independent and adds no confidence."""
    total = trust = 0.0
    for label in range(classes):
        track.probability[0, label] = track.probability[1, label] = 0
    for model in range(len(scorers)):
        own = evidence[model]
        if scorers[model].classes and own.repetitions:
            weight = 1e-9
            for label in range(classes):
                weight += (own.fda[label] - 1 / classes) ** 2
            total, trust = total + weight, trust + weight * own.trust
            for label in range(classes):
                track.probability[0, label] += weight * own.fda[label]
                track.probability[1, label] += weight * own.pca[label]
    highest = 0.0
    for label in range(classes):
        track.probability[0, label] /= total
        track.probability[1, label] /= total
        highest = max(highest, track.probability[0, label])
    if highest > MAX_UNCONFIRMED and not track.confirmed:
        kept = (MAX_UNCONFIRMED - 1 / classes) / (highest - 1 / classes)
        for label in range(classes):
            track.probability[0, label] = kept * track.probability[0, label] + (1 - kept) / classes
    track.trust, track.has_evidence = trust / total, math.isfinite(trust / total)


@kernel
def decide(track: Record, classes: int) -> None:
    leader = 0
    for label in range(classes):
        if track.probability[0, label] > track.probability[0, leader]:
            leader = label
    needed = DECIDE_AT if track.label < 0 or track.label == leader else REVERSE_AT
    if track.state == s.DECIDED and track.label == leader:
        needed = RETRACT_AT
    if track.confirmed and track.trust >= MIN_TRUST and track.probability[0, leader] >= needed:
        track.state, track.label = s.DECIDED, leader
    else:
        track.state = s.UNCERTAIN if track.has_evidence else s.NO_ACTION


@kernel
def reason_for(track: Record) -> int:
    if track.state == s.DECIDED:
        return s.NO_REASON
    if track.state == s.UNCERTAIN:
        if track.trust < LOW_TRUST:
            return s.UNFAMILIAR_INPUT
        return s.WEAK_EVIDENCE if track.confirmed else s.TOO_FEW_REPETITIONS
    age = track.seen_at - track.origin
    if track.fractional:
        return s.NEEDS_SIZE
    if track.legs < MIN_LEGS:
        return s.LEGS_NOT_VISIBLE
    if track.off_pace >= MIN_OFF_PACE and track.lane < 0:
        return s.IMPLAUSIBLE_CADENCE
    if track.lane >= 0:
        return s.NO_CLASSIFIER
    if age < WARM_UP_SECONDS / 2 or track.state == s.WARMING_UP or track.frames < MIN_FRAME_RATE * age:
        return s.TOO_FEW_FRAMES
    return s.NOT_MATCHED


@kernel
def describe(track: Record, lanes: Record, progress: Record, event: Floats) -> None:
    event[s.T], event[s.SEQ], event[s.STATE] = track.seen_at, track.reports - 1, track.state
    event[s.REASON], event[s.LABEL] = reason_for(track), track.label
    event[s.LANE_NOW] = event[s.PHASE] = -1
    if track.lane >= 0:
        lane, along = lanes[track.lane], progress[track.lane]
        since = track.samples - track.matched_until
        if not lane.cyclic:
            if since <= HOLD_SAMPLES:
                event[s.LANE_NOW], event[s.PHASE] = track.lane, 1
        elif since <= 1.5 * lane.longest * SAMPLE_RATE and track.samples - along.moved_at <= STALL_SAMPLES:
            event[s.LANE_NOW], event[s.PHASE] = track.lane, along.best / PHASES
    for corner in range(4):
        event[s.BOX + corner] = track.box[corner]


@kernel
def is_due(track: Record, interval: float) -> bool:
    """Whether the state has changed or the interval has passed."""
    age = track.seen_at - track.origin
    if track.state == s.WARMING_UP and age >= WARM_UP_SECONDS:
        track.state = s.NO_ACTION
    if age + TIME_TOLERANCE < track.next_report:
        return bool(track.state != track.reported_state)
    track.next_report = (math.floor((age + TIME_TOLERANCE) / interval) + 1) * interval
    return True


@kernel
def write_shares(shares: Floats, classes: int, written: Floats) -> None:
    """In float64, and summing to 1 there."""
    total = 0.0
    for label in range(classes):
        total += shares[label]
    for label in range(classes):
        written[label] = shares[label] / total


@kernel
def write_event(memory: s.Memory, slot: int, kind: int) -> None:
    work, track = memory.work[0], memory.tracks[slot]
    event, verdict = memory.events[work.events], memory.verdicts[work.events]
    work.events += 1
    event[s.KIND], event[s.SLOT], event[s.CHANGED] = kind, slot, track.changed
    describe(track, memory.lanes, memory.progress[slot], event)
    if track.changed:
        verdict.has_evidence, track.changed = track.has_evidence, False
        write_shares(track.probability[0], work.classes, verdict.fda)
        write_shares(track.probability[1], work.classes, verdict.pca)
        for model in range(len(memory.scorers)):
            verdict.counts[model] = memory.evidence[slot, model].repetitions
