import numpy as np
import pytest
from format_writers import npz, stick_walker

from streamstyle import InputError
from streamstyle.formats.options import ReadOptions
from streamstyle.learning.examples import load_examples


@pytest.fixture
def manifest(tmp_path):
    def write(name, header, *rows):
        for at in range(len(rows)):
            npz(tmp_path / f"{name}{at}.npz", stick_walker(0.2))
        lines = [f"file,{header}", *(f"{name}{at}.npz,{row}" for at, row in enumerate(rows))]
        (tmp_path / f"{name}.csv").write_text("\n".join(lines), "utf-8")
        return tmp_path / f"{name}.csv"

    return write


def people(*manifests, **options):
    return np.unique(
        [example.person for example in load_examples(manifests, **options)], return_inverse=True
    )[1].tolist()


def test_a_person_is_a_subject_within_a_site(manifest):
    first = manifest("a", "subject,sex,site", "p1,female,East", "p1,male,west")
    second = manifest("b", "subject,sex,site", "P1,female,east")
    assert people(first, second) == [0, 1, 0]
    assert [example.site for example in load_examples([first])] == ["east", "west"]


def test_a_shared_subject_without_a_site_must_agree_in_its_label(manifest):
    first = manifest("a", "subject,sex", "p1,female")
    assert people(first, manifest("b", "subject,sex", "p1,Female")) == [0, 0]
    with pytest.raises(
        InputError, match=r"'p1' is 'female' in .*a.csv, line 2, but 'male' in .*b.csv, line 3.*site"
    ):
        people(first, manifest("b", "subject,sex,site", "p2,male,", "p1,male,NA"))


def test_one_person_may_have_several_styles(manifest):
    first = manifest("a", "subject,load", "p1,none", "p1,heavy")
    examples = load_examples([first, manifest("b", "subject,load", "p1,heavy")], "load")
    assert [example.label for example in examples] == ["none", "heavy", "heavy"]


@pytest.mark.parametrize(
    "cell", ["", "NA", "n/a", "#N/A", "NaN", "<NA>", "null", "None", "-", "?", "unknown"]
)
def test_a_missing_label_is_no_class(manifest, cell, caplog):
    examples = load_examples([manifest("a", "subject,sex", "p1,female", f"p2,{cell}")])
    assert [example.label for example in examples] == ["female"]
    assert "lack of a label: 1" in caplog.text


def test_subjects_that_look_the_same_are_one_person(manifest):
    names = ("Zo\xeb A", "Zoe\u0308 A", "Zo\xeb\xa0A", "Zo\xeb  A\u200b", "Zoe A")
    assert people(manifest("a", "subject,sex", *(f"{name},female" for name in names))) == [1, 1, 1, 1, 0]


def test_the_tracker_column_comes_before_the_flag(manifest):
    listed = manifest("a", "subject,sex,tracker", "p1,female,MediaPipe", "p2,male,NA")
    examples = load_examples([listed], options=ReadOptions(tracker="coco"))
    assert [example.clip.tracker for example in examples] == ["mediapipe", "coco"]
