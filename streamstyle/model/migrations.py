"""Each released format's contents, rewritten in place as the next format's."""

from typing import Any


def from_format_1(model: dict[str, Any]) -> None:
    """Format 1 took its features from its measure, and kept the classifier's arrays side by side. It had one view
    and one convention, and no doubt about a site."""
    model["features"] = ["matrices"] if model["measure"] == "homology" else ["residuals", "duration", "view"]
    if (old := model["classifier"]) is None:
        return
    transform = "axes" if old["transform"].ndim == 2 else "inverse_scale"
    settings = ("gain", "patience", "floor", "lasting_distance", "passing_distance")
    model["classifier"] = {
        "classes": old["classes"],
        "space": {"centre": old["centre"], transform: old["transform"]},
        "fda": {
            "trackers": [],
            "mean": old["mean"][None, None],
            "class_means": old["class_means"][None, None],
            "precision": old["precision"][None],
        },
        "pca": {
            "axes": old["eigenstyles"][None],
            "looks": old["eigenstyles"],
            "points": old["points"],
            "point_classes": old["point_classes"],
        },
        "confidence": dict(zip(settings, old["calibration"], strict=True)),
    }


def from_format_2(model: dict[str, Any]) -> None:
    """Format 2 had one scatter for every tracker, so it stored no weights."""
    if model["classifier"]:
        fda = model["classifier"]["fda"]
        fda["weights"] = fda["class_means"] @ fda["precision"]


MIGRATIONS = {1: from_format_1, 2: from_format_2}
