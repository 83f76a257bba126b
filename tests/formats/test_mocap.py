import sys

import format_writers as writers
import numpy as np
import pytest
from format_writers import plug_in_gait

from streamstyle.errors import InputError
from streamstyle.formats.reading import read_clip


def distances(joints):
    return np.linalg.norm(joints[:, :, None] - joints[:, None], axis=-1)


@pytest.mark.parametrize("write", [writers.trc, writers.c3d], indirect=True)
@pytest.mark.parametrize("mirror", [1, -1])
def test_markers_give_joint_centres_and_a_hidden_one_moves_no_other(write, path, solid, mirror):
    points, names = plug_in_gait(solid)
    points[4, names.index("LSHO")] = np.nan
    write(path, points * [mirror, 1, 1], names)
    expected = solid.copy()
    expected[4, 1] = np.nan
    expected[:, 7:9, 0] += [-0.0135, 0.0135]  # Harrington's hips for this pelvis are 0.173 apart
    np.testing.assert_allclose(distances(read_clip(path).joints), distances(expected), atol=1e-3)


def test_inner_markers_worn_only_to_calibrate_are_done_without(path, solid):
    points, names = plug_in_gait(solid)
    points[:, names.index("LKNM")] = np.nan
    writers.trc(path, points, names)
    np.testing.assert_allclose(read_clip(path).joints[:, 9], points[:, names.index("LKNE")], atol=1e-5)


@pytest.mark.parametrize("write", [writers.trc, writers.c3d], indirect=True)
def test_two_subjects_are_two_people(write, path, solid):
    write(
        path, np.hstack([solid, solid + 1]), [f"{s}:{n}" for s in ("Ann", "Bo") for n in writers.SHORT_NAMES]
    )
    clip = read_clip(path)
    assert clip.ids == ("Ann", "Bo") * len(solid)
    np.testing.assert_allclose(clip.joints[1::2, :, 1] - clip.joints[::2, :, 1], 1, atol=1e-5)


def test_a_flat_trc_in_metres_becomes_a_picture(path, solid):
    writers.trc(path, solid[..., [2, 1]])
    np.testing.assert_allclose(read_clip(path).joints, solid[..., [2, 1]] * [300, -300], atol=1e-3)


@pytest.mark.parametrize("write", [writers.bvh], indirect=True)
def test_bvh_with_spaces_in_names_a_stale_count_and_empty_lines(write, path, solid):
    clean = read_clip(path, write(path, solid))
    edited = path.read_text().replace("mixamorig:Left", "Bip01 L ").replace("mixamorig:", "Bip01 ")
    path.write_text(edited.replace("Frames: 50", "Frames: 9999999999") + "\n\n")
    np.testing.assert_array_equal(read_clip(path).joints, clean.joints)
    path.write_text(edited[:-200])
    with pytest.raises(InputError, match="frame 50 has"):
        read_clip(path)


def test_bvh_rotations_match_another_reader_and_a_rest_pose_is_dropped(tmp_path):
    pytest.importorskip("pymotion", reason="needs the mocap extra")
    pybvh = pytest.importorskip("pybvh")

    def chain(names, offset):
        if not names:
            return "End Site\n{\nOFFSET 0 -0.1 0\n}\n"
        rest = chain(names[1:], "0 -0.35 0")
        return f"JOINT {names[0]}\n{{\nOFFSET {offset}\nCHANNELS 3 Zrotation Xrotation Yrotation\n{rest}}}\n"

    limbs = [
        chain([side + part for part in parts.split()], f"{sign * x} {y} 0")
        for parts, x, y in (("Arm ForeArm Hand", 0.18, 0.5), ("UpLeg Leg Foot", 0.1, 0))
        for side, sign in (("Left", 1), ("Right", -1))
    ]
    rng = np.random.default_rng(1)
    rows = rng.uniform(-20, 20, 42) + np.arange(20)[:, None] * rng.uniform(-0.3, 0.3, 42)
    rows[0] = 0
    path = tmp_path / "turning.bvh"
    path.write_text(
        "HIERARCHY\nROOT Hips\n{\nOFFSET 0 0 0\n"
        f"CHANNELS 6 Xposition Yposition Zposition Yrotation Xrotation Zrotation\n{''.join(limbs)}}}\n"
        "MOTION\nFrames: 20\nFrame Time: 0.04\n" + "".join(" ".join(map(str, row)) + "\n" for row in rows)
    )
    expected = pybvh.read_bvh_file(path, world_up="+y").joint_positions()[
        1:, [1, 4, 2, 5, 3, 6, 7, 10, 8, 11, 9, 12]
    ]
    np.testing.assert_allclose(distances(read_clip(path).joints[:, 1:]), distances(expected), atol=1e-4)


@pytest.mark.parametrize(
    ("write", "module"), [(writers.bvh, "pymotion.io.bvh"), (writers.c3d, "c3d")], indirect=["write"]
)
def test_a_missing_extra_says_how_to_install_it(write, module, path, solid, monkeypatch):
    write(path, solid)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r"pip install 'streamstyle\[mocap\]'"):
        read_clip(path)
