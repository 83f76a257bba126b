"""Runs frames through the serving engine, and keeps what a report needs of each track."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamstyle.alignment import PHASES
from streamstyle.engine.engine import Engine
from streamstyle.engine.inspection import Repetition, recent_alignment
from streamstyle.engine.memory import new_memory
from streamstyle.engine.state import Memory
from streamstyle.explanation.measuring import measure_stretch
from streamstyle.messages import Estimate, Frame
from streamstyle.model.model import Model
from streamstyle.pose.joints import Floats, Integers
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
    matrices: list[Floats] = field(default_factory=list)  # homology's raw features of each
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


def samples_of(repetition: Repetition) -> range:
    first = int(repetition.measured("first"))
    return range(first, first + int(repetition.measured("count")))


class Study(Engine):
    """An engine that has been through some frames, one at a time so that no track closed unseen.

    Whatever the models' measure, each repetition also gets the paper's matrices. They follow the model's own
    alignment: homology by itself misses repetitions that resection finds.

    >>> from streamstyle.formats.reading import clip_frames
    >>> from streamstyle.model.file import load_model
    >>> from streamstyle.model.simulation import simulate_walker
    >>> from streamstyle.pose.cameras import film
    >>> model = load_model("walk-resection")
    >>> clip = film(simulate_walker(model, "male", seconds=5))
    >>> [trace.name for trace in Study([model], (("door", frame) for frame in clip_frames(clip))).traces]
    ['door/1']
    """

    def __init__(self, models: Sequence[Model], frames: Iterable[tuple[str, Frame]]) -> None:
        super().__init__(models, keep_repetitions=True)
        twins = [Model(model.name, "homology", model.reference) for model in self.models]
        self._paper_lanes = new_memory(twins, 1.0, False).lanes
        self._traces: dict[Key, Trace] = {}
        self._latest: dict[str, dict[str, Snapshot]] = {}
        for source, frame in frames:
            self._note(source, self.feed(source, frame))
        self._note("", self.close())
        self.traces = list(self._traces.values())

    def window(self, match: Match, as_paper: bool = False) -> Window | None:
        """None for a track too short to hold a transition. `as_paper` gives homology's costs on the same path."""
        if not (match.snapshot and match.snapshot.track):
            return None
        memory = self._restore(match, match.snapshot, as_paper)
        samples = int(memory.tracks["samples"][0])
        if samples <= TRANSITION_SAMPLES:
            return None
        _, costs, path = recent_alignment(memory, 0, min(samples, HISTORY) - TRANSITION_SAMPLES)
        numbers = np.arange(samples - len(costs), samples)
        poses = memory.tracks["history"][0, numbers % HISTORY]
        return Window(int(numbers[0]), numbers / SAMPLE_RATE, poses, costs, _as_phases(path, match.model))

    def _note(self, source: str, estimates: list[Estimate]) -> None:
        for estimate in estimates:
            key = estimate.source, estimate.track
            if key not in self._traces:
                self._traces[key] = Trace([Match(model) for model in self.models])
                self._latest.setdefault(estimate.source, {})[estimate.track] = Snapshot(b"", b"")
            self._traces[key].estimates.append(estimate)
        tracks, progress, latest = self._memory.tracks, self._memory.progress, self._latest.get(source, {})
        for name in latest:
            if (slot := self._slots.get((source, name))) is not None:
                latest[name] = Snapshot(tracks[slot : slot + 1].tobytes(), progress[slot].tobytes())
        for repetition in self.repetitions:
            match = self._traces[repetition.source, repetition.track].matches[repetition.model]
            match.repetitions.append(repetition)
            match.snapshot = self._latest[repetition.source][repetition.track]
            match.matrices.append(self._measure(match, match.snapshot))
        self.repetitions.clear()
        for estimate in estimates:
            if estimate.final:
                last = self._latest[estimate.source].pop(estimate.track)
                for match in self._traces[estimate.source, estimate.track].matches:
                    match.snapshot = match.snapshot or last

    def _restore(self, match: Match, snapshot: Snapshot, as_paper: bool) -> Memory:
        """A memory whose only track is the snapshot's, just after the match's latest repetition."""
        memory, last = self._memory, match.repetitions[-1] if match.repetitions else None
        tracks = np.frombuffer(bytearray(snapshot.track), memory.tracks.dtype)
        progress = np.frombuffer(bytearray(snapshot.progress), memory.progress.dtype)[None]
        own = memory.lanes["model"] == [model.hash for model in self.models].index(match.model.hash)
        lane = tracks["lane"] = np.argmax(own & (memory.lanes["mirrored"] == bool(last and last.mirrored)))
        if last:  # it may have been recognised only as the track closed
            progress["done_until"][0, lane] = min(samples_of(last).stop, tracks["samples"][0])
        lanes = self._paper_lanes if as_paper else memory.lanes
        return memory._replace(tracks=tracks, progress=progress, lanes=lanes)

    def _measure(self, match: Match, snapshot: Snapshot) -> Floats:
        """The paper's features of the match's latest repetition."""
        memory, repetition = self._restore(match, snapshot, True), match.repetitions[-1]
        track, work, samples = memory.tracks[0], memory.work[0], samples_of(repetition)
        if match.model.reference.cyclic:
            step = 1 / (repetition.measured("seconds") * SAMPLE_RATE)
            phases = repetition.measured("first_phase") + step * np.arange(len(samples))
        else:
            path = recent_alignment(memory, 0, track["samples"] - samples.start)[2]
            phases = _as_phases(path[: len(samples)], match.model)
        work["phases"][: len(phases)] = phases
        measure_stretch(track, memory.lanes[track["lane"]], work, samples.start, len(phases))
        return np.array(work["raw"])


def _as_phases(path: Integers, model: Model) -> Floats:
    return np.where(path >= 0, path / (PHASES if model.reference.cyclic else PHASES - 1), np.nan)
