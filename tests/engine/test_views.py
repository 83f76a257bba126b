"""Pooling one 3D clip's answers over virtual cameras."""

import numpy as np
import pytest

from streamstyle.engine.engine import Engine
from streamstyle.engine.views import classify_views, pool_verdicts
from streamstyle.messages import Verdict
from streamstyle.model.file import load_model
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.clip import Clip

NOTHING = Verdict("no_action", "not_walking", None, None, None)


def seen(share, reason=None):
    shares = {"female": share, "male": 1 - share}
    return Verdict("uncertain", reason, None, shares, {"fda": shares, "pca": shares})


@pytest.mark.parametrize(
    ("views", "label", "reason"),
    [
        ([seen(0.95)] * 3 + [NOTHING], "female", None),
        ([seen(0.95)] + [NOTHING] * 3, None, "not_walking"),
        ([seen(0.95), seen(0.95), seen(0.05)], None, "weak_evidence"),
        ([seen(0.95), seen(0.95, "unfamiliar_input")], None, "unfamiliar_input"),
    ],
)
def test_no_one_view_decides(views, label, reason):
    pooled = pool_verdicts(views, [load_model("walk-resection").classifier], None)
    assert (pooled.label, pooled.reason) == (label, reason)


@pytest.mark.parametrize("has_ids", [True, False])
def test_two_people_are_pooled_apart(has_ids):
    model = load_model("walk-resection")
    woman, man = (simulate_walker(model, label, seconds=5) for label in ("female", "male"))
    joints = np.stack([woman.joints, man.joints + np.array([1.5, 0, 0])], axis=1).reshape(-1, 13, 3)
    ids = ("1", "2") * len(woman.times) if has_ids else None
    first, second = classify_views(Engine(model), Clip(np.repeat(woman.times, 2), joints, ids=ids))
    assert first.probability["female"] > 0.7 and second.probability["male"] > 0.7
