import pickle
from dataclasses import replace

import numpy as np
import pytest
from motions import bundled, walker
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, cross_val_score

from streamstyle import Engine, InputError, StyleClassifier, StyleFeatures, read_clip
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.joints import JOINT_NAMES

SEXES = ("female", "male")
CLIPS = [walker(SEXES[seed % 2], seed, seconds=5) for seed in range(12)]
LABELS = [10, 9] * 6  # they sort one way as numbers, and the other as text
STILL = replace(CLIPS[0], joints=CLIPS[0].joints[np.zeros(150, int)])


def test_the_classifier_keeps_its_labels_types_and_answers_as_the_engine_does():
    fitted = StyleClassifier().fit(CLIPS, LABELS, groups=range(12))
    solid, flat = (
        simulate_walker(bundled("walk-resection"), "male", 5, seed=30),
        walker("female", 31, seconds=5),
    )
    copy = pickle.loads(pickle.dumps(fitted))
    assert copy.classes_.tolist() == [9, 10] and copy.predict([flat, solid]).tolist() == [10, 9]
    assert copy.decide([flat, STILL]) == [10, None]
    served = Engine([fitted.model_]).classify(flat)[0].probability
    assert copy.predict_proba([flat, STILL]).tolist() == [[served["9"], served["10"]], [0.5, 0.5]]


def test_cross_validation_can_hand_the_people_to_fit():
    people = np.arange(12)
    scores = cross_val_score(
        StyleClassifier(), CLIPS, LABELS, groups=people // 2, cv=GroupKFold(3), params={"groups": people}
    )
    assert scores.tolist() == [1, 1, 1]


def test_features_are_named_and_what_is_unseen_takes_the_training_mean():
    features = clone(StyleFeatures(features=["bones", "duration"])).set_output(transform="pandas")
    table = features.fit_transform(CLIPS)
    assert np.exp(table["log_seconds"]).between(0.9, 1.3).all()
    assert features.transform([STILL]).iloc[0].tolist() == pytest.approx(table.mean().tolist())


def test_wrong_use_is_named():
    with pytest.raises(NotFittedError):
        StyleClassifier().predict(CLIPS)
    with pytest.raises(InputError, match="list of Clips"):
        StyleFeatures().fit(np.zeros((4, 3)))
    with pytest.raises(InputError, match="found in none"):
        StyleFeatures().fit([STILL])


def test_read_clip_takes_its_settings_as_keywords(tmp_path):
    np.savez(tmp_path / "a.npz", joints=CLIPS[0].joints / [1920, 1080], names=JOINT_NAMES)
    clip = read_clip(tmp_path / "a.npz", fps=25, size=(1920, 1080))
    assert clip.times[1] == pytest.approx(0.04) and np.allclose(clip.joints, CLIPS[0].joints, atol=0.01)
