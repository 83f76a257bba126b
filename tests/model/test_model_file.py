import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from motions import bundled, walker

from streamstyle import Engine, InputError, load_model
from streamstyle.formats.recording import read_recording
from streamstyle.learning.calibration import calibrate
from streamstyle.learning.examples import Example
from streamstyle.learning.sites import site_of_examples
from streamstyle.model.file import BUNDLED, bundled_names, save_model
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import View, film

ORIGINAL = BUNDLED / "walk-resection.model"


def rewritten(path, header=lambda header: None, **members):
    with zipfile.ZipFile(ORIGINAL) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target:
        contents = {name: source.read(name) for name in source.namelist()}
        parsed = json.loads(contents["model.json"])
        header(parsed)
        contents["model.json"] = json.dumps(parsed)
        for name, array in members.items():
            buffer = io.BytesIO()
            np.save(buffer, array)
            contents[next(member for member in contents if member.endswith(f".{name}.npy"))] = (
                buffer.getvalue()
            )
        for name, data in contents.items():
            target.writestr(name, data)
    return path


@pytest.mark.parametrize("name", bundled_names())
def test_a_model_is_saved_again_byte_for_byte(name, tmp_path):
    save_model(bundled(name), tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == (BUNDLED / f"{name}.model").read_bytes()
    assert bundled(name).card["reference"]


def test_a_file_of_format_1_opens_whole_and_means_the_same():
    """The file was trained on simulated walkers by the first release. It must never be rewritten."""
    model = load_model(Path(__file__).with_name("format-1.model"))
    assert (model.hash, model.classes, model.card["label"]) == ("6c69562a", ("female", "male"), "sex")
    for label, reference in zip(model.classes, model.styles.shapes, strict=True):
        assert reference.shape == (13, 5, 3)
        (estimate,) = Engine([model]).classify(film(simulate_walker(model, label), View(30, 15)))
        assert estimate.probability[label] > 0.75


@pytest.mark.parametrize("name", ["format-1.model", "format-2.model"])
def test_an_older_file_can_be_calibrated(name):
    model, labels = load_model(Path(__file__).with_name(name)), ("female", "male") * 6
    examples = [Example(walker(label, n, 5), label, str(n)) for n, label in enumerate(labels)]
    adapted = calibrate(model, site_of_examples(examples, model), camera="gate")
    for label in model.classes:
        (estimate,) = Engine([adapted]).classify(walker(label, 99), "gate")
        assert estimate.calibrated and estimate.probability[label] > 0.5


@pytest.mark.parametrize(("camera", "expected"), [(None, [0.94452, 0.05107]), ("door", [0.94997, 0.05003])])
def test_a_file_of_format_2_gives_the_probabilities_that_it_gave(camera, expected):
    """The file is that release's walking model, calibrated on simulated walkers. It must never be rewritten."""
    model = load_model(Path(__file__).with_name("format-2.model"))
    assert model.hash == "7bc3edf8" and model.cameras["door"].floor.difference < 0
    clips = [film(simulate_walker(model, label, seed=30), View(60, 15)) for label in model.classes]
    found = [Engine([model], camera=camera).classify(clip)[0].probability["female"] for clip in clips]
    assert found == pytest.approx(expected, abs=2e-5)


def test_the_released_files_give_their_probabilities_also_when_saved_again(data, tmp_path):
    released = data.parent / "released"
    for name, expected in json.loads((released / "expected.json").read_text()).items():
        save_model(load_model(released / name), tmp_path / name)
        for path in (released / name, tmp_path / name):
            engine = Engine([path])
            for source, frame in read_recording(released / "format1.rec"):
                engine.push(source, frame)
            found = {e.source: e.probability["female"] for e in engine.close() if e.final and e.probability}
            assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"header": lambda header: header.update(format=4)}, "upgrade"),
        ({"header": lambda header: header.update(measure="other")}, "unknown measure"),
        ({"header": lambda header: header.update(features=["other"])}, "unknown features"),
        ({"header": lambda header: header.update(name="a\x1b[2J")}, "printable"),
        ({"header": lambda header: header["reference"].update(seconds=0)}, "must last"),
        ({"header": lambda header: header["reference"].update(symmetric=False)}, "wrong shape"),
        ({"header": lambda header: header["reference"]["gate"].update(joints=[99])}, "unknown joints"),
        ({"header": lambda header: header["classifier"].update(classes=["a", "a"])}, "classes"),
        ({"mean": np.zeros(5)}, "wrong shape"),
        ({"mean": np.full(153, np.nan)}, "not a number"),
        ({"mean": np.array([print], object)}, "damaged"),
        ({"precision": -bundled("walk-resection").classifier.fda.precision}, "positive definite"),
        ({"point_classes": np.full(320, 9)}, "no class"),
        ({"points": np.zeros(5_000_000)}, "32 MB"),
    ],
)
def test_a_wrong_model_is_refused_with_its_cause(change, cause, tmp_path):
    with pytest.raises(InputError, match=rf"bad\.model: .*{cause}"):
        load_model(rewritten(tmp_path / "bad.model", **change))


@pytest.mark.parametrize(
    "content", [b"", b"text", pickle.dumps({"a": 1}), ORIGINAL.read_bytes()[:5000]], ids=range(4)
)
def test_other_files_are_not_models(content, tmp_path):
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(InputError, match="not a model"):
        load_model(tmp_path / "x")


def test_an_unknown_name_lists_the_bundled_ones():
    with pytest.raises(InputError, match="walk-homology"):
        load_model("walking")


def places(node):
    for key in node.keys() if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def test_a_fuzzed_model_is_refused_or_serves_finite_estimates(tmp_path):
    rng, clip, outcomes = np.random.default_rng(0), walker(seconds=3), set()
    junk = [None, True, -1, 0, 1e308, float("nan"), "", "x", [], [1], {}, {"a": 1}, 10**30]

    def spoil(header):
        holder, key = (found := list(places(header)))[rng.integers(len(found))]
        holder[key] = junk[rng.integers(len(junk))]

    for trial in range(400):
        path = tmp_path / "fuzzed.model"
        if trial % 2:
            rewritten(path, spoil)
        else:
            data = np.fromfile(ORIGINAL, np.uint8)
            data[rng.integers(-1500, 2500, 3)] = rng.integers(256, size=3)
            data.tofile(path)
        try:
            model = load_model(path)
        except InputError:
            outcomes.add("refused")
            continue
        outcomes.add("served")
        assert all(
            np.isfinite(list((e.probability or {}).values())).all() for e in Engine([model]).classify(clip)
        )
    assert outcomes == {"refused", "served"}


def test_a_model_too_large_to_load_again_is_not_written(tmp_path, monkeypatch):
    model = bundled("walk-resection")
    save_model(bundled("kick-resection"), tmp_path / "m")
    monkeypatch.setattr("streamstyle.model.file.MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="further cameras"):
        save_model(model, tmp_path / "m")
    assert load_model(tmp_path / "m").name == "kick-resection"


def test_a_failed_write_leaves_the_old_model(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    save_model(bundled("kick-resection"), tmp_path / "m")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(InputError, match="No space"):
        save_model(bundled("walk-resection"), tmp_path / "m")
    assert [load_model(path).name for path in tmp_path.iterdir()] == ["kick-resection"]
