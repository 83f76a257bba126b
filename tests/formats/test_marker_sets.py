"""One walk, under each marker set's names and in each system's export."""

import format_writers as writers
import numpy as np
import pytest
from format_writers import plug_in_gait

from streamstyle import InputError, read_clip

# What each set calls these markers of Plug-in Gait; `*` is the side.
PLUG_IN_GAIT = "SHO ELB MELB WRA WRB ASI KNE KNM ANK MED THI"
MARKER_SETS = {
    "IOR": "*A *ELB *MELB *RSP *USP *ASIS *LE *ME *LM *MM *TH",
    "IOR, as OptiTrack names it": "*CAJ *HLE *HME *RSP *USP *IAS *FLE *FME *FAL *TAM *TH",
    "Motion Analysis": "*.Shoulder *.Elbow *.Elbow.Medial *.Radius *.Ulna *.ASIS *.Knee *.Knee.Medial *.Ankle "
    "*.Ankle.Medial *.Thigh",
    "Davis": "*_should *_elb *_melb *_wra *_wrb *_asis *_knee_1 *_knee_m *_mall *_mall_m *_thigh",
    "Qualisys": "Q_*ShoulderTop Q_*ElbowOut Q_*ElbowIn Q_*WristOut Q_*WristIn Q_Waist*Front Q_*KneeOut Q_*KneeIn "
    "Q_*AnkleOut Q_*AnkleIn Q_*Thigh",
    "Human Body Model": "*SHO *LEE *MEE *LW *MW *ASIS *LEK *MEK *LM *MM *LTHI",
}


@pytest.fixture
def trial(path, solid):
    """Markers, their names, and the clip that they give as a TRC file."""
    points, names = plug_in_gait(solid)
    writers.trc(path, points, names)
    return points, names, read_clip(path)


def assert_same(clip, expected):
    np.testing.assert_allclose(clip.joints, expected.joints, atol=1e-5)
    np.testing.assert_allclose(np.diff(clip.times), np.diff(expected.times))
    assert clip.tracker == "markers"


@pytest.mark.parametrize("marker_set", MARKER_SETS)
def test_every_marker_set_gives_the_same_joints(path, trial, marker_set):
    points, names, expected = trial
    theirs = dict(zip(PLUG_IN_GAIT.split(), MARKER_SETS[marker_set].split(), strict=True))
    renamed = [theirs[name[1:]].replace("*", name[0]) if name[1:] in theirs else name for name in names]
    heels = points[:, [names.index("LANK"), names.index("RANK")]] - 0.05
    writers.trc(path, np.hstack([heels, heels + 0.2, points]), ["LCA", "RCA", "LShin", "RShin", *renamed])
    assert_same(read_clip(path), expected)


def test_ca_is_a_shoulder_only_where_a_shoulder_can_be(path, trial):
    points, names, expected = trial
    names = [name.replace("SHO", "CA") for name in names]
    writers.trc(path, points, names)
    assert_same(read_clip(path), expected)
    points[:, [names.index("LCA"), names.index("RCA")], 1] = 0.03
    writers.trc(path, points, names)
    assert np.isnan(read_clip(path).joints[:, 1:3]).all()


@pytest.mark.parametrize("write", [*writers.MARKER_WRITERS, writers.c3d], indirect=True)
def test_every_export_gives_the_same_joints_with_no_flag(path, trial, write):
    points, names, expected = trial
    write(path, points, names)
    clip = read_clip(path)
    if write is writers.c3d:  # written with z up, so the level axes are turned
        clip.joints[:] = clip.joints[..., [2, 1, 0]] * [1, 1, -1]
    assert_same(clip, expected)


@pytest.mark.parametrize("write", [writers.trc, writers.c3d, writers.vicon, writers.qualisys], indirect=True)
def test_a_repeated_marker_fills_its_own_gaps(path, trial, write):
    points, names, _ = trial
    write(path, points, names)
    expected, knee = read_clip(path), names.index("LKNE")
    extra = points[:, [knee, 0, 0]]
    points[:20, knee], extra[20:, 0] = np.nan, np.nan
    write(path, np.hstack([points, extra]), [*names, "LKNE", "V_R.TT", "V_R.TT"])
    assert_same(read_clip(path), expected)


@pytest.mark.parametrize("write", [writers.trc, writers.c3d], indirect=True)
def test_a_whole_set_twice_is_refused(path, trial, write):
    points, names, _ = trial
    write(path, np.hstack([points, points + 1]), names * 2)
    with pytest.raises(InputError, match="stand twice"):
        read_clip(path)


@pytest.mark.parametrize("write", writers.MARKER_WRITERS)
@pytest.mark.parametrize("separator", ":_")
def test_two_subjects_in_one_export(path, trial, write, separator):
    points, names, expected = trial
    write(
        path,
        np.hstack([points, points + 1]),
        [who + separator + name for who in ("Ann", "Bo") for name in names],
    )
    clip = read_clip(path)
    assert clip.ids == ("Ann", "Bo") * len(points)
    np.testing.assert_allclose(clip.joints[1::2], expected.joints + 1, atol=1e-5)


def test_computed_centres_come_before_markers(path, trial):
    points, names, expected = trial
    centres = expected.joints[:, 7:9] + 0.01
    writers.trc(path, np.hstack([points, centres]), [*names, "V_L.Hip_JC", "V_R.Hip_JC"])
    np.testing.assert_allclose(read_clip(path).joints[:, 7:9], centres, atol=1e-5)


def test_optitrack_bones_are_read_only_in_world_coordinates(path, solid):
    bones = [
        "Head",
        *(side + bone for bone in ["UArm", "FArm", "Hand", "Thigh", "Shin", "Foot"] for side in "LR"),
    ]
    writers.optitrack(path, solid, [f"Skeleton 1:{bone}" for bone in bones], "Bone")
    np.testing.assert_allclose(read_clip(path).joints, solid, atol=1e-5)
    path.write_text(path.read_text().replace("Global", "Local"))
    with pytest.raises(InputError, match="local coordinates"):
        read_clip(path)


@pytest.mark.parametrize("write", [writers.c3d], indirect=True)
def test_c3d_parameters_may_start_in_any_block(path, solid, write):
    expected = read_clip(path, write(path, solid))
    data = path.read_bytes()
    # The header points to a copy of the parameters, after the frames.
    path.write_bytes(bytes([len(data) // 512 + 1]) + data[1:] + data[512:4096])
    np.testing.assert_array_equal(read_clip(path).joints, expected.joints)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            "Devices\n1000\n,,Plate\nFrame,Sub Frame,Fx,Fy,Fz\n,,N,N,N\n1,0,1,2,3\n",
            "Vicon export without trajectories",
        ),
        (
            "NO_OF_FRAMES\t1\nDATA_INCLUDED\t6D\nBODY_NAMES\tBox\n1\t2\t3\n",
            "Qualisys export without MARKER_NAMES",
        ),
        ("Format Version,1.23,Take Name,a\n\n0,0.0,1,2,3\n", "OptiTrack export without"),
    ],
)
def test_an_export_without_markers_is_named(path, content, cause):
    path.write_text(content)
    with pytest.raises(InputError, match=cause):
        read_clip(path)
