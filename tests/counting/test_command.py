"""`streamstyle count` on simulated walkers, which show that the plumbing works and never accuracy."""

import csv
import json
import signal
import subprocess
import time
import urllib.request
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import numpy as np
import pytest
from click.testing import CliRunner
from motions import frames_of, joined, walker
from streamstyle.services.children import child, service_child
from streamstyle.services.cli import main

from streamstyle import Publisher
from streamstyle.formats.recording import RecordingWriter
from streamstyle.pose.joints import JOINT_NAMES


def passing(label, seed, later):
    """Six seconds from left to right, over x = 1500."""
    clip = walker(label, seed, seconds=6, azimuth=270)
    shift = np.outer(clip.times, [200, 0])[:, None].astype(np.float32)
    return replace(clip, times=clip.times + later, joints=clip.joints + shift)


@pytest.fixture(scope="module")
def corridor():
    return joined(*(passing("female" if seed < 6 else "male", seed, 10.0 * seed) for seed in range(8)))


def record(path, *streams):
    with closing(RecordingWriter(path)) as writer:
        for source, frames in streams:
            writer.write([(source, frame) for frame in frames])
    return path


@pytest.fixture(scope="module")
def file(corridor, tmp_path_factory):
    joints = np.full((round(corridor.times[-1] * 30) + 1, 13, 2), np.nan)
    joints[np.round(corridor.times * 30).astype(int)] = corridor.joints
    joints[40:110] = np.nan  # the first walker is hidden for long enough to close their track
    path = tmp_path_factory.mktemp("corridor") / "=hall.npz"
    np.savez(path, joints=joints, names=JOINT_NAMES, fps=30)
    return path


def count(*arguments):
    return CliRunner().invoke(main, ["count", *map(str, arguments)])


def rows(*arguments):
    result = count(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_file_is_one_period(file):
    (row,) = rows(file, "--line", "1500,0,1500,1080")
    assert (row["source"], row["start"], row["people"], row["estimated"]) == ("=hall", 0, 8, 8)
    assert row["end"] == pytest.approx(76, abs=0.1)
    assert (row["crossings"], row["incomplete"]) == ({"left": 0, "right": 8}, [])
    low, best, high = row["share"]["female"]
    assert low < 0.75 <= high and best > 0.5 and row["doubt"] == "not_calibrated"
    assert "not calibrated" in count(file).stdout


def test_periods_of_a_file_on_the_wall_clock(file):
    periods = rows(file, "--every", "1m", "--start", "2026-07-01T08:59:30", "--timezone", "Europe/Paris")
    assert [(row["start"][11:], row["people"], bool(row["share"])) for row in periods] == [
        ("08:59:30+02:00", 3, False),
        ("09:00:00+02:00", 5, True),
    ]


def test_a_line_in_other_coordinates_than_the_boxes_is_not_a_zero(file, caplog):
    assert rows(file, "--line", "0.5,0,0.5,1")[0]["crossings"] == {"left": None, "right": None}
    assert "--line" in caplog.text


def test_counting_a_file_again_doubles_no_row(file, tmp_path):
    for _ in range(2):
        assert count(file, "--every", "30s", "--out", tmp_path / "counts.csv").exit_code == 0
    with (tmp_path / "counts.csv").open() as table:
        assert [(row["source"], row["people"]) for row in csv.DictReader(table)] == [
            ("'=hall", people) for people in "332"
        ]
    assert "already has another count" in count(file, "--out", tmp_path / "counts.csv").stderr


def test_a_recordings_gaps_and_restarts_are_incomplete(tmp_path):
    first, late = frames_of(passing("male", 0, 0)), frames_of(passing("male", 1, 22))
    path = record(tmp_path / "site.rec", ("a", first + late), ("b", first + first))
    assert [
        (row["source"], row["people"], bool(row["incomplete"])) for row in rows(path, "--every", "10s")
    ] == [
        ("a", 1, True),
        ("a", None, True),
        ("a", 1, True),
        ("b", 1, True),
        ("b", 1, False),
    ]


def test_a_bad_file_does_not_stop_the_others(file):
    result = count("absent.npz", file, "--json")
    assert result.exit_code == 2 and "absent.npz" in result.stderr
    assert json.loads(result.stdout)["people"] == 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--line", "1,2,3"], "not two points"),
        (["--line", "1,2,1,2"], "two different points"),
        (["--line", "nan,2,1,2"], "two different points"),
        (["--start", "noon"], "not a date"),
        (["--source", "door"], "not for files"),
    ],
)
def test_bad_flags(file, arguments, message):
    result = count(file, *arguments)
    assert result.exit_code == 2 and message in result.stderr


def test_live_periods_survive_a_kill(corridor, tmp_path):
    with ExitStack() as stack:
        service = stack.enter_context(service_child("--model", "walk-resection"))

        def start():
            flags = (
                "--from",
                service.estimates,
                "--every",
                "2s",
                "--out",
                tmp_path / "counts.csv",
                "--metrics",
                0,
            )
            process = stack.enter_context(
                child("count", *flags, "--json", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
            )
            stack.enter_context(process.stdout)
            url = stack.enter_context(process.stderr).readline().split()[-1]
            assert any(line.startswith("Counting.") for line in process.stderr)
            return process, url

        def until(process, is_wanted):
            return next(row for row in map(json.loads, process.stdout) if is_wanted(row))

        counter, url = start()
        with Publisher("door", service.frames, skeleton=JOINT_NAMES, recorded=True) as camera:
            for t, pose in zip(corridor.times, corridor.joints, strict=True):
                camera.send(pose, t)
            for step in range(100):  # an empty corridor, in real time
                camera.send([], 80 + step / 10)
                time.sleep(0.1)
        until(counter, lambda row: row["people"] == 0 and not row["incomplete"])
        until(counter, lambda row: row["incomplete"] == ["camera_down"] and row["people"] is None)
        with urllib.request.urlopen(url, timeout=30) as page:
            assert 'streamstyle_visitors_total{source="door"} 8.0' in page.read().decode()
        counter.kill()
        counter.wait(30)
        counter, _ = start()
        until(counter, lambda row: "counter_down" in row["incomplete"])
        counter.send_signal(signal.SIGTERM)
        assert counter.wait(30) == 0
    with (tmp_path / "counts.csv").open() as file:
        table = list(csv.DictReader(file))
    assert sum(int(row["people"] or 0) for row in table) == 8
    assert all(row["end"] == after["start"] for row, after in pairwise(table))
    assert abs(datetime.fromisoformat(table[-1]["end"]).timestamp() - time.time()) < 60
