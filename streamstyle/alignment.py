"""Incremental dynamic programming: one step for each cost row, in constant time and memory.

`total[p]` is the cost of the best path that ends at reference phase p now. A path advances 0 to MAX_STEP
phases a sample and pays for leaving the reference's own pace. For an action that loops, the phases wrap.
For one that does not, a path may begin before phase 0 at any sample for free (open-begin, as in SPRING).
Costs count from each row's minimum, so a long path is not dearer for its length alone.
"""

import math

import numpy as np

from streamstyle.compiled import Record, field, inline, kernel, local_array
from streamstyle.pose.joints import Floats, Integers
from streamstyle.pose.sampling import HISTORY

PHASES = 32
MAX_STEP = 4
PACE_PENALTY = 0.3  # for a pause, in standard deviations of a cost row
SPREAD_BLEND = 0.1  # how fast that deviation's running mean moves
UNREACHED = 1e9

PADDED = MAX_STEP + PHASES  # a row, after the phases from which a path can step into it


class Alignment(Record):
    """One person's paths through one reference."""

    best: int  # the phase at which the cheapest path ends, if the action loops
    spread: float = field("f4")
    total: Floats = field("f4", PHASES)
    chance: Floats = field("f4", PHASES)  # what each path would have cost through average cells
    steps: Integers = field("u1", HISTORY, PHASES)  # by which each cell was reached


def step_penalties(pace: float) -> Floats:
    """What each step costs, for a reference that advances `pace` phases a sample."""
    return np.asarray(PACE_PENALTY * np.abs(np.arange(MAX_STEP + 1) - pace) / max(pace, 1.0))


@kernel
def start_alignment(alignment: Alignment, cyclic: bool) -> None:
    """Begin in a record of zeros. A loop may be entered at any phase, any other action only at its start."""
    for phase in range(PHASES):
        alignment.total[phase] = 0 if cyclic else UNREACHED


@kernel
def align_row(alignment: Alignment, costs: Floats, penalties: Floats, cyclic: bool, sample: int) -> None:
    """Extend every path by the cost row of this sample."""
    lowest, total, squares = costs[0], np.float32(0), np.float32(0)
    for phase in range(PHASES):
        lowest = min(lowest, costs[phase])
        total += costs[phase]
        squares += costs[phase] * costs[phase]
    mean = total / np.float32(PHASES)
    deviation = math.sqrt(max(float(squares / PHASES - mean * mean), 0.0))
    alignment.spread += max(SPREAD_BLEND, 1 / (sample + 1)) * (deviation - alignment.spread)
    spread = alignment.spread + np.float32(1e-6)

    old_total, old_chance = local_array((PADDED,), np.float32), local_array((PADDED,), np.float32)
    floor = alignment.total[alignment.best] if cyclic else np.float32(0)
    for phase in range(PHASES):
        old_total[MAX_STEP + phase] = alignment.total[phase] - floor
        old_chance[MAX_STEP + phase] = alignment.chance[phase]
    for before in range(MAX_STEP):
        begin = 0 if before == MAX_STEP - 1 else UNREACHED
        old_total[before] = old_total[PHASES + before] if cyclic else begin

    steps = alignment.steps[sample % HISTORY]
    for phase in range(PHASES):
        least, chance, choice = np.float32(np.inf), np.float32(0), np.int32(0)
        for step in range(MAX_STEP + 1):
            candidate = old_total[MAX_STEP - step + phase] + penalties[step] * spread
            its_chance = old_chance[MAX_STEP - step + phase]
            if candidate < least:
                least, chance, choice = candidate, its_chance, np.int32(step)
        alignment.total[phase] = least + (costs[phase] - lowest)
        alignment.chance[phase] = chance + (mean - lowest)
        steps[phase] = choice
    if cyclic:
        alignment.best = cheapest_phase(alignment.total)


@inline
def cheapest_phase(total: Floats) -> int:
    best, least = 0, total[0]
    for phase in range(1, PHASES):
        if total[phase] < least:
            best, least = phase, total[phase]
    return best


@kernel
def trace_back(steps: Integers, cyclic: bool, sample: int, phase: int, path: Floats) -> int:
    """Write the path that ends at (sample, phase), newest first and not wrapped. Returns its length."""
    length = 0
    while length < min(len(path), sample + 1, HISTORY - 1) and (cyclic or phase >= 0):
        path[length] = phase
        phase = phase - int(steps[(sample - length) % HISTORY, phase % PHASES])
        length += 1
    return length
