"""The `status/` and `sources/` messages."""

import msgspec


class ModelInfo(msgspec.Struct, frozen=True):
    name: str
    hash: str
    action: str
    measure: str
    classes: tuple[str, ...]
    decide_at: float | None = None  # the probability at which it gives a label; 1 if it never can


class FrameCounts(msgspec.Struct):
    """Since the start. Every message read is taken, rejected, skipped, or one of the bare `ends`."""

    taken: int = 0
    rejected: dict[str, int] = {}
    lost: int = 0  # never arrived: gaps in `seq`, and what trackers `missed`
    skipped: int = 0
    ends: int = 0


class Rejection(msgspec.Struct, frozen=True):
    """The latest of one source's messages that were rejected for one reason."""

    source: str
    reason: str
    cause: str


class WorkerStatus(msgspec.Struct, frozen=True):
    """One of the workers of `serve --workers`."""

    slot: int
    restarts: int
    answering: bool = False
    node: str | None = None
    pid: int | None = None
    sources: int = 0
    tracks: int = 0
    busy: float = 0.0


class SourceClocks(msgspec.Struct, frozen=True):
    """Shows which cameras are running, though nobody is in view. Each worker sends its own."""

    v: int
    t: dict[str, float]  # of each source's newest frame
    shed: tuple[str, ...]  # the sources that are thinned or set aside


class Status(msgspec.Struct, frozen=True):
    """How the service is doing."""

    v: int
    models: tuple[ModelInfo, ...]
    sources: int
    tracks: int
    lag: float  # seconds that live frames waited, at worst, over the last second
    frames: FrameCounts
    instance: str = ""  # changes when the service restarts
    uptime: float = 0.0
    busy: float = 0.0  # the share of the last second spent working
    estimates: int = 0  # messages published on estimate/ since the start
    thinned: int = 0  # sources
    set_aside: int = 0  # sources
    refused_people: int = 0
    problems: tuple[str, ...] = ()  # what an operator must put right, such as a full disk
    workers: tuple[WorkerStatus, ...] = ()
    rejections: tuple[Rejection, ...] = ()  # of the last few seconds
