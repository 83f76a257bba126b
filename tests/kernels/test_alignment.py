import numpy as np
import oracles
import pytest

from streamstyle.alignment import PHASES, Alignment, align_row, start_alignment, step_penalties, trace_back
from streamstyle.compiled import entry
from streamstyle.pose.sampling import HISTORY


@entry
def align_rows(alignment, costs, penalties, cyclic, totals, path):
    start_alignment(alignment, cyclic)
    for sample in range(len(costs)):
        align_row(alignment, costs[sample], penalties, cyclic, sample)
        for phase in range(PHASES):
            totals[sample, phase] = alignment.total[phase]
    return trace_back(alignment.steps, cyclic, len(costs) - 1, alignment.best if cyclic else PHASES - 1, path)


def incremental(costs, penalty, cyclic):
    totals, path = np.empty(costs.shape), np.empty(HISTORY, int)
    length = align_rows(Alignment.zeros(1)[0], np.float32(costs), np.float32(penalty), cyclic, totals, path)
    return totals, path[:length] % PHASES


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
