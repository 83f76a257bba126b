"""What is learned of one camera, and kept in a model beside the classifier that it adjusts."""

from dataclasses import dataclass, replace

import numpy as np

from streamstyle.classifiers.classifier import Classifier
from streamstyle.classifiers.fda import Discriminant
from streamstyle.classifiers.probability import Confidence
from streamstyle.classifiers.stature import Floor


@dataclass(frozen=True)
class Calibration:
    people: int
    tracker: str | None
    shift: tuple[tuple[float, ...], ...]  # (views, D): from the tracker's midpoint to the site's
    confidence: Confidence
    floor: Floor | None = None
    weights: tuple[tuple[tuple[float, ...], ...], ...] = ()  # (views, classes, D), if not the tracker's

    def adjust(self, classifier: Classifier) -> Classifier:
        """The classifier for this site, with one convention for every tracker."""
        fda = classifier.fda
        own = fda.conventions([self.tracker])
        mean = fda.mean[own] + np.array(self.shift, np.float32)
        weights = np.array([self.weights], np.float32) if self.weights else fda.weights[own]
        fda = Discriminant((), mean, fda.class_means[own], weights, fda.precision)
        return replace(classifier, fda=fda, confidence=self.confidence)
