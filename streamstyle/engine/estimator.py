"""The plain half of the engine: the frame loop's repetitions become evidence, and its reports become estimates."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import astuple

from streamstyle.classifiers.classifier import Classifier
from streamstyle.classifiers.evidence import Accumulator
from streamstyle.classifiers.votes import Voter
from streamstyle.decision import MIN_TRUST, Answer, Decision
from streamstyle.engine.cameras import Camera, Cameras
from streamstyle.engine.naming import TrackNames
from streamstyle.engine.sharing import SharedAlignment
from streamstyle.engine.tracks import OBSTACLES
from streamstyle.features.circumstances import side_on
from streamstyle.messages import Estimate, State, Tally, Verdict
from streamstyle.model.model import Model, main_classes
from streamstyle.repetitions.repetition import Repetition, Repetitions

# Several times faster than NumPy's `tolist` on records.
_REPORT = struct.Struct("4q6d3?0q")


CADENCE_MEMORY = 8  # cycles
OFF_PACE = Verdict("no_action", "implausible_cadence", None, None, None)


class Findings(NamedTuple):
    """The parts of an estimate that change only with a repetition."""

    verdict: Verdict | None  # on the main classes
    repetitions: int
    actions: dict[str, int]
    cadence: float | None
    answers: dict[str, Verdict | None] | None


@dataclass(slots=True)
class LiveTrack:
    source: str
    name: str
    slot: int
    start: float
    tracker: str | None
    counts: list[int]  # of the repetitions on each alignment
    decisions: list[Decision]  # for each set of classes
    verdicts: list[Verdict | None]
    # A batch's repetitions are all scored before its reports are read, so `findings` may be ahead of `published`.
    findings: Findings
    published: Findings
    seq: int = -1
    state: State | None = None
    cycle_seconds: float = 0.0
    calibrated: bool = False
    counted: tuple[int, Answer] | None = (
        None  # for its tally: the first scorer that answered, and what it last said
    )


class Scorer:
    """One model's features, evidence and classifiers, for every track."""

    def __init__(self, model: Model, classifier: Classifier, alignment: int, question: int) -> None:
        self.alignment, self.question, self.gate = alignment, question, model.reference.gate
        self._features, self._classifier, self._voter = model.feature_set, classifier, Voter(classifier)
        self.evidence = Accumulator(classifier.space.size)
        self.cameras = Cameras(model.cameras, classifier)
        self._is_calibrated = "calibration" in model.card  # for every source
        self._track_cameras: dict[int, Camera] = {}
        self.answers(Repetition.zeros(0), {})  # compile now, and not at the first repetition

    def open(self, track: int, camera: str, tracker: str | None) -> bool:
        """Returns whether the track has a calibration."""
        if (own := self.cameras.by_name.get(camera)) and own.admits(tracker):
            self._track_cameras[track] = own
            return True
        return self._is_calibrated

    def close(self, track: int) -> None:
        self.evidence.forget(track)
        if camera := self._track_cameras.pop(track, None):
            camera.forget(track)

    def answers(self, repetitions: Repetitions, live: Mapping[int, LiveTrack]) -> list[Answer]:
        """The answer for each repetition's track, just after that repetition."""
        features = self._classifier.space.apply(self._features.extract(repetitions))
        tracks, weights = repetitions["track"].tolist(), repetitions["quality"]["weight"]
        evidence = self.evidence.add(tracks, features, side_on(repetitions), weights)
        answers = self._classifier.score(evidence, [live[track].tracker for track in tracks]).answers()
        at_cameras = self._track_cameras
        if at_cameras and (rows := [row for row, track in enumerate(tracks) if track in at_cameras]):
            cameras = [at_cameras[tracks[row]] for row in rows]
            own = self.cameras.answers(cameras, repetitions.take(rows), evidence.rows(np.array(rows)))
            for row, answer in zip(rows, own, strict=True):
                answers[row] = answer
        return answers

    def tally(self, track: int, answer: Answer) -> Tally:
        if camera := self._track_cameras.get(track):
            return camera.voter.tally(answer.scores, camera.calibration.floor, answer.stature)
        return self._voter.tally(answer.scores)


class Estimator:
    """`actions` has the action of each template. A *question* is a set of classes, which some models answer.
    With `camera`, every source has that camera's calibration."""

    def __init__(
        self,
        models: Sequence[Model],
        alignments: Sequence[SharedAlignment],
        actions: Sequence[str],
        camera: str | None,
    ) -> None:
        self.model_id = ",".join(f"{model.name}@{model.hash}" for model in models)
        self.names = TrackNames()
        self.tracks: dict[int, LiveTrack] = {}  # by number
        self.named: dict[tuple[str, str], LiveTrack] = {}
        self._references = [alignment.reference for alignment in alignments]
        self._questions = list(
            dict.fromkeys([main_classes(models), *filter(None, (m.classes for m in models))])
        )
        self._scorers = [
            Scorer(model, model.classifier, index, self._questions.index(model.classes))
            for index, alignment in enumerate(alignments)
            for model in (models[member] for member in alignment.members)
            if model.classifier
        ]
        names = [model.name for model in models]
        self._answerers = {  # each model's question, by a name that is its own
            m.name if names.count(m.name) == 1 else f"{m.name}@{m.hash}": self._questions.index(m.classes)
            for m in models
            if m.classes and len(self._questions) > 1
        }
        self._camera = camera
        self._actions = [*actions, None]
        unmatched = "not_walking" if "walk" in actions else "action_not_seen"
        self._obstacles = [unmatched if reason == "not_walking" else reason for reason in OBSTACLES]

    @property
    def problems(self) -> list[str]:
        cameras = (camera for scorer in self._scorers for camera in scorer.cameras.by_name.values())
        return [camera.problem for camera in cameras if camera.problem]

    def open(
        self, number: int, slot: int, start: float, source: str, person: str | None, tracker: str | None
    ) -> None:
        name, counts = self.names.give(source, person), [0] * len(self._references)
        decisions, verdicts = (
            list(map(Decision, self._questions)),
            list[Verdict | None]([None] * len(self._questions)),
        )
        nothing = Findings(None, 0, {}, None, dict.fromkeys(self._answerers) or None)
        track = LiveTrack(source, name, slot, start, tracker, counts, decisions, verdicts, nothing, nothing)
        for scorer in self._scorers:
            track.calibrated |= scorer.open(number, self._camera or source, tracker) and not scorer.question
        self.tracks[number] = self.named[source, track.name] = track

    def weigh(self, repetitions: Repetitions) -> list[Findings]:
        """Add repetitions to their tracks. Returns each one's track's findings just after it."""
        alignments, seconds = repetitions["model"].tolist(), repetitions["stretch"]["seconds"].tolist()
        answers = [self._answers(scorer, repetitions, alignments, seconds) for scorer in self._scorers]
        numbers, steady, distorted = (repetitions[name].tolist() for name in ("track", "steady", "distorted"))
        found = []
        for row, alignment in enumerate(alignments):
            track, reference = self.tracks[numbers[row]], self._references[alignment]
            count = track.counts[alignment] = track.counts[alignment] + 1
            confirms, verdicts = steady[row] if reference.cyclic else count > 1, track.verdicts
            for index, scorer in enumerate(self._scorers):
                if answer := answers[index].get(row):
                    decision = track.decisions[scorer.question]
                    verdicts[scorer.question] = decision.update(index, answer, confirms, distorted[row])
                    if not scorer.question and (not track.counted or index <= track.counted[0]):
                        track.counted = (
                            (index, answer) if answer.trust >= MIN_TRUST and not distorted[row] else None
                        )
                elif scorer.alignment == alignment:  # only another model's gate admits this cadence
                    verdicts[scorer.question] = verdicts[scorer.question] or OFF_PACE
            _, _, actions, cadence, _ = track.findings
            actions = {**actions, reference.action: max(count, actions.get(reference.action, 0))}
            if reference.cyclic:
                track.cycle_seconds += (seconds[row] - track.cycle_seconds) / min(count, CADENCE_MEMORY)
                steps = 2 if reference.symmetric else 1
                cadence = 60 * steps / track.cycle_seconds
            each = {name: verdicts[own] for name, own in self._answerers.items()} if self._answerers else None
            track.findings = Findings(verdicts[0], sum(actions.values()), actions, cadence, each)
            found.append(track.findings)
        return found

    def _answers(
        self, scorer: Scorer, repetitions: Repetitions, alignments: Sequence[int], seconds: Sequence[float]
    ) -> dict[int, Answer]:
        """A model's answer after each of the rows that it takes."""
        shortest, longest = scorer.gate.shortest, scorer.gate.longest
        rows = [
            row
            for row, own in enumerate(alignments)
            if own == scorer.alignment and shortest <= seconds[row] <= longest
        ]
        if not rows:
            return {}
        own = repetitions if len(rows) == len(repetitions) else repetitions.take(rows)
        return dict(zip(rows, scorer.answers(own, self.tracks), strict=True))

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
            verdict, repetitions, actions, cadence, answers = track.published
            if verdict:
                state, reason, label, probability, classifiers = astuple(verdict)
            else:
                state, reason = "warming_up" if warming_up else "no_action", self._obstacles[obstacle]
                label = probability = classifiers = None
            if not due and state == track.state and not answers:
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
                    track.calibrated,
                    cadence,
                    answers,
                    False,
                    self._tally(number) if final and probability else None,
                )
            )
            if final:
                self._close(number)
        return estimates

    def _tally(self, number: int) -> Tally | None:
        counted = self.tracks[number].counted
        return self._scorers[counted[0]].tally(number, counted[1]) if counted else None

    def _close(self, number: int) -> None:
        track = self.tracks.pop(number)
        del self.named[track.source, track.name]
        self.names.release(track.source, track.name)
        for scorer in self._scorers:
            scorer.close(number)
