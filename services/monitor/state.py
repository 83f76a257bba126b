"""What the monitor knows of the service's open tracks. It has no sockets, and is told the time."""

import math
from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from streamstyle.limits import MAX_SOURCES, MAX_TRACKS
from streamstyle.messages import Detail, Estimate, Frame
from streamstyle.transport.status import Status

COLOURS = 7  # in the page's palette
HISTORY_POINTS = 128  # one for each repetition; the page shows a minute
UNHEARD_SECONDS = 3.0  # after which a track that the service no longer counts has surely closed
EMPTY_SOURCE_SECONDS = 3.0


class Point(NamedTuple):
    t: float
    classifiers: dict[str, dict[str, float]]


@dataclass(eq=False)
class Track:
    number: int  # names come back; this does not
    colour: int
    since: float
    estimate: Estimate
    heard: float
    history: deque[Point] = field(default_factory=lambda: deque(maxlen=HISTORY_POINTS))
    detail: Detail | None = None


@dataclass(eq=False)
class Source:
    tracks: dict[str, Track] = field(default_factory=dict)
    frame: Frame | None = None
    heard: float = -math.inf  # its newest frame


class ServiceState:
    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}
        self.track_count = 0
        self.status: Status | None = None
        self.frame_rate: float | None = None
        self._counted: Status | None = None  # where the next frame rate is measured from
        self._numbers = count()

    def clear(self) -> None:
        self.sources.clear()
        self.track_count = 0
        self.status = self._counted = self.frame_rate = None

    def find(self, source: str, track: str) -> Track | None:
        return self.sources[source].tracks.get(track) if source in self.sources else None

    def take_estimate(self, estimate: Estimate, now: float) -> Track | None:
        """Update and return the estimate's track. One that has closed is dropped from the state."""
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
        return track

    def take_frame(self, name: str, frame: Frame, now: float) -> None:
        if source := self._source(name):
            source.frame, source.heard = (None, -math.inf) if frame.end else (frame, now)

    def take_detail(self, detail: Detail) -> None:
        if track := self.find(detail.source, detail.track):
            track.detail = detail

    def take_status(self, status: Status, now: float) -> None:
        if self.status and self.status.instance != status.instance:
            self.clear()
        self.status = status
        before = self._counted = self._counted or status
        # The first status of another consumer can come at any moment, too soon to measure a rate over.
        if (seconds := status.uptime - before.uptime) > 0.5:
            self.frame_rate, self._counted = (status.frames.taken - before.frames.taken) / seconds, status
        self._drop_unheard(self.track_count - status.tracks, now)
        self.sources = {
            name: source
            for name, source in self.sources.items()
            if source.tracks or now - source.heard < EMPTY_SOURCE_SECONDS
        }

    def _drop_unheard(self, surplus: int, now: float) -> None:
        """Drop tracks that the service no longer counts, since a slow consumer can miss final estimates."""
        if surplus > 0:
            tracks = [track for source in self.sources.values() for track in source.tracks.values()]
            for track in sorted(tracks, key=lambda track: track.heard)[:surplus]:
                if now - track.heard > UNHEARD_SECONDS:
                    self._remove(track)

    def _source(self, name: str) -> Source | None:
        if name not in self.sources and len(self.sources) < MAX_SOURCES:
            self.sources[name] = Source()
        return self.sources.get(name)

    def _open(self, estimate: Estimate, now: float) -> Track | None:
        source = self._source(estimate.source)
        if source is None or self.track_count >= MAX_TRACKS:
            return None
        number, used = next(self._numbers), Counter(track.colour for track in source.tracks.values())
        colour = min(((number + step) % COLOURS for step in range(COLOURS)), key=used.__getitem__)
        source.tracks[estimate.track] = Track(number, colour, estimate.t, estimate, now)
        self.track_count += 1
        return source.tracks[estimate.track]

    def _remove(self, track: Track) -> None:
        source = self.sources[track.estimate.source]
        del source.tracks[track.estimate.track]
        source.frame = None  # it may hold this person
        self.track_count -= 1
