import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamstyle.errors import InputError
from streamstyle.formats.manifest import read_manifest
from streamstyle.formats.options import ReadOptions

CLEAN = "file,subject,fps,size,skeleton\nwalks/José,007,29.97,1280x720,coco17\nb,Zoë,,,\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace(",", ";").replace(".", ",").encode("cp1252"),
        CLEAN.replace("\n", "\r\n,,,\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("file,subject", " FILE , Subject").replace("/", "\\").encode(),
        f"Our walks\n\n{CLEAN}# to do\n".replace(",,,", ",NA").encode(),
        CLEAN.replace("size", "width,height").replace("x720", ",720.0").encode(),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(path, saved):
    path.write_bytes(saved)
    assert [(row.path, row.columns["subject"], row.options) for row in read_manifest(path)] == [
        (path.parent / "walks" / "José", "007", ReadOptions(29.97, (1280, 720), "coco17")),
        (path.parent / "b", "Zoë", ReadOptions()),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("path,sex\na,male", "column called 'file'"),
        ("file,sex", "lists no files"),
        ("file,sex,Sex\na,b,c", "'sex' stands twice"),
        ("file,fps\n\na,29,97", "line 3: 3 cells"),
        ("file,fps\na,fast", "line 2: 'fast' is not a frame rate"),
        ("file,skeleton\na,coco", "line 2: unknown skeleton"),
        ("file,sex\n,male", "line 2: the 'file' cell is empty"),
    ],
)
def test_a_bad_manifest_names_the_cause(path, content, cause):
    path.write_text(content)
    with pytest.raises(InputError, match=f"walk.*{cause}"):
        read_manifest(path)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(CLEAN)), st.binary(max_size=6))
def test_a_damaged_manifest_is_read_or_refused(path, place, junk):
    path.write_bytes(CLEAN.encode()[:place] + junk + CLEAN.encode()[place:])
    try:
        assert all(row.columns["file"] for row in read_manifest(path))
    except InputError as error:
        assert str(path) in str(error)
