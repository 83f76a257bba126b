"""Which of a source's live tracks each person in a frame belongs to."""

from collections.abc import Sequence

from streamstyle.compiled import Record, field, kernel
from streamstyle.engine.tracks import Track
from streamstyle.limits import MAX_PEOPLE, MAX_SOURCE_TRACKS
from streamstyle.pose.joints import JOINTS, Floats, Integers
from streamstyle.pose.tracking import STRANGER, distance_to, pair_nearest

DOUBT_SECONDS = 0.3  # an id's detections may be someone else's for this long before the track is split
SUSPECT_DISTANCE = 0.1  # from here on, see whether the tracker has exchanged two people's ids
RIVAL_ADVANTAGE = 0.4
STALENESS_COST = 0.1  # a second unseen; of two likely tracks, the fresher wins
NEWCOMER_COST = 0.5  # a track not yet published yields, so that a glitch cannot take over a person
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
            costs[person, place] = distance_to(track.body, people.poses[person], t) + handicap
    pair_nearest(costs, people.count, live.count, people.partners)


@kernel
def is_someone_else(pose: Floats, place: int, live: LiveTracks, tracks: Sequence[Track], t: float) -> bool:
    """Whether a pose is too far from the track at this place, or fits another track far better."""
    distance = distance_to(tracks[live.slots[place]].body, pose, t)
    if SUSPECT_DISTANCE < distance < STRANGER:
        for other in range(live.count):
            if (
                other != place
                and distance_to(tracks[live.slots[other]].body, pose, t) < RIVAL_ADVANTAGE * distance
            ):
                return True
    return distance >= STRANGER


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
        if place == live.count:
            continue
        track = tracks[live.slots[place]]
        if t <= track.body.seen_at:
            continue
        if not is_someone_else(people.poses[person], place, live, tracks, t):
            track.doubted = False
        elif not track.doubted or t - track.doubted_since < DOUBT_SECONDS:
            track.doubted_since = track.doubted_since if track.doubted else t
            track.doubted, people.partners[person] = True, IGNORED
        else:
            people.partners[person], live.lost[place] = NEW, True
