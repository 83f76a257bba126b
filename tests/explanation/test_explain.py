"""The command, from files to reports and exports."""

import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from streamstyle.services.cli import main

from streamstyle.engine.views import VIEWS
from streamstyle.explanation.estimate_plots import plot_estimates
from streamstyle.formats.reading import clip_frames
from streamstyle.formats.recording import RecordingWriter
from streamstyle.messages import Verdict
from streamstyle.model.file import save_model
from streamstyle.model.model import Model
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.joints import JOINT_NAMES
from streamstyle.reasons import REASONS
from streamstyle.reference import flatten

pytest.importorskip("matplotlib", reason="needs the plots extra")
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, joints):
    np.savez(name, joints=joints, names=JOINT_NAMES, fps=30.0)
    return name


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def explain(*arguments):
    result = run("explain", *arguments)
    assert result.exit_code == 0, result.output
    return Path(result.stdout.splitlines()[0].removeprefix("Wrote ")).read_text()


def captions(report):
    """How each figure's caption begins."""
    return [" ".join(text.split()[:3]).strip(".,:") for text in re.findall("<figcaption>(.*?)<", report)]


def read_table(name):
    with Path(name).open(newline="") as file:
        return list(csv.DictReader(file))


PAPER = ["PDM, the pose", "The paper&#x27;s features"]
WHOLE = ["The estimate over", "What pushed the", "The clearest recent", "The resection cost", *PAPER]


def test_a_3d_walk_gets_every_figure_and_the_numbers_of_classify(walking):
    file = save("walk.npz", simulate_walker(walking, "female", seconds=6).joints)
    report = explain(file, "--export", "out.csv")
    assert (
        captions(report) == [WHOLE[0], "The answer from", *WHOLE[1:], "TDM and PDM"]
        and Path("walk.explain.html").exists()
    )
    assert "<script" not in report and not re.search(r'(src|href)="(?!data:|#)', report)
    final, last = json.loads(run("classify", file, "--json").stdout), read_table("out.csv")[-1]
    assert (last["state"], last["final"], float(last["t"])) == (final["state"], "True", final["t"])
    assert float(last["pca.male"]) == pytest.approx(final["classifiers"]["pca"]["male"])
    assert f"female {final['probability']['female']:.2f}" in report
    assert len(read_table("out.walk-resection.csv")) == final["repetitions"]
    assert "tdm.head+left_shoulder+right_shoulder.0" in read_table("out.walk-resection.matrices.csv")[0]


def test_homology_and_an_npz_export(walk):
    report = explain(save("walk.npz", walk.joints), "--model", "walk-homology", "--export", "out.NPZ")
    assert captions(report) == [*WHOLE[:3], *PAPER]
    with np.load("out.NPZ") as arrays:
        assert arrays["walk-homology.values"].shape == (
            arrays["estimates.repetitions"][-1],
            165 * 16 + 16 * 16,
        )
        assert arrays["estimates.names"].tolist() == ["fda.female", "fda.male", "pca.female", "pca.male"]
        assert all(arrays[name].dtype != object for name in arrays)


def test_several_tracks_of_a_recording_and_their_names_stay_text(walk, paces, monkeypatch):
    monkeypatch.setattr("streamstyle.explanation.recording_report.DRAWN_TRACKS", 2)
    save_model(paces, "paces.model")
    recording = RecordingWriter(Path("site.rec"))
    for source, frames in (("=<i>$a$", 200), ("door", 150), ("glimpse", 1)):
        recording.write([(source, frame) for frame in list(clip_frames(walk))[:frames]])
    recording.close()
    report = explain("site.rec", "--model", "paces.model", "--export", "out.csv")
    assert captions(report) == [*WHOLE, *WHOLE, "Each track&#x27;s TDM"]
    assert (
        "<i>" not in report and "<b>brisk" not in report and "<td>glimpse/1" in report and "--track" in report
    )
    assert {row["source"] for row in read_table("out.csv")} == {"'=<i>$a$", "door", "glimpse"}
    report = explain("site.rec", "--track", "glimpse/1", "--export", "out.csv")
    assert not captions(report) and REASONS["too_few_frames"].remedy in report
    assert {row["source"] for row in read_table("out.csv")} == {"glimpse"}


def test_someone_who_stands_still_is_shown_with_the_reason(walk):
    report = explain(save("still.npz", np.repeat(walk.joints[:1], 150, axis=0)), "--model", "walk-resection")
    assert "No walking has been seen" in report and "no TDM" in report
    assert captions(report) == ["The person&#x27;s last", "The resection cost", PAPER[0]]


def test_an_action_that_does_not_loop_under_a_model_with_no_classifier(lifting, lift):
    save_model(lifting, "lift.bin")
    report = explain(save("lift.npz", lift.joints), "--model", "lift.bin")
    assert captions(report)[:4] == ["The clearest recent", "The resection cost", *PAPER]
    assert "lift has no classifier" in report
    assert captions(explain("lift.bin")) == ["The reference, which"]


def test_a_2d_reference(walking, walk):
    flat = replace(walking.reference, poses=flatten(walking.reference.poses), symmetric=False)
    save_model(Model("flat", "homology", flat), "flat.model")
    assert "keeps its own camera angle" in explain(save("walk.npz", walk.joints), "--model", "flat.model")
    assert captions(explain("--model", "flat.model")) == ["The reference, which"]


@pytest.mark.parametrize("name", ["walk-resection", "walk-homology"])
def test_a_model_shows_its_motions_eigenstyles_and_projection(name):
    report = explain(name, "--export", "weights.csv")
    assert re.findall("<h2>(.*?)<", report) == [
        "Reference",
        "Mean motion",
        "Eigenstyles",
        "Fisher&#x27;s weights",
        "FDA projection",
        "Training",
        "Terms",
    ]
    assert "Eigenstyle 3" in report and "no measure of accuracy" in report
    row = read_table("weights.csv")[1]
    assert float(row["fda.female"]) == pytest.approx(-float(row["fda.male"]), rel=1e-2)


def test_a_model_of_many_classes_with_a_manifest(paces, walk):
    save_model(paces, "paces.model")
    save("a.npz", walk.joints), save("b.npz", walk.joints), save("c.npz", walk.joints[:5])
    Path("clips.csv").write_text("File;Pace\na.npz;_slow\nb.npz;_SLOW\nc.npz;=$even$\n")
    report = explain("paces.model", "--manifest", "clips.csv", "--label", "pace")
    assert report.count("<h4>Fisher&#x27;s score for") == 3 and "<b>brisk" not in report
    assert "_slow (2)" in report and "=$even$ (0)" in report


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Give a recording"),
        (["absent.npz"], "absent.npz"),
        (["absent.model"], "no such model"),
        (["walk.npz", "walk-resection"], "is a model"),
        (["walk.npz", "--track", "9"], "walk/1"),
        (["walk.npz", "--out", "walk.npz"], "left alone"),
        (["walk.npz", "--out", "index.html"], "left alone"),
        (["walk.npz", "--export", "walk.npz"], "left alone"),
        (["walk.npz", "--export", "mine.csv", "--model", "walk-resection"], "mine.walk-resection.csv exists"),
        (["walk.npz", "--export", "out.xlsx"], ".csv or .npz"),
        (["walk.npz", "--export", "absent/out.csv"], "does not exist"),
        (["walk.npz", "--export", "out.csv", "--out", "out.csv"], "different files"),
        (["walk-resection", "--manifest", "mine.walk-resection.csv"], "'child' is not among"),
    ],
)
def test_a_mistake_is_named_and_costs_no_file(walk, arguments, cause):
    save("walk.npz", walk.joints)
    Path("mine.walk-resection.csv").write_text("file,sex\nwalk.npz,child\n")
    Path("index.html").write_text('<!doctype html>\n<html lang="en"><head><title>Mine</title>')
    before = {file: file.read_bytes() for file in Path().iterdir()}
    result = run("explain", *arguments)
    assert result.exit_code == 2 and cause in result.output
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


@pytest.mark.parametrize("export", ["numbers.csv", "numbers.npz"])
def test_what_is_written_about_people_is_private_even_over_an_earlier_file(walk, export):
    explain("walk-resection", "--out", "report.html", "--export", export)
    for file in Path().iterdir():
        file.chmod(0o644)
    explain(save("walk.npz", walk.joints), "--out", "report.html", "--export", export)
    written = [file for file in Path().iterdir() if file.name != "walk.npz"]
    assert len(written) > 1 and {file.stat().st_mode & 0o777 for file in written} == {0o600}


def test_a_second_export_replaces_all_of_the_first_and_nothing_else(walk):
    save("walk.npz", walk.joints)
    explain("walk.npz", "--export", "numbers.v2.csv")
    Path("numbers.notes.csv").write_text("source,remark\n")
    others = {file.name for file in Path().iterdir()}
    explain("walk.npz", "--export", "numbers.csv")
    assert Path("numbers.walk-resection.matrices.csv").exists()
    explain("walk-resection", "--export", "numbers.csv", "--out", "walk.explain.html")
    assert {file.name for file in Path().iterdir()} == {*others, "numbers.csv"}


def test_a_real_trackers_output(samples):
    report = explain(samples / "openpose" / "treadmill27_body25", "--fps", 30)
    assert captions(report)[: len(WHOLE)] == WHOLE


def test_a_manifest_of_another_action_suggests_no_flag_that_explain_lacks(walk):
    save("a.npz", walk.joints)
    Path("clips.csv").write_text("file,sex,action\na.npz,male,run\n")
    result = run("explain", "walk-resection", "--manifest", "clips.csv")
    assert result.exit_code == 2 and "no clip of 'walk'" in result.output and "--action" not in result.output


def test_a_3d_files_answer_is_the_mean_of_its_views_unless_one_is_named(walking):
    file = save("walk.npz", simulate_walker(walking, "female", seconds=6).joints)
    pooled = json.loads(run("classify", file, "--json").stdout)
    alone = [json.loads(run("classify", file, "--json", "--view", f"{v.azimuth},15").stdout) for v in VIEWS]
    shares = [each["probability"]["female"] for each in alone]
    assert pooled["probability"]["female"] == pytest.approx(np.mean(shares)) and np.ptp(shares) > 1e-3
    assert (pooled["views"], pooled["track"]) == (8, "1") and "views" not in alone[0]
    assert "averaged" in run("classify", file).stdout
    assert f"runs from {min(shares):.2f} to {max(shares):.2f}" in explain(file)
    report = explain(file, "--view", "0,10")
    assert "one virtual camera, 0° round" in report and "The answer from" not in captions(report)


def test_a_file_that_gives_nothing_gets_a_line_and_every_track_its_reason_and_time(walk):
    save("nobody.npz", np.full_like(walk.joints, np.nan)), Path("broken.json").write_text("{")
    late = np.concatenate([np.full((60, 13, 2), np.nan), np.repeat(walk.joints[:1], 121, axis=0)])
    files = "broken.json", save("late.npz", late), "nobody.npz", save("glimpse.npz", walk.joints[:5])
    result = run("explain", *files, "--out", "report.html")
    report = Path("report.html").read_text()
    assert result.exit_code == 2 and "broken.json" in result.stderr
    assert re.findall(r'class="warning">(\w+\.\w+):', report) == ["broken.json", "nobody.npz"]
    assert "<td>2.0 to 6.0 s</td><td>not walking</td>" in report and "<td>too few frames</td>" in report


def test_models_of_other_classes_each_give_their_answer(walk, paces):
    save_model(paces, "paces.model")
    arguments = save("walk.npz", walk.joints), "--model", "walk-resection", "--model", "paces.model"
    report = explain(*arguments)
    assert "The answer of paces" in report and captions(report).count("The estimate over") == 2
    assert "not calibrated" in report and re.search(r"Cadence</dt><dd>\d+", report)
    assert re.search(r"\d+/min .*paces: ", run("classify", *arguments).stdout)


def test_an_earlier_models_camera_angle_is_never_given_as_a_reason(walk):
    model = Path(__file__).parents[1] / "model" / "format-1.model"
    report = explain(save("walk.npz", walk.joints), "--model", model)
    reasons, _, _ = re.search("<p>(Toward .*?)</p>", report)[1].partition("The row for the camera angle")
    assert "camera angle" not in reasons and "correction for that" in report


def test_a_label_held_inside_the_band_is_drawn_and_explained():
    def verdict(label, share):
        shares = {"a": share, "b": 1 - share}
        return Verdict(
            "decided" if label else "uncertain", None, label, shares, {"fda": shares, "pca": shares}
        )

    held = plot_estimates([0, 1, 2], [None, verdict("a", 0.9), verdict("a", 0.82)], 0.8)
    assert "labelled a" in held and "is still a: a label is given at 0.85 and kept down to 0.80" in held
    assert "labelled" not in plot_estimates([0, 1], [None, verdict(None, 0.82)], 0.8)
