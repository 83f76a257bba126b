import stat
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamstyle import Frame, InputError
from streamstyle.formats import recording
from streamstyle.formats.recording import RecordingWriter, is_recording, read_recording
from streamstyle.messages import END

FRAMES = [("ab"[n % 2], Frame.of(n / 30, np.full((1, 2, 2), n), ["head", "nose"], ids=[n])) for n in range(9)]


def write(path, *batches):
    with closing(RecordingWriter(path)) as writer:
        for batch in batches:
            writer.write(batch)
    return path


def without_ends(path):
    return [pair for pair in read_recording(path) if not pair[1].end]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return write(tmp_path_factory.mktemp("recordings") / "whole", FRAMES[:4], FRAMES[4:])


def test_frames_come_back_and_every_run_ends_its_sources(tmp_path):
    path = write(tmp_path / "day", FRAMES[:2], [("a", END)])
    write(path, FRAMES[1:2])
    assert list(read_recording(path)) == [*FRAMES[:2], ("a", END), ("b", END), FRAMES[1], ("b", END)]
    assert is_recording(path) and not is_recording(tmp_path) and not is_recording(__file__)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_version_1_stays_readable(tmp_path):
    (tmp_path / "old").write_bytes(
        b"\x89streamstyle recording 1\n"
        + bytes.fromhex(
            "000000000000000069df22652c00000053ecb952d104d9029192a16184a17601a1"
            "74cb3fe0000000000000a8736b656c65746f6ea6636f636f3137a66a6f696e7473c400"
        )
    )
    assert list(read_recording(tmp_path / "old")) == [("a", Frame(1, 0.5, "coco17", b"")), ("a", END)]
    (tmp_path / "new").write_bytes(b"\x89streamstyle recording 2\n")
    with pytest.raises(InputError, match="version 2"):
        list(read_recording(tmp_path / "new"))


def test_a_cut_at_any_byte_keeps_every_complete_frame_and_can_be_appended_to(whole, tmp_path):
    content, path = whole.read_bytes(), tmp_path / "cut"
    encoded = [recording._encode(pair) for pair in FRAMES]
    for length in range(len(recording.FIRST_LINE), len(content) + 1):
        path.write_bytes(content[:length])
        complete = [pair for pair, raw in zip(FRAMES, encoded, strict=True) if raw in content[:length]]
        assert without_ends(path) == complete
        assert without_ends(write(path, FRAMES[:1])) == [*complete, FRAMES[0]]


@given(st.data())
def test_damage_is_reported_and_never_read_as_frames(whole, data):
    content = bytearray(whole.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    path = whole.with_name("damaged")
    path.write_bytes(content)
    read = []
    with pytest.raises(InputError, match="damaged"):
        read.extend(read_recording(path))
    assert read == FRAMES[: len(read)]


@given(st.binary(min_size=1, max_size=40), st.integers(0, 3))
def test_rubbish_with_a_right_checksum_is_refused(whole, body, cut):
    path = whole.with_name("rubbish")
    path.unlink(missing_ok=True)
    with closing(RecordingWriter(path)) as writer:
        writer._write_block(b"\x92" + body)
    path.write_bytes(path.read_bytes()[: -cut or None])
    if cut:
        assert list(read_recording(path)) == []
    else:
        with pytest.raises(InputError, match="damaged"):
            list(read_recording(path))


def test_two_services_cannot_share_a_file(tmp_path):
    with closing(RecordingWriter(tmp_path / "day")), pytest.raises(InputError, match="another service"):
        RecordingWriter(tmp_path / "day")


def test_reading_takes_constant_memory_even_if_written_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "MAX_BLOCK_BYTES", 20_000)
    path = write(tmp_path / "long", FRAMES * 5000)
    tracemalloc.start()
    count = sum(1 for _ in read_recording(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 5000 * len(FRAMES) + 2 and peak < path.stat().st_size / 5
