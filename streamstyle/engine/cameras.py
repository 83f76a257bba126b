"""A calibrated camera while it serves: its people's statures, and whether its floor still holds.

A camera that moves, zooms or changes resolution puts feet where none were, or makes everybody taller or shorter.
So the first cycle of each recent track is checked, and the floor is dropped while any of these is so:

- Most people are outside its bounds or impossibly tall, or every one is short even for the shorter class.
- Their median stature is beyond what even a crowd of one class would have.
- Stature keeps leaning to one class more than gait does, which no change in the mix can explain.

Each test allows for chance, so a large change is seen after about ten people and a small one after some dozens.
The floor returns when the tests pass by a margin, as they do once a party of children has gone by.
"""

import logging
import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from streamstyle.classifiers.calibration import Calibration
from streamstyle.classifiers.classifier import Classifier
from streamstyle.classifiers.evidence import Evidence
from streamstyle.classifiers.fda import Discriminant
from streamstyle.classifiers.stature import Floor, footings
from streamstyle.classifiers.votes import Voter
from streamstyle.decision import Answer
from streamstyle.repetitions.repetition import Repetitions

log = logging.getLogger(__name__)

TRACK_STATURES = 15  # the newest of a track's, whose median is its stature
RECENT, MOST_STRANGE = 12, 8  # tracks, and how many of them may be strange
STATURE_TRACKS, LEAN_TRACKS = 30, 80
STATURE_ALLOWANCE = 0.02
LEAN_ALLOWANCE = 0.4  # of a vote
MEDIAN_DEVIATIONS = 4.0  # of a mean; a median scatters a quarter more, and one person may pass many times
RETURN_MARGIN = 0.7


class Camera:
    def __init__(self, name: str, calibration: Calibration, classifier: Classifier) -> None:
        self.name, self.calibration = name, calibration
        self.classifier = calibration.adjust(classifier)
        self.voter = Voter(self.classifier)
        confidence = calibration.confidence
        threshold = confidence.thresholds(np.zeros(1, int), len(classifier.classes))[0]
        self.settings = confidence.gain, confidence.doubt, float(threshold)
        self.has_moved = False
        self.other_tracker: str | None = None  # that the newest track came from
        self._tracks: dict[int, deque[float]] = {}
        self._recent: deque[float] = deque(maxlen=RECENT)
        self._statures: deque[float] = deque(maxlen=STATURE_TRACKS)
        self._leans: deque[float] = deque(maxlen=LEAN_TRACKS)

    @property
    def problem(self) -> str | None:
        if self.other_tracker:
            return (
                f"camera {self.name!r} was calibrated with the tracker {self.calibration.tracker} and now sends"
                f" {self.other_tracker}, so its calibration is not used: calibrate it again"
            )
        if self.has_moved:
            return (
                f"camera {self.name!r} seems to have moved, zoomed or changed resolution, so stature is left out:"
                " calibrate it again"
            )
        return None

    def admits(self, tracker: str | None) -> bool:
        """Whether the calibration suits a new track from this tracker."""
        known, before = self.calibration.tracker, self.problem
        self.other_tracker = tracker if known and tracker != known else None
        self._report(before)
        return not self.other_tracker

    def add(self, track: int, footing: Sequence[float], scores: list[float]) -> float:
        """Take one repetition's footing, and return its track's stature. NaN if that is unknown."""
        if (floor := self.calibration.floor) is None:
            return math.nan
        stature = floor.stature(*footing)
        if track not in self._tracks:
            self._tracks[track] = deque(maxlen=TRACK_STATURES)
            self._check(floor, stature, scores)
        statures = self._tracks[track]
        if math.isfinite(stature):
            statures.append(stature)
        return median(statures) if statures and not self.has_moved else math.nan

    def forget(self, track: int) -> None:
        self._tracks.pop(track, None)

    def _check(self, floor: Floor, stature: float, scores: list[float]) -> None:
        self._recent.append(stature)
        if floor.shortest <= stature <= floor.tallest:
            self._statures.append(stature)
        if floor.is_telling(stature):
            self._leans.append(0.5 + stature / floor.difference - float(self.voter.votes(scores)[0]))
        strange = sum(not each <= floor.tallest for each in self._recent)
        short = sum(each < -(abs(floor.difference) + floor.spread) / 2 for each in self._recent)
        lean_spread = math.hypot(self.voter.vote_spread, floor.spread / (floor.difference or 1))
        worst = max(
            strange / MOST_STRANGE,
            (strange + short) / RECENT,
            _excess(self._statures, abs(floor.difference) / 2 + STATURE_ALLOWANCE, floor.spread),
            _excess(self._leans, LEAN_ALLOWANCE, lean_spread),
        )
        before, self.has_moved = self.problem, worst >= (RETURN_MARGIN if self.has_moved else 1)
        self._report(before)

    def _report(self, before: str | None) -> None:
        if self.problem not in (None, before):
            log.warning("%s", self.problem)


class Cameras:
    """A model's cameras, scored in one pass: each is a convention of one discriminant."""

    def __init__(self, calibrations: Mapping[str, Calibration], classifier: Classifier) -> None:
        self.by_name = {name: Camera(name, own, classifier) for name, own in calibrations.items()}
        parts = [classifier.fda, *(camera.classifier.fda for camera in self.by_name.values())]
        firsts = ((own.mean[0], own.class_means[0], own.weights[0]) for own in parts)
        mean, class_means, weights = map(np.array, zip(*firsts, strict=True))
        fda = Discriminant(tuple(self.by_name), mean, class_means, weights, classifier.fda.precision)
        self._classifier = replace(classifier, fda=fda)
        self._confidence = replace(classifier.confidence, gain=1.0)

    def answers(
        self, cameras: Sequence[Camera], repetitions: Repetitions, evidence: Evidence
    ) -> list[Answer]:
        """The answer for each repetition's track at its camera, from its evidence just after that repetition."""
        scored = self._classifier.score(evidence, [camera.name for camera in cameras])
        gains, doubts, thresholds = np.array([camera.settings for camera in cameras]).T
        scores = scored.scores * gains[:, None]
        fda = self._confidence.probabilities(scores, evidence.repetitions, scored.trust, doubts)
        rows = repetitions["track"].tolist(), footings(repetitions).tolist(), scored.scores.tolist()
        statures = list(map(Camera.add, cameras, *rows))
        floors = [(camera.calibration.floor, own) for camera, own in zip(cameras, statures, strict=True)]
        if fda.shape[1] == 2:
            fda = self._confidence.with_odds(
                fda, [floor.log_odds(own) if floor else 0 for floor, own in floors]
            )
        answers = scored._replace(fda=fda, thresholds=thresholds).answers()
        return [
            answer._replace(stature=stature, is_too_short=stature < floor.shortest) if floor else answer
            for answer, (floor, stature) in zip(answers, floors, strict=True)
        ]


def _excess(values: deque[float], allowance: float, spread: float) -> float:
    """How far the median is from 0, as a share of what is allowed."""
    if len(values) < RECENT:
        return 0.0
    return abs(median(values)) / (allowance + MEDIAN_DEVIATIONS * spread / math.sqrt(len(values)))
