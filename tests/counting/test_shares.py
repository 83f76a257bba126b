import numpy as np
import pytest
from counting.scenes import tally

from streamstyle.counting.shares import Votes, estimate_shares, main_doubt


def total(votes, calibrated=False, **doubts):
    sums = Votes()
    for vote in votes:
        sums.add(Votes.of(tally(float(vote), **doubts), calibrated), 1)
    return sums


def width(votes, people=None):
    low, _, high = estimate_shares(votes, people or round(votes.weight))["female"]
    return high - low


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
@pytest.mark.parametrize(("people", "doubt"), [(10, 0.02), (200, 0.02), (200, 0.25)])
def test_the_interval_holds_the_share_nine_times_in_ten(share, people, doubt):
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        classes = rng.random(people) < share
        votes = 0.5 + (classes - 0.5) * rng.normal(1, 0.2) + rng.normal(0, doubt) + rng.normal(0, 0.5, people)
        low, _, high = estimate_shares(total(votes, threshold_doubt=doubt), people)["female"]
        held.append(low <= share <= high)
    assert 0.86 <= np.mean(held) <= 0.99


def test_the_best_share_is_not_drawn_toward_even():
    shares = estimate_shares(total([1] * 10 + [0] * 90), 100)
    assert (shares["female"][1], shares["male"][1]) == (0.1, 0.9)


def test_more_people_narrow_it_only_down_to_the_doubt_about_the_threshold():
    few, many = [0, 1] * 5, [0, 1] * 2000
    assert width(total(few)) > width(total(many)) > 0.8
    assert width(total(many, threshold_doubt=0.03)) < 0.12
    assert main_doubt(total(many), 4000) == "not_calibrated"
    assert main_doubt(total(many, True), 4000) == "small_calibration"
    assert main_doubt(total(few, True, threshold_doubt=0.03), 10) == "few_people"


def test_people_without_evidence_could_all_be_of_one_class():
    votes = total([0] * 200, True, threshold_doubt=0.02)
    assert estimate_shares(votes, 200)["female"][2] < 0.25
    assert estimate_shares(votes, 400)["female"][2] >= 0.5
    assert main_doubt(votes, 400) == "people_without_evidence"


def test_fewer_than_five_give_no_share():
    assert estimate_shares(total([1] * 4), 4) is None
    assert estimate_shares(total([1] * 4), 40) is None
    assert estimate_shares(total([1] * 5), 5)


def test_votes_beyond_the_classes_give_a_share_within_bounds():
    low, best, high = estimate_shares(total([1.6] * 100), 100)["female"]
    assert low < 0.7 and best == high == 1
