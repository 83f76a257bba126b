"""A file's tracker reaches its clip, and the frames made from it."""

from contextlib import closing
from dataclasses import replace

import format_writers as writers
import msgspec
import numpy as np
import pytest
from format_writers import FPS
from streamstyle.services.cli import main

from streamstyle import Frame, InputError, film, read_clip
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_streams
from streamstyle.formats.recording import RecordingWriter
from streamstyle.pose.joints import JOINT_NAMES
from streamstyle.pose.skeletons import tracker_of


@pytest.mark.parametrize(
    ("write", "is_3d", "tracker"),
    [
        (writers.openpose, False, "coco"),
        (writers.alphapose, False, "coco"),
        (writers.ultralytics, False, "coco"),
        (writers.frame_lines, False, "coco"),
        (writers.mediapipe_wide, False, "mediapipe"),
        (writers.mediapipe_long, False, "mediapipe"),
        (writers.mediapipe_world, True, "mediapipe"),
        (writers.kinect_text, True, "kinect1"),
        (writers.kinect_numbered, True, "kinect2"),
        (writers.mmpose_bare, False, None),
        (writers.named_wide, False, None),
        (writers.trc, True, None),
    ],
)
def test_a_format_implies_its_tracker_unless_the_user_names_a_known_one(
    write, is_3d, tracker, path, flat, solid
):
    options = write(path, solid if is_3d else flat)
    assert film(read_clip(path, options)).tracker == tracker
    assert read_clip(path, replace(options, tracker="MeTRAbs")).tracker == "metrabs"
    assert read_clip(path, replace(options, tracker="My net")).tracker == (tracker or "My net")


@pytest.mark.parametrize(
    ("others", "tracker"),
    [
        ("nose left_eye left_ear", "coco"),
        ("Nose LBigToe", "coco"),
        ("NOSE LEFT_EYE_INNER LEFT_EAR", "mediapipe"),
        ("SpineShoulder", "kinect2"),
        ("NOSE EAR_LEFT CLAVICLE_LEFT", None),
        ("nose", None),
    ],
)
def test_a_list_of_joints_implies_a_tracker_only_by_names_that_are_its_own(others, tracker):
    assert tracker_of((*JOINT_NAMES, *others.split())) == tracker


def test_skin_markers_are_a_tracker(path, solid):
    writers.trc(path, *writers.plug_in_gait(solid))
    assert read_clip(path).tracker == "markers"


def test_a_clip_states_its_tracker_and_its_frames_carry_it(tmp_path, solid):
    np.savez(tmp_path / "a.npz", joints=solid, names=JOINT_NAMES, fps=FPS, tracker="kinect2")
    assert {frame.tracker for _, frame in read_streams([tmp_path / "a.npz"]) if not frame.end} == {"kinect2"}
    np.savez(tmp_path / "a.npz", joints=solid, names=JOINT_NAMES, fps=FPS, tracker=[1, 2])
    with pytest.raises(InputError, match="'tracker' must be one name"):
        read_clip(tmp_path / "a.npz")


def test_recordings_and_lines_of_frames_keep_their_tracker(path, flat):
    frames = [
        Frame(1, at / FPS, JOINT_NAMES, [pose.tolist()], tracker="coco") for at, pose in enumerate(flat)
    ]
    with closing(RecordingWriter(path)) as writer:
        writer.write([("door", frame) for frame in frames])
    assert read_clip(path).tracker == next(read_streams([path]))[1].tracker == "coco"
    assert next(read_streams([path], ReadOptions(tracker="mediapipe")))[1].tracker == "mediapipe"
    writers.lines(path, msgspec.to_builtins(frames))
    assert read_clip(path).tracker == "coco"


@pytest.mark.parametrize("command", ["classify", "replay", "train", "evaluate", "calibrate", "explain"])
def test_every_command_that_reads_files_has_the_flag(command):
    assert any("--tracker" in option.opts for option in main.get_command(None, command).params)
