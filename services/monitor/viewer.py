"""One browser's view of the service.

A page asks, gets what has changed since it last asked, draws it, and asks again. Nothing is sent unasked, so
a slow page sees fewer pictures, and a stalled or hidden one has no queue.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

import msgspec

from streamstyle.limits import MAX_NAME_LENGTH
from streamstyle.messages import Detail, Estimate, Frame

from .figures import stick_figures
from .state import Point, ServiceState, Track

LISTED_TRACKS = 500  # the page's filter finds the others
LISTED_SOURCES = 250
DRAWN_SOURCES = 64  # on the screen at once
CLOSED_TRACKS = 20
FEW_SOURCES = 16  # up to this many, all frames are taken, so that a source with nobody in view is seen too

Name = Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH)]


class Request(msgspec.Struct, frozen=True):
    sources: Annotated[tuple[Name, ...], msgspec.Meta(max_length=DRAWN_SOURCES)] = ()  # those on the screen
    selected: tuple[Name, Name] | None = None
    filter: Name = ""


class Viewer:
    def __init__(self, state: ServiceState) -> None:
        self.asked = -math.inf
        self._state = state
        self._request = Request()
        self._closed: deque[Track] = deque(maxlen=CLOSED_TRACKS)
        self._sent_tracks: dict[int, tuple[Estimate, Point | None]] = {}
        self._sent_frames: dict[str, Frame | None] = {}
        self._sent_detail: Detail | None = None
        self._sent_parts: dict[str, object] = {}

    def reset(self) -> None:
        """Forget what was sent to a page that has stopped asking. It gets everything afresh if it returns."""
        self._closed.clear()
        self._sent_tracks, self._sent_frames, self._sent_detail, self._sent_parts = {}, {}, None, {}

    def note_closed(self, track: Track) -> None:
        if self._matches(track.estimate.source, track.estimate.track):
            self._closed.append(track)

    def topics(self) -> set[str]:
        status, request = self._state.status, self._request
        if status and status.sources <= FEW_SOURCES:
            topics = {"frame/"}
        else:
            topics = {f"frame/{source}/" for source in request.sources if source in self._state.sources}
        if request.selected and self._state.find(*request.selected):
            topics.add("detail/{}/{}/".format(*request.selected))
        return topics

    def update(self, request: Request, silence: str, now: float) -> dict[str, Any]:
        """What has changed since the last update. `silence` says why the service is not heard, if it is not."""
        self.asked, self._request, state = now, request, self._state
        listed = list(islice(self._matching_tracks(), LISTED_TRACKS))
        sources = dict.fromkeys(track.estimate.source for track in listed)
        sources |= dict.fromkeys(islice(filter(self._matches, state.sources), LISTED_SOURCES))
        parts = {
            "service": {"status": state.status, "frame_rate": state.frame_rate, "silence": silence},
            "sources": list(sources)[:LISTED_SOURCES],
            "listed": [track.number for track in listed],
            "open": state.track_count,
        }
        update = {name: part for name, part in parts.items() if self._sent_parts.get(name) != part}
        self._sent_parts = dict(parts)
        news = {"tracks": self._tracks(listed), "frames": self._frames(), "detail": self._detail()}
        return update | {name: part for name, part in news.items() if part}

    def _matches(self, source: str, track: str = "") -> bool:
        return self._request.filter.casefold() in f"{source}/{track}".casefold()

    def _matching_tracks(self) -> Iterator[Track]:
        for name, source in self._state.sources.items():
            if self._matches(name):
                yield from source.tracks.values()
            else:
                yield from (track for key, track in source.tracks.items() if self._matches(name, key))

    def _tracks(self, listed: list[Track]) -> list[dict[str, Any]]:
        before, changes = self._sent_tracks, []
        self._sent_tracks = {}
        for track in [*self._closed, *listed]:
            estimate, point = before.get(track.number, (None, None))
            newest = track.history[-1] if track.history else None
            if not track.estimate.final:
                self._sent_tracks[track.number] = track.estimate, newest
            if estimate is not track.estimate:
                change: dict[str, Any] = {"number": track.number, "estimate": track.estimate}
                if estimate is None or point is not newest:
                    change |= {"colour": track.colour, "since": track.since, "history": list(track.history)}
                changes.append(change)
        self._closed.clear()
        return changes

    def _frames(self) -> list[dict[str, Any]]:
        before, changes = self._sent_frames, []
        self._sent_frames = {}
        for name in self._request.sources:
            if source := self._state.sources.get(name):
                frame = self._sent_frames[name] = source.frame
                if frame is not None and frame is not before.get(name):
                    figures = stick_figures(frame, list(source.tracks.values()))
                    changes.append({"source": name, "size": frame.size, "figures": figures})
        return changes

    def _detail(self) -> dict[str, Any] | None:
        track = self._state.find(*self._request.selected) if self._request.selected else None
        before, self._sent_detail = self._sent_detail, track.detail if track else None
        if track is None or track.detail is None or track.detail is before:
            return None
        return {"number": track.number, **msgspec.structs.asdict(track.detail)}
