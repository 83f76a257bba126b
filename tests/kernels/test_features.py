from dataclasses import replace

import numpy as np
import pytest
from motions import bundled, performed, walker

from streamstyle.features import FAMILIES, FeatureSet
from streamstyle.features.bones import BONES, CORRECTED_BONES
from streamstyle.learning.observations import aligning_engine, main_repetitions
from streamstyle.pose.cameras import View, film
from streamstyle.pose.joints import ELBOW, HEAD, KNEE, OPPOSITE, WRIST

WALKING = bundled("walk-resection")


def bones(clip, model=WALKING, family=CORRECTED_BONES):
    rows = family.extractor(model.reference)(main_repetitions(aligning_engine(model), clip))
    return dict(
        zip((feature.name for feature in family.describe(model.reference)), rows.mean(axis=0), strict=True)
    )


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("action", ["walk", "kick", "sit_down"])
def test_every_family_gives_a_named_number_for_each_feature(name, action):
    model = bundled(f"{action}-resection")
    clip = walker() if action == "walk" else film(performed(action))
    features = FeatureSet([name], model.reference)
    rows = features.extract(main_repetitions(aligning_engine(model), clip))
    assert rows.dtype == np.float32 and len(rows) and np.isfinite(rows).sum() >= rows.size / 2
    assert rows.shape[1] == len({feature.name for feature in features.features})


def test_the_reference_itself_has_its_own_bones():
    reference, clip = WALKING.reference, walker()
    found = bones(film(replace(clip, joints=reference.at(clip.times / reference.seconds)), View(50, 10, 200)))
    shank = reference.coefficients[KNEE + 2] - reference.coefficients[KNEE]
    assert found["shanks.mean.vertical"] == pytest.approx(shank[0, 1], abs=0.005)
    assert found["shanks.cos1.forward"] == pytest.approx(shank[1, 2], abs=0.005)
    assert found["shanks.amplitude1.forward"] == pytest.approx(np.hypot(*shank[1:3, 2]), abs=0.005)


def test_the_correction_brings_an_oblique_view_nearer_to_the_truth():
    reference, clip = WALKING.reference, walker()
    poses = reference.at(clip.times / reference.seconds)
    poses[:, WRIST : WRIST + 2, 2] += 0.04
    clip = film(replace(clip, joints=poses), View(45, 0, 200))
    usual = reference.coefficients[WRIST, 0, 2] - reference.coefficients[ELBOW, 0, 2]
    seen = [bones(clip, family=own)["forearms.mean.forward"] - usual for own in (BONES, CORRECTED_BONES)]
    assert seen == pytest.approx([0.04 / 2, 0.04 * 2 / 3], abs=0.002)


def test_a_displaced_joint_changes_only_its_own_bones():
    clip = walker()
    moved = clip.joints.copy()
    moved[:, ELBOW : WRIST + 2, 1] += 8
    before, after = bones(clip), bones(replace(clip, joints=moved))
    assert {name.split(".")[0] for name in before if abs(before[name] - after[name]) > 0.004} == {
        "upper_arms"
    }


def test_a_mirrored_walk_has_the_same_bones_and_a_hidden_head_none():
    clip = walker()
    mirrored = bones(replace(clip, joints=clip.joints[:, OPPOSITE] * [-1, 1] + [2000, 0]))
    assert list(mirrored.values()) == pytest.approx(list(bones(clip).values()), abs=0.004)
    clip.joints[:, HEAD] = np.nan
    assert {name.split(".")[0] for name, value in bones(clip).items() if np.isnan(value)} == {"head"}
