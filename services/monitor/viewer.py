"""One browser's view of the service.

A page asks, gets what has changed since it last asked, draws it, and asks again. Nothing is sent unasked, so
a slow page sees fewer pictures, and a stalled or hidden one has no queue.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Annotated, Any

import msgspec

from streamstyle.limits import MAX_NAME_LENGTH
from streamstyle.messages import Detail, Estimate, Frame

from .figures import stick_figures
from .state import FRESH_SECONDS, Point, ServiceState, Track

LISTED_TRACKS = 500  # the page's filter finds the others
LISTED_CLOSED = 100
LISTED_SOURCES = 250
DRAWN_SOURCES = 64  # on the screen at once
SOURCES_SECONDS = 0.25  # between two listings of the sources, of which there can be thousands
URGENCY = ("silent", "shed", "live", "ended")  # the order in which sources get a place in the list

Name = Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH)]


class Request(msgspec.Struct, frozen=True):
    sources: Annotated[tuple[Name, ...], msgspec.Meta(max_length=DRAWN_SOURCES)] = ()  # those on the screen
    selected: tuple[Name, Name, float | None] | None = None  # a source, a track and its start
    filter: Name = ""


def _identity(track: Track) -> tuple[str, str, float | None]:
    return track.estimate.source, track.estimate.track, track.estimate.start


class Viewer:
    def __init__(self, state: ServiceState) -> None:
        self.asked = -math.inf
        self._state = state
        self._request = Request()
        self._sources_listed = -math.inf
        self._sent_tracks: dict[int, tuple[Estimate, Point | None]] = {}
        self._sent_frames: dict[str, Frame | None] = {}
        self._sent_detail: Detail | None = None
        self._sent_parts: dict[str, object] = {}

    def topics(self) -> set[str]:
        state, request = self._state, self._request
        topics = {f"frame/{source}/" for source in request.sources if source in state.sources}
        if request.selected and state.find(*request.selected[:2]):
            topics.add("detail/{}/{}/".format(*request.selected))
        return topics

    def update(self, request: Request, silence: str, now: float) -> dict[str, Any]:
        """What has changed since the last update. `silence` says why the service is not heard, if it is not."""
        is_refiltered = request.filter != self._request.filter
        self.asked, self._request, state = now, request, self._state
        is_live = state.health.status is not None
        listed = [
            *islice(self._open_tracks(), LISTED_TRACKS if is_live else 0),
            *islice(self._matching(reversed(state.closed)), LISTED_CLOSED),
        ]
        selected = self._selected(is_live)
        parts: dict[str, object] = {
            "service": state.health.describe() | {"silence": silence},
            "listed": [track.number for track in listed],
            "selected": selected and selected.number,  # the page keeps it, whatever the filter
            "open": state.track_count if is_live else 0,
        }
        if not is_live:
            parts["sources"] = []
        elif is_refiltered or now >= self._sources_listed + SOURCES_SECONDS:
            self._sources_listed, parts["sources"] = now, self._sources(listed, now)
        update = {name: part for name, part in parts.items() if self._sent_parts.get(name, ()) != part}
        self._sent_parts |= parts
        news = {
            "tracks": self._tracks([*listed, selected] if selected and selected not in listed else listed),
            "frames": self._frames(now),
            "detail": self._detail(selected),
        }
        return update | {name: part for name, part in news.items() if part}

    def _matches(self, source: str, track: str = "") -> bool:
        return self._request.filter.casefold() in f"{source}/{track}".casefold()

    def _matching(self, tracks: Iterable[Track]) -> Iterator[Track]:
        return (track for track in tracks if self._matches(track.estimate.source, track.estimate.track))

    def _open_tracks(self) -> Iterator[Track]:
        for name, source in self._state.sources.items():
            yield from (
                source.tracks.values() if self._matches(name) else self._matching(source.tracks.values())
            )

    def _selected(self, is_live: bool) -> Track | None:
        wanted = self._request.selected
        if wanted is None:
            return None
        opened = self._state.find(*wanted[:2]) if is_live else None
        candidates = chain([opened] if opened else [], reversed(self._state.closed))
        return next((track for track in candidates if _identity(track) == wanted), None)

    def _sources(self, listed: list[Track], now: float) -> list[tuple[str, str, int, bool]]:
        """Each one's name and condition, the seconds for which a silent one has been so, and whether it has tracks."""
        with_tracks, rows = {track.estimate.source for track in listed}, []
        for name, source in self._state.sources.items():
            if name in with_tracks or self._matches(name):
                condition = source.condition(now)
                seconds = round(now - source.advanced) if condition == "silent" else 0
                rows.append((name, condition, seconds, bool(source.tracks)))
        rows.sort(key=lambda row: (row[0] not in with_tracks and row[1] != "silent", URGENCY.index(row[1])))
        return [*rows[:LISTED_SOURCES]]

    def _tracks(self, shown: list[Track]) -> list[dict[str, Any]]:
        before, changes = self._sent_tracks, []
        self._sent_tracks = {}
        for track in shown:
            estimate, point = before.get(track.number, (None, None))
            newest = track.history[-1] if track.history else None
            self._sent_tracks[track.number] = track.estimate, newest
            if estimate is not track.estimate:
                change: dict[str, Any] = {"number": track.number, "estimate": track.estimate}
                if estimate is None or point is not newest:
                    change |= {"colour": track.colour, "history": list(track.history)}
                changes.append(change)
        return changes

    def _frames(self, now: float) -> list[dict[str, Any]]:
        before, changes = self._sent_frames, []
        self._sent_frames = {}
        for name in self._request.sources:
            if (source := self._state.sources.get(name)) and now - source.frame_heard <= FRESH_SECONDS:
                frame = self._sent_frames[name] = source.frame
                if frame is not None and frame is not before.get(name):
                    figures = stick_figures(frame, list(source.tracks.values()))
                    changes.append({"source": name, "size": frame.size, "figures": figures})
        return changes

    def _detail(self, track: Track | None) -> dict[str, Any] | None:
        before, self._sent_detail = self._sent_detail, track.detail if track else None
        if track is None or track.detail is None or track.detail is before:
            return None
        if track.estimate.t - track.detail.t > FRESH_SECONDS:  # from when it was last selected
            return None
        return {"number": track.number, **msgspec.structs.asdict(track.detail)}
