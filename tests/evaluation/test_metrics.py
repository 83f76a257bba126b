import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from streamstyle.evaluation.metrics import Tally, metrics_of
from streamstyle.evaluation.results import sector
from streamstyle.evaluation.trials import Answer, Trial, answers_at
from streamstyle.learning.examples import Example
from streamstyle.messages import Estimate
from streamstyle.pose.cameras import View

CLASSES = ("a", "b")


def trials_of(labels, shares_of_a, people=None, **answers):
    return [
        Trial(
            index,
            Example(None, label, str(people[index] if people is not None else index)),
            None,
            Answer(None if a is None else {"a": a, "b": 1 - a}, **{k: v[index] for k, v in answers.items()}),
        )
        for index, (label, a) in enumerate(zip(labels, shares_of_a, strict=True))
    ]


def estimate(track, t, repetitions, label=None):
    shares = {"a": 0.9, "b": 0.1} if repetitions else None
    classifiers = shares and {"fda": shares, "pca": shares}
    fields = dict.fromkeys(Estimate.__struct_fields__) | {"probability": shares, "classifiers": classifiers}
    return Estimate(**fields | {"track": track, "t": t, "seq": 0, "repetitions": repetitions, "label": label})


@given(st.integers(0, 1000))
def test_accuracy_and_auc_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    labels, shares = [*CLASSES, *rng.choice(CLASSES, 30, p=[0.2, 0.8])], rng.random(32)
    tally = Tally(trials_of(labels, shares), CLASSES)
    forced = tally.forced(tally.fda)
    assert forced.balanced_accuracy == pytest.approx(
        balanced_accuracy_score(labels, np.where(shares > 0.5, "a", "b"))
    )
    assert forced.auc == pytest.approx(roc_auc_score(np.equal(labels, "a"), shares))
    assert forced.interval[0] <= forced.balanced_accuracy <= forced.interval[1]


def test_no_answer_is_wrong_and_a_tie_favours_no_class():
    found = metrics_of(trials_of("aabb", [0.9, None, 0.5, 0.5]), CLASSES)
    assert found.class_rates == {"a": 0.5, "b": 0.5}
    assert (found.answered, found.pca.balanced_accuracy) == (0.75, 0)


def test_always_naming_the_larger_class_is_chance():
    found = metrics_of(trials_of("a" + "b" * 9, [0.1] * 10, label="b" * 10), CLASSES)
    assert (found.balanced_accuracy, found.decided.accuracy, found.confidently_wrong) == pytest.approx(
        [0.5] * 3
    )
    assert found.decided_by_class["b"].accuracy == 1
    assert found.decided_by_class["b"].precision == pytest.approx(0.5)
    assert found.decided_by_class["a"].precision is None


def test_a_filmed_clip_counts_as_much_as_a_2d_one():
    right, wrong, other = trials_of("aab", [0.9, 0.1, 0.1])
    filmed = [Trial(0, right.example, View(), right.answer)] * 5
    assert metrics_of([*filmed, wrong, other], CLASSES).class_rates["a"] == pytest.approx(0.5)


def test_the_interval_is_over_people_and_not_clips():
    def interval(clips_each):
        people = np.repeat(range(10), clips_each)
        return metrics_of(
            trials_of("a" * len(people), np.where(people < 7, 0.9, 0.1), people), CLASSES
        ).interval

    assert interval(1) == pytest.approx(beta(7.5, 3.5).ppf([0.025, 0.975]), abs=0.015)
    assert interval(20) == pytest.approx(interval(1))


def test_a_few_people_all_right_do_not_prove_perfection():
    assert metrics_of(trials_of("aaabbb", [0.9] * 3 + [0.1] * 3), CLASSES).interval[0] < 0.7


def test_calibration_error_sees_overconfidence_and_a_tilt():
    rng = np.random.default_rng(0)
    shares = rng.uniform(0.05, 0.95, 4000)
    labels, odds = np.where(rng.random(4000) < shares, "a", "b"), shares / (1 - shares)

    def error(odds):
        return Tally(trials_of(labels, odds / (1 + odds)), CLASSES).calibration_error()

    assert error(odds) < 0.025
    assert min(error(odds**3), error(odds * 2)) > 0.1


def test_reversals_retractions_and_splits_are_counted():
    published = list(map(frozenset, ["ab", "a", "b", ""]))
    trials = trials_of(
        "aabb", [0.9] * 4, label=["a", None, "b", None], published=published, tracks=[1, 2, 3, 1]
    )
    found = metrics_of(trials, CLASSES)
    assert (found.reversed, found.retracted, found.ever_wrong, found.split) == (0.25, 0.25, 0.25, 0.5)


def test_the_answer_at_a_time_is_the_longest_track_until_then():
    stream = [
        estimate("1", 1, 1, "a"),
        estimate("1", 2, 2, "b"),
        estimate("2", 3, 1),
        estimate("2", 5, 3, "a"),
    ]
    nothing, first, middle, last = answers_at(stream, [0.5, 1, 4])
    assert (nothing.fda, nothing.tracks, first.label) == (None, 0, "a")
    assert (middle.label, middle.published, middle.tracks) == ("b", {"a", "b"}, 2)
    assert (last.label, last.published) == ("a", {"a"})


def test_both_sides_of_a_person_are_one_sector():
    named = [sector(View(azimuth)) for azimuth in (10, 350, 90, 270, -45, 180)]
    assert named == ["front", "front", "side", "side", "front oblique", "rear"]
