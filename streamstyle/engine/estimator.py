"""The plain half of the engine: the frame loop's repetitions become evidence, and its reports become estimates."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamstyle.classifiers.classifier import Classifier
from streamstyle.classifiers.evidence import Accumulator
from streamstyle.decision import Answer, Decision, Verdict
from streamstyle.engine.naming import TrackNames
from streamstyle.engine.tracks import OBSTACLES
from streamstyle.features.circumstances import side_on
from streamstyle.messages import Estimate, State
from streamstyle.model.model import Model, shared_classes
from streamstyle.repetitions.repetition import Repetition, Repetitions

# Several times faster than NumPy's `tolist` on records.
_REPORT = struct.Struct("4q6d3?0q")


class Findings(NamedTuple):
    """The parts of an estimate that change only with a repetition."""

    verdict: Verdict | None
    repetitions: int
    actions: dict[str, int]


@dataclass(slots=True)
class LiveTrack:
    source: str
    name: str
    slot: int
    start: float
    tracker: str | None
    counts: list[int]  # of each model's repetitions
    decision: Decision
    # A batch's repetitions are all scored before its reports are read, so `findings` may be ahead of `published`.
    findings: Findings
    published: Findings
    seq: int = -1
    state: State | None = None


class Scorer:
    """One model's features, evidence and classifiers, for every track."""

    def __init__(self, model: Model, classifier: Classifier) -> None:
        self._features, self._classifier = model.feature_set, classifier
        self.evidence = Accumulator(classifier.space.size)
        self.answers(Repetition.zeros(0), {})  # compile now, and not at the first repetition

    def answers(self, repetitions: Repetitions, live: Mapping[int, LiveTrack]) -> list[Answer]:
        """The answer for each repetition's track, just after that repetition."""
        features = self._classifier.space.apply(self._features.extract(repetitions))
        tracks, weights = repetitions["track"].tolist(), repetitions["quality"]["weight"]
        evidence = self.evidence.add(tracks, features, side_on(repetitions), weights)
        *_, trust, fda, pca = self._classifier.score(evidence, [live[track].tracker for track in tracks])
        return list(map(Answer, fda.tolist(), pca.tolist(), trust.tolist()))


class Estimator:
    """`actions` has the action of each template."""

    def __init__(self, models: Sequence[Model], actions: Sequence[str]) -> None:
        self.classes, self.model_id = shared_classes(models), ",".join(f"{m.name}@{m.hash}" for m in models)
        self.names = TrackNames()
        self.tracks: dict[int, LiveTrack] = {}  # by number
        self.named: dict[tuple[str, str], LiveTrack] = {}
        self._references = [model.reference for model in models]
        self._scorers = {index: Scorer(m, m.classifier) for index, m in enumerate(models) if m.classifier}
        self._calibrated = any("calibration" in model.card for model in models)
        self._actions = [*actions, None]
        unmatched = "not_walking" if "walk" in actions else "action_not_seen"
        self._obstacles = [unmatched if reason == "not_walking" else reason for reason in OBSTACLES]

    def open(
        self, number: int, slot: int, start: float, source: str, person: str | None, tracker: str | None
    ) -> None:
        name, counts, nothing = (
            self.names.give(source, person),
            [0] * len(self._references),
            Findings(None, 0, {}),
        )
        track = LiveTrack(
            source, name, slot, start, tracker, counts, Decision(self.classes), nothing, nothing
        )
        self.tracks[number] = self.named[source, track.name] = track

    def weigh(self, repetitions: Repetitions) -> list[Findings]:
        """Add repetitions to their tracks. Returns each one's track's findings just after it."""
        models, answers = repetitions["model"].tolist(), dict[int, Answer]()
        for model, scorer in self._scorers.items():
            if rows := [row for row, own in enumerate(models) if own == model]:
                own = repetitions if len(rows) == len(models) else repetitions.take(rows)
                answers.update(zip(rows, scorer.answers(own, self.tracks), strict=True))
        found = []
        numbers, steady = repetitions["track"].tolist(), repetitions["steady"].tolist()
        distorted = repetitions["distorted"].tolist()
        for row, model in enumerate(models):
            track, reference = self.tracks[numbers[row]], self._references[model]
            count = track.counts[model] = track.counts[model] + 1
            verdict, _, actions = track.findings
            if row in answers:
                verdict = track.decision.update(
                    model, answers[row], steady[row] if reference.cyclic else count > 1, distorted[row]
                )
            actions = {**actions, reference.action: max(count, actions.get(reference.action, 0))}
            track.findings = Findings(verdict, sum(actions.values()), actions)
            found.append(track.findings)
        return found

    def estimates(
        self, reports: Any, findings: Sequence[Findings] = (), publish: bool = True
    ) -> list[Estimate]:
        """The estimates of some Reports' bytes, whose repetitions `weigh` has been given. Unless they are to be
        published, they repeat each track's last `seq`."""
        estimates, tracks, model_id, names = [], self.tracks, self.model_id, self._actions
        for report in _REPORT.iter_unpack(reports):
            number, row, template, obstacle, t, phase, x0, y0, x1, y1, warming_up, due, final = report
            track = tracks[number]
            if row >= 0:
                track.published = findings[row]
            verdict, repetitions, actions = track.published
            if verdict:
                state, reason, label, probability, classifiers = verdict
            else:
                state, reason = "warming_up" if warming_up else "no_action", self._obstacles[obstacle]
                label = probability = classifiers = None  # type: ignore[assignment]
            if not due and state == track.state:
                continue
            track.state, track.seq = state, track.seq + publish
            estimates.append(
                Estimate(
                    1,
                    track.source,
                    track.name,
                    t,
                    track.seq,
                    (x0, y0, x1, y1),
                    state,
                    reason,
                    label,
                    probability,
                    classifiers,
                    names[template],
                    None if template < 0 else phase,
                    repetitions,
                    actions,
                    model_id,
                    final,
                    track.start,
                    self._calibrated,
                )
            )
            if final:
                self._close(number)
        return estimates

    def _close(self, number: int) -> None:
        track = self.tracks.pop(number)
        del self.named[track.source, track.name]
        self.names.release(track.source, track.name)
        for scorer in self._scorers.values():
            scorer.evidence.forget(number)
