from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamstyle.errors import InputError
from streamstyle.evaluation import paper
from streamstyle.evaluation.conditions import BENCHMARK
from streamstyle.evaluation.folds import fit_folds, shuffle_labels, split_people
from streamstyle.evaluation.runs import Settings, assess, cross_validate
from streamstyle.evaluation.trials import run_trials
from streamstyle.learning.examples import Example, load_examples
from streamstyle.learning.training import observe_for_training
from streamstyle.model.file import load_model
from streamstyle.pose.joints import HEAD

clip_counts = st.lists(st.integers(1, 4), min_size=3, max_size=12)


def named(women, men):
    return [
        Example(None, label, f"{label}{person}")
        for label, counts in (("f", women), ("m", men))
        for person, count in enumerate(counts)
        for _ in range(count)
    ]


@given(clip_counts, clip_counts, st.integers(2, 40), st.integers(0, 99))
def test_a_person_is_never_split_and_classes_are_spread(women, men, count, seed):
    examples = named(women, men)
    folds = split_people(examples, count, seed)
    placed = {(example.label, example.person, fold) for example, fold in zip(examples, folds, strict=True)}
    assert len(placed) == len(women) + len(men)
    assert set(folds) == set(range(min(count, len(placed))))
    for label in "fm":
        assert np.ptp(np.bincount([fold for own, _, fold in placed if own == label], minlength=count)) <= 1


@given(clip_counts, clip_counts, st.integers(0, 99))
def test_shuffling_keeps_each_person_whole_and_each_class_its_size(women, men, seed):
    people = {(example.person, example.label) for example in shuffle_labels(named(women, men), seed)}
    assert Counter(label for _, label in people) == {"f": len(women), "m": len(men)}


@given(clip_counts, clip_counts, st.integers(0, 99))
def test_few_training_people_are_never_tested(women, men, seed):
    examples = named(women, men)
    for trained, tested in paper.draw_people(examples, 2, 3, seed):
        people = {examples[index].person for index in trained}
        assert Counter(person[0] for person in people) == {"f": 2, "m": 2}
        assert {examples[index].person for index in tested} == {
            example.person for example in examples
        } - people


def test_a_folds_model_owes_nothing_to_its_test_people(crowd, bare):
    examples = crowd(10, seconds=6)
    folds, observations = split_people(examples), observe_for_training(examples, bare)
    spoiled = replace(observations, rows=observations.rows.copy())
    spoiled.rows["features"][folds[observations.example] == 0] *= 3
    first, second = (
        [model.hash for model in fit_folds(bare, own, examples, folds)] for own in (observations, spoiled)
    )
    assert np.equal(first, second).tolist() == [True, False, False, False, False]


def test_true_labels_are_learned_and_shuffled_ones_are_not(crowd, bare):
    # Copies of each person's walk: were a person split, even a shuffled label could be looked up.
    examples = crowd(30, seconds=5) * 2
    assert cross_validate(examples, bare, Settings(draws=2)).overall.balanced_accuracy > 0.8
    shuffled = [
        cross_validate(examples, bare, Settings(folds=3, draws=1, seed=seed, shuffled=True)).overall
        for seed in range(3)
    ]
    assert np.mean([own.balanced_accuracy for own in shuffled]) == pytest.approx(0.5, abs=0.13)


@pytest.mark.parametrize("name", ["walk-resection", "walk-homology"])
def test_scoring_observations_gives_what_the_engine_publishes(crowd, name):
    model, examples = load_model(name), crowd(4)
    examples[0].clip.joints[:, HEAD] = np.nan
    *_, scored = paper.Aligned.of(model, examples, None, draws=1).testing.score(model.classifier, [None] * 4)
    trials = run_trials(examples, [[model]], np.zeros(4, int), draws=1)[BENCHMARK.name]
    assert np.allclose(scored.fda, [list(trial.answer.fda.values()) for trial in trials], atol=1e-5)
    assert np.allclose(scored.pca, [list(trial.answer.pca.values()) for trial in trials], atol=1e-5)


def test_the_papers_fda_on_the_folds_is_the_benchmarks(crowd, bare):
    examples = shuffle_labels(crowd(12, seconds=5))  # so that the methods differ
    found = cross_validate(examples, bare, Settings(paper=True, repeats=3))
    folds, few = found.paper
    assert folds.fda.class_rates == pytest.approx(found.overall.class_rates)
    assert len(folds.pca) == len(few.pca) == 13 and len({rates.balanced_accuracy for rates in few.pca}) > 1
    assert few.fda.spread[0] <= few.fda.balanced_accuracy <= few.fda.spread[1]


def test_a_clip_without_the_action_counts_as_wrong(crowd, walking):
    examples = crowd(2)
    examples[0].clip.joints[:] = examples[0].clip.joints[0]
    found = assess(examples, [walking])
    assert found.overall.class_rates[examples[0].label] == 0 and found.overall.answered == pytest.approx(0.5)
    assert found.reasons["not_walking"] == pytest.approx(0.5)
    assert any("50% of the trials got no probability" in note for note in found.notes)


def test_one_motion_under_two_names_is_pointed_out(crowd, walking):
    first, second = crowd(2)
    notes = assess([first, second, replace(first, person="other", name="copy.npz")], [walking]).notes
    assert any("'p0.npz' and 'copy.npz' hold the same motion" in note for note in notes)


def test_no_labelled_clip_is_an_error(walking):
    with pytest.raises(InputError, match="no clip has a label"):
        assess([], [walking])


def test_real_walkers_are_told_apart(data, bare):
    examples = load_examples([data / "kinect_gait" / "manifest.csv"])[::5]
    assert cross_validate(examples, bare, Settings(draws=2)).overall.interval[0] > 0.65
