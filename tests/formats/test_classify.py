import gzip
import json
from contextlib import closing
from dataclasses import replace

import format_writers as writers
import numpy as np
import pytest
from click.testing import CliRunner
from format_writers import FLAT_WRITERS, FPS, SOLID_WRITERS
from streamstyle.services.cli import main

from streamstyle.engine.engine import Engine
from streamstyle.formats.reading import read_clip
from streamstyle.formats.recording import RecordingWriter
from streamstyle.messages import Frame
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import View, film
from streamstyle.pose.joints import JOINT_NAMES


def classify(*arguments):
    return CliRunner().invoke(main, ["classify", *map(str, arguments)], catch_exceptions=False)


def finals(*arguments):
    result = classify(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def engine():
    return Engine()


@pytest.fixture(scope="module")
def walker(engine):
    model = next(model for model in engine.models if model.action == "walk")
    return simulate_walker(model, "female", seconds=6, fps=FPS, seed=3)


@pytest.fixture(scope="module")
def expected(engine, walker):
    (estimate,) = engine.classify(film(walker))
    assert estimate.repetitions >= 3
    return estimate


@pytest.mark.parametrize(
    ("write", "is_flat"),
    [*((write, True) for write in FLAT_WRITERS), *((write, False) for write in SOLID_WRITERS)],
    indirect=["write"],
)
def test_the_same_motion_in_every_format_gives_the_same_estimate(write, is_flat, path, engine, walker):
    joints = (film(walker) if is_flat else walker).joints.astype(float)
    clip = read_clip(path, write(path, joints))
    (estimate,), (expected,) = (
        engine.classify(film(own)) for own in (clip, replace(walker, tracker=clip.tracker))
    )
    assert (estimate.state, estimate.actions) == (expected.state, expected.actions)
    # World landmarks leave out the body's travel, and with it a little of the perspective.
    tolerance = 0.01 if write is writers.mediapipe_world else 1e-4
    assert estimate.probability == pytest.approx(expected.probability, abs=tolerance)


def test_json_has_each_final_estimate_under_its_stem(tmp_path, walker, expected):
    writers.npz(tmp_path / "a.npz", walker.joints)
    writers.named_wide(tmp_path / "a.csv", walker.joints)
    found = finals(tmp_path / "a.npz", tmp_path / "a.csv", "--view", "60,15")
    assert [(line["source"], line["final"]) for line in found] == [("a", True), ("a-2", True)]
    assert found[0]["probability"] == pytest.approx(expected.probability, abs=1e-4)


def test_the_view_films_3d(path, engine, walker, expected):
    writers.npz(path, walker.joints)
    (seen,) = engine.classify(film(walker, View(-100, 30)))
    assert finals(path, "--view", "-100,30")[0]["box"] == pytest.approx(seen.box)
    assert seen.box != pytest.approx(expected.box)


def test_the_table_shows_names_as_text_and_says_why_there_is_no_estimate(tmp_path, walker, expected):
    writers.npz(tmp_path / "[bold]a\x1b.npz", walker.joints)
    writers.npz(tmp_path / "top.npz", np.where(np.arange(13)[:, None] < 9, walker.joints, np.nan))
    rows = classify(*sorted(tmp_path.iterdir())).stdout.splitlines()
    assert rows[1].startswith("[bold]a_ ") and f"{max(expected.probability.values()):.2f}" in rows[1]
    assert rows[2].startswith("top ") and "legs not visible" in rows[2]


def test_a_bad_file_costs_no_other_its_estimate(tmp_path, walker):
    writers.npz(tmp_path / "good.npz", walker.joints)
    result = classify(tmp_path / "absent.csv", tmp_path / "good.npz", "--json")
    assert (result.exit_code, json.loads(result.stdout)["source"]) == (2, "good")
    assert result.stderr == f"Error: {tmp_path / 'absent.csv'}: No such file or directory\n"


@pytest.mark.parametrize(
    "flag",
    ["--fps=0", "--fps=nan", "--size=720", "--skeleton=coco", "--joints=tail=a", "--view=1", "--model=none"],
)
def test_a_bad_flag_is_named(path, walker, flag):
    writers.npz(path, walker.joints)
    result = classify(path, flag)
    assert result.exit_code == 2 and flag[2:].split("=")[0] in result.stderr


def test_a_recording_keeps_its_sources(path, walker, expected):
    writer, clip = RecordingWriter(path), film(walker)
    for t, joints in zip(clip.times, clip.joints, strict=True):
        writer.write([(source, Frame.of(t, joints, JOINT_NAMES)) for source in ("door", "hall")])
    writer.close()
    found = {line["source"]: line["probability"] for line in finals(path)}
    assert found == {"door": expected.probability, "hall": expected.probability}


@pytest.mark.parametrize(
    ("command", "needs"),
    [
        ("openpose/treadmill27_body25 --fps 23.976", "numpy"),
        ("mediapipe/mediapipe_treadmill27_720x720.csv --size 720x720", "numpy"),
        ("video/treadmill27.mp4", "mediapipe"),
        ("kinect/v1_Person001_1.txt", "numpy"),
        ("kinect/v2_walk.csv", "numpy"),
        ("bvh/cmu_12_01_walk.bvh", "pymotion"),
        ("bvh/xia_neutral_01_000.bvh", "pymotion"),
    ],
)
def test_real_walks_get_a_probability(samples, command, needs):
    pytest.importorskip(needs, exc_type=ImportError)
    name, *flags = command.split()
    assert sum(line["probability"] is not None for line in finals(samples / name, *flags)) == 1


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("alphapose/halpe26.json", "pass --fps"),
        ("mediapipe/jump.csv --fps 30", "pass --size"),
        ("mmpose/wholebody133.json", "single frame"),
        ("mmpose/h36m17_3d.json --fps 30", "too few frames"),
        ("openpose/crowd_with_nan --fps 30", "several cameras"),
        ("openpose/people_body25b --fps 60", "not walking"),
        ("openpose/upper_body_coco18 --fps 30", "legs not visible"),
        ("trc/opensim_subject01_walk1.trc", "legs not visible"),
        ("trc/sports2d_px_person00.trc", "not walking"),
        ("yolo/frames_appended.txt", "no frame boundaries"),
    ],
)
def test_other_real_files_get_their_true_cause(samples, command, cause):
    name, *flags = command.split()
    assert cause in classify(samples / name, *flags).output


@pytest.mark.parametrize(
    ("sample", "clip", "needs"),
    [
        ("c3d/schreiber_2014004_C4_02.c3d", "schreiber/2014004_C4_02.npz", "c3d"),
        ("bvh/cmu_12_01_walk.bvh", "cmu/12_01.npz", "pymotion"),
        ("kinect/v1_Person001_1.txt", "kinect_gait/Person001_1.npz", "numpy"),
    ],
)
def test_a_real_file_agrees_with_the_clip_made_from_it(samples, data, sample, clip, needs):
    pytest.importorskip(needs)
    first, second = finals(
        samples / sample, data / clip, "--tracker", read_clip(samples / sample).tracker or "other"
    )
    assert first["probability"] == pytest.approx(second["probability"], abs=0.03)


def test_a_clip_with_z_up_gives_the_same_estimate(path, walker, expected):
    writers.npz(path, walker.joints[..., [0, 2, 1]] * [1, -1, 1])
    (final,) = finals(path, "--view", "60,15")
    assert final["probability"] == pytest.approx(expected.probability, abs=1e-3)


@pytest.mark.parametrize("mistake", ["pixels and a score", "fractions and a score", "y down"])
def test_a_clip_that_is_no_upright_body_is_refused_and_not_classified(path, walker, mistake):
    flat = film(walker).joints
    scores = np.random.default_rng(0).uniform(0.6, 1, flat.shape[:2])
    joints = {
        "pixels and a score": np.dstack([flat, scores]),
        "fractions and a score": np.dstack([flat / 1080, scores]),
        "y down": walker.joints * [1, -1, -1],
    }
    writers.npz(path, joints[mistake])
    result = classify(path)
    assert result.exit_code == 2 and "y up" in result.stderr and "'confidence'" in result.stderr


def json_lines(clip, times):
    frames = zip(times.tolist(), clip.joints.tolist(), strict=True)
    return "".join(
        json.dumps({"v": 1, "t": t, "skeleton": JOINT_NAMES, "joints": [pose]}) + "\n" for t, pose in frames
    )


def test_only_a_last_line_may_be_cut_short(path, walker, expected):
    whole = json_lines(film(walker), walker.times)
    path.write_text(whole + whole[:40])
    assert finals(path)[0]["probability"] == pytest.approx(expected.probability, abs=1e-4)
    path.write_text(whole + whole[:40] + "\n" + whole)
    assert f"line {len(walker.times) + 1} is not valid" in classify(path).stderr


def test_every_kind_of_bad_file_is_named_and_costs_no_other_its_estimate(tmp_path, walker):
    clip = film(walker)
    (tmp_path / "clock").write_text(json_lines(clip, np.append(clip.times[:-1], 1e18)))
    np.save(tmp_path / "bare.npy", clip.joints)
    np.savez(tmp_path / "objects.npz", joints=clip.joints, names=np.array(JOINT_NAMES, object), fps=FPS)
    (tmp_path / "packed").write_bytes(gzip.compress(b"time,x,y"))
    RecordingWriter(tmp_path / "empty").close()
    with closing(RecordingWriter(tmp_path / "glimpse")) as writer:
        writer.write(
            [("door", Frame.of(t, pose, JOINT_NAMES)) for t, pose in [(0, []), (0.1, clip.joints[0])]]
        )
    writers.npz(tmp_path / "good.npz", walker.joints)
    causes = {
        "clock": "1e+18 s",
        "bare.npy": "np.savez",
        "objects.npz": "Python objects",
        "packed": "gzip",
        "empty": "nobody",
        "glimpse": "long enough",
        "x" * 300: "too long",
    }
    result = classify(*(tmp_path / name for name in causes), tmp_path / "good.npz", "--json")
    assert (result.exit_code, json.loads(result.stdout)["source"]) == (2, "good")
    for line, (name, cause) in zip(result.stderr.splitlines()[-len(causes) :], causes.items(), strict=True):
        assert f"{name}: " in line and cause in line


def test_a_single_frame_is_too_few(path, walker):
    writers.npz(path, film(walker).joints[:1])
    assert [line["reason"] for line in finals(path)] == ["too_few_frames"]
