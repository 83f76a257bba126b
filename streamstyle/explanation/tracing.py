"""Runs frames through the serving engine, and keeps what a report needs of each track."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from streamstyle.alignment import PHASES
from streamstyle.engine.engine import Engine
from streamstyle.engine.inspection import Snapshot
from streamstyle.features.matrices import MATRICES
from streamstyle.measures.measure import Measure, cost_matrix
from streamstyle.messages import Estimate, Frame
from streamstyle.model.model import Model
from streamstyle.pose.joints import Floats
from streamstyle.pose.sampling import HISTORY, SAMPLE_RATE, TRANSITION_SAMPLES
from streamstyle.repetitions.repetition import Repetition, Repetitions, each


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
    template: int  # in the snapshot
    rows: bytearray = field(default_factory=bytearray)  # its Repetition records
    snapshot: Snapshot | None = None  # at the latest repetition, else at the track's end

    @property
    def records(self) -> Repetitions:
        return np.frombuffer(self.rows, Repetition.dtype)

    @property
    def repetitions(self) -> list[Repetition]:
        return list(each(self.records))

    @cached_property
    def matrices(self) -> Floats:
        """The paper's features of each repetition. They follow the model's own alignment, whatever its measure."""
        return MATRICES.extractor(self.model.reference)(self.records)

    def window(self, measure: Measure) -> Window | None:
        """With this measure's costs along the model's own path. None for a track too short to hold a transition."""
        snapshot, reference = self.snapshot, self.model.reference
        if snapshot is None or snapshot.samples <= TRANSITION_SAMPLES:
            return None
        last = each(self.records)[-1] if self.rows else None
        poses = snapshot.poses(min(snapshot.samples, HISTORY) - TRANSITION_SAMPLES)
        costs = cost_matrix(measure.bind(reference), poses, last is not None and bool(last.mirrored))
        # The repetition may have been recognised only as the track closed, after the snapshot.
        path = snapshot.path(
            self.template, reference.cyclic, len(costs), None if last is None else samples_of(last).stop
        )
        phases = np.where(path >= 0, path / (PHASES if reference.cyclic else PHASES - 1), np.nan)
        numbers = np.arange(snapshot.samples - len(costs), snapshot.samples)
        return Window(int(numbers[0]), numbers / SAMPLE_RATE, poses[TRANSITION_SAMPLES:], costs, phases)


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
    return range(repetition.stretch.first, repetition.stretch.first + repetition.stretch.count)


class Study:
    """The trace of every track in some frames. They are fed one at a time, so that no track closes unseen.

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
        self.engine = Engine(models, keep_repetitions=True)
        places = {member: index for index, own in enumerate(self.engine.alignments) for member in own.members}
        self._templates = [places[member] for member in sorted(places)]
        self._traces: dict[tuple[str, str], Trace] = {}
        self._latest: dict[str, dict[str, Snapshot | None]] = {}  # by source, of its live tracks
        for source, frame in frames:
            self._note(source, self.engine.feed(source, frame))
        self._note("", self.engine.close())
        self.traces = list(self._traces.values())

    def _note(self, source: str, estimates: list[Estimate]) -> None:
        engine = self.engine
        for estimate in estimates:
            if (key := (estimate.source, estimate.track)) not in self._traces:
                self._traces[key] = Trace(
                    [Match(*pair) for pair in zip(engine.models, self._templates, strict=True)]
                )
                self._latest.setdefault(estimate.source, {})[estimate.track] = None
            self._traces[key].estimates.append(estimate)
        latest = self._latest.get(source, {})
        for track, before in latest.items():
            latest[track] = engine.snapshot(source, track) or before
        for (own_source, track), repetitions in engine.take_repetitions().items():
            for row, repetition in enumerate(each(repetitions)):
                for member in engine.alignments[repetition.model].members:
                    match = self._traces[own_source, track].matches[member]
                    gate = match.model.reference.gate
                    if gate.shortest <= repetition.stretch.seconds <= gate.longest:
                        match.rows += repetitions[row].tobytes()
                        match.snapshot = self._latest[own_source][track]
                        match.template = engine.template_of(repetition.model, repetition.mirrored)
        for estimate in estimates:
            if estimate.final:
                last = self._latest[estimate.source].pop(estimate.track)
                for match in self._traces[estimate.source, estimate.track].matches:
                    match.snapshot = match.snapshot or last
