"""The kernel that Python calls: each queued frame's people are led to their tracks.

A source's tracks are a linked list through `next_track`. Only the source's own clock moves them, which is why
results depend neither on how frames are batched nor on other sources.
"""

import math

from streamstyle.compiled import Record, entry, kernel, step
from streamstyle.engine import state as s
from streamstyle.engine.tracks import (
    MAX_FRACTION,
    align_sample,
    start_track,
    take_pose,
    take_repetitions,
    wipe,
)
from streamstyle.engine.verdicts import is_due, write_event
from streamstyle.limits import MAX_SOURCE_TRACKS
from streamstyle.pose.cleaning import read_pose
from streamstyle.pose.following import STRANGER, distance_to, pair_nearest
from streamstyle.pose.joints import JOINTS, Floats, Integers
from streamstyle.pose.sampling import TIME_TOLERANCE, take_sample

EXPIRY_SECONDS = 2.0
MAX_LATENESS = 0.25  # a frame further behind its source's clock means that the clock restarted
MIN_JOINTS = 2
# A newcomer without an id is published after this many frames and STRANGE_SECONDS: trackers see people who are
# not there. Until then it also yields to published tracks, so that a glitch cannot take over a person.
MIN_FRAMES = 3
NEWCOMER_COST = 0.5
STRANGE_SECONDS = 0.3  # an id's detections may be someone else's for this long before the track is split
SUSPECT_DISTANCE = 0.1  # from here on, see whether the tracker has exchanged two people's ids
RIVAL_ADVANTAGE = 0.4
STALENESS_COST = 0.1  # a second unseen; of two likely tracks, the fresher wins
NEW, IGNORED = -1, -2


@step
def close_track(memory: s.Memory, source: Record, slot: int) -> None:
    work, track = memory.work[0], memory.tracks[slot]
    take_repetitions(memory, slot, True)
    if track.state == s.WARMING_UP:
        track.state = s.NO_ACTION
    if track.reports:
        track.reports += 1
        write_event(memory, slot, s.FINAL_REPORT)
    if source.first_track == slot:
        source.first_track = track.next_track
    else:
        before = memory.tracks[source.first_track]
        while before.next_track != slot:
            before = memory.tracks[before.next_track]
        before.next_track = track.next_track
    source.tracks -= 1
    wipe(memory.tracks[slot : slot + 1])
    wipe(memory.progress[slot])
    wipe(memory.evidence[slot])
    memory.free_slots[work.free] = slot
    work.free += 1


@kernel
def open_track(memory: s.Memory, frame: Record, person: int, key: int) -> int:
    work, source = memory.work[0], memory.sources[frame.source]
    if work.free == 0 or source.tracks >= MAX_SOURCE_TRACKS:
        work.refused += 1
        return IGNORED
    work.free -= 1
    slot = int(memory.free_slots[work.free])
    track = memory.tracks[slot]
    start_track(track, memory.lanes, memory.progress[slot], work.poses[person], frame.t)
    track.key, track.next_track, source.first_track = key, source.first_track, slot
    source.tracks += 1
    return slot


@kernel
def are_pixels(values: Floats) -> bool:
    """Whether most of these (x, y, confidence) values are too large to be fractions of the image."""
    balance = 0
    for at in range(0, len(values), 3):
        extent = max(abs(values[at]), abs(values[at + 1]))
        balance += (extent >= MAX_FRACTION) - (0 < extent < MAX_FRACTION)
    return balance > 0


@kernel
def read_people(work: Record, frame: Record, values: Floats, layout: Integers) -> int:
    """Fill `poses` and `rows` with the people of whom anything is seen."""
    if frame.width != 1 and are_pixels(values[work.value : work.value + 3 * layout[JOINTS] * frame.people]):
        frame.width = frame.height = 1
    people = 0
    for row in range(frame.people):
        own = values[work.value + 3 * layout[JOINTS] * row :]
        if read_pose(own, layout, frame.width, frame.height, work.poses[people]) >= MIN_JOINTS:
            work.rows[people] = row
            people += 1
    return people


@kernel
def match_by_place(work: Record, tracks: Record, people: int, live: int, t: float) -> None:
    """Set `partner` to each person's place in `slots`, or NEW. Tracks with ids count: a tracker may skip them."""
    for place in range(live):
        track = tracks[work.slots[place]]
        handicap = STALENESS_COST * abs(t - track.seen_at) + (0 if track.reports else NEWCOMER_COST)
        for person in range(people):
            work.distances[person, place] = distance_to(track, work.poses[person], t) + handicap
    pair_nearest(work.distances, people, live, work.partner, work.taken)


@kernel
def is_someone_else(work: Record, tracks: Record, person: int, place: int, live: int, t: float) -> bool:
    distance = distance_to(tracks[work.slots[place]], work.poses[person], t)
    if SUSPECT_DISTANCE < distance < STRANGER:
        for other in range(live):
            rival = tracks[work.slots[other]]
            if other != place and distance_to(rival, work.poses[person], t) < RIVAL_ADVANTAGE * distance:
                return True
    return distance >= STRANGER


@kernel
def match_by_key(work: Record, tracks: Record, people: int, live: int, t: float, keys: Integers) -> None:
    """The same from ids. A track whose id has plainly passed to someone else is marked in `taken`."""
    for place in range(live):
        work.taken[place] = 0
    for person in range(people):
        place = 0
        while place < live and work.keys[place] != keys[work.rows[person]]:
            place += 1
        work.partner[person] = place if place < live else NEW
        if place == live:
            continue
        track = tracks[work.slots[place]]
        if t <= track.seen_at:
            continue
        if not is_someone_else(work, tracks, person, place, live, t):
            track.strange = False
        elif not track.strange or t - track.strange_since < STRANGE_SECONDS:
            track.strange_since = track.strange_since if track.strange else t
            track.strange, work.partner[person] = True, IGNORED
        else:
            work.partner[person], work.taken[place] = NEW, 1


@step
def step_track(memory: s.Memory, slot: int, person: int, frame: Record, opening: bool) -> None:
    work, track = memory.work[0], memory.tracks[slot]
    pose = work.poses[person]
    previous_t = track.seen_at
    if track.frames and frame.t - previous_t < TIME_TOLERANCE:
        return
    take_pose(track, pose, frame.t, frame.width, frame.height)
    for joint in range(JOINTS if track.fractional else 0):
        pose[joint, 0] = pose[joint, 1] = math.nan
    while take_sample(track, previous_t, pose, frame.t):
        align_sample(track, memory.lanes, memory.progress[slot], work)
        take_repetitions(memory, slot, False)
    for joint in range(JOINTS):
        track.previous[joint, 0], track.previous[joint, 1] = pose[joint, 0], pose[joint, 1]
    if not track.reports:
        young = track.frames < MIN_FRAMES or frame.t - track.origin < STRANGE_SECONDS - TIME_TOLERANCE
        if track.key == s.NO_KEY and young and not opening:
            return
        event = memory.events[work.events]
        work.events += 1
        event[s.KIND], event[s.SLOT], event[s.SEQ] = s.OPENED, slot, frame.source
        event[s.STATE] = s.NO_KEY if track.key == s.NO_KEY else work.key + work.rows[person]
    if is_due(track, work.interval):
        track.reports, track.reported_state = track.reports + 1, track.state
        write_event(memory, slot, s.REPORT)


@entry
def advance(memory: s.Memory, frames: Record, values: Floats, keys: Integers, layouts: Integers) -> None:
    """Take frames from `work.frame` on, until they end or Python must empty the events or add slots."""
    work, tracks = memory.work[0], memory.tracks
    while work.frame < len(frames):
        frame = frames[work.frame]
        source = memory.sources[frame.source]
        touched = source.tracks + max(frame.people, 0)
        repetitions = touched * len(memory.lanes) * s.MAX_FRAME_REPETITIONS if len(memory.log) else 0
        work.wanted_events, work.wanted_log = 3 * touched + repetitions, repetitions
        if work.events + work.wanted_events > len(memory.events) or work.logged + repetitions > len(
            memory.log
        ):
            return
        if work.can_grow and work.free < frame.people:
            return
        work.frame += 1

        opening = source.clock == -math.inf
        over = frame.people == s.END_OF_SOURCE or frame.t < source.clock - MAX_LATENESS
        late = not over and frame.t < source.clock
        source.clock = -math.inf if frame.people == s.END_OF_SOURCE else source.clock if late else frame.t
        live, slot = 0, source.first_track
        while slot >= 0:
            following = tracks[slot].next_track
            if over or frame.t - tracks[slot].seen_at > EXPIRY_SECONDS + TIME_TOLERANCE:
                close_track(memory, source, slot)
            else:
                work.slots[live], work.keys[live] = slot, tracks[slot].key
                live += 1
            slot = following

        people = read_people(work, frame, values, layouts[frame.layout])
        if not frame.keyed:
            match_by_place(work, tracks, people, live, frame.t)
        else:
            match_by_key(work, tracks, people, live, frame.t, keys[work.key :])
            for place in range(live):
                if work.taken[place]:
                    close_track(memory, source, work.slots[place])
        for person in range(people):
            place = work.partner[person]
            slot = work.slots[place] if place >= 0 else IGNORED
            if place == NEW and not (late and not frame.keyed):
                key = keys[work.key + work.rows[person]] if frame.keyed else s.NO_KEY
                slot = open_track(memory, frame, person, key)
            if slot >= 0:
                step_track(memory, slot, person, frame, opening)
        if frame.people > 0:
            work.value += frame.people * 3 * layouts[frame.layout, JOINTS]
            work.key += frame.people * frame.keyed
