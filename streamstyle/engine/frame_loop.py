"""The compiled frame loop: buffered frames in; openings, repetitions and reports out.

For each frame it closes the source's expired tracks, matches the people to the rest, repairs each pose, adds the
samples that are due, and takes a DP step for each. A source's tracks are a linked list through `next_track`.
Only the source's own clock moves them, so results depend neither on how frames are batched nor on other sources.
"""

import math
from collections.abc import Sequence

from streamstyle.compiled import Record, entry, kernel, local, step
from streamstyle.engine.frame_buffer import END_OF_SOURCE, Buffered, Header
from streamstyle.engine.matching import (
    DOUBT_SECONDS,
    IGNORED,
    NEW,
    Detections,
    LiveTracks,
    match_by_key,
    match_by_place,
    split_doubtful,
)
from streamstyle.engine.memory import SPARE_REPETITIONS, Outputs, Pool, Source
from streamstyle.engine.spotting import spot_repetitions
from streamstyle.engine.templates import Progress, Template, align_sample
from streamstyle.engine.tracks import (
    NO_KEY,
    WARM_UP_SECONDS,
    Report,
    Track,
    describe,
    start_track,
    take_pose,
    take_turn,
    wipe,
)
from streamstyle.frames import are_pixels
from streamstyle.limits import MAX_SOURCE_TRACKS, MAX_TRACKS
from streamstyle.pose.cleaning import read_pose
from streamstyle.pose.joints import JOINTS, Floats, Integers
from streamstyle.pose.sampling import TIME_TOLERANCE, take_sample

EXPIRY_SECONDS = 2.0 + TIME_TOLERANCE
MAX_LATENESS = 0.25  # a frame further behind its source's clock means that the clock restarted
MIN_JOINTS = 2
# A newcomer without an id is published after this many frames and DOUBT_SECONDS: trackers see people who are
# not there.
MIN_FRAMES = 3

compiled_are_pixels = kernel(are_pixels)


class Cursor(Record):
    """The next frame, and where its values and keys begin."""

    frame: int
    value: int
    key: int


@step
def emit_repetitions(
    track: Track, templates: Sequence[Template], progresses: Sequence[Progress], closing: bool, out: Outputs
) -> None:
    written = out.written[0]
    found = out.repetitions[written.repetitions :]
    for row in range(spot_repetitions(track.buffer, templates, progresses, track.spotted, closing, found)):
        found[row].track, found[row].origin = track.number, track.buffer.origin
        written.repetitions += track.number > 0


@step
def emit_report(
    track: Track, templates: Sequence[Template], progresses: Sequence[Progress], final: bool, out: Outputs
) -> Report:
    written = out.written[0]
    report: Report = out.reports[written.reports]
    written.reports += 1
    describe(track, templates, progresses, final, report)
    if written.repetitions and out.repetitions[written.repetitions - 1].track == track.number:
        report.repetition = written.repetitions - 1
    return report


@kernel
def open_track(pool: Pool, source: Source, key: int) -> int:
    """Take a slot for a source's new track. IGNORED if a limit is reached."""
    usage = pool.usage[0]
    if usage.free == 0 or source.tracks >= MAX_SOURCE_TRACKS:
        usage.refused += 1
        return IGNORED
    usage.free -= 1
    slot = int(pool.free_slots[usage.free])
    pool.tracks[slot].key, pool.tracks[slot].next_track = key, source.first_track
    source.first_track, source.tracks = slot, source.tracks + 1
    return slot


@kernel
def free_track(pool: Pool, source: Source, slot: int) -> None:
    """Take a track off its source's list, and wipe it."""
    usage, after = pool.usage[0], pool.tracks[slot].next_track
    if source.first_track == slot:
        source.first_track = after
    else:
        before = pool.tracks[source.first_track]
        while before.next_track != slot:
            before = pool.tracks[before.next_track]
        before.next_track = after
    wipe(pool.tracks[slot : slot + 1])
    wipe(pool.progress[slot])
    pool.free_slots[usage.free] = slot
    usage.free, source.tracks = usage.free + 1, source.tracks - 1


@step
def close_track(pool: Pool, source: Source, slot: int, templates: Sequence[Template], out: Outputs) -> None:
    if pool.tracks[slot].number:
        emit_repetitions(pool.tracks[slot], templates, pool.progress[slot], True, out)
        emit_report(pool.tracks[slot], templates, pool.progress[slot], True, out)
    wipe(out.repetitions[out.written[0].repetitions :][:1])
    free_track(pool, source, slot)


@step
def list_live_tracks(
    pool: Pool,
    source: Source,
    expired_before: float,
    templates: Sequence[Template],
    out: Outputs,
    live: LiveTracks,
) -> None:
    """Close the source's tracks that were last seen before that time, and list the rest."""
    live.count, slot = 0, source.first_track
    while slot >= 0:
        track = pool.tracks[slot]
        after = track.next_track
        if track.body.seen_at < expired_before:
            close_track(pool, source, slot, templates, out)
        else:
            live.slots[live.count], live.keys[live.count], live.lost[live.count] = slot, track.key, False
            live.count += 1
        slot = after


@kernel
def read_people(frame: Header, values: Floats, layout: Integers, people: Detections) -> None:
    """Pick our joints out of a frame's values, in pixels."""
    if frame.width != 1 and compiled_are_pixels(values):
        frame.width = frame.height = 1
    people.count = 0
    for row in range(frame.people):
        own = values[3 * layout[JOINTS] * row :]
        if read_pose(own, layout, frame.width, frame.height, people.poses[people.count]) >= MIN_JOINTS:
            people.rows[people.count] = row
            people.count += 1


@step
def is_credible(track: Track) -> bool:
    """Whether a track has an id, or has lasted too long to be a tracker's glitch."""
    age = track.body.seen_at - track.buffer.origin
    return track.key != NO_KEY or (track.body.frames >= MIN_FRAMES and age >= DOUBT_SECONDS - TIME_TOLERANCE)


@step
def publish_track(pool: Pool, slot: int, frame: Header, person: int, out: Outputs) -> None:
    usage, written, track = pool.usage[0], out.written[0], pool.tracks[slot]
    track.number = usage.published = usage.published + 1
    opening = out.openings[written.openings]
    opening.track, opening.slot, opening.start = track.number, slot, track.buffer.origin
    opening.source, opening.layout = frame.source, frame.layout
    opening.person = -1 if track.key == NO_KEY else person
    written.openings += 1


@step
def advance_track(
    track: Track,
    templates: Sequence[Template],
    progresses: Sequence[Progress],
    pose: Floats,
    interval: float,
    out: Outputs,
) -> None:
    """Align the samples up to a track's newest pose, and report it if that is due or its state may have changed."""
    t, before = track.body.seen_at, out.written[0].repetitions
    while take_sample(track.buffer, pose, t):
        align_sample(track.buffer, templates, progresses)
        emit_repetitions(track, templates, progresses, False, out)
    if track.number:
        warms = not track.warm and t - track.buffer.origin >= WARM_UP_SECONDS
        track.warm |= warms
        due = take_turn(track, interval)
        if due or warms or out.written[0].repetitions > before:
            emit_report(track, templates, progresses, False, out).due = due


@step
def has_room(pool: Pool, frame: Header, templates: int, out: Outputs) -> bool:
    """Whether the pool and the outputs can take the most that this frame could bring."""
    written, touched = out.written[0], pool.sources[frame.source].tracks + max(frame.people, 0)
    return bool(
        max(written.openings, written.reports) + touched <= len(out.reports)
        and written.repetitions + touched * templates + SPARE_REPETITIONS <= len(out.repetitions)
        and (pool.usage[0].free >= frame.people or len(pool.tracks) == MAX_TRACKS)
    )


@entry
def advance(
    buffered: Buffered,
    cursor: Cursor,
    pool: Pool,
    templates: Sequence[Template],
    interval: float,
    out: Outputs,
) -> int:
    """Take frames from the cursor on, until they end or there is no room. Returns the number of the next."""
    people, live, written = local(Detections), local(LiveTracks), out.written[0]
    written.openings = written.repetitions = written.reports = 0
    while cursor.frame < len(buffered.headers):
        frame = buffered.headers[cursor.frame]
        if not has_room(pool, frame, len(templates), out):
            break
        source, layout, keys = (
            pool.sources[frame.source],
            buffered.layouts[frame.layout],
            buffered.keys[cursor.key :],
        )
        values = buffered.values[cursor.value :][: max(frame.people, 0) * 3 * layout[JOINTS]]

        ended = frame.people == END_OF_SOURCE
        starting = source.clock == -math.inf or frame.t < source.clock - MAX_LATENESS
        late = not starting and frame.t < source.clock
        if not late or ended:
            source.clock = -math.inf if ended else frame.t
        expired_before = math.inf if ended or starting else frame.t - EXPIRY_SECONDS
        list_live_tracks(pool, source, expired_before, templates, out, live)

        read_people(frame, values, layout, people)
        if frame.keyed:
            match_by_key(people, live, pool.tracks, frame.t, keys)
        else:
            match_by_place(people, live, pool.tracks, frame.t, pool.costs)
        split_doubtful(people, live, pool.tracks, frame.t)
        for place in range(live.count):
            if live.lost[place]:
                close_track(pool, source, live.slots[place], templates, out)

        for person in range(people.count):
            place, row, pose = people.partners[person], people.rows[person], people.poses[person]
            slot = live.slots[place] if place >= 0 else IGNORED
            if place == NEW and (frame.keyed or not late):
                slot = open_track(pool, source, keys[row] if frame.keyed else NO_KEY)
            if slot < 0:
                continue
            track = pool.tracks[slot]
            if place == NEW:
                start_track(track, templates, pool.progress[slot], pose, frame.t)
            elif frame.t - track.body.seen_at < TIME_TOLERANCE:
                continue
            take_pose(track, pose, frame.t, frame.width, frame.height)
            if not track.number and (starting or is_credible(track)):
                publish_track(pool, slot, frame, cursor.key + row, out)
            advance_track(track, templates, pool.progress[slot], pose, interval, out)

        cursor.frame, cursor.value = cursor.frame + 1, cursor.value + len(values)
        cursor.key += max(frame.people, 0) * frame.keyed
    return cursor.frame
