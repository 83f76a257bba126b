"""The engine: frames in, estimates out."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from streamstyle.compiled import announce_compiling
from streamstyle.engine.estimator import Estimator
from streamstyle.engine.frame_buffer import FrameBuffer
from streamstyle.engine.frame_loop import Cursor, advance
from streamstyle.engine.inspection import Snapshot, describe_tracks
from streamstyle.engine.memory import grow_pool, new_outputs, new_pool
from streamstyle.engine.naming import TrackNames
from streamstyle.engine.sharing import share_alignments
from streamstyle.engine.templates import make_templates
from streamstyle.engine.tracks import Report
from streamstyle.errors import InputError
from streamstyle.measures.measure import cost_matrix
from streamstyle.messages import Detail, Estimate, Frame
from streamstyle.model.file import load_model, load_models
from streamstyle.model.model import Model, join_cameras, main_classes
from streamstyle.pose.clip import Clip
from streamstyle.repetitions.repetition import Repetitions

DIGITS = 4  # of a cost in a detail
announce_compiling(advance)


class Engine:
    """Follows people, aligns them to each model's reference, and estimates their class.

    `models` are Model objects, files or bundled names; `rate` is estimates a second of stream time for each
    track. `push` queues a frame and `flush` works through the queue, so batches cost less than single frames;
    the results are the same. An engine belongs to one thread. With `camera`, every source gets that
    camera's calibration.

    >>> engine = Engine()
    >>> pose = np.random.default_rng(0).uniform(100, 400, (17, 2))
    >>> [estimate.state for estimate in engine.feed("door", Frame.of(0.0, pose, "coco17"))]
    ['warming_up']
    >>> [(estimate.final, estimate.reason) for estimate in engine.close()]
    [(True, 'too_few_frames')]
    """

    def __init__(
        self,
        models: Iterable[Model | str | Path] | Model | str | Path | None = None,
        rate: float = 5.0,
        keep_repetitions: bool = False,
        camera: str | None = None,
    ) -> None:
        if not 1e-6 <= rate < math.inf:
            raise InputError(f"the rate must be a positive number of estimates a second, not {rate}")
        models = [models] if isinstance(models, Model | str | Path) else models
        loaded = [
            model if isinstance(model, Model) else load_model(model) for model in models or load_models()
        ]
        self.models = tuple(join_cameras([*{model.hash: model for model in loaded}.values()]))
        self.classes = main_classes(self.models)

        self._interval = 1 / rate
        self.alignments = share_alignments(self.models)
        self._templates = make_templates([(own.reference, own.measure) for own in self.alignments])
        self._pool, self._outputs = new_pool(len(self._templates)), new_outputs(0, len(self._templates))
        self._buffer, self._cursor = FrameBuffer(), Cursor.zeros(1)
        actions = [self.alignments[index].reference.action for index in self._templates["model"]]
        self._estimator = Estimator(self.models, self.alignments, actions, camera)
        self._kept: dict[tuple[str, str], bytearray] | None = {} if keep_repetitions else None
        self._unclaimed: list[Estimate] = []
        self.model_id = self._estimator.model_id
        self.push, self.push_clip = self._buffer.push, self._buffer.push_clip
        # Compile or load now, and not in a service's loop.
        self._run()
        self.current()
        cost_matrix(self._templates[0]["measure"], np.empty((0, 0, 0)))

    @property
    def track_count(self) -> int:
        return len(self._estimator.tracks)

    @property
    def source_count(self) -> int:
        return len(self._buffer.source_slots)

    @property
    def refused_people(self) -> int:
        """Detections that got no track because a limit on tracks was reached."""
        return int(self._pool.usage["refused"][0])

    @property
    def problems(self) -> list[str]:
        """A sentence for each calibrated camera that has changed since."""
        return self._estimator.problems

    def flush(self) -> list[Estimate]:
        """The estimates that the queued frames give, in order."""
        estimates, self._unclaimed = self._unclaimed, []
        return estimates + self._run() if self._buffer.frames else estimates

    def feed(self, source: str, frame: Frame) -> list[Estimate]:
        self.push(source, frame)
        return self.flush()

    def classify(self, clip: Clip, source: str = "clip") -> list[Estimate]:
        """The final estimate of each track in a 2D clip.

        The estimates of frames that were already queued wait for the next `flush`. So do the final estimates of
        an open source of the same name, which is ended first.
        """
        if not isinstance(clip, Clip):
            raise InputError("classify takes a Clip: use film(read_clip(path)), or feed frames one by one")
        self._buffer.end(source)
        self._unclaimed = self.flush()
        self.push_clip(source, clip)
        self._buffer.end(source)
        return [estimate for estimate in self._run() if estimate.final]

    def close(self) -> list[Estimate]:
        """End every source."""
        for source in list(self._buffer.source_slots):
            self._buffer.end(source)
        return self.flush()

    def current(self) -> list[Estimate]:
        """Each live track's estimate as of now, with the `seq` last sent."""
        slots = np.array([track.slot for track in self._estimator.tracks.values()], np.int64)
        reports = Report.zeros(len(slots))
        describe_tracks(self._pool.tracks, self._templates, self._pool.progress, slots, reports)
        return self._estimator.estimates(reports.view(np.uint8), publish=False)

    def snapshot(self, source: str, track: str) -> Snapshot | None:
        """A live track's recent samples and alignments."""
        if (live := self._estimator.named.get((source, track))) is None:
            return None
        return Snapshot.of(self._pool.tracks[live.slot], self._pool.progress[live.slot], live.tracker)

    def template_of(self, alignment: int, mirrored: bool) -> int:
        """The place of an alignment's reference, or of its mirror image, in a snapshot."""
        return int(
            np.argmax((self._templates["model"] == alignment) & (self._templates["mirrored"] == mirrored))
        )

    def detail(self, source: str, track: str, samples: int = 8) -> Detail | None:
        """A live track's newest cost rows and their alignment, on the template last matched or else the first."""
        if (snapshot := self.snapshot(source, track)) is None:
            return None
        template = self._templates[index := max(snapshot.template, 0)]
        reference = self.alignments[template["model"]].reference
        costs = cost_matrix(template["measure"], snapshot.poses(samples), bool(template["mirrored"]))
        rows, path = costs.round(DIGITS).tolist(), snapshot.path(index, reference.cyclic, len(costs)).tolist()
        return Detail(1, source, track, snapshot.t, reference.action, snapshot.samples - 1, rows, path)

    def take_repetitions(self) -> dict[tuple[str, str], Repetitions]:
        """The repetitions since the last call, by source and track. It needs `keep_repetitions`."""
        kept = self._kept or {}
        taken = {key: np.frombuffer(rows, self._outputs.repetitions.dtype) for key, rows in kept.items()}
        kept.clear()
        return taken

    @property
    def names(self) -> TrackNames:
        """The track names used so far. Hand them to an engine that replaces this one, once it is closed."""
        return self._estimator.names

    @names.setter
    def names(self, names: TrackNames) -> None:
        self._estimator.names = names

    def _run(self) -> list[Estimate]:
        buffered, estimates = self._buffer.arrays(), []
        self._cursor[0] = 0, 0, 0
        while True:
            done = advance(
                buffered, self._cursor[0], self._pool, self._templates, self._interval, self._outputs
            )
            estimates += self._read_outputs()
            if done == len(buffered.headers):
                self._buffer.clear()
                return estimates
            frame = buffered.headers[done]
            grow_pool(self._pool, int(frame["people"]))
            touched = int(self._pool.sources[frame["source"]]["tracks"] + frame["people"] + 1)
            if 2 * touched * len(self._templates) > len(self._outputs.repetitions):
                self._outputs = new_outputs(touched, len(self._templates))

    def _read_outputs(self) -> list[Estimate]:
        out, estimator, findings = self._outputs, self._estimator, []
        openings, repetitions, reports = out.written.item()
        if not reports:
            return []
        for number, slot, start, source, layout, person in (
            out.openings[:openings].tolist() if openings else ()
        ):
            name = None if person < 0 else self._buffer.ids[person]
            estimator.open(
                number, slot, start, self._buffer.source_names[source], name, self._buffer.trackers[layout]
            )
        if repetitions:
            findings = estimator.weigh(out.repetitions[:repetitions])
            if self._kept is not None:
                for repetition in out.repetitions[:repetitions]:
                    track = estimator.tracks[repetition["track"]]
                    self._kept.setdefault((track.source, track.name), bytearray()).extend(
                        repetition.tobytes()
                    )
            out.repetitions[: repetitions + 1].view(np.uint8).fill(0)  # nothing may outlive its track
        written = out.reports[:reports].view(np.uint8)
        estimates = estimator.estimates(written, findings)
        written.fill(0)
        return estimates
