import numpy as np
import oracles
import pytest

from streamstyle.alignment import PHASES, align_row, start_alignment, step_penalties, trace_back
from streamstyle.compiled import entry
from streamstyle.engine import state
from streamstyle.pose.sampling import HISTORY


@entry
def align_rows(progress, lanes, works, costs, totals):
    start_alignment(progress[0], lanes[0].cyclic)
    for sample in range(len(costs)):
        for phase in range(PHASES):
            works[0].costs[phase] = costs[sample, phase]
        align_row(progress[0], lanes[0], works[0], sample)
        for phase in range(PHASES):
            totals[sample, phase] = progress[0].total[phase]
    end = progress[0].best if lanes[0].cyclic else PHASES - 1
    return trace_back(progress[0], lanes[0].cyclic, len(costs) - 1, end, HISTORY, works[0].path)


def incremental(costs, penalty, cyclic):
    lanes, works, totals = np.zeros(1, state.LANE), np.zeros(1, state.WORK), np.empty(costs.shape)
    lanes["cyclic"], lanes["penalty"] = cyclic, penalty
    length = align_rows(np.zeros(1, state.PROGRESS), lanes, works, costs, totals)
    return totals, works["path"][0, :length].astype(int) % PHASES


@pytest.mark.parametrize("cyclic", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_one_step_a_row_gives_the_batch_table_and_path(seed, cyclic):
    costs, penalty = np.random.default_rng(seed).random((200, PHASES)), step_penalties(1.8)
    totals, path = incremental(costs, penalty, cyclic)
    expected, steps = oracles.batch_alignment(costs, penalty, cyclic)
    if cyclic:  # only differences are kept, so that totals stay small for ever
        totals, expected = (table - table.min(axis=1, keepdims=True) for table in (totals, expected))
    np.testing.assert_allclose(np.where(totals > 1e8, np.inf, totals), expected, atol=1e-4)

    phase, batch_path = expected[-1].argmin() if cyclic else PHASES - 1, []
    while len(batch_path) < HISTORY - 1 and (cyclic or phase >= 0):
        batch_path.append(phase % PHASES)
        phase -= steps[-len(batch_path), phase % PHASES]
    assert path.tolist() == batch_path


def test_an_open_path_begins_where_the_action_does():
    costs = np.ones((60, PHASES))
    costs[np.arange(44, 60), np.arange(1, PHASES, 2)] = 0
    _, path = incremental(costs, step_penalties(2), cyclic=False)
    assert path.tolist() == list(range(PHASES - 1, 0, -2))
