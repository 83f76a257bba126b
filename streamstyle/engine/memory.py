"""Laying models out for the kernels, and growing the arrays as tracks and sources arrive."""

from collections.abc import Sequence

import numpy as np

from streamstyle.alignment import PHASES, step_penalties
from streamstyle.compiled import Record
from streamstyle.engine import state as s
from streamstyle.errors import InputError
from streamstyle.limits import MAX_MODELS, MAX_SOURCES, MAX_TRACKS
from streamstyle.measures.homology import fill_homology_table
from streamstyle.measures.resection import fill_resection_table
from streamstyle.measures.residuals import mirror_signs, path_coefficients
from streamstyle.model.model import Model
from streamstyle.model.reference import flatten
from streamstyle.model.scoring import MAX_FEATURES, fill_scorer
from streamstyle.pose.sampling import SAMPLE_RATE, TRANSITION_SAMPLES

FIRST_EVENTS = 1024
FIRST_LOG_ROWS = 256
GROWTH = 1.25
HOMOLOGY_LENIENCY = 0.4  # its cost rows are noisier, so a true path stands out less
# Of a transition's motion over its poses, so that a person's build does not steer the alignment.
EMPHASIS = 4.0


def shared_classes(models: Sequence[Model]) -> tuple[str, ...]:
    if not 0 < len(models) <= MAX_MODELS:
        raise InputError(f"the engine takes 1 to {MAX_MODELS} models, not {len(models)}")
    classifying = [model for model in models if model.classes]
    if len({model.classes for model in classifying}) > 1:
        listed = "; ".join(f"{model.name} has {', '.join(model.classes)}" for model in classifying)
        raise InputError(f"models loaded together must have the same classes: {listed}")
    return classifying[0].classes if classifying else ()


def fill_lane(lane: Record, model: Model) -> None:
    reference, gate = model.reference, model.reference.gate
    for name in ("cyclic", "symmetric", "is_3d"):
        lane[name] = getattr(reference, name)
    for name in vars(gate).keys() - {"joints"}:
        lane[name] = getattr(gate, name)
    lane["homology"] = model.measure == "homology"
    lane["penalty"] = step_penalties(PHASES / (reference.seconds * SAMPLE_RATE))
    transitions = reference.transitions(PHASES, TRANSITION_SAMPLES / SAMPLE_RATE)
    # The paper's measure takes transitions as they are.
    lane["emphasis"] = 1 if lane["homology"] else EMPHASIS
    middle = transitions.mean(axis=1, keepdims=True)
    transitions = middle + lane["emphasis"] * (transitions - middle)
    if lane["homology"]:
        lane["max_path_cost"] = gate.max_path_cost**HOMOLOGY_LENIENCY
        fill_homology_table(lane, flatten(transitions))
    if reference.is_3d:
        fill_resection_table(lane, transitions)
        lane["shape"] = path_coefficients(
            reference.poses, reference.phases(len(reference.poses)), reference.cyclic
        )
        lane["mirror_signs"] = mirror_signs(reference.cyclic)
        # A gait is told by its first harmonic; its second is small and noisy.
        lane["gate_weights"][
            list(gate.joints), 1 : 3 if reference.cyclic and reference.symmetric else None
        ] = 1


def new_memory(models: Sequence[Model], rate: float, log: bool) -> s.Memory:
    work = np.zeros(1, s.WORK)
    work["interval"], work["classes"], work["can_grow"] = 1 / rate, len(shared_classes(models)), True
    # Mirrored lanes come last, so that the observed transition is mirrored once for them all.
    wanted = [(index, False) for index in range(len(models))]
    wanted += [(index, True) for index, model in enumerate(models) if not model.reference.symmetric]
    lanes = np.zeros(len(wanted), s.LANE)
    actions = [model.action for model in models]
    for lane, (index, mirrored) in zip(lanes, wanted, strict=True):
        lane["model"], lane["action"], lane["mirrored"] = index, actions.index(actions[index]), mirrored
        fill_lane(lane, models[index])
    transitions = lanes[["mirrored", "emphasis"]]
    lanes["same_transition"][1:] = transitions[1:] == transitions[:-1]

    raw = max(model.raw_feature_count for model in models)
    scorers = np.zeros(len(models), s.SCORER_RECORD)
    reductions = np.zeros((len(models), 1 + MAX_FEATURES, raw), np.float32)
    for scorer, reduction, model in zip(scorers, reductions, models, strict=True):
        if classifier := model.classifier:
            fill_scorer(scorer, classifier)
            if scorer["reduced"]:
                reduction[: 1 + scorer["features"]] = np.vstack([classifier.centre, classifier.transform])

    sources = np.zeros(MAX_SOURCES, s.SOURCE)
    sources["clock"], sources["first_track"] = -np.inf, -1
    return s.Memory(
        work,
        lanes,
        scorers,
        reductions,
        sources,
        np.zeros(0, s.TRACK),
        np.zeros((0, len(lanes)), s.PROGRESS),
        np.zeros((0, len(models)), s.EVIDENCE_RECORD),
        np.zeros(MAX_TRACKS, np.int64),
        np.zeros((FIRST_EVENTS, s.EVENT_COLUMNS)),
        np.zeros(FIRST_EVENTS, s.VERDICT),
        np.zeros((FIRST_LOG_ROWS if log else 0, s.LOG_RAW + raw), np.float32),
    )


def make_room(memory: s.Memory, people: int) -> None:
    """For the frame at which the kernel stopped. Arrays grow in place; nothing may hold a view of them."""
    work = memory.work[0]
    for array, rows in (
        (memory.events, work["wanted_events"]),
        (memory.verdicts, work["wanted_events"]),
        (memory.log, work["wanted_log"]),
    ):
        if len(array) < rows:
            array.resize((2 * rows, *array.shape[1:]), refcheck=False)
    if work["free"] < people:
        old = len(memory.tracks)
        new = min(int(old * GROWTH) + people, MAX_TRACKS)
        for array in (memory.tracks, memory.progress, memory.evidence):
            array.resize((new, *array.shape[1:]), refcheck=False)
        memory.free_slots[work["free"] :][: new - old] = np.arange(new - 1, old - 1, -1)
        work["free"] += new - old
        work["can_grow"] = new < MAX_TRACKS
