"""The engine: frames in, estimates out."""

import logging
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

import numpy as np

from streamstyle.compiled import is_cached
from streamstyle.engine import state as s
from streamstyle.engine.inspection import Repetition, describe_tracks, recent_alignment, warm_alignment
from streamstyle.engine.intake import Intake
from streamstyle.engine.memory import make_room, new_memory, shared_classes
from streamstyle.engine.naming import TrackNames
from streamstyle.engine.routing import advance
from streamstyle.errors import InputError
from streamstyle.messages import Detail, Estimate, Frame, State
from streamstyle.model.file import load_model, load_models
from streamstyle.model.model import Model
from streamstyle.pose.clip import Clip
from streamstyle.pose.sampling import HISTORY, TRANSITION_SAMPLES

DIGITS = 4  # of a cost in a detail
_STATES = cast(tuple[State, ...], s.STATES)
_log = logging.getLogger(__name__)


class Engine:
    """Follows people, aligns them to each model's reference, and estimates their class.

    `models` are Model objects, files or bundled names; `rate` is estimates a second of stream time for each
    track. `push` queues a frame and `flush` works through the queue, so batches cost less than single frames;
    the results are the same. An engine belongs to one thread.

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
    ) -> None:
        if not 1e-6 <= rate < math.inf:
            raise InputError(f"the rate must be a positive number of estimates a second, not {rate}")
        models = [models] if isinstance(models, Model | str | Path) else models
        loaded = [
            model if isinstance(model, Model) else load_model(model) for model in models or load_models()
        ]
        self.models = tuple({model.hash: model for model in loaded}.values())
        self.classes = shared_classes(self.models)
        self.model_id = ",".join(f"{model.name}@{model.hash}" for model in self.models)
        self.repetitions: list[Repetition] = []  # filled only with `keep_repetitions`; the caller empties it

        self._memory = new_memory(self.models, rate, keep_repetitions)
        self._counters = self._memory.work.view(np.int64)[: len(s.COUNTERS)].data
        self._lane_actions = [*(self.models[index].action for index in self._memory.lanes["model"]), None]
        walks = "walk" in self._lane_actions
        self._reasons = [
            reason if walks or reason != "not_walking" else "action_not_seen" for reason in s.REASONS
        ]
        self._intake, self._names = Intake(), TrackNames()
        self.push, self.push_clip = self._intake.push, self._intake.push_clip
        # For each slot in use: source, name, probability, classifiers, repetitions, actions.
        self._tracks: dict[float, tuple[Any, ...]] = {}
        self._slots: dict[tuple[str, str], int] = {}

        if not advance.signatures and not is_cached():  # type: ignore[attr-defined]
            _log.warning("Compiling kernels for this machine. This takes about a minute, once.")
        self._run()
        self.current()
        warm_alignment(self._memory)

    @property
    def track_count(self) -> int:
        return len(self._tracks)

    @property
    def source_count(self) -> int:
        return len(self._intake.source_slots)

    @property
    def refused_people(self) -> int:
        """Detections that got no track because a limit on tracks was reached."""
        return int(self._counters[s.REFUSED])

    def flush(self) -> list[Estimate]:
        """The estimates that the queued frames give, in order."""
        return self._run() if self._intake.frames else []

    def feed(self, source: str, frame: Frame) -> list[Estimate]:
        self.push(source, frame)
        return self.flush()

    def classify(self, clip: Clip, source: str = "clip") -> list[Estimate]:
        """The final estimate of each track in a 2D clip."""
        if not isinstance(clip, Clip):
            raise InputError("classify takes a Clip: use film(read_clip(path)), or feed frames one by one")
        self.push_clip(source, clip)
        self._intake.end(source)
        return [estimate for estimate in self.flush() if estimate.final and estimate.source == source]

    def close(self) -> list[Estimate]:
        """End every source."""
        for source in list(self._intake.source_slots):
            self._intake.end(source)
        return self.flush()

    def current(self) -> list[Estimate]:
        """Each live track's estimate as of now, with the `seq` last sent."""
        memory, slots = self._memory, np.fromiter(self._slots.values(), np.int64)
        events = np.zeros((len(slots), s.EVENT_COLUMNS))
        describe_tracks(memory.tracks, memory.lanes, memory.progress, slots, events)
        return self._estimates(events.tolist())

    def detail(self, source: str, track: str, samples: int = 8) -> Detail | None:
        """A live track's newest cost rows and their alignment."""
        slot = self._slots.get((source, track))
        if slot is None:
            return None
        lane, costs, path = recent_alignment(self._memory, slot, min(samples, HISTORY - TRANSITION_SAMPLES))
        state, action = self._memory.tracks[slot], str(self._lane_actions[lane])
        t, sample = float(state["seen_at"]), int(state["samples"]) - 1
        return Detail(1, source, track, t, action, sample, costs.round(DIGITS).tolist(), path.tolist())

    def retire_name(self, source: str, track: str) -> None:
        """Give no track this name, which an engine that this one replaces has used."""
        self._names.release(source, self._names.give(source, track))

    def _run(self) -> list[Estimate]:
        intake, memory, counters = self._intake, self._memory, self._counters
        frames, values = np.frombuffer(intake.frames, s.FRAME), np.frombuffer(intake.values, np.float32)
        keys = np.frombuffer(intake.keys, np.int64)
        estimates: list[Estimate] = []
        counters[s.NEXT_FRAME] = counters[s.NEXT_VALUE] = counters[s.NEXT_KEY] = 0
        while True:
            counters[s.EVENTS] = counters[s.LOG_ROWS] = 0
            advance(memory, frames, values, keys, intake.layouts)
            if counters[s.EVENTS]:
                estimates += self._estimates(memory.events[: counters[s.EVENTS]].tolist())
            if counters[s.NEXT_FRAME] == len(frames):
                intake.clear()
                return estimates
            make_room(memory, int(frames["people"][counters[s.NEXT_FRAME]]))

    def _estimates(self, events: list[list[float]]) -> list[Estimate]:
        estimates, tracks, model = [], self._tracks, self.model_id
        for row, event in enumerate(events):
            kind, slot, changed, t, seq, state, reason, label, lane, phase, x0, y0, x1, y1 = event
            if kind >= s.OPENED:
                self._open(event) if kind == s.OPENED else self._keep_repetition(event)
                continue
            if changed:
                tracks[slot] = (*tracks[slot][:2], *self._verdict(row))
            source, name, probability, classifiers, repetitions, actions = tracks[slot]
            estimates.append(
                Estimate(
                    1,
                    source,
                    name,
                    t,
                    int(seq),
                    (x0, y0, x1, y1),
                    _STATES[int(state)],
                    self._reasons[int(reason)],
                    None if reason else self.classes[int(label)],
                    probability,
                    classifiers,
                    self._lane_actions[int(lane)],
                    None if lane < 0 else phase,
                    repetitions,
                    actions,
                    model,
                    kind == s.FINAL_REPORT,
                )
            )
            if kind:
                del tracks[slot], self._slots[source, name]
                self._names.release(source, name)
        return estimates

    def _verdict(self, row: int) -> tuple[Any, ...]:
        """The parts of an estimate that change only with a repetition."""
        has_evidence, fda, pca, counts = self._memory.verdicts[row].item()
        actions: dict[str, int] = {}
        for model, count in zip(self.models, counts.tolist(), strict=False):
            if count:
                actions[model.action] = max(count, actions.get(model.action, 0))
        if not has_evidence:
            return None, None, sum(actions.values()), actions
        probability = dict(zip(self.classes, fda.tolist(), strict=False))
        classifiers = {"fda": probability, "pca": dict(zip(self.classes, pca.tolist(), strict=False))}
        return probability, classifiers, sum(actions.values()), actions

    def _open(self, event: list[float]) -> None:
        source, place = self._intake.source_names[int(event[s.SEQ])], int(event[s.STATE])
        name = self._names.give(source, None if place == s.NO_KEY else self._intake.ids[place])
        self._tracks[event[s.SLOT]] = (source, name, None, None, 0, {})
        self._slots[source, name] = int(event[s.SLOT])

    def _keep_repetition(self, event: list[float]) -> None:
        source, name = self._tracks[event[s.SLOT]][:2]
        lane, row = self._memory.lanes[int(event[s.LANE_NOW])], self._memory.log[int(event[s.SEQ])].copy()
        mirrored = bool(lane["mirrored"])
        self.repetitions.append(
            Repetition(source, name, int(lane["model"]), mirrored, event[s.T], event[s.PHASE], row)
        )
