"""The kernel that Python calls: each queued frame's people are led to their tracks.

A source's tracks are a linked list through `next_track`. Only the source's own clock moves them, which is why
results depend neither on how frames are batched nor on other sources.
"""

import math

from streamstyle.compiled import Record, entry, kernel, step
from streamstyle.engine import state as s
from streamstyle.engine.matching import IGNORED, NEW, STRANGE_SECONDS, match_by_key, match_by_place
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
from streamstyle.pose.joints import JOINTS, Floats, Integers
from streamstyle.pose.sampling import TIME_TOLERANCE, take_sample

EXPIRY_SECONDS = 2.0 + TIME_TOLERANCE
MAX_LATENESS = 0.25  # a frame further behind its source's clock means that the clock restarted
MIN_JOINTS = 2
# A newcomer without an id is published after this many frames and STRANGE_SECONDS: trackers see people who are
# not there.
MIN_FRAMES = 3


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
    if frame.width != 1 and are_pixels(values):
        frame.width = frame.height = 1
    people = 0
    for row in range(frame.people):
        own = values[3 * layout[JOINTS] * row :]
        if read_pose(own, layout, frame.width, frame.height, work.poses[people]) >= MIN_JOINTS:
            work.rows[people] = row
            people += 1
    return people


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


@step
def has_room(memory: s.Memory, frame: Record) -> bool:
    """For the most events and new tracks that this frame could bring."""
    work = memory.work[0]
    touched = memory.sources[frame.source].tracks + max(frame.people, 0)
    work.wanted_log = touched * len(memory.lanes) * s.MAX_FRAME_REPETITIONS if len(memory.log) else 0
    work.wanted_events = 3 * touched + work.wanted_log
    return bool(
        work.events + work.wanted_events <= len(memory.events)
        and work.logged + work.wanted_log <= len(memory.log)
        and (work.free >= frame.people or not work.can_grow)
    )


@step
def list_live_tracks(memory: s.Memory, source: Record, expired_before: float) -> int:
    """Close the tracks last seen before that time, and put the rest in `work.slots`."""
    work, live, slot = memory.work[0], 0, source.first_track
    while slot >= 0:
        track = memory.tracks[slot]
        following = track.next_track
        if track.seen_at < expired_before:
            close_track(memory, source, slot)
        else:
            work.slots[live], work.keys[live] = slot, track.key
            live += 1
        slot = following
    return live


@step
def take_frame(memory: s.Memory, frame: Record, values: Floats, keys: Integers, layout: Integers) -> None:
    work, source = memory.work[0], memory.sources[frame.source]
    ended = frame.people == s.END_OF_SOURCE
    opening = source.clock == -math.inf or frame.t < source.clock - MAX_LATENESS
    late = not opening and frame.t < source.clock
    if not late or ended:
        source.clock = -math.inf if ended else frame.t
    live = list_live_tracks(memory, source, math.inf if ended or opening else frame.t - EXPIRY_SECONDS)

    people = read_people(work, frame, values, layout)
    if frame.keyed:
        match_by_key(work, memory.tracks, people, live, frame.t, keys)
        for place in range(live):
            if work.taken[place]:
                close_track(memory, source, work.slots[place])
    else:
        match_by_place(work, memory.tracks, people, live, frame.t)
    for person in range(people):
        place = work.partner[person]
        slot = work.slots[place] if place >= 0 else IGNORED
        if place == NEW and (frame.keyed or not late):
            slot = open_track(memory, frame, person, keys[work.rows[person]] if frame.keyed else s.NO_KEY)
        if slot >= 0:
            step_track(memory, slot, person, frame, opening)


@entry
def advance(memory: s.Memory, frames: Record, values: Floats, keys: Integers, layouts: Integers) -> None:
    """Take frames from `work.frame` on, until they end or Python must empty the events or add slots."""
    work = memory.work[0]
    while work.frame < len(frames):
        frame = frames[work.frame]
        if not has_room(memory, frame):
            return
        people, layout = max(frame.people, 0), layouts[frame.layout]
        end = work.value + people * 3 * layout[JOINTS]
        take_frame(memory, frame, values[work.value : end], keys[work.key :], layout)
        work.frame, work.value, work.key = work.frame + 1, end, work.key + people * frame.keyed
