"""What must hold of a model before kernels, which check nothing, may read it."""

import math
from dataclasses import astuple

import numpy as np

from streamstyle.classifiers.calibration import Calibration
from streamstyle.classifiers.classifier import MAX_CLASSES, Classifier
from streamstyle.classifiers.pca import MAX_POINTS
from streamstyle.classifiers.probability import Confidence
from streamstyle.classifiers.space import MAX_FEATURES
from streamstyle.errors import InputError
from streamstyle.features import FAMILIES
from streamstyle.limits import check_name
from streamstyle.measures import MEASURES
from streamstyle.model.model import Model
from streamstyle.pose.joints import JOINTS
from streamstyle.reference import TERMS, Reference

# Slower performers must still fit the pose buffer, and faster ones the alignment's longest step.
SHORTEST_REFERENCE, LONGEST_REFERENCE = 0.6, 5.0
MIN_SPREAD = 0.01  # of stature
MAX_VALUE = 1e9  # keeps every product of a model's numbers inside float32


def require(holds: object, problem: str) -> None:
    if not holds:
        raise InputError(problem)


def check_model(model: Model) -> None:
    check_name(model.name, "the model's name")
    for name, array in model.contents()[1].items():
        require(np.all(np.abs(array) < MAX_VALUE), f"{name} holds a value that is huge or not a number")
    check_reference(model.reference)
    for name in model.features:
        require(name in FAMILIES, f"unknown features {name!r:.40}: upgrade streamstyle")
    require(len(set(model.features)) == len(model.features), "a feature family is named twice")
    solid = [model.measure] * MEASURES[model.measure].needs_3d
    solid += [family.name for family in model.feature_set.families if family.needs_3d]
    if solid and not model.reference.is_3d:
        raise InputError(f"{solid[0]} needs a 3D reference; this one is 2D")
    if model.classifier:
        check_classifier(model.classifier, len(model.feature_set.features))
    for name, calibration in model.cameras.items():
        check_name(name, "the camera")
        check_calibration(calibration, model.classifier)
    if model.styles:
        count = len(model.classes)
        shapes = (model.styles.shapes.shape, model.styles.seconds.shape)
        require(shapes == ((count, JOINTS, TERMS, 3), (count,)), "the mean motions do not fit the classes")
        require(np.all(model.styles.seconds > 0), "a mean motion takes no time")


def check_reference(reference: Reference) -> None:
    check_name(reference.action, "the action")
    poses, gate = reference.poses, reference.gate
    require(
        poses.shape[1:] in ((JOINTS, 2), (JOINTS, 3)) and len(poses) >= 8, "the reference has the wrong shape"
    )
    require(np.all(np.ptp(poses, axis=1).max(axis=1) > 1e-6), "a pose of the reference is a single point")
    require(
        SHORTEST_REFERENCE <= reference.seconds <= LONGEST_REFERENCE,
        f"the reference lasts {reference.seconds:.1f} s; it must last {SHORTEST_REFERENCE} to {LONGEST_REFERENCE} s",
    )
    require(
        gate.joints and {*gate.joints, *gate.ignored} <= set(range(JOINTS)), "the gate names unknown joints"
    )
    limits = [value for value in astuple(gate) if not isinstance(value, tuple)]
    require(all(0 <= value < math.inf for value in limits), "a limit of the gate is negative or not finite")


def check_classifier(classifier: Classifier, raw: int) -> None:
    classes = len(classifier.classes)
    for label in classifier.classes:
        require(
            0 < len(label) <= 128 and label.isprintable(), f"the class {label[:40]!r} is not short plain text"
        )
    require(
        2 <= len(set(classifier.classes)) == classes <= MAX_CLASSES, f"it needs 2 to {MAX_CLASSES} classes"
    )
    space, fda, pca = classifier.space, classifier.fda, classifier.pca
    require(
        (space.axes is None) != (space.inverse_scale is None), "its features are both scaled and projected"
    )
    features, (points, styles) = space.size, pca.points.shape
    conventions, views = 1 + len(fda.trackers), len(fda.precision)
    shapes = {
        "centre": (space.centre, (raw,)),
        "inverse_scale": (space.inverse_scale, (raw,)),
        "axes": (space.axes, (features, raw)),
        "mean": (fda.mean, (conventions, views, features)),
        "class_means": (fda.class_means, (conventions, views, classes, features)),
        "weights": (fda.weights, (conventions, views, classes, features)),
        "precision": (fda.precision, (views, features, features)),
        "eigenstyles": (pca.axes, (views, styles, features)),
        "looks": (pca.looks, (styles, features)),
        "point_classes": (pca.point_classes, (points,)),
    }
    wrong = [name for name, (array, shape) in shapes.items() if array is not None and array.shape != shape]
    require(not wrong, f"arrays of the wrong shape: {', '.join(wrong)}")
    within = 0 < styles <= features <= MAX_FEATURES and 0 < points <= MAX_POINTS and views > 0
    require(within, "it has too many or no features, views, eigenstyles or points")
    require(np.isin(pca.point_classes, range(classes)).all(), "a point belongs to no class")
    try:
        np.linalg.cholesky(fda.precision, upper=True)
    except np.linalg.LinAlgError:
        raise InputError("the precision matrix is not positive definite") from None
    check_confidence(classifier.confidence, classes)


def check_confidence(confidence: Confidence, classes: int) -> None:
    settings = np.hstack(astuple(confidence))
    require(all(0 <= value < MAX_VALUE for value in settings), "a setting of its confidence is out of range")
    require(confidence.floor <= 1, "its least probability is over 1")
    require(len(confidence.mix) in (0, classes), "its mix does not fit the classes")


def check_calibration(calibration: Calibration, classifier: Classifier | None) -> None:
    if classifier is None:
        raise InputError("it has a calibration but no classifier")
    shift, floor = np.array(calibration.shift), calibration.floor
    fits = shift.shape == classifier.fda.mean.shape[1:] and np.all(np.abs(shift) < MAX_VALUE)
    require(fits, "a camera's shift does not fit the classifier")
    if calibration.weights:
        weights = np.array(calibration.weights)
        fits = weights.shape == classifier.fda.weights.shape[1:] and np.all(np.abs(weights) < MAX_VALUE)
        require(fits, "a camera's weights do not fit the classifier")
    check_confidence(calibration.confidence, len(classifier.classes))
    if floor:
        require(np.all(np.abs(np.hstack(astuple(floor))) < MAX_VALUE), "a camera's floor is out of range")
        require(floor.spread >= MIN_SPREAD, "a camera's floor is out of range")
        require(len(classifier.classes) == 2 or not floor.difference, "stature tells only two classes apart")
