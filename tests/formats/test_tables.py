import re
from unittest.mock import Mock

import format_writers as writers
import numpy as np
import pytest
from format_writers import FPS, columns, spread, table, timed

from streamstyle.errors import InputError
from streamstyle.formats import text
from streamstyle.formats.options import ReadOptions, parse_joints
from streamstyle.formats.reading import read_clip, read_streams, source_names
from streamstyle.pose.joints import JOINT_NAMES

XY = columns(JOINT_NAMES, "xy")


def european(csv):
    return csv.replace(",", ";").replace(".", ",")


SAVED = {
    "decimal commas": lambda csv: european(csv).encode(),
    "quoted decimal commas": lambda csv: (
        re.sub(r"[^;\n]+", r'"\g<0>"', european(csv)).replace(";", ",").encode()
    ),
    "byte-order mark and CRLF": lambda csv: csv.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 and tabs": lambda csv: csv.replace(",", "\t").encode("utf-16"),
    "UTF-16 without its mark": lambda csv: csv.encode("utf-16-le"),
    "a title in Japanese": lambda csv: f"歩行データ\n{csv}".encode("shift_jis"),
    "upper case and spaces": lambda csv: csv.upper().replace(",", ", ").encode(),
    "empty rows and columns": lambda csv: csv.replace("\n", ",,\n,,,,\n\n").encode(),
    "title": lambda csv: f"sep=,\nExport of Zoë's walk, day 2, box 3\n\n{csv}".encode("cp1252"),
    "minus signs": lambda csv: re.sub(r"(?<=,)-", "\u2212", csv).encode(),
}


@pytest.mark.parametrize("save", SAVED)
@pytest.mark.parametrize(
    "write",
    [
        writers.named_wide,
        writers.named_long,
        writers.kinect_text,
        writers.kinect_numbered,
        writers.trc,
        *writers.MARKER_WRITERS,
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(path, solid, write, save):
    options = write(path, solid[:5] - 1)
    clean = read_clip(path, options)
    path.write_bytes(SAVED[save](path.read_text().replace(";", ",").replace("\t", ",")))
    again = read_clip(path, options)
    np.testing.assert_array_equal(again.joints, clean.joints)
    np.testing.assert_array_equal(again.times, clean.times)


@pytest.mark.parametrize(
    ("cell", "others", "value"),
    [
        ("1,234", "512.5", 1234),
        ("1,234", "512", 1234),
        ("1,234", "512,5", 1.234),
        ("1.234,5", "512,5", 1234.5),
    ],
)
def test_the_other_numbers_say_what_a_comma_means(path, cell, others, value):
    table(path, XY, [[cell, *[others] * 25]], ";")
    assert read_clip(path, ReadOptions(fps=FPS)).joints[0, 0, 0] == pytest.approx(value)


@pytest.mark.parametrize("missing", ["", "nan", "NA", "None", "#N/A", "#DIV/0!", "inf", 0, -1])
def test_a_missing_joint_is_missing_and_moves_no_other(path, flat, missing):
    rows = flat.reshape(len(flat), -1).tolist()
    rows[3][:2] = missing, missing
    table(path, XY, rows)
    expected = flat.copy()
    expected[3, 0] = np.nan
    np.testing.assert_allclose(read_clip(path, ReadOptions(fps=FPS)).joints, expected)


def test_a_cell_that_is_no_number_is_named_with_its_line(path, flat):
    rows = timed(flat)
    rows[3][5] = "about 5"
    table(path, ["t", *XY], [[], *rows])
    with pytest.raises(InputError, match="line 6: 'about 5' is not a number"):
        read_clip(path)


@pytest.mark.parametrize(
    ("name", "stamp"),
    [
        ("timestamp", lambda t: 1.7e9 + t),
        ("timestamp", lambda t: round(1.7e12 + t * 1e3)),
        ("time_us", lambda t: t * 1e6),
        ("time", lambda t: f"10:00:{t:06.3f}"),
        ("time", lambda t: f"2024-05-01T10:00:{t:06.3f}Z"),
    ],
)
def test_times(path, flat, name, stamp):
    table(path, [name, *XY], [[stamp(t), *row] for t, *row in timed(flat)])
    np.testing.assert_allclose(np.diff(read_clip(path).times), 1 / FPS, atol=1e-6)


@pytest.mark.parametrize("stamp", [lambda t: round(t * FPS), int, lambda t: 0, lambda t: "5/1/24 4:05 PM"])
def test_times_that_give_no_rate_are_not_used(path, flat, stamp):
    table(path, ["frame", "time", *XY], [[round(t * FPS), stamp(t), *row] for t, *row in timed(flat)])
    with pytest.raises(InputError, match="--fps"):
        read_clip(path)
    np.testing.assert_allclose(np.diff(read_clip(path, ReadOptions(fps=10)).times), 0.1)


def test_skipped_frames_keep_their_gap_and_an_override_is_told(path, flat, caplog):
    table(
        path, ["frame", "t", *XY], [[round(row[0] * FPS), *row] for row in timed(flat)[:2] + timed(flat)[5:7]]
    )
    np.testing.assert_allclose(read_clip(path, ReadOptions(fps=100)).times, [0, 0.01, 0.05, 0.06])
    assert "its own times say 25" in caplog.text


def test_people_listed_one_after_the_other_share_their_frames(path, flat):
    rows = [[name, *row] for name, shift in (("a/1", 0), (2.0, 300)) for row in timed(flat + shift)]
    table(path, ["Track ID", "t", *XY], rows)
    clip = read_clip(path)
    assert clip.ids == ("a_1", "2") * len(flat)
    np.testing.assert_allclose(clip.joints[1::2], flat + 300, atol=1e-3)


def test_row_numbers_are_not_people(path, flat):
    table(path, ["id", "t", *XY], [[at, *row] for at, row in enumerate(timed(flat))])
    assert read_clip(path).ids is None


def test_a_long_table_of_two_people_without_ids(path, flat):
    rows = [
        [at, name, *point + shift]
        for at, frame in enumerate(flat)
        for shift in (0, 300)
        for name, point in zip(JOINT_NAMES, frame, strict=True)
    ]
    table(path, ["frame", "keypoint", "pixel_x", "pixel_y"], rows)
    clip = read_clip(path, ReadOptions(fps=FPS))
    np.testing.assert_allclose(clip.joints[1::2], flat + 300, atol=1e-3)
    assert len(clip.frame_bounds()) == len(flat) + 1


def test_one_joint_in_two_spellings_is_one_joint(path, solid):
    clean = read_clip(path, writers.kinect_text(path, solid))
    path.write_text(path.read_text().replace("Head", "HEAD.", 1))
    np.testing.assert_array_equal(read_clip(path).joints, clean.joints)


def test_own_names(path, flat):
    table(path, ["t", *columns("abcdefghijklm", "xy")], timed(flat))
    with pytest.raises(InputError, match=r"'a', 'b'.*--joints"):
        read_clip(path)
    np.testing.assert_allclose(read_clip(path, ReadOptions(skeleton=JOINT_NAMES)).joints, flat)
    joints = read_clip(path, ReadOptions(joints=parse_joints("head=B+c, left_hip=h"))).joints
    np.testing.assert_allclose(joints[:, [0, 7]], np.stack([flat[:, 1:3].mean(axis=1), flat[:, 7]], 1))
    with pytest.raises(InputError, match="--joints names 'z'"):
        read_clip(path, ReadOptions(joints=parse_joints("head=z")))


def test_some_numbered_joints_and_rows_without_a_header_need_the_skeleton(path, flat):
    points = spread(flat, "mediapipe33")
    kept = [0, *range(11, 29)]
    for header, rows in ((["t", *columns(kept, "xy", "{1}_{0}")], points[:, kept]), (None, points)):
        table(path, header, timed(rows))
        with pytest.raises(InputError, match="--skeleton"):
            read_clip(path)
        np.testing.assert_allclose(read_clip(path, ReadOptions(skeleton="mediapipe33")).joints, flat)


@pytest.mark.parametrize("axes", [[[1, 0, 0], [0, 1, 0], [0, 0, -1]], [[1, 0, 0], [0, 0, 1], [0, 1, 0]]])
def test_left_handed_axes_in_inches_are_put_right(path, solid, axes):
    joints = read_clip(path, writers.named_wide(path, solid @ axes / 0.0254)).joints
    forward = np.cross(joints[0, 7] - joints[0, 8], [0, 1, 0])
    assert forward @ (joints[-1, 7] - joints[0, 7]) > 0.3
    assert joints[0, 0, 1] - joints[0, 7, 1] == pytest.approx(0.7, rel=0.1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", "binary file"),
        (b"\x89HDF\r\n\x1a\n\0", "HDF5.*export it as CSV"),
        (b"\x80\x04\x95\0", "pickle"),
        (b"PK\x03\x04 cut", "arrays cannot be read"),
        (b"file,sex\na.npz,male\n", "needs a header"),
        (",".join(XY).encode(), "no rows"),
        (",".join(XY * 2).encode() + b"\n" + b"5," * 52, "stand twice"),
        (",".join(XY).encode() + b"\nnan", "nobody is seen"),
        (b"[" * 100_000, "not poses|not valid JSON"),
        (b'{"name": "package"}', "no list of keypoints"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(InputError, match=f"walk: .*({cause})"):
        read_clip(path, ReadOptions(fps=FPS))


def test_limits(path, flat, monkeypatch):
    table(path, ["t", *XY], timed(flat)[:1] * 257 + timed(flat))
    with pytest.raises(InputError, match="limit of 256 people"):
        read_clip(path)
    table(path, ["frame", "joint", "x", "y"], [[0, at, 5, 6] for at in range(1025)])
    with pytest.raises(InputError, match="limit of 1024"):
        read_clip(path)
    with path.open("wb") as file:
        file.truncate(text.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 512 MB"):
        read_clip(path)
    with path.open("wb") as file:
        np.savez_compressed(file, joints=np.zeros((10_000, 13, 2)))
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 1 << 20)
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_clip(path)


def test_streams_have_valid_distinct_sources_and_end(tmp_path, solid):
    paths = [tmp_path / name for name in ("a\x1b.npz", "a\x1b.csv", "a_-2.npz")]
    for path in paths:
        writers.npz(path, solid[:2])
    streams = [(source, bool(frame.end)) for source, frame in read_streams(paths)]
    assert streams == [(name, end) for name in ("a_", "a_-2", "a_-2-2") for end in (False, False, True)]
    assert [len(name) for name in set(source_names([tmp_path / ("x" * 200)] * 2))] == [128, 128]


def test_ids_that_look_the_same_are_one_person(path, flat):
    names = ("Zo\xeb A", "Zoe\u0308 A", "Zo\xeb\xa0A")
    table(path, ["person", "t", *XY], [[names[at % 3], *row] for at, row in enumerate(timed(flat))])
    assert set(read_clip(path).ids) == {"Zo\xeb A"}


def test_deeplabcut_individuals_are_people(path, flat):
    header = [
        ["scorer", *["DLC_resnet50"] * 78],
        ["individuals", *np.repeat(["ind1", "ind2"], 39)],
        ["bodyparts", *np.repeat(JOINT_NAMES * 2, 3)],
        ["coords", *["x", "y", "likelihood"] * 26],
    ]
    points = np.hstack([writers.scored(flat, 0.9), writers.scored(flat + 300, 0.5)])
    table(path, None, header + [[at, *row.ravel()] for at, row in enumerate(points)])
    clip = read_clip(path, ReadOptions(fps=FPS))
    assert clip.ids == ("ind1", "ind2") * len(flat) and set(clip.confidence[1::2].ravel()) == {0.5}
    np.testing.assert_allclose(clip.joints[1::2], flat + 300, atol=1e-3)


def test_names_that_end_in_numbers_ask_for_their_meaning(path, flat):
    names = [
        "chin",
        *(part + side for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle") for side in "21"),
    ]
    table(path, ["t", *columns(names, "xy")], timed(flat))
    with pytest.raises(InputError, match=r"'chin', 'shoulder2'.*--joints"):
        read_clip(path)


def test_a_lack_of_memory_names_the_file(path, flat, monkeypatch):
    table(path, ["t", *XY], timed(flat))
    monkeypatch.setattr("pandas.read_csv", Mock(side_effect=MemoryError))
    with pytest.raises(InputError, match=r"walk: .*not enough memory"):
        read_clip(path)


def test_a_table_is_parsed_in_chunks(path, flat, monkeypatch):
    rows = [[f"{at:E}", *row] for at, row in enumerate(timed(flat))]
    table(path, None, [["A title"] * 50, ["frame", "t", *XY], *rows])
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 300)
    clip = read_clip(path, ReadOptions(fps=FPS))
    np.testing.assert_allclose(clip.joints, flat, atol=1e-3)
    np.testing.assert_allclose(np.diff(clip.times), 1 / FPS)
    rows[40][3] = "about 5"
    table(path, ["frame", "t", *XY], rows)
    with pytest.raises(InputError, match="line 42: 'about 5'"):
        read_clip(path)
