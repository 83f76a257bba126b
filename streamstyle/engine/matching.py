"""Which of a source's live tracks, listed in `work.slots`, each person in a frame belongs to."""

from streamstyle.compiled import Record, kernel
from streamstyle.pose.following import STRANGER, distance_to, pair_nearest
from streamstyle.pose.joints import Integers

STRANGE_SECONDS = 0.3  # an id's detections may be someone else's for this long before the track is split
SUSPECT_DISTANCE = 0.1  # from here on, see whether the tracker has exchanged two people's ids
RIVAL_ADVANTAGE = 0.4
STALENESS_COST = 0.1  # a second unseen; of two likely tracks, the fresher wins
NEWCOMER_COST = 0.5  # a track not yet published yields, so that a glitch cannot take over a person
NEW, IGNORED = -1, -2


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
