"""The engine's memory: records in preallocated arrays, indexed by slot."""

from typing import NamedTuple

import numpy as np

from streamstyle.alignment import ALIGNMENT, ALIGNMENT_WORK, PACE
from streamstyle.compiled import Fields, Record
from streamstyle.limits import MAX_MODELS, MAX_PEOPLE, MAX_SOURCE_TRACKS
from streamstyle.measures.homology import HOMOLOGY_TABLE, HOMOLOGY_WORK
from streamstyle.measures.paths import PATH_TABLE, PATH_WORK, TERMS
from streamstyle.measures.resection import RESECTION_TABLE, RESECTION_WORK
from streamstyle.measures.residuals import RESIDUAL_TABLE, RESIDUAL_WORK
from streamstyle.model.scoring import EVIDENCE, MAX_CLASSES, SCORER, SCORING_WORK
from streamstyle.pose.cleaning import REPAIRS
from streamstyle.pose.following import BODY
from streamstyle.pose.joints import JOINTS, Floats, Integers
from streamstyle.pose.sampling import BUFFER, TRANSITION


def record(*groups: Fields) -> np.dtype[np.void]:
    return np.dtype([field for group in groups for field in group], align=True)


# A queued frame. Its people's values are contiguous from `start`; their keys, if any, from `first_key`.
FRAME = record(
    [("t", "f8"), ("source", "i4"), ("layout", "i4"), ("start", "i8"), ("people", "i4"), ("first_key", "i4")],
    [("width", "f4"), ("height", "f4")],
)
END_OF_SOURCE = -1  # in place of `people`
NO_KEY = -1  # for `first_key` and a track's key; no Python hash has this value

SOURCE = record([("clock", "f8"), ("first_track", "i4"), ("tracks", "i4")])

TRACK = record(
    [("key", "i8"), ("next_track", "i4"), ("strange", "?"), ("strange_since", "f8")],
    [("next_report", "f8"), ("reports", "i8"), ("box", "f4", (4,)), ("frames", "i8")],
    [("state", "i4"), ("label", "i4"), ("changed", "?"), ("fractional", "?"), ("confirmed", "?")],
    [("has_evidence", "?"), ("legs", "f4"), ("off_pace", "i4"), ("reported_state", "i4"), ("trust", "f4")],
    [("lane", "i4"), ("matched_until", "i8")],  # the last repetition's lane and last sample
    [("probability", "f4", (2, MAX_CLASSES))],  # FDA, PCA
    BODY,
    REPAIRS,
    BUFFER,
)

# One reference, or its mirror image, to which every track is aligned.
LANE = record(
    [("model", "i4"), ("action", "i4"), ("mirrored", "?"), ("homology", "?"), ("is_3d", "?")],
    [
        ("shortest", "f8"),
        ("longest", "f8"),
        ("min_correlation", "f8"),
        ("min_gain", "f8"),
        ("max_gain", "f8"),
    ],
    [("min_clarity", "f8"), ("max_misfit", "f8"), ("max_path_cost", "f8")],
    PACE,
    RESECTION_TABLE,
    PATH_TABLE,
    RESIDUAL_TABLE,
    HOMOLOGY_TABLE,
)

# A track's progress along one lane.
PROGRESS = record(
    [("travelled", "i4"), ("end_cost", "f4"), ("falling", "?"), ("done_until", "i8"), ("moved_at", "i8")],
    ALIGNMENT,
)

# A row of the repetition log: these numbers, the camera, the lifted residual, and the raw features.
MEASURED = ("seconds", "correlation", "gain", "clarity", "misfit", "path_cost", "weight")
LOGGED = (*MEASURED, "first", "count", "first_phase")
LOG_CAMERA = len(LOGGED)
LOG_LIFTED = LOG_CAMERA + 6
LOG_RAW = LOG_LIFTED + JOINTS * TERMS * 3
MAX_FRAME_REPETITIONS = 6  # on one lane, in the longest gap that a track survives

# These open the work record, where Python reads them as plain integers.
COUNTERS = ("frame", "events", "logged", "refused")
NEXT_FRAME, EVENTS, LOG_ROWS, REFUSED = range(4)

WORK = record(
    [(name, "i8") for name in COUNTERS],
    [
        ("free", "i8"),
        ("can_grow", "?"),
        ("interval", "f8"),
        ("classes", "i8"),
        ("wanted_events", "i8"),
        ("wanted_log", "i8"),
        ("first", "i8"),
        ("count", "i8"),
    ],
    [
        ("poses", "f4", (MAX_PEOPLE, JOINTS, 2)),
        ("rows", "i4", (MAX_PEOPLE,)),
        ("partner", "i4", (MAX_PEOPLE,)),
    ],
    [(name, "i8", (MAX_SOURCE_TRACKS,)) for name in ("slots", "keys", "taken")],
    [(name, "f8") for name in MEASURED],
    TRANSITION,
    ALIGNMENT_WORK,
    RESECTION_WORK,
    PATH_WORK,
    RESIDUAL_WORK,
    SCORING_WORK,
    HOMOLOGY_WORK,
    [("distances", "f4", (MAX_PEOPLE, MAX_SOURCE_TRACKS))],
)

# Columns of a report. OPENED has the source and the person's place among the keys where SEQ and STATE are;
# REPEATED has the log's row and the track's origin where SEQ and PHASE are.
KIND, SLOT, CHANGED, T, SEQ, STATE, REASON, LABEL, LANE_NOW, PHASE, BOX = range(11)
EVENT_COLUMNS = BOX + 4
REPORT, FINAL_REPORT, OPENED, REPEATED = range(4)

STATES = ("warming_up", "no_action", "uncertain", "decided")
WARMING_UP, NO_ACTION, UNCERTAIN, DECIDED = range(4)
REASONS = (
    None,
    "too_few_frames",
    "needs_size",
    "legs_not_visible",
    "implausible_cadence",
    "not_walking",
    "no_classifier",
    "too_few_repetitions",
    "unfamiliar_input",
    "weak_evidence",
)
(NO_REASON, TOO_FEW_FRAMES, NEEDS_SIZE, LEGS_NOT_VISIBLE, IMPLAUSIBLE_CADENCE, NOT_MATCHED) = range(6)
NO_CLASSIFIER, TOO_FEW_REPETITIONS, UNFAMILIAR_INPUT, WEAK_EVIDENCE = range(6, 10)

VERDICT = record(
    [
        ("has_evidence", "?"),
        ("fda", "f8", (MAX_CLASSES,)),
        ("pca", "f8", (MAX_CLASSES,)),
        ("counts", "i4", (MAX_MODELS,)),
    ]
)
WORD = np.int32  # every record is a whole number of these
EVIDENCE_RECORD, SCORER_RECORD = record(EVIDENCE), record(SCORER)


class Memory(NamedTuple):
    work: Record  # (1,) WORK
    lanes: Record  # (lanes,) LANE
    scorers: Record  # (models,) SCORER_RECORD
    reductions: Floats  # (models, components + 1, raw features): homology's mean, then its principal axes
    sources: Record  # (sources,) SOURCE
    tracks: Record  # (slots,) TRACK
    progress: Record  # (slots, lanes) PROGRESS
    evidence: Record  # (slots, models) EVIDENCE_RECORD
    free_slots: Integers  # a stack, `work.free` high
    events: Floats  # (rows, EVENT_COLUMNS)
    verdicts: Record  # (rows,) VERDICT, beside the reports that bring a change
    log: Floats  # (rows, columns): repetitions, if they are kept
