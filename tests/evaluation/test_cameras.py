"""A fixed camera's calibration, on simulated walkers. They show that the plumbing works, never accuracy."""

import csv
import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from motions import frames_of, joined, walker
from streamstyle.services.children import service_child

from streamstyle import Engine, Publisher, Subscriber
from streamstyle.errors import InputError
from streamstyle.formats.labels import TrackLabels
from streamstyle.formats.recording import RecordingWriter
from streamstyle.learning.calibration import calibrate, fit_calibration
from streamstyle.learning.examples import Example
from streamstyle.learning.sites import site_of_examples
from streamstyle.model.file import load_model, save_model
from streamstyle.pose.joints import ANKLE, JOINT_NAMES

CLASSES = ("female", "male")
HORIZON = 200


def visitor(seed, stature=None, zoom=1.0):
    """Even seeds are women. They walk down the picture, and look taller as they come."""
    rng, clip = np.random.default_rng(seed), walker(CLASSES[seed % 2], seed, seconds=5)
    stature = (0.045 if seed % 2 else -0.045) + rng.normal(0, 0.04) if stature is None else stature
    feet = np.column_stack([np.full(150, rng.uniform(500, 1400)), rng.uniform(600, 800) + 20 * clip.times])
    scale = np.exp(stature) * (feet[:, 1] - HORIZON) / 500
    joints = (clip.joints - clip.joints[:, ANKLE:].mean(axis=(0, 1))) * scale[:, None, None] + feet[:, None]
    return replace(clip, joints=((joints - [960, 540]) * zoom + [960, 540]).astype(np.float32))


def site_of(clips, model):
    return site_of_examples([Example(clip, CLASSES[n % 2], str(n)) for n, clip in enumerate(clips)], model)


def in_turn(seeds):
    return joined(*(replace(clip, times=clip.times + 8 * n) for n, clip in enumerate(map(visitor, seeds))))


@pytest.fixture(scope="module")
def site(walking):
    return site_of(map(visitor, range(24)), walking)


@pytest.fixture(scope="module")
def door(walking, site):
    return replace(calibrate(walking, site, camera="door"), name="door")


def final(engine, clip, source="door"):
    (estimate,) = engine.classify(clip, source)
    return estimate


def test_the_floor_is_found(door):
    floor = door.cameras["door"].floor
    assert -floor.plane[2] / floor.plane[1] == pytest.approx(HORIZON, abs=60)
    assert floor.difference == pytest.approx(-0.09, abs=0.025)


def test_stature_joins_the_evidence_of_that_source_alone(door, walking):
    engine, plain = Engine(door), Engine(walking)
    short, tall = (final(engine, visitor(100, stature)) for stature in (-0.1, 0.15))
    assert short.calibrated and short.probability["female"] > tall.probability["female"]
    assert short.tally["votes"]["female"] > tall.tally["votes"]["female"] + 0.3
    other, before = final(engine, visitor(100), "hall"), final(plain, visitor(100), "hall")
    assert not other.calibrated and (other.probability, other.tally) == (before.probability, before.tally)
    assert short.tally["threshold_doubt"] < before.tally["threshold_doubt"] / 2
    assert final(Engine(door, camera="door"), visitor(100, -0.1), "file").probability == short.probability


def test_a_camera_without_a_floor_answers_as_its_own_classifier_would(walking, door):
    own = replace(door.cameras["door"], floor=None)
    among_others = replace(
        door, cameras={"hall": replace(own, confidence=walking.classifier.confidence), "door": own}
    )
    alone = replace(walking, classifier=own.adjust(walking.classifier))
    clip = replace(visitor(100), joints=(visitor(100).joints + visitor(101).joints) / 2)
    first, second = (final(Engine(model), clip) for model in (among_others, alone))
    assert first.classifiers["pca"] == second.classifiers["pca"]
    assert first.probability == pytest.approx(second.probability, abs=1e-9)


def test_a_child_gets_no_label_and_the_camera_is_not_blamed(door):
    engine = Engine(door)
    for seed in range(100, 130):
        estimate = final(engine, visitor(seed, -0.35 if seed % 3 else None))
        if seed % 3:
            assert (estimate.reason, estimate.label, estimate.probability, estimate.tally) == (
                "too_short",
                None,
                None,
                None,
            )
        assert not engine.problems


def test_a_crowd_of_one_class_is_not_a_moved_camera(door):
    engine = Engine(door)
    for seed in range(101, 261, 2):
        assert final(engine, visitor(seed)).label != "female" and not engine.problems


CHANGES = {
    "zoomed in": lambda seed: visitor(seed, zoom=1.4),
    "zoomed out": lambda seed: visitor(seed, zoom=0.7),
    "tilted": lambda seed: replace(visitor(seed), joints=visitor(seed).joints + np.float32([0, 90])),
    "half the resolution": lambda seed: replace(visitor(seed), joints=visitor(seed).joints / 2),
    "a little more resolution": lambda seed: replace(visitor(seed), joints=visitor(seed).joints * 1.5),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_camera_that_changes_loses_its_floor_until_it_is_put_back(door, change):
    engine = Engine(door)
    for seed in range(100, 124):
        final(engine, CHANGES[change](seed))
    assert "'door' seems to have moved" in engine.problems[0]
    floorless = replace(door, cameras={"door": replace(door.cameras["door"], floor=None)})
    assert final(engine, CHANGES[change](0)).probability == pytest.approx(
        final(Engine(floorless), CHANGES[change](0)).probability
    )
    for seed in range(200, 260):
        final(engine, visitor(seed))
    assert not engine.problems


def test_another_tracker_is_not_calibrated(walking, site):
    engine = Engine(calibrate(walking, replace(site, tracker="coco"), camera="door"))
    assert not final(engine, replace(visitor(100), tracker="mediapipe")).calibrated
    assert "now sends mediapipe" in engine.problems[0]
    assert final(engine, visitor(100)).calibrated


def test_a_poor_floor_is_dropped_with_the_reason(walking):
    rng = np.random.default_rng(0)
    outcome = fit_calibration(
        walking, site_of([visitor(n, rng.uniform(-0.5, 0.5)) for n in range(24)], walking), None, True
    )
    assert outcome.calibration.floor is None and "fits poorly" in outcome.floor_problem


def test_under_a_mix_heights_that_scatter_little_count_for_less(walking):
    def weight(difference):
        clips = [visitor(n, difference * (n % 2 - 0.5) + 0.03 * np.sin(n * n)) for n in range(24)]
        site = replace(site_of(clips, walking), labels=None)
        return calibrate(walking, site, {"female": 0.5}, "door").cameras["door"].floor.log_odds(-0.05)

    assert weight(0.03) == 0 < weight(0.08) < 0.7 * weight(0.13)


def test_people_of_one_height_show_only_who_is_a_child(walking):
    model = calibrate(walking, site_of([visitor(n, 0.0) for n in range(12)], walking), camera="door")
    assert model.cameras["door"].floor.difference == 0
    assert final(Engine(model), visitor(100, -0.35)).reason == "too_short"


def test_results_do_not_depend_on_batches(door):
    clip, engine = in_turn(range(100, 104)), Engine(door)
    one_by_one = [e for frame in frames_of(clip) for e in engine.feed("door", frame)] + engine.close()
    assert [e for e in one_by_one if e.final] == Engine(door).classify(clip, "door")


def test_models_of_several_cameras_serve_together(walking, site, door, tmp_path):
    hall = replace(calibrate(walking, site.of(np.arange(12)), camera="hall"), name="hall")
    for model in (door, hall):
        save_model(model, tmp_path / model.name)
    assert load_model(tmp_path / "door").cameras == door.cameras
    with (
        service_child("--model", tmp_path / "door", "--model", tmp_path / "hall") as service,
        Subscriber(service.estimates) as subscriber,
    ):
        subscriber.wait(120)

        def walk(source, clip):
            with Publisher(source, service.frames, skeleton=JOINT_NAMES, recorded=True) as publisher:
                for t, pose in zip(clip.times, clip.joints, strict=True):
                    publisher.send(pose, t)
            return next(estimate for estimate in subscriber.estimates(60) if estimate.final)

        for source, model in (("door", door), ("hall", hall), ("yard", walking)):
            served, alone = walk(source, visitor(100)), final(Engine(model), visitor(100), source)
            assert (served.calibrated, served.probability) == (
                source != "yard",
                pytest.approx(alone.probability),
            )
        for seed in range(12):
            walk("hall", CHANGES["half the resolution"](seed))
        statuses = (subscriber.receive(5) and subscriber.status for _ in range(5))
        assert any("'hall' seems to have moved" in " ".join(status.problems) for status in statuses)
    with pytest.raises(InputError, match="both have a calibration for 'door'"):
        Engine([door, replace(hall, cameras={"door": hall.cameras["hall"]})])
    with pytest.raises(InputError, match="same model"):
        Engine([door, calibrate(walking, site)])


def test_a_damaged_calibration_is_refused(door, tmp_path):
    own = door.cameras["door"]
    flat = replace(own, floor=replace(own.floor, spread=0.0))
    for bad in (replace(own, shift=((0.0,),)), replace(own, weights=own.weights[:2]), flat):
        with pytest.raises(InputError, match="a camera's"):
            save_model(replace(door, cameras={"door": bad}), tmp_path / "bad")


def save(path, clip):
    joints = np.full((round(clip.times[-1] * 30) + 1, 13, 2), np.nan)
    joints[np.round(clip.times * 30).astype(int)] = clip.joints
    np.savez(path, joints=joints, names=JOINT_NAMES, fps=30)
    return path


def test_from_a_labelled_table_to_a_narrower_count(run, tmp_path):
    monday, tuesday = (
        save(tmp_path / "monday.npz", in_turn(range(22))),
        save(tmp_path / "tuesday.npz", in_turn(range(100, 140))),
    )
    table, model = tmp_path / "tracks.csv", tmp_path / "site.model"
    run("classify", monday, "--csv", table)
    with table.open() as file:
        rows = list(csv.reader(file))
    labels = ["Sex", *["F", "man"] * 10, "", "?"]
    table.write_text("\n".join(";".join([*row, label]) for row, label in zip(rows, labels, strict=True)))
    said = run("calibrate", monday, "--labels", table, "--camera", "door", "--out", model).stdout
    assert all(
        words in said for words in ("20 people", "more people would bring", "Stature joins", "held out")
    )

    for flags in ([], ["--camera", "door"]):
        estimate = json.loads(
            run("classify", tuesday, "--model", model, "--json", *flags).stdout.splitlines()[0]
        )
        assert (estimate["source"], estimate["calibrated"]) == ("tuesday", bool(flags))
    before, after = (
        json.loads(run("count", tuesday, "--model", model, "--json", *flags).stdout)["share"]["female"]
        for flags in ([], ["--camera", "door"])
    )
    assert before[0] < after[0] < 0.5 < after[2] < before[2]
    assert (
        "same files"
        in run(
            "calibrate",
            save(monday, replace(in_turn(range(22)), times=in_turn(range(22)).times * 1.2)),
            "--labels",
            table,
            "--out",
            model,
        ).stderr
    )


def test_each_source_of_a_recording_is_a_camera_and_a_model_keeps_its_others(run, door, tmp_path):
    with closing(RecordingWriter(tmp_path / "site.rec")) as writer:
        for source, seeds in (("hall", range(12)), ("yard", range(20, 32)), ("shed", range(2))):
            writer.write([(source, frame) for frame in frames_of(in_turn(seeds))])
    save_model(door, model := tmp_path / "site.model")
    said = run(
        "calibrate", tmp_path / "site.rec", "--mix", "female=0.5", "--model", model, "--out", model
    ).stdout
    assert "shed is left as it was" in said
    assert {name: bool(own.floor) for name, own in load_model(model).cameras.items()} == dict.fromkeys(
        ("door", "hall", "yard"), True
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("source,track,estimate\na,1,female", "has no labels"),
        ("source,track,label\na,1,", "holds no labels"),
        ("source,track,label\na,1,dog", "line 2: 'dog' is not female or male"),
        ("source,track,label,sex\na,1,male,male", "choose one"),
        ("source,track,start,label\na,1,soon,male", "not in seconds"),
        ("track,label\n1,male", "no column 'source'"),
        ("a,b\n1,2", "column called 'track'"),
    ],
)
def test_bad_labels_name_their_cause(tmp_path, text, cause):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        TrackLabels(tmp_path / "labels.csv", CLASSES)


def test_labels_survive_a_spreadsheet(tmp_path):
    text = "My labels\n\nSource;Track;Start;Estimate;Who;Subject\n7;1,0;2,5;male; Female ;Ann\n;;;;;\n'=a;2;9;;M;\n"
    (tmp_path / "labels.csv").write_text(text, encoding="utf-16")
    labels = TrackLabels(tmp_path / "labels.csv", CLASSES)
    assert labels.find("007", "1", 2.52)[:2] == ("female", "ann")
    assert labels.find("=a", "2", 9.3).label == "male" and labels.find("=a", "3", 9.3) is None
