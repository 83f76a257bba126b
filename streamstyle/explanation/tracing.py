"""Runs frames through the serving engine, and keeps what a report needs of each track."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamstyle.alignment import PHASES
from streamstyle.engine.engine import Engine
from streamstyle.engine.inspection import Repetition, recent_alignment
from streamstyle.messages import Estimate, Frame
from streamstyle.model.file import bundled_names, load_model
from streamstyle.model.model import Model
from streamstyle.pose.joints import Floats
from streamstyle.pose.sampling import HISTORY, SAMPLE_RATE, TRANSITION_SAMPLES

Key = tuple[str, str]  # source and track


class Snapshot(NamedTuple):
    """A track's records in the engine, which wipes them when it closes."""

    track: bytes
    progress: bytes


@dataclass(frozen=True)
class Window:
    """The last few seconds of a track up to some moment, as the engine aligned them."""

    first: int  # the number of its oldest sample
    times: Floats  # (samples,) since the track began
    poses: Floats  # (samples, 13, 2), repaired and resampled
    costs: Floats  # (samples, PHASES)
    phases: Floats  # (samples,) from 0 to 1, NaN off the path


@dataclass
class Match:
    """What one model made of one track."""

    model: Model
    repetitions: list[Repetition] = field(default_factory=list)
    snapshot: Snapshot | None = None  # at the latest repetition, else at the track's end


@dataclass
class Trace:
    matches: list[Match]  # one for each model
    estimates: list[Estimate] = field(default_factory=list)

    @property
    def final(self) -> Estimate:
        return self.estimates[-1]

    @property
    def name(self) -> str:
        return f"{self.final.source}/{self.final.track}"

    @property
    def seconds(self) -> float:
        return self.final.t - self.estimates[0].t


class Tracer(Engine):
    """An engine that is fed one frame at a time, so that no track closes unseen."""

    def __init__(self, models: Sequence[Model]) -> None:
        super().__init__(models, keep_repetitions=True)
        self.traces: dict[Key, Trace] = {}
        self._latest: dict[str, dict[str, Snapshot]] = {}

    def take(self, source: str, frame: Frame) -> None:
        self._note(source, self.feed(source, frame))

    def finish(self) -> None:
        self._note("", self.close())

    def _note(self, source: str, estimates: list[Estimate]) -> None:
        for estimate in estimates:
            key = estimate.source, estimate.track
            if key not in self.traces:
                self.traces[key] = Trace([Match(model) for model in self.models])
                self._latest.setdefault(estimate.source, {})[estimate.track] = Snapshot(b"", b"")
            self.traces[key].estimates.append(estimate)
        tracks, progress, latest = self._memory.tracks, self._memory.progress, self._latest.get(source, {})
        for name in latest:
            if (slot := self._slots.get((source, name))) is not None:
                latest[name] = Snapshot(tracks[slot : slot + 1].tobytes(), progress[slot].tobytes())
        for repetition in self.repetitions:
            match = self.traces[repetition.source, repetition.track].matches[repetition.model]
            match.repetitions.append(repetition)
            match.snapshot = self._latest[repetition.source][repetition.track]
        self.repetitions.clear()
        for estimate in estimates:
            if estimate.final:
                last = self._latest[estimate.source].pop(estimate.track)
                for match in self.traces[estimate.source, estimate.track].matches:
                    match.snapshot = match.snapshot or last

    def window(self, match: Match) -> Window | None:
        """None for a track too short to hold a transition."""
        if not (match.snapshot and match.snapshot.track):
            return None
        memory, last = self._memory, match.repetitions[-1] if match.repetitions else None
        tracks = np.frombuffer(bytearray(match.snapshot.track), memory.tracks.dtype)
        progress = np.frombuffer(bytearray(match.snapshot.progress), memory.progress.dtype)[None]
        samples = int(tracks["samples"][0])
        if samples <= TRANSITION_SAMPLES:
            return None
        own = memory.lanes["model"] == [model.hash for model in self.models].index(match.model.hash)
        lane = tracks["lane"] = np.argmax(own & (memory.lanes["mirrored"] == bool(last and last.mirrored)))
        if last:  # it may have been recognised only as the track closed
            progress["done_until"][0, lane] = min(samples_of(last).stop, samples)
        length = min(samples, HISTORY) - TRANSITION_SAMPLES
        _, costs, path = recent_alignment(memory._replace(tracks=tracks, progress=progress), 0, length)
        numbers = np.arange(samples - len(costs), samples)
        steps = PHASES if match.model.reference.cyclic else PHASES - 1
        phases = np.where(path >= 0, path / steps, np.nan)
        poses = tracks["history"][0, numbers % HISTORY]
        return Window(int(numbers[0]), numbers / SAMPLE_RATE, poses, costs, phases)


def samples_of(repetition: Repetition) -> range:
    first = int(repetition.measured("first"))
    return range(first, first + int(repetition.measured("count")))


def homology_twin(model: Model) -> Model:
    """A model that gives the paper's matrices against the same reference."""
    if model.measure == "homology":
        return model
    name = f"{model.action}-homology"
    if name in bundled_names():
        bundled = load_model(name)
        if np.array_equal(bundled.reference.poses, model.reference.poses):
            return Model(name, "homology", bundled.reference)
    return Model(name, "homology", model.reference)


class Study:
    """Recordings as the given models see them, and beside that as the paper's measure does.

    >>> from streamstyle.formats.reading import clip_frames
    >>> from streamstyle.model.simulation import simulate_walker
    >>> from streamstyle.pose.cameras import film
    >>> model = load_model("walk-resection")
    >>> clip = film(simulate_walker(model, "male", seconds=5))
    >>> [trace.name for trace in Study([model], (("door", frame) for frame in clip_frames(clip))).traces]
    ['door/1']
    """

    def __init__(self, models: Sequence[Model], frames: Iterable[tuple[str, Frame]]) -> None:
        self.engine = Tracer(models)
        self._twins = {model.hash: homology_twin(model) for model in self.engine.models}
        # A second engine, so that the twins have no say in the estimates. It follows people identically.
        missing = [twin for twin in self._twins.values() if twin.hash not in self._twins]
        self._tracers = [self.engine, Tracer(missing)] if missing else [self.engine]
        for source, frame in frames:
            for tracer in self._tracers:
                tracer.take(source, frame)
        for tracer in self._tracers:
            tracer.finish()
        self.traces = list(self.engine.traces.values())

    def matches(self, trace: Trace) -> list[Match]:
        """The given models', then the twins'."""
        key = trace.final.source, trace.final.track
        return [match for tracer in self._tracers for match in tracer.traces[key].matches]

    def paper_match(self, trace: Trace, match: Match) -> Match:
        wanted = self._twins[match.model.hash].hash
        return next(each for each in self.matches(trace) if each.model.hash == wanted)

    def window(self, match: Match) -> Window | None:
        is_twin = match.model.hash not in self._twins
        return self._tracers[is_twin].window(match)
