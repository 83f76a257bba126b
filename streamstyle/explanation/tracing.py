"""Runs frames through the serving engine, and keeps what a report needs of each track."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np

from streamstyle.alignment import PHASES
from streamstyle.classifiers.classifier import Classifier
from streamstyle.engine.engine import Engine
from streamstyle.engine.inspection import Snapshot
from streamstyle.engine.views import VIEWS, name_order, pair_tracks, pool_estimates, typical_view
from streamstyle.features.matrices import MATRICES
from streamstyle.formats.reading import clip_frames
from streamstyle.measures.measure import Measure, cost_matrix
from streamstyle.messages import END, Estimate, Frame
from streamstyle.model.model import Model
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import Floats
from streamstyle.pose.sampling import HISTORY, SAMPLE_RATE, TRANSITION_SAMPLES
from streamstyle.repetitions.repetition import Repetition, Repetitions, each

FAR_CLOCK = 86_400.0  # seconds; a recording that starts later than this is stamped with the time of day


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
    origin: float = 0.0  # what its times are told from: 0, or its source's first frame if that is far from 0
    camera: str = ""  # whose calibration it has, if any
    estimates: list[Estimate] = field(default_factory=list)
    views: dict[View, "Trace"] = field(default_factory=dict)  # what each camera gave, if they were pooled

    @property
    def final(self) -> Estimate:
        return self.estimates[-1]

    @property
    def name(self) -> str:
        return f"{self.final.source}/{self.final.track}"

    @property
    def start(self) -> float:
        return self.estimates[0].t if self.final.start is None else self.final.start

    @property
    def tracker(self) -> str | None:
        return next((match.snapshot.tracker for match in self.matches if match.snapshot), None)

    def classifier(self, model: Model) -> Classifier | None:
        """The model's, as calibrated for this track's camera."""
        camera = model.cameras.get(self.camera) if self.final.calibrated else None
        return camera.adjust(model.classifier) if camera and model.classifier else model.classifier

    def at(self, t: float) -> Estimate:
        """The estimate that stood at this time."""
        return self.estimates[max(bisect_right(self.estimates, t, key=lambda each: each.t) - 1, 0)]

    def pool(self, views: dict[View, "Trace"], models: Sequence[Model]) -> None:
        """Make the estimates those of all these views, of which this is the first."""
        views = views | {VIEWS[0]: replace(self)}
        others = list(views.values())[1:]
        self.views, self.matches = (
            views,
            [*views.values()][typical_view([own.final for own in views.values()])].matches,
        )
        self.estimates = [
            pool_estimates(
                [each, *(own.final if each.final else own.at(each.t) for own in others)], models, self.tracker
            )
            for each in self.estimates
        ]


def samples_of(repetition: Repetition) -> range:
    return range(repetition.stretch.first, repetition.stretch.first + repetition.stretch.count)


def source_frames(source: str, clip: Clip) -> Iterator[tuple[str, Frame]]:
    return ((source, frame) for frame in chain(clip_frames(clip), [END]))


class Study:
    """The trace of every track in some frames. They are fed one at a time, so that no track closes unseen.

    >>> from streamstyle.model.file import load_model
    >>> from streamstyle.model.simulation import simulate_walker
    >>> model = load_model("walk-resection")
    >>> clip = film(simulate_walker(model, "male", seconds=5))
    >>> [trace.name for trace in Study([model], source_frames("door", clip)).traces]
    ['door/1']
    """

    def __init__(
        self, models: Sequence[Model], frames: Iterable[tuple[str, Frame]], camera: str | None = None
    ) -> None:
        self.engine = Engine(models, keep_repetitions=True, camera=camera)
        places = {member: index for index, own in enumerate(self.engine.alignments) for member in own.members}
        self._templates = [places[member] for member in sorted(places)]
        self._traces: dict[tuple[str, str], Trace] = {}
        self._latest: dict[str, dict[str, Snapshot | None]] = {}  # by source, of its live tracks
        self._origins: dict[str, float] = {}
        for source, frame in frames:
            if frame.t is not None:
                self._origins.setdefault(source, frame.t if abs(frame.t) > FAR_CLOCK else 0.0)
            self._note(source, self.engine.feed(source, frame))
        self._note("", self.engine.close())
        self.traces = list(self._traces.values())
        for trace in self.traces:
            trace.origin, trace.camera = self._origins[trace.final.source], camera or trace.final.source

    def pool_views(self, source: str, clip: Clip) -> None:
        """Pool the tracks of a 3D clip that was filmed from the first of VIEWS with what the others see."""

        def in_order(study: Study) -> list[Trace]:
            own = (trace for trace in study.traces if trace.final.source == source)
            return sorted(own, key=lambda trace: name_order(trace.final))

        first = in_order(self)
        seen = [{VIEWS[0]: trace} for trace in first]
        for view in VIEWS[1:]:
            others = in_order(Study(self.engine.models, source_frames(source, film(clip, view))))
            finals = [[trace.final for trace in traces] for traces in (first, others)]
            for views, place in zip(
                seen, pair_tracks(finals[0], finals[1], clip.ids is not None), strict=True
            ):
                if place is not None:
                    views[view] = others[place]
        for trace, views in zip(first, seen, strict=True):
            trace.pool(views, self.engine.models)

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
