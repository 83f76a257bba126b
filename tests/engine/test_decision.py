import math

import pytest

from streamstyle.decision import Answer, Decision


def answer(female, trust=1.0, threshold=0.8):
    return Answer([female, 1 - female], [0.5, 0.5], trust, threshold)


def labels(*shares):
    decision = Decision(("female", "male"))
    return [decision.update(0, answer(share), True).label for share in shares]


def test_a_label_is_given_kept_and_retracted_at_different_probabilities():
    assert labels(0.84, 0.86, 0.81, 0.79, 0.84) == [None, "female", "female", None, None]


def test_another_label_needs_more_than_the_first():
    assert labels(0.9, 0.1, 0.07) == ["female", None, "male"]


def test_an_unconfirmed_track_is_capped_and_undecided():
    verdict = Decision(("female", "male")).update(0, answer(0.95), False)
    assert (verdict.state, verdict.reason) == ("uncertain", "too_few_repetitions")
    assert verdict.probability == pytest.approx({"female": 0.8, "male": 0.2})


def test_unfamiliar_input_is_never_decided():
    assert Decision(("female", "male")).update(0, answer(0.95, 0.3), True).reason == "unfamiliar_input"


def test_two_models_that_agree_are_no_surer_than_one():
    decision = Decision(("female", "male"))
    decision.update(0, answer(0.8), True)
    assert decision.update(1, answer(0.8), True).probability["female"] == pytest.approx(0.8)


def test_evidence_that_is_not_a_number_gives_no_verdict():
    assert Decision(("female", "male")).update(0, answer(math.nan), True) is None


def test_each_model_decides_at_its_own_threshold_or_says_that_it_cannot():
    verdicts = [
        Decision(("female", "male")).update(0, answer(0.75, threshold=own), True) for own in (0.6, 0.8, 1)
    ]
    assert [verdict.reason for verdict in verdicts] == [None, "weak_evidence", "model_cannot_decide"]
