"""The paper's features of one repetition: x = [T, P], indexed by the reference's phase so that x has one length.

T (TDM) is triplets x matched transitions. P (PDM) is matched transitions x the reference's transitions.
"""

import math

from streamstyle.alignment import PHASES
from streamstyle.compiled import Record, kernel, step
from streamstyle.measures.homology import MASKED, TRIPLET_COUNT, homology_costs
from streamstyle.pose.sampling import load_transition

STRIDE = 2  # every second phase; neighbours say the same
COLUMNS = PHASES // STRIDE
TDM_SIZE = TRIPLET_COUNT * COLUMNS
MATRIX_FEATURES = TDM_SIZE + COLUMNS * COLUMNS


@kernel
def matched_sample(lane: Record, work: Record, count: int, phase: int) -> int:
    wanted = phase / (PHASES if lane.cyclic else PHASES - 1)
    nearest, least = 0, math.inf
    for sample in range(count):
        apart = work.phases[sample] - wanted
        apart = abs(apart - math.floor(apart + 0.5) if lane.cyclic else apart)
        if apart < least:
            nearest, least = sample, apart
    return nearest


@step
def deviation_matrices(track: Record, lane: Record, work: Record, first: int, count: int) -> float:
    """Fill `work.raw`, with NaN where masked. Returns the mean of P's diagonal over the mean of P."""
    diagonal = total = 0.0
    for column in range(COLUMNS):
        phase = column * STRIDE
        load_transition(track, first + matched_sample(lane, work, count, phase), lane, work)
        homology_costs(lane, work)
        for triplet in range(TRIPLET_COUNT):
            squared = work.squared_deviations[triplet, phase]
            work.raw[triplet * COLUMNS + column] = math.sqrt(squared) if squared < MASKED else math.nan
        for other in range(COLUMNS):
            cost = work.costs[other * STRIDE]
            work.raw[TDM_SIZE + column * COLUMNS + other] = cost if cost > 0 else math.nan
            total += cost / COLUMNS
        diagonal += work.costs[phase]
    return diagonal / total
