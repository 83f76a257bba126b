"""The engine's memory: records in preallocated arrays, indexed by slot."""

from typing import NamedTuple

import numpy as np

from streamstyle.alignment import ALIGNMENT, ALIGNMENT_WORK, PACE
from streamstyle.compiled import Fields, Record, scalars
from streamstyle.engine.cycles import CYCLING
from streamstyle.engine.spotting import SPOTTING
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


# A queued frame. Its people's values, and their keys if it is `keyed`, follow those of the frame before.
FRAME = record(
    [("t", "f8")],
    scalars("i4", "source layout people keyed"),
    scalars("f4", "width height"),
)
END_OF_SOURCE = -1  # in place of `people`
NO_KEY = -1  # a track's key without ids; no Python hash has this value

SOURCE = record([("clock", "f8")], scalars("i8", "first_track tracks"))

TRACK = record(
    scalars("i8", "key next_track reports state reported_state label off_pace"),
    scalars("i8", "lane matched_until striding_until"),  # of the latest repetition
    scalars("f8", "matched_score strange_since next_report legs trust"),
    scalars("?", "strange changed fractional confirmed has_evidence"),
    [("box", "f4", (4,))],
    REPAIRS,
    BODY,
    BUFFER,
    [("probability", "f4", (2, MAX_CLASSES))],  # FDA, PCA
)

# One reference, or its mirror image, to which every track is aligned.
LANE = record(
    scalars("i8", "model action"),
    scalars("?", "mirrored homology is_3d same_transition"),  # the last: as the lane before
    scalars(
        "f8",
        "emphasis shortest longest min_correlation min_gain max_gain min_clarity max_misfit max_path_cost",
    ),
    PACE,
    RESECTION_TABLE,
    PATH_TABLE,
    RESIDUAL_TABLE,
    HOMOLOGY_TABLE,
)

# A track's progress along one lane.
PROGRESS = record([("done_until", "i8")], CYCLING, SPOTTING, ALIGNMENT)

# A row of the repetition log: these numbers, the camera, the lifted residual, and the raw features.
MEASURED = ("seconds", "correlation", "gain", "clarity", "misfit", "path_cost", "weight")
LOGGED = (*MEASURED, "first", "count", "first_phase")
LOG_CAMERA = len(LOGGED)
LOG_LIFTED = LOG_CAMERA + 6
LOG_RAW = LOG_LIFTED + JOINTS * TERMS * 3
MAX_FRAME_REPETITIONS = 6  # on one lane, in the longest gap that a track survives

# These open the work record, where Python reads them as plain integers.
COUNTERS = ("frame", "value", "key", "events", "logged", "refused")
NEXT_FRAME, NEXT_VALUE, NEXT_KEY, EVENTS, LOG_ROWS, REFUSED = range(6)

WORK = record(
    [(name, "i8") for name in COUNTERS],
    scalars("i8", "free classes wanted_events wanted_log first count"),
    [(name, "f8") for name in ("interval", *MEASURED)],
    scalars("?", "can_grow convincing"),
    [("poses", "f4", (MAX_PEOPLE, JOINTS, 2))],
    [(name, "i8", (MAX_PEOPLE,)) for name in ("rows", "partner")],
    [(name, "i8", (MAX_SOURCE_TRACKS,)) for name in ("slots", "keys", "taken")],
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
