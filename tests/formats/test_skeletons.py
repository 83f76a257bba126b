import re
from pathlib import Path

import pytest
from format_writers import LAYOUTS
from hypothesis import given
from hypothesis import strategies as st

from streamstyle.errors import InputError
from streamstyle.pose.joints import JOINT_NAMES, PAIRED
from streamstyle.pose.skeletons import SKELETONS, locate_joints

IN_ORDER = tuple(range(13))


@pytest.mark.parametrize("name", SKELETONS)
def test_known_skeletons(name):
    count, index = locate_joints(name)
    assert count == len(LAYOUTS[name])
    assert tuple(LAYOUTS[name][at] for at in index) == JOINT_NAMES


def test_a_skeleton_may_be_spelled_as_its_makers_do():
    assert locate_joints("BODY_25B") == locate_joints("body25b") != locate_joints("BODY-25")


@pytest.mark.parametrize(
    "form", ["{s}{part}", "{part}_{side}", "{side} {part}", "{part}-{side}", "{part}.{s}", "{s}_{part}"]
)
@pytest.mark.parametrize("prefix", ["", "Ann:", "PoseLandmark.", "NUI_SKELETON_POSITION_"])
@pytest.mark.parametrize("case", [str.lower, str.upper, str.title])
def test_spellings(form, prefix, case):
    names = [
        "nose",
        *(form.format(part=p, side=side, s=side[0]) for p in PAIRED for side in ("left", "right")),
    ]
    assert locate_joints(tuple(prefix + case(name) for name in names)) == (13, IN_ORDER)


@pytest.mark.parametrize(
    "bones",
    [
        "Arm ForeArm Hand UpLeg Leg Foot Shoulder",
        "_upperarm _lowerarm _hand _thigh _calf _foot _clavicle",
        "Shldr ForeArm Hand Thigh Shin Foot Collar",
        "Shoulder Elbow Wrist Hip Knee Ankle Hand Foot Thigh UpperArm",
    ],
)
def test_rigs_name_bones_and_their_shoulder_is_the_collar_bone(bones):
    assert locate_joints(("Head", *(side + bone for bone in bones.split() for side in "LR")))[1] == IN_ORDER


def test_the_head_comes_before_the_nose_and_absent_joints_are_marked():
    assert locate_joints(("nose", "head", "hip", "R.Fibula.Head")) == (4, (1, *[-1] * 12))


@pytest.mark.parametrize(
    "skeleton", ["coco", "\x1b[2J" * 999, (), ("a", "b"), ("nose",) * 1025, ("nose", "x" * 129)]
)
def test_bad_skeletons_are_refused_in_plain_text(skeleton):
    with pytest.raises(InputError) as error:
        locate_joints(skeleton)
    assert error.value.reason == "skeleton"
    assert str(error.value).isprintable() and len(str(error.value)) < 400


@given(st.lists(st.text(max_size=12), max_size=30), st.permutations(JOINT_NAMES))
def test_our_joints_are_found_among_any_names(others, ours):
    names = (*ours, *others)
    assert tuple(names[at] for at in locate_joints(names)[1]) == JOINT_NAMES


@pytest.mark.parametrize(
    ("page", "pattern"),
    [("protocol.md", r"\| `skeleton` \|(.*?)or a list"), ("inputs.md", r"\*\*Skeletons\*\*:(.*?)\.")],
)
def test_the_docs_list_every_skeleton(page, pattern):
    listed = re.search(pattern, (Path(__file__).parents[2] / "docs" / page).read_text(), re.DOTALL)[1]
    assert re.findall(r"`(\w+)`", listed) == list(SKELETONS)
