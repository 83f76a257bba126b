import json
import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from streamstyle.model.file import save_model
from streamstyle.pose.cameras import film

MARKUP = "<b>[red]$x$</b>"


def test_json_holds_every_figure_and_repeats(crowd, write_manifest, run):
    words = ("evaluate", write_manifest(crowd(8, seconds=5)), "--json", "--sweep", "all", "--draws", 2)
    found = json.loads(run(*words).stdout)
    assert found["protocol"]["people"] == {"female": 4, "male": 4} and found["trials"] == 16
    assert found["interval"][0] < found["balanced_accuracy"] <= found["interval"][1]
    assert {"seconds", "noise", "missing_joints", "frame_rate", "trackers", "views"} <= found["by"].keys()
    assert list(found["by"]["seconds"]) == ["2", "3", "4"]
    assert found["by"]["missing_joints"]["head"]["class_rates"].keys() == {"female", "male"}
    assert json.loads(run(*words).stdout) == found


def test_the_report_stands_alone_and_labels_stay_text(crowd, write_manifest, run, tmp_path):
    pytest.importorskip("matplotlib")
    examples = [replace(e, label=MARKUP if e.label == "male" else "_é") for e in crowd(8, seconds=5)]
    result = run("evaluate", write_manifest(examples), "--html", tmp_path / "r.html", "--repeats", 2)
    assert result.exit_code == 0 and MARKUP in result.stdout and "PCA, d' = 13" in result.stdout
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert html.count("<svg") >= 5 and "&lt;b&gt;[red]$x$&lt;/b&gt;</span>" in html and "_é</span>" in html
    assert "<b>" not in html and "<script" not in html and not re.search(r'(src|href)="(?!#)', html)


def test_a_given_model_brings_its_own_action_and_label(crowd, walking, write_manifest, run, tmp_path):
    own = replace(walking, reference=replace(walking.reference, action="stroll"), card={"label": "kind"})
    save_model(own, tmp_path / "own.model")
    flat = [replace(example, clip=film(example.clip)) for example in crowd(4)]
    words = (
        "evaluate",
        write_manifest(flat, "file,subject,kind"),
        "--model",
        tmp_path / "own.model",
        "--json",
    )
    for extra in ((), ("--action", "Stroll", "--sweep", "views")):
        found = json.loads(run(*words, *extra).stdout)
        assert (found["trials"], found["protocol"]["draws"], found["balanced_accuracy"]) == (4, 0, 1)
        assert list(found["by"]) == ["seconds"] and "held out only if" in found["notes"][0]


def test_one_class_can_be_tested_but_gives_no_auc(crowd, write_manifest, run):
    manifest = write_manifest(crowd(4)[::2])
    found = json.loads(run("evaluate", manifest, "--model", "walk-resection", "--json").stdout)
    assert (found["auc"], found["calibration_error"], list(found["class_rates"])) == (None, None, ["female"])


def test_without_subjects_it_asks_for_a_column_and_says_what_that_costs(crowd, write_manifest, run):
    manifest = write_manifest(crowd(6, seconds=4), "file,take,sex")
    refused = run("evaluate", manifest)
    assert refused.exit_code == 2 and "--group" in refused.stderr and "'take'" in refused.stderr
    assert "people are not held out" in run("evaluate", manifest, "--group", "Take").stdout


@pytest.mark.parametrize(
    ("people", "words", "cause"),
    [
        (slice(5), [], "too few people: the class 'male' has 2"),
        (slice(0, 6, 2), [], "only one class"),
        (slice(6), ["--train-people", 3], "leaves nobody"),
        (slice(6), ["--folds", 2], "held out: too few people"),
        (slice(6), ["--fps", 300], "never found"),
        (slice(2), ["--model", "walk-resection", "--paper"], "--paper is for cross-validation"),
        (slice(2), ["--model", "walk-resection", "--label", "subject"], "'p0' is not one of"),
        (slice(2), ["--model", "walk-resection", "--action", "kick"], "no classifier for 'kick'"),
    ],
)
def test_bad_input_names_its_cause(crowd, write_manifest, run, people, words, cause):
    result = run("evaluate", write_manifest(crowd(6, seconds=4)[people]), *words)
    assert result.exit_code == 2 and cause in result.stderr and not result.stdout


def test_a_report_never_replaces_the_manifest(crowd, write_manifest, run):
    pytest.importorskip("matplotlib")
    manifest = write_manifest(crowd(2))
    before = manifest.read_bytes()
    assert "left alone" in run("evaluate", manifest, "--html", manifest).stderr
    assert manifest.read_bytes() == before


def test_the_report_is_written_though_nobody_reads_the_output(crowd, write_manifest, tmp_path):
    pytest.importorskip("matplotlib")
    closed, output = os.pipe()
    os.close(closed)
    words = ["evaluate", write_manifest(crowd(4, seconds=5)), "--model", "walk-resection", "--html", "r.html"]
    subprocess.run(
        [sys.executable, "-m", "streamstyle.services", *words], cwd=tmp_path, stdout=output, timeout=300
    )
    os.close(output)
    assert (tmp_path / "r.html").read_text(encoding="utf-8").endswith("</html>\n")
