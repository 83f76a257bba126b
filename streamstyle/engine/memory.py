"""The arrays that the frame loop keeps its tracks in and writes its results to, and how they grow."""

from typing import Any, NamedTuple

import numpy as np

from streamstyle.compiled import Record
from streamstyle.engine.templates import Progress
from streamstyle.engine.tracks import Report, Track
from streamstyle.limits import MAX_PEOPLE, MAX_SOURCE_TRACKS, MAX_SOURCES, MAX_TRACKS
from streamstyle.repetitions.repetition import Repetition

GROWTH = 1.25
FIRST_ROWS = 1024
SPARE_REPETITIONS = 16


class Source(Record):
    clock: float
    first_track: int  # a slot, or -1
    tracks: int


class Usage(Record):
    """Of the pool of tracks."""

    free: int  # the height of the stack of free slots
    published: int  # tracks, ever
    refused: int  # detections that found no room


class Pool(NamedTuple):
    """Every track, by slot."""

    usage: Any  # (1,) Usage
    sources: Any  # (MAX_SOURCES,) Source
    tracks: Any  # (slots,) Track
    progress: Any  # (slots, templates) Progress
    free_slots: Any
    costs: Any  # scratch space for matching, too large for a stack


class Opening(Record):
    """A track that has been published."""

    track: int
    slot: int
    start: float  # the time of its first frame
    source: int
    layout: int
    person: int  # the place of its id in the frame buffer, or -1


class Written(Record):
    """The rows of each output that are in use."""

    openings: int
    repetitions: int
    reports: int


class Outputs(NamedTuple):
    written: Any  # (1,) Written
    openings: Any
    repetitions: Any
    reports: Any


def new_pool(templates: int) -> Pool:
    sources = Source.zeros(MAX_SOURCES)
    sources["clock"], sources["first_track"] = -np.inf, -1
    free_slots, costs = np.zeros(MAX_TRACKS, np.int64), np.zeros((MAX_PEOPLE, MAX_SOURCE_TRACKS), np.float32)
    return Pool(Usage.zeros(1), sources, Track.zeros(0), Progress.zeros(0, templates), free_slots, costs)


def grow_pool(pool: Pool, people: int) -> None:
    """Make room for this many new tracks, up to the limit. Arrays grow in place; nothing may hold a view of them."""
    usage, old = pool.usage[0], len(pool.tracks)
    if usage["free"] < people:
        new = min(int(old * GROWTH) + people, MAX_TRACKS)
        for array in (pool.tracks, pool.progress):
            array.resize((new, *array.shape[1:]), refcheck=False)
        pool.free_slots[usage["free"] :][: new - old] = np.arange(new - 1, old - 1, -1)
        usage["free"] += new - old


def new_outputs(tracks: int, templates: int) -> Outputs:
    """With room for a frame that touches this many tracks, and more. Pages that are never written cost no memory."""
    rows, repetitions = FIRST_ROWS + 2 * tracks, FIRST_ROWS // 4 + 2 * tracks * templates
    return Outputs(Written.zeros(1), Opening.zeros(rows), Repetition.zeros(repetitions), Report.zeros(rows))
