"""Everything that one evaluation found."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from streamstyle.evaluation.conditions import BENCHMARK, SWEEPS
from streamstyle.evaluation.metrics import Metrics, Tally, metrics_of
from streamstyle.evaluation.paper import Experiment
from streamstyle.evaluation.trials import SECONDS, Trial
from streamstyle.pose.cameras import View

# Degrees round from the person's front, to either side.
SECTORS = {"front": 22.5, "front oblique": 67.5, "side": 112.5, "rear oblique": 157.5, "rear": 180.0}
ELEVATIONS = (0, 12, 24, 35)


@dataclass(frozen=True)
class Protocol:
    action: str
    measure: str
    model: str | None  # None for cross-validation
    folds: int | None
    draws: int  # cameras for each 3D clip; 0 if all are 2D
    seed: int
    shuffled: bool
    clips: int
    people: dict[str, int]
    sites: int
    held_out: str | None  # "sites" or "people", in cross-validation


@dataclass(frozen=True)
class Evaluation:
    protocol: Protocol
    classes: tuple[str, ...]
    overall: Metrics
    confusion: dict[str, dict[str, float]]
    reasons: dict[str, float]
    reliability: list[dict[str, Any]]
    coverage_curve: list[dict[str, float]]
    by: dict[
        str, dict[str, Metrics]
    ]  # by site, tracker, camera_angle, camera_elevation, seconds, and each sweep
    paper: list[Experiment] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with the overall figures at the top."""
        values = asdict(self)
        return {"v": 1, **values.pop("overall"), **values}


def sector(view: View) -> str:
    turned = abs((view.azimuth + 180) % 360 - 180)
    return next(name for name, limit in SECTORS.items() if turned <= limit)


def breakdowns(trials: Mapping[str, Sequence[Trial]]) -> dict[str, dict[str, Sequence[Trial]]]:
    plain = trials[BENCHMARK.name]

    def seen_from(holds: Callable[[View], bool]) -> list[Trial]:
        return [trial for trial in plain if trial.view and holds(trial.view)]

    usual_length = np.median([np.ptp(trial.example.clip.times) for trial in plain])
    sites, trackers = dict[str, list[Trial]](), dict[str, list[Trial]]()
    for trial in plain:
        site = trial.example.site or "no site"
        sites.setdefault(site, []).append(trial)
        trackers.setdefault(f"{site}, {trial.example.clip.tracker or 'unnamed'}", []).append(trial)
    return {
        "site": dict(sorted(sites.items())) if len(sites) > 1 else {},
        "tracker": dict(sorted(trackers.items())) if len(trackers) > len(sites) else {},
        "camera_angle": {name: seen_from(lambda view: sector(view) == name) for name in SECTORS},  # noqa: B023
        "camera_elevation": {
            f"{low}-{high} degrees": seen_from(lambda view: low <= view.elevation < high)  # noqa: B023
            for low, high in pairwise(ELEVATIONS)
        },
        "seconds": {
            str(second): [replace(trial, answer=trial.early[place]) for trial in plain]
            for place, second in enumerate(SECONDS)
            if second <= usual_length
        },
        **{
            sweep.replace("-", "_"): {
                condition.name: trials.get(condition.name, []) for condition in conditions
            }
            for sweep, conditions in SWEEPS.items()
        },
    }


def gather(protocol: Protocol, classes: tuple[str, ...], trials: Mapping[str, Sequence[Trial]]) -> Evaluation:
    tally = Tally(trials[BENCHMARK.name], classes)
    by: dict[str, dict[str, Metrics]] = {}
    for kind, parts in breakdowns(trials).items():
        for name, part in parts.items():
            # A part that lacks a class could not be compared with the whole, but no site may go unreported.
            if kind == "site" or len({trial.example.label for trial in part}) == len(tally.present):
                by.setdefault(kind, {})[name] = metrics_of(part, classes)
    curves = tally.reliability(), tally.coverage_curve()
    return Evaluation(protocol, classes, tally.metrics(), tally.confusion(), tally.reasons(), *curves, by)
