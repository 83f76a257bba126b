"""Which of a source's live tracks each person in a frame belongs to.

A track's evidence must not pass to another person, so in doubt a track is closed and a new one opened. Ids are
only hints: trackers reuse them, and exchange them when people cross.

- From frame to frame, a person must be near where their track expects them, and of its size.
- Where two tracks overlap, their ids have been exchanged if each person fits the other's track clearly better.
  If noise hides that, it shows a moment later, when each track has taken up the other's course.
- After a gap, a track with evidence goes on only with someone who is plainly the same. Their pose must be one
  that the track has lately had. The likeness must be close, unless they were walking across the picture and have
  come out where that would take them, which someone else is unlikely to do.
"""

import math
from collections.abc import Sequence

from streamstyle.compiled import Record, field, inline, kernel
from streamstyle.engine.tracks import Track
from streamstyle.limits import MAX_PEOPLE, MAX_SOURCE_TRACKS
from streamstyle.pose.joints import JOINTS, Floats, Integers
from streamstyle.pose.sampling import HISTORY, PoseBuffer
from streamstyle.pose.tracking import STRANGER, Body, distance_to, pair_nearest, shape_difference

# Distances are in body sizes.
DOUBT_SECONDS = 0.3  # an id's detections may be someone else's for this long before the track is split
SLACK_SECONDS, SLACK_WITH_EVIDENCE = 0.4, 0.12  # for which the gates of an unseen track widen
SUSPECT_DISTANCE = 0.02  # from here on, see whether the tracker has exchanged two people's ids
EXCHANGE_ADVANTAGE = 0.7  # an exchange must cut the distances to this share,
LONE_ADVANTAGE = 0.5  # or this, if only one of the two people is seen
TURNING, DIFFERENT_COURSES = 0.15, 0.4  # differences of velocity, a second
STALENESS_COST = 0.1  # a second unseen; of two likely tracks, the fresher wins
NEWCOMER_COST = 0.5  # a track not yet published yields, so that a glitch cannot take over a person

GAP_SECONDS = 0.45  # long enough for another person to take someone's place
RECENT_SAMPLES = 45  # in which a returning pose is looked for: over two gait cycles
PROBES, APART_SAMPLES = 8, 8  # a track's newest samples are looked for in those at least this much older
TRAVEL = 0.6  # expected during the gap, from which a person counts as crossing the picture
# The most that a returning pose may differ from the nearest recent one: outright, and as a multiple of what
# the track's own poses do.
CLOSE, CLOSE_RATIO = 0.016, 1.5
SIMILAR, SIMILAR_RATIO = 0.05, 2.5
LEAST_USUAL = 0.004  # a still or very regular person's poses hardly differ at all

NEW, IGNORED = -1, -2


class Detections(Record):
    """The people in one frame of whom anything is seen."""

    count: int
    poses: Floats = field("f4", MAX_PEOPLE, JOINTS, 2)
    rows: Integers = field("i8", MAX_PEOPLE)  # each one's place among all the frame's people
    partners: Integers = field("i8", MAX_PEOPLE)  # each one's place among the live tracks, NEW or IGNORED


class LiveTracks(Record):
    """One source's tracks."""

    count: int
    slots: Integers = field("i8", MAX_SOURCE_TRACKS)
    keys: Integers = field("i8", MAX_SOURCE_TRACKS)
    lost: Integers = field("u1", MAX_SOURCE_TRACKS)  # its id has plainly passed to someone else


@inline
def has_evidence(track: Track) -> bool:
    return track.spotted.template >= 0


@kernel
def distance(track: Track, pose: Floats, t: float) -> float:
    return distance_to(track.body, pose, t, SLACK_WITH_EVIDENCE if has_evidence(track) else SLACK_SECONDS)


@inline
def are_near(first: Track, second: Track) -> bool:
    """Whether two tracks' boxes are level with each other, and at most half their height apart."""
    ours, theirs = first.box, second.box
    margin = (ours[3] - ours[1]) / 2
    is_level = ours[1] < theirs[3] and theirs[1] < ours[3]
    return bool(is_level and ours[0] - margin < theirs[2] and theirs[0] < ours[2] + margin)


@inline
def apart(first: Floats, second: Floats) -> float:
    return math.sqrt((first[0] - second[0]) ** 2 + (first[1] - second[1]) ** 2)


@kernel
def have_exchanged_courses(first: Body, second: Body) -> bool:
    """Whether two bodies that were moving differently now each move as the other did."""
    kept = apart(first.drift, first.course) + apart(second.drift, second.course)
    exchanged = apart(first.drift, second.course) + apart(second.drift, first.course)
    were_different = apart(first.course, second.course) > DIFFERENT_COURSES * first.size
    return were_different and exchanged < EXCHANGE_ADVANTAGE * kept


@kernel
def nearest_difference(buffer: PoseBuffer, pose: Floats, before: int) -> float:
    """The least difference in shape between a pose and the recent samples before this one."""
    least = math.inf
    for sample in range(max(before - RECENT_SAMPLES, 0), before):
        least = min(least, shape_difference(pose, buffer.history[sample % HISTORY]))
    return least


@kernel
def is_plainly_the_same(track: Track, pose: Floats, t: float) -> bool:
    """Whether a pose that comes after a gap, near where the track expects it, is like the track's own."""
    body, buffer = track.body, track.buffer
    total = count = 0.0
    for sample in range(max(buffer.samples - PROBES, 0), buffer.samples):
        own = nearest_difference(buffer, buffer.history[sample % HISTORY], sample - APART_SAMPLES)
        if own < math.inf:
            total, count = total + own, count + 1
    usual = max(total / max(count, 1.0) / body.size, LEAST_USUAL)
    difference = nearest_difference(buffer, pose, buffer.samples) / body.size
    if math.hypot(body.drift[0], body.drift[1]) * (t - body.seen_at) > TRAVEL * body.size:
        return difference < min(SIMILAR, SIMILAR_RATIO * usual)
    return difference < min(CLOSE, CLOSE_RATIO * usual)


@kernel
def split_doubtful(people: Detections, live: LiveTracks, tracks: Sequence[Track], t: float) -> None:
    """Mark as `lost` the tracks that may have passed to someone else, and give their people new ones."""
    for person in range(people.count):
        place = people.partners[person]
        if place < 0:
            continue
        track = tracks[live.slots[place]]
        body = track.body
        # A track gets one try after a gap. With one at each frame, it would in the end take anyone.
        if t - body.seen_at > GAP_SECONDS and has_evidence(track):
            live.lost[place] |= not is_plainly_the_same(track, people.poses[person], t)
        for other in range(live.count if apart(body.drift, body.course) > TURNING * body.size else 0):
            rival = tracks[live.slots[other]]
            if other != place and are_near(track, rival) and have_exchanged_courses(body, rival.body):
                live.lost[place] = live.lost[other] = True
    for person in range(people.count):
        if people.partners[person] >= 0 and live.lost[people.partners[person]]:
            people.partners[person] = NEW


@kernel
def match_by_place(
    people: Detections, live: LiveTracks, tracks: Sequence[Track], t: float, costs: Floats
) -> None:
    """Pair people with the nearest tracks, using `costs` as scratch space. Tracks with ids take part, since a
    tracker may leave ids out of some frames."""
    for place in range(live.count):
        track = tracks[live.slots[place]]
        handicap = STALENESS_COST * abs(t - track.body.seen_at) + (0 if track.number else NEWCOMER_COST)
        for person in range(people.count):
            costs[person, place] = distance(track, people.poses[person], t) + handicap
    pair_nearest(costs, people.count, live.count, people.partners)


@kernel
def is_someone_else(
    person: int, people: Detections, live: LiveTracks, tracks: Sequence[Track], t: float
) -> bool:
    """Whether a person is too far from the track of their id, or fits another track clearly better."""
    place, pose = people.partners[person], people.poses[person]
    track = tracks[live.slots[place]]
    own = distance(track, pose, t)
    for other in range(live.count if SUSPECT_DISTANCE < own < STRANGER else 0):
        rival = tracks[live.slots[other]]
        is_stale = t - min(track.body.seen_at, rival.body.seen_at) > SLACK_SECONDS  # so the boxes say little
        if other == place or not (is_stale or are_near(track, rival)):
            continue
        kept, exchanged, advantage = own, distance(rival, pose, t), LONE_ADVANTAGE
        for partner in range(people.count if exchanged < STRANGER else 0):
            if people.partners[partner] == other:
                kept += distance(rival, people.poses[partner], t)
                exchanged += distance(track, people.poses[partner], t)
                advantage = EXCHANGE_ADVANTAGE
        # A doubted track stands still, so every fit gets worse. Its doubt lasts while the exchange fits better.
        if exchanged < min((1.0 if track.doubted else advantage) * kept, STRANGER):
            return True
    return own >= STRANGER


@kernel
def match_by_key(
    people: Detections, live: LiveTracks, tracks: Sequence[Track], t: float, keys: Integers
) -> None:
    """Pair people with the tracks of their ids, and mark the tracks that are `lost`."""
    for person in range(people.count):
        place = 0
        while place < live.count and live.keys[place] != keys[people.rows[person]]:
            place += 1
        people.partners[person] = place if place < live.count else NEW
    for person in range(people.count):
        place = people.partners[person]
        if place == NEW or t <= tracks[live.slots[place]].body.seen_at:
            continue
        track = tracks[live.slots[place]]
        is_doubted = is_someone_else(person, people, live, tracks, t)
        track.doubted_since = track.doubted_since if track.doubted else t
        track.doubted = is_doubted
    for person in range(people.count):
        place = people.partners[person]
        if place != NEW and tracks[live.slots[place]].doubted:
            live.lost[place] = t - tracks[live.slots[place]].doubted_since >= DOUBT_SECONDS
            people.partners[person] = NEW if live.lost[place] else IGNORED
