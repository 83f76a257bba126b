"""What the monitor knows of the service's sources and tracks. It has no sockets, and is told the time.

A source is `live` while its clock advances, whether or not anybody is in view. When the clock stops it is `silent`,
or `shed` if the service has stopped reading it. One that the service closes while live has `ended`, and soon goes.
One that it closes for its silence is a dead camera, and stays in sight.
"""

import math
from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, NamedTuple

from streamstyle.limits import MAX_SOURCES, MAX_TRACKS
from streamstyle.messages import Detail, Estimate, Frame
from streamstyle.transport.status import SourceClocks, Status

from .health import Health

COLOURS = 7  # in the page's palette
HISTORY_POINTS = 128  # one for each repetition; the page shows a minute
UNHEARD_SECONDS = 3.0  # after which a track that the service no longer counts has surely closed
CLOSED_SECONDS = 30.0  # for which a final estimate, or a source that has ended, can still be seen
KEPT_CLOSED = 5000  # tracks, and as many sources
QUIET_SECONDS = 2.5  # two reports of the sources' clocks, and a margin
DEAD_SECONDS = 24 * 3600.0  # for which a source that fell silent stays listed
FRESH_SECONDS = 1.0  # an older frame or detail is not shown

Condition = Literal["live", "silent", "shed", "ended"]


class Point(NamedTuple):
    t: float
    classifiers: dict[str, dict[str, float]]


@dataclass(eq=False)
class Track:
    number: int  # names come back; this does not
    colour: int
    estimate: Estimate
    heard: float
    history: deque[Point] = field(default_factory=lambda: deque(maxlen=HISTORY_POINTS))
    detail: Detail | None = None


@dataclass(eq=False)
class Source:
    advanced: float  # when its clock was last known to move
    reported: float  # when the service last named it as open
    t: float | None = None
    is_shed: bool = False
    tracks: dict[str, Track] = field(default_factory=dict)
    frame: Frame | None = None
    frame_heard: float = -math.inf

    def is_open(self, now: float) -> bool:
        return now - self.reported < QUIET_SECONDS

    def condition(self, now: float) -> Condition:
        if self.reported - self.advanced < QUIET_SECONDS:
            return "live" if self.is_open(now) else "ended"
        return "shed" if self.is_shed and self.is_open(now) else "silent"


class ServiceState:
    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}
        self.closed: deque[Track] = deque(maxlen=KEPT_CLOSED)  # oldest first
        self.track_count = 0
        self.health = Health()
        self._instance: str | None = None
        self._numbers = count()

    def find(self, source: str, track: str) -> Track | None:
        """Among the open tracks."""
        return self.sources[source].tracks.get(track) if source in self.sources else None

    def take_estimate(self, estimate: Estimate, now: float) -> Track | None:
        """Update and return the estimate's track. A final estimate moves it to `closed`."""
        track = self.find(estimate.source, estimate.track)
        if track and estimate.seq < track.estimate.seq:  # the name's last holder closed unheard
            self._remove(track)
            track = None
        track = track or self._open(estimate, now)
        if track is None:
            return None
        track.estimate, track.heard = estimate, now
        answers = estimate.classifiers
        if answers and not (track.history and track.history[-1].classifiers == answers):
            track.history.append(Point(estimate.t, answers))
        if estimate.final:
            self._remove(track)
            track.detail = None
            self.closed.append(track)
        else:
            source = self.sources[estimate.source]
            source.advanced = source.reported = now
        return track

    def take_frame(self, name: str, frame: Frame, now: float) -> None:
        if frame.end:
            if name in self.sources:
                self.sources[name].frame = None
        elif source := self._source(name, now):
            source.frame, source.frame_heard, source.advanced, source.reported = frame, now, now, now

    def take_clocks(self, clocks: SourceClocks, now: float) -> None:
        shed = set(clocks.shed)
        for name, t in clocks.t.items():
            if source := self._source(name, now):
                if t != source.t:
                    source.t, source.advanced = t, now
                source.reported, source.is_shed = now, name in shed

    def take_detail(self, detail: Detail) -> None:
        if track := self.find(detail.source, detail.track):
            track.detail = detail

    def take_status(self, status: Status, now: float) -> None:
        if self._instance not in (None, status.instance):
            self._forget_service()
        self._instance = status.instance
        self.health.take(status, now)
        self._drop_unheard(self.track_count - status.tracks, now)

    def lose_service(self, seconds: float) -> None:
        """Note that the service has been silent for this long. Its tracks outlast a short break."""
        self.health.status = None
        if seconds > CLOSED_SECONDS:
            self._forget_service()

    def expire(self, now: float) -> None:
        """Forget the closed tracks, the frames and the sources that have had their time."""
        while self.closed and now - self.closed[0].heard > CLOSED_SECONDS:
            self.closed.popleft()
        sources = self.sources
        closed = [name for name, own in sources.items() if not (own.tracks or own.is_open(now))]
        for place, name in enumerate(sorted(closed, key=lambda name: -sources[name].reported)):
            kept = CLOSED_SECONDS if sources[name].condition(now) == "ended" else DEAD_SECONDS
            if place >= KEPT_CLOSED or now - sources[name].reported > kept:
                del sources[name]
        for source in sources.values():
            if now - source.frame_heard > FRESH_SECONDS:
                source.frame = None

    def _forget_service(self) -> None:
        self.sources, self.track_count, self.health = {}, 0, Health()

    def _drop_unheard(self, surplus: int, now: float) -> None:
        """Drop tracks that the service no longer counts, since a slow consumer can miss final estimates."""
        if surplus > 0:
            tracks = [track for source in self.sources.values() for track in source.tracks.values()]
            for track in sorted(tracks, key=lambda track: track.heard)[:surplus]:
                if now - track.heard > UNHEARD_SECONDS:
                    self._remove(track)

    def _source(self, name: str, now: float) -> Source | None:
        if name not in self.sources and len(self.sources) < MAX_SOURCES + KEPT_CLOSED:
            self.sources[name] = Source(now, now)
        return self.sources.get(name)

    def _open(self, estimate: Estimate, now: float) -> Track | None:
        source = self._source(estimate.source, now)
        if source is None or self.track_count >= MAX_TRACKS:
            return None
        number, used = next(self._numbers), Counter(track.colour for track in source.tracks.values())
        colour = min(((number + step) % COLOURS for step in range(COLOURS)), key=used.__getitem__)
        source.tracks[estimate.track] = Track(number, colour, estimate, now)
        self.track_count += 1
        return source.tracks[estimate.track]

    def _remove(self, track: Track) -> None:
        source = self.sources[track.estimate.source]
        del source.tracks[track.estimate.track]
        source.frame = None  # it may hold this person
        self.track_count -= 1
