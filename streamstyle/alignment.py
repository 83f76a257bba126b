"""Incremental dynamic programming: one step for each cost row, in constant time and memory.

`total[p]` is the cost of the best path that ends at reference phase p now. A path advances 0 to MAX_STEP
phases a sample and pays for leaving the reference's own pace. For an action that loops, the phases wrap.
For one that does not, a path may begin before phase 0 at any sample for free (open-begin, as in SPRING).
Costs count from each row's minimum, so a long path is not dearer for its length alone.
"""

import math

import numpy as np

from streamstyle.compiled import Fields, Record, kernel
from streamstyle.pose.joints import Floats
from streamstyle.pose.sampling import HISTORY

PHASES = 32
MAX_STEP = 4
PACE_PENALTY = 0.3  # for a pause, in standard deviations of a cost row
SPREAD_BLEND = 0.1  # how fast that deviation's running mean moves
UNREACHED = 1e9

PACE: Fields = [("cyclic", "?"), ("penalty", "f4", (MAX_STEP + 1,))]
ALIGNMENT: Fields = [
    ("best", "i8"),
    ("spread", "f4"),
    ("total", "f4", (PHASES,)),
    ("chance", "f4", (PHASES,)),  # what each path would have cost through average cells
    ("steps", "u1", (HISTORY, PHASES)),
]
ALIGNMENT_WORK: Fields = [
    ("costs", "f4", (PHASES,)),
    ("old_total", "f4", (MAX_STEP + PHASES,)),
    ("old_chance", "f4", (MAX_STEP + PHASES,)),
    ("path", "f8", (HISTORY,)),
]


def step_penalties(pace: float) -> Floats:
    """For a reference that advances `pace` phases a sample."""
    return np.asarray(PACE_PENALTY * np.abs(np.arange(MAX_STEP + 1) - pace) / max(pace, 1.0))


@kernel
def start_alignment(alignment: Record, cyclic: bool) -> None:
    alignment.best = alignment.spread = 0
    for phase in range(PHASES):
        alignment.total[phase] = 0 if cyclic else UNREACHED
        alignment.chance[phase] = 0


@kernel
def align_row(alignment: Record, pace: Record, work: Record, sample: int) -> None:
    """Extend every path by the cost row in `work.costs`."""
    lowest, total, squares = work.costs[0], np.float32(0), np.float32(0)
    for phase in range(PHASES):
        lowest = min(lowest, work.costs[phase])
        total += work.costs[phase]
        squares += work.costs[phase] * work.costs[phase]
    mean = total / np.float32(PHASES)
    deviation = math.sqrt(max(float(squares / PHASES - mean * mean), 0.0))
    alignment.spread += max(SPREAD_BLEND, 1 / (sample + 1)) * (deviation - alignment.spread)
    spread = alignment.spread + np.float32(1e-6)

    floor = alignment.total[alignment.best] if pace.cyclic else np.float32(0)
    for phase in range(PHASES):
        work.old_total[MAX_STEP + phase] = alignment.total[phase] - floor
        work.old_chance[MAX_STEP + phase] = alignment.chance[phase]
    for before in range(MAX_STEP):
        begin = 0 if before == MAX_STEP - 1 else UNREACHED
        work.old_total[before] = work.old_total[PHASES + before] if pace.cyclic else begin
        work.old_chance[before] = 0

    steps = alignment.steps[sample % HISTORY]
    for phase in range(PHASES):
        least, chance, choice = np.float32(np.inf), np.float32(0), np.int32(0)
        for step in range(MAX_STEP + 1):
            candidate = work.old_total[MAX_STEP - step + phase] + pace.penalty[step] * spread
            its_chance = work.old_chance[MAX_STEP - step + phase]
            if candidate < least:
                least, chance, choice = candidate, its_chance, np.int32(step)
        alignment.total[phase] = least + (work.costs[phase] - lowest)
        alignment.chance[phase] = chance + (mean - lowest)
        steps[phase] = choice
    if pace.cyclic:
        alignment.best = cheapest_phase(alignment)


@kernel
def cheapest_phase(alignment: Record) -> int:
    best, least = 0, alignment.total[0]
    for phase in range(1, PHASES):
        if alignment.total[phase] < least:
            best, least = phase, alignment.total[phase]
    return best


@kernel
def trace_back(alignment: Record, cyclic: bool, sample: int, phase: int, limit: int, path: Floats) -> int:
    """The path that ends at (sample, phase), newest first, not wrapped. Returns its length, at most `limit`."""
    length = 0
    while length < min(limit, sample + 1, HISTORY - 1) and (cyclic or phase >= 0):
        path[length] = phase
        phase = phase - int(alignment.steps[(sample - length) % HISTORY, phase % PHASES])
        length += 1
    return length
