"""One browser's view of the board.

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

from .board import Board, Point, Track
from .figures import stick_figures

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
    def __init__(self, board: Board) -> None:
        self.asked = -math.inf
        self._board = board
        self._request = Request()
        self._closed: deque[Track] = deque(maxlen=CLOSED_TRACKS)
        self._sent_tracks: dict[int, tuple[Estimate, Point | None]] = {}
        self._sent_frames: dict[str, Frame | None] = {}
        self._sent_detail: Detail | None = None
        self._sent_parts: dict[str, object] = {}

    def rest(self) -> None:
        """The page has stopped asking. Its people are let go, and it gets everything afresh if it returns."""
        self._closed.clear()
        self._sent_tracks, self._sent_frames, self._sent_detail, self._sent_parts = {}, {}, None, {}

    def note_closed(self, track: Track) -> None:
        if self._matches(track.estimate.source, track.estimate.track):
            self._closed.append(track)

    def topics(self) -> set[str]:
        status, request = self._board.status, self._request
        if status and status.sources <= FEW_SOURCES:
            topics = {"frame/"}
        else:
            topics = {f"frame/{source}/" for source in request.sources if source in self._board.sources}
        if request.selected and self._board.find(*request.selected):
            topics.add("detail/{}/{}/".format(*request.selected))
        return topics

    def update(self, request: Request, silence: str, now: float) -> dict[str, Any]:
        """Only what has changed. `silence` says why the service is not heard, if it is not."""
        self.asked, self._request, board = now, request, self._board
        listed = list(islice(self._matching_tracks(), LISTED_TRACKS))
        sources = dict.fromkeys(track.estimate.source for track in listed)
        sources |= dict.fromkeys(islice(filter(self._matches, board.sources), LISTED_SOURCES))
        parts = {
            "service": {"status": board.status, "frame_rate": board.frame_rate, "silence": silence},
            "sources": list(sources)[:LISTED_SOURCES],
            "listed": [track.number for track in listed],
            "open": board.track_count,
        }
        update = {name: part for name, part in parts.items() if self._sent_parts.get(name) != part}
        self._sent_parts = dict(parts)
        news = {"tracks": self._tracks(listed), "frames": self._frames(), "detail": self._detail()}
        return update | {name: part for name, part in news.items() if part}

    def _matches(self, source: str, track: str = "") -> bool:
        return self._request.filter.casefold() in f"{source}/{track}".casefold()

    def _matching_tracks(self) -> Iterator[Track]:
        for name, source in self._board.sources.items():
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
            if source := self._board.sources.get(name):
                frame = self._sent_frames[name] = source.frame
                if frame is not None and frame is not before.get(name):
                    figures = stick_figures(frame, list(source.tracks.values()))
                    changes.append({"source": name, "size": frame.size, "figures": figures})
        return changes

    def _detail(self) -> dict[str, Any] | None:
        track = self._board.find(*self._request.selected) if self._request.selected else None
        before, self._sent_detail = self._sent_detail, track.detail if track else None
        if track is None or track.detail is None or track.detail is before:
            return None
        return {"number": track.number, **msgspec.structs.asdict(track.detail)}
