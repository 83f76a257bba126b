import json
from contextlib import closing

import format_writers as writers
import msgspec
import numpy as np
import pytest
from format_writers import FPS, SIZE, lines, scored, spread

from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_clip
from streamstyle.formats.recording import RecordingWriter
from streamstyle.messages import Frame
from streamstyle.pose.joints import JOINT_NAMES

RATE = ReadOptions(fps=FPS)


def test_openpose_with_bare_nan_empty_people_gaps_and_stray_files(path, flat):
    writers.openpose(path, flat[:12])
    first = path / "cam2_0_keypoints.json"
    first.write_text(first.read_text().replace(str(flat[0, 0, 0]), "-nan"))
    (path / "cam2_1_keypoints.json").write_text('{"people": [{"pose_keypoints_2d": []}]}')
    (path / "cam2_2_keypoints.json").unlink()
    for stray in ("calibration2.json", "._cam2_3_keypoints.json", "notes.txt"):
        (path / stray).write_text("not a frame")
    clip = read_clip(path, RATE)
    np.testing.assert_allclose(clip.times * FPS, [0, *range(3, 12)])
    assert np.isnan(clip.joints[0, 0]).all() and clip.ids is None
    np.testing.assert_allclose(clip.joints[1:], flat[3:12])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("cam3_0_keypoints.json", "several cameras"), ("cam2_7_keypoints.json", "cam2_7.*not valid")],
)
def test_a_folder_with_another_camera_or_a_cut_file(path, flat, name, cause):
    writers.openpose(path, flat)
    (path / name).write_text('{"people": [')
    with pytest.raises(InputError, match=cause):
        read_clip(path, RATE)


def test_one_frame_of_a_folder(path, flat):
    writers.openpose(path, flat[:2])
    with pytest.raises(InputError, match=r"single frame.*folder"):
        read_clip(path / "cam2_1_keypoints.json")


@pytest.mark.parametrize(
    ("idx", "ids"), [((3, 5), ("3", "5") * 4), (([0.0], [0.0]), None), (([[0.0], [0.0]], [0.0]), None)]
)
def test_alphapose_ids_count_only_when_it_followed_people(path, flat, idx, ids):
    records = [
        {"image_id": f"{at}.jpg", "keypoints": (points + 100 * person).ravel().tolist(), "idx": idx[person]}
        for at, points in enumerate(scored(spread(flat[:4], "coco17"), 1.3))
        for person in range(2)
    ]
    path.write_text(json.dumps(records).replace("101.3", "1.3"))
    assert read_clip(path, RATE).ids == ids


@pytest.mark.parametrize(
    "document",
    [
        lambda frames: frames,
        lambda frames: [[{"x": x, "y": y} for x, y in frame] for frame in frames],
        lambda frames: {f"{at}.png": {"bodies": [{"joints": frames[at]}]} for at in range(len(frames))[::-1]},
    ],
)
def test_bare_layouts_of_json(path, flat, document):
    path.write_text(json.dumps(document(spread(flat, "coco17").tolist())))
    np.testing.assert_allclose(read_clip(path, RATE).joints, flat)


def test_lines_of_frames_keep_ids_and_gaps_and_hold_one_source(path, flat):
    people = [[None, *person[1:]] for person in spread(flat[:2], "coco17").tolist()]
    records = [{"v": 1, "t": t, "skeleton": "coco17", "joints": people, "ids": [1, "b"]} for t in (5, 6)]
    lines(path, records)
    clip = read_clip(path)
    assert (clip.ids, clip.times.tolist()) == (("1", "b", "1", "b"), [5, 5, 6, 6])
    assert np.isnan(clip.joints[:, 0]).all()
    lines(path, [{**record, "source": str(at)} for at, record in enumerate(records)])
    with pytest.raises(InputError, match="differ in their source"):
        read_clip(path)


def test_ultralytics_ids_and_the_folder_above_its_labels(path, flat):
    path.mkdir()
    options = writers.ultralytics(path / "labels", flat)
    assert set(read_clip(path, options).ids) == {"4"}
    first = path / "labels" / "walk_1.txt"
    first.write_text(first.read_text().removesuffix(" 4\n"))
    assert read_clip(path, options).ids is None


def test_appended_ultralytics_frames_cannot_be_told_apart(path, flat, tmp_path):
    writers.ultralytics(path, flat)
    (tmp_path / "all.txt").write_text("".join(file.read_text() for file in path.iterdir()))
    with pytest.raises(InputError, match="no frame boundaries"):
        read_clip(tmp_path / "all.txt", ReadOptions(fps=FPS, size=SIZE))


def test_a_clip_is_never_unpickled(path, flat):
    with path.open("wb") as file:
        np.savez(file, joints=flat, names=np.array([print] * 13, object), fps=FPS)
    with pytest.raises(InputError, match="holds Python objects"):
        read_clip(path)


@pytest.mark.parametrize("scale", [1, SIZE], ids=["pixels", "fractions"])
@pytest.mark.parametrize("as_lines", [False, True])
def test_frames_with_a_size_come_back_as_pixels(path, flat, scale, as_lines):
    frames = [
        Frame(1, at / FPS, JOINT_NAMES, [pose.tolist()], size=SIZE) for at, pose in enumerate(flat / scale)
    ]
    if as_lines:
        lines(path, msgspec.to_builtins(frames))
    else:
        with closing(RecordingWriter(path)) as writer:
            writer.write([("door", frame) for frame in frames])
    np.testing.assert_allclose(read_clip(path).joints, flat, atol=1e-3)


@pytest.mark.parametrize("size", [SIZE, SIZE[::-1], (2000, 2000)])
def test_movenet_puts_y_first(path, flat, size, caplog):
    path.write_text(json.dumps(scored((spread(flat, "coco17") / size)[..., ::-1]).tolist()))
    np.testing.assert_allclose(read_clip(path, ReadOptions(FPS, size, "coco17")).joints, flat, atol=1e-3)
    assert "MoveNet" in caplog.text


def test_a_camera_on_its_side_is_not_movenet(path, flat):
    rolled = np.stack([flat[..., 1], 1500 - flat[..., 0]], axis=-1)
    path.write_text(json.dumps(scored(spread(rolled, "coco17") / SIZE).tolist()))
    np.testing.assert_allclose(read_clip(path, ReadOptions(FPS, SIZE, "coco17")).joints, rolled, atol=1e-3)


def test_movenet_output_saved_as_it_comes(path, flat):
    path.write_text(json.dumps(scored((spread(flat, "coco17") / SIZE)[:, None, None, :, ::-1]).tolist()))
    np.testing.assert_allclose(read_clip(path, ReadOptions(FPS, SIZE)).joints, flat, atol=1e-3)


@pytest.mark.parametrize("axes", [[2, 0, 1], [2, 1, 0]], ids=["height", "depth"])
def test_a_third_coordinate_in_the_range_of_a_score_is_no_score(path, solid, axes):
    frames = [{"joints": row} for row in (solid * 0.9)[..., axes].tolist()]
    path.write_text(json.dumps({"fps": FPS, "joint_names": JOINT_NAMES, "frames": frames}))
    np.testing.assert_allclose(read_clip(path).joints[..., 1], solid[..., 1] * 0.9, atol=1e-5)


def test_scores_that_fall_from_head_to_foot_are_no_heights(path, flat, solid):
    path.write_text(
        json.dumps(np.dstack([spread(flat, "coco17") / SIZE, spread(solid, "coco17")[..., 1] / 5]).tolist())
    )
    np.testing.assert_allclose(read_clip(path, ReadOptions(FPS, SIZE)).joints, flat, atol=1e-3)


def test_apple_vision_has_y_up_and_names_of_its_own(path, flat):
    bones = ("shoulder_1", "forearm", "hand", "upLeg", "leg", "foot")
    names = ["head_joint", *(f"{side}_{bone}_joint" for bone in bones for side in ("left", "right"))]
    frames = [
        {
            name: {"location": {"x": x, "y": 1 - y}, "confidence": 0.8}
            for name, (x, y) in zip(names, row, strict=True)
        }
        for row in (flat / SIZE).tolist()
    ]
    lines(path, [{"timestamp": at / FPS, "joints": row} for at, row in enumerate(frames)])
    np.testing.assert_allclose(read_clip(path, ReadOptions(size=SIZE)).joints, flat - [0, SIZE[1]], atol=1e-3)


def test_the_keys_of_a_zed_file_are_not_frame_numbers(path, solid):
    writers.zed(path, solid)
    np.testing.assert_allclose(np.diff(read_clip(path, RATE).times), 1 / FPS)
