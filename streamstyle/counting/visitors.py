"""One source's tracks, joined into visitors by where and when they were. Gait takes no part.

A track breaks when a person is hidden or the tracker blinks. So a new track continues one that ended up to
MAX_GAP earlier, if it begins where the old one was heading, at the same size and pace. Someone who leaves the
picture and comes back has turned round, and is a new visitor.

    new --DECIDE_SECONDS old: joined, or not--> open --its final estimate--> ended --MAX_GAP later--> counted

The wait before joining lets the new track show its course, and the engine close the old one.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

from streamstyle.counting.line import Box, Footing, Line
from streamstyle.counting.shares import Votes
from streamstyle.messages import Estimate

MAX_GAP = 4.0  # seconds
MAX_OVERLAP = 0.5  # a tracker may start the new track before it drops the old
DECIDE_SECONDS = 2.6
STEP_SECONDS, COURSE_STEPS = 0.15, 8  # between the boxes kept at each end of a track, and their number
MIN_COURSE_SECONDS = 0.35
MAX_RIVALS = 8
MAX_WAITING = 256  # ended tracks that wait for a successor; bounds the work when a tracker's ids never hold
# How far a successor may be from what is expected, at once and for each second unseen. Lengths are in heights.
PLACE_TOLERANCE, PLACE_DRIFT = 0.4, 0.2
SIZE_TOLERANCE = 0.3
WALKING_PACE, PACE_TOLERANCE = 0.8, 1.0  # heights a second
GAP_COST = 0.15  # for each second unseen: tolerances widen, and a long gap must not win by that
DEPTH = 3.0  # a typical distance from the camera, which turns growth into pace
# Trackers also find furniture, which neither acts, nor travels, nor stands upright.
MIN_SECONDS = 0.5
MIN_TRAVEL = 1.5  # of the box's longer side
UPRIGHT = 1.5  # height over width

Step = tuple[float, Box]


class Course(NamedTuple):
    """A person's place and size at one end of a track, and how fast those change."""

    t: float
    x: float
    y: float
    size: float  # the log of the height
    rates: tuple[float, float, float] | None  # of x, y and size; None if the track is too short to tell

    @classmethod
    def of(cls, steps: Sequence[Step], t: float) -> "Course":
        """Fits lines by medians, since a box is cut short as its person goes behind something."""
        times = [when - t for when, _ in steps]
        series = (
            [(left + right) / 2 for _, (left, _, right, _) in steps],
            [(top + bottom) / 2 for _, (_, top, _, bottom) in steps],
            [math.log(max(bottom - top, right - left, 1e-9)) for _, (left, top, right, bottom) in steps],
        )
        if times[-1] - times[0] < MIN_COURSE_SECONDS:
            x, y, size = map(median, series)
            return cls(t, x, y, size, None)
        half = len(steps) // 2
        pairs = [(i, i + half) for i in range(len(steps) - half) if times[i + half] > times[i]]
        dx, dy, growth = rates = [
            median((values[j] - values[i]) / (times[j] - times[i]) for i, j in pairs) for values in series
        ]
        x, y, size = (
            median(value - rate * when for value, when in zip(values, times, strict=True))
            for values, rate in zip(series, rates, strict=True)
        )
        return cls(t, x, y, size, (dx, dy, growth))

    def velocity(self, height: float) -> tuple[float, float, float]:
        """In heights a second: across, down and toward the camera.

        Boxes shrink and sink at the picture's edge. So the faster someone crosses the view, the less of any
        growth is believed: nobody can approach at a walk as well."""
        dx, dy, growth = self.rates or (0, 0, 0)
        room = WALKING_PACE / (1 + (2 * dx / height / WALKING_PACE) ** 2)
        return dx / height, min(max(dy / height, -room), room), min(max(growth * DEPTH, -room), room)


def _outside(value: float, *bounds: float) -> float:
    return max(min(bounds) - value, value - max(bounds), 0)


def mismatch(end: Course, start: Course) -> float:
    """How badly a track's start fits another's end. Up to 1, it can be the same person.

    While unseen, they may have moved at either track's velocity, or at any between."""
    gap, height = start.t - end.t, math.exp((end.size + start.size) / 2)
    known = [course.velocity(height) for course in (end, start) if course.rates] or [(0, 0, 0)]
    across, down, toward = ([speed * gap for speed in axis] for axis in zip(*known, strict=True))
    place = math.hypot(
        _outside((start.x - end.x) / height, *across), _outside((start.y - end.y) / height, 0, *down)
    )
    size = _outside((start.size - end.size) * DEPTH, 0, *toward) / DEPTH
    return math.hypot(
        place / (PLACE_TOLERANCE + PLACE_DRIFT * abs(gap)),
        size / SIZE_TOLERANCE,
        math.dist(known[0], known[-1]) / PACE_TOLERANCE,
    )


class Visitor:
    """What is held of a person from their first estimate until they are counted."""

    __slots__ = (
        "arrived",
        "end",
        "first_footing",
        "first_steps",
        "footing",
        "heard",
        "is_person",
        "last",
        "last_steps",
        "next_step",
        "start",
        "uprightness",
        "votes",
    )

    def __init__(self, first: Estimate, now: float) -> None:
        self.arrived, self.last, self.heard = first.t, first, now
        self.first_steps: list[Step] = []
        self.last_steps: deque[Step] = deque(maxlen=COURSE_STEPS)
        self.next_step = -math.inf
        self.start: Course | None = None
        self.end: Course | None = None
        self.first_footing: Footing | None = None
        self.footing: Footing | None = None
        self.is_person = False
        self.uprightness = 0  # the steps that were upright, less the rest
        self.votes = Votes()

    def step(self, t: float, box: Box) -> None:
        self.next_step = t + STEP_SECONDS
        self.last_steps.append((t, box))
        if len(self.first_steps) < COURSE_STEPS:
            self.first_steps.append((t, box))
        if not self.is_person:
            (left, top, right, bottom), first = box, self.first_steps[0][1]
            travel = math.hypot(left + right - first[0] - first[2], top + bottom - first[1] - first[3]) / 2
            self.is_person = travel > MIN_TRAVEL * max(bottom - top, right - left)
            self.uprightness += 1 if bottom - top > UPRIGHT * (right - left) else -1

    def mismatch_after(self, earlier: "Visitor") -> float:
        if earlier.arrived >= self.arrived or not -MAX_OVERLAP <= self.arrived - earlier.last.t <= MAX_GAP:
            return math.inf
        start = self.start or Course.of(self.first_steps, self.arrived)
        if len(self.first_steps) == COURSE_STEPS or self.end:
            self.start = start
        return mismatch(earlier.end or Course.of(earlier.last_steps, earlier.last.t), start)


class Visitors:
    """Calls `on_visitor` with the time at which each was last heard of and their votes, and `on_crossing` with
    a time and a direction. Those times are the caller's `now`; joining goes by the stream's own clock."""

    def __init__(
        self,
        line: Line | None,
        on_visitor: Callable[[float, Votes], None],
        on_crossing: Callable[[float, str], None],
    ) -> None:
        self._line, self._on_visitor, self._on_crossing = line, on_visitor, on_crossing
        self._open: dict[str, Visitor] = {}  # by track
        self._new: deque[Visitor] = deque()
        self._ended: list[Visitor] = []
        self._clock, self._due = -math.inf, math.inf
        self.line_fits = True  # its coordinates are of the same kind as the newest track's

    @property
    def earliest(self) -> float:
        """The earliest time at which a visitor may yet be counted."""
        return min((each.heard for each in (*self._open.values(), *self._ended)), default=math.inf)

    def take(self, estimate: Estimate, now: float) -> None:
        """Each line here is paid for every estimate."""
        t, visitor = estimate.t, self._open.get(estimate.track)
        if visitor is None or estimate.seq < visitor.last.seq:
            visitor = self._admit(estimate, now)
        elif not estimate.final:  # which comes seconds after the person was last seen
            visitor.heard = now
        visitor.last = estimate
        if t >= visitor.next_step:
            visitor.step(t, estimate.box)
        if self._line and (footing := self._line.footing(estimate.box)):
            self._cross(visitor.footing, footing, visitor.heard)
            visitor.first_footing, visitor.footing = visitor.first_footing or footing, footing
        if estimate.final:
            self._end(estimate.track)
        if t > self._clock:
            self._clock = t
            if t >= self._due:
                self.advance(t)

    def advance(self, t: float) -> None:
        """Join and count whoever can be, now that every estimate up to this stream time has been taken."""
        while self._new and self._new[0].arrived + DECIDE_SECONDS <= t:
            self._join(self._new.popleft())
        undecided = self._new[0].arrived if self._new else t - MAX_OVERLAP
        self._count(lambda visitor: visitor.last.t + MAX_GAP < undecided)
        self._due = t + 1 if self._new or self._ended else math.inf

    def count_unheard(self, since: float) -> None:
        """If nobody is in view or has been heard of since then, count everyone: the stream's clock has stopped."""
        if self._ended and not self._open and all(visitor.heard < since for visitor in self._ended):
            self.advance(math.inf)

    def end_tracks(self, unheard_since: float = math.inf) -> None:
        """End the tracks whose final estimates will never come."""
        for track in [track for track, visitor in self._open.items() if visitor.heard < unheard_since]:
            self._end(track)

    def _admit(self, estimate: Estimate, now: float) -> Visitor:
        if estimate.track in self._open:  # the name's last holder closed unheard
            self._end(estimate.track)
        if not self._open and estimate.t < self._clock - MAX_OVERLAP:  # the stream began again
            self.advance(math.inf)
            self._clock = -math.inf
        visitor = self._open[estimate.track] = Visitor(estimate, now)
        self._new.append(visitor)
        self.line_fits = not self._line or self._line.fits(estimate.box)
        self._due = min(self._due, estimate.t + DECIDE_SECONDS)
        return visitor

    def _end(self, track: str) -> None:
        visitor = self._open.pop(track)
        last = visitor.last
        visitor.end = Course.of(visitor.last_steps, last.t)
        visitor.is_person |= last.repetitions > 0 or visitor.uprightness > 0
        if last.tally:
            visitor.votes.add(Votes.of(last.tally, last.calibrated), max(last.repetitions, 1))
        self._ended.append(visitor)
        self._due = min(self._due, last.t + MAX_GAP)
        if len(self._ended) > 2 * MAX_WAITING:
            oldest = set(self._ended[:MAX_WAITING])
            self._new = deque(visitor for visitor in self._new if visitor not in oldest)
            self._count(oldest.__contains__)

    def _join(self, visitor: Visitor) -> None:
        if earlier := self._predecessor(visitor):
            self._ended.remove(earlier)
            self._cross(earlier.footing, visitor.first_footing, visitor.heard)
            visitor.footing = visitor.footing or earlier.footing
            visitor.arrived = earlier.arrived
            visitor.is_person |= earlier.is_person
            if earlier.votes.weight:
                visitor.votes.add(earlier.votes, earlier.votes.weight)

    def _predecessor(self, visitor: Visitor) -> Visitor | None:
        """The ended track that this one continues. Other new tracks may claim it too, so the best fits go first."""
        wanted = [earlier for earlier in self._ended if visitor.mismatch_after(earlier) <= 1]
        rivals = [new for new in self._new if any(new.mismatch_after(earlier) <= 1 for earlier in wanted)]
        pairs = [
            (fit + GAP_COST * (later.arrived - earlier.last.t), earlier, later)
            for later in (visitor, *rivals[:MAX_RIVALS])
            for earlier in (wanted if later is visitor else dict.fromkeys((*self._ended, visitor)))
            if (fit := later.mismatch_after(earlier)) <= 1
        ]
        continued, joined = set[Visitor](), set[Visitor]()
        for _, earlier, later in sorted(pairs, key=lambda pair: pair[0]):
            if earlier not in continued and later not in joined:
                if later is visitor:
                    return earlier
                continued.add(earlier)
                joined.add(later)
        return None

    def _cross(self, before: Footing | None, after: Footing | None, now: float) -> None:
        if self._line and before and after and (direction := self._line.crossing(before, after)):
            self._on_crossing(now, direction)

    def _count(self, is_done: Callable[[Visitor], bool]) -> None:
        waiting = []
        for visitor in self._ended:
            if not is_done(visitor):
                waiting.append(visitor)
            elif visitor.is_person and visitor.last.t - visitor.arrived >= MIN_SECONDS:
                self._on_visitor(visitor.heard, visitor.votes)
        self._ended = waiting
