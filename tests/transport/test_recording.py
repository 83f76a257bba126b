import logging
import resource
import stat
import tracemalloc
from contextlib import closing
from zlib import crc32

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.msgpack import encode as msgpack_of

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
    encoded = [msgpack_of(pair) for pair in FRAMES]
    for length in range(len(recording.FIRST_LINE), len(content) + 1):
        path.write_bytes(content[:length])
        complete = [pair for pair, raw in zip(FRAMES, encoded, strict=True) if raw in content[:length]]
        assert without_ends(path) == complete
        assert without_ends(write(path, FRAMES[:1])) == [*complete, FRAMES[0]]


@given(st.data())
def test_damage_costs_only_its_own_block_and_is_never_read_as_frames(whole, data):
    content = bytearray(whole.read_bytes())
    at = data.draw(st.integers(len(recording.FIRST_LINE), len(content) - 1))
    content[at] ^= data.draw(st.integers(1, 255))
    path = whole.with_name("damaged")
    path.write_bytes(content)
    first, second = (whole.read_bytes().index(msgpack_of(batch)) - 12 for batch in (FRAMES[:4], FRAMES[4:]))
    kept = FRAMES if at < first else FRAMES[4:] if at < second else FRAMES[:4]
    assert without_ends(write(path, FRAMES[:1])) == [*kept, FRAMES[0]]


@pytest.mark.parametrize("tail", [bytes(5), bytes(4096), bytes(3 << 20), bytes(range(256)) * 9], ids=len)
@pytest.mark.parametrize("cut", [0, 1, 100])
def test_what_follows_a_power_cut_can_be_read(whole, tmp_path, tail, cut, caplog):
    path = tmp_path / "day"
    path.write_bytes(whole.read_bytes()[: -cut or None] + tail)
    before = without_ends(path)
    assert before[:4] == FRAMES[:4] and (cut or before == FRAMES)
    assert without_ends(write(path, FRAMES[2:])) == [*before, *FRAMES[2:]]
    assert len(tail) < 12 or "is damaged: bytes" in caplog.text


@pytest.mark.parametrize(
    "content", [bytes(4096), recording.FIRST_LINE[:9], recording.FIRST_LINE[:9] + bytes(99)], ids=len
)
def test_a_recording_whose_first_line_was_never_written_starts_again(tmp_path, content):
    (tmp_path / "day").write_bytes(content)
    assert without_ends(write(tmp_path / "day", FRAMES)) == FRAMES


@pytest.mark.parametrize("content", [b"my notes", bytes(4096) + b"a disk image"], ids=len)
def test_any_other_file_is_left_alone(tmp_path, content):
    (tmp_path / "day").write_bytes(content)
    with pytest.raises(InputError, match="not a recording"):
        RecordingWriter(tmp_path / "day")
    assert (tmp_path / "day").read_bytes() == content


@pytest.mark.parametrize("room", [0, 10, 30, 200])
def test_a_full_disk_stops_no_start_and_the_recording_resumes(tmp_path, room):
    path, limits = tmp_path / "day", resource.getrlimit(resource.RLIMIT_FSIZE)
    logging.disable()  # the log may be a file too
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        writer = RecordingWriter(path)
        with pytest.raises(OSError, match="too large"):
            writer.write(FRAMES)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        logging.disable(logging.NOTSET)
    with closing(writer):
        writer.write(FRAMES[:4])
    assert path.read_bytes() == write(tmp_path / "clean", FRAMES[:4]).read_bytes()


@given(st.binary(min_size=1, max_size=40), st.integers(0, 3))
def test_rubbish_with_a_right_checksum_gives_no_frames(whole, body, cut):
    header = recording.HEADER.pack(len(body) + 1, crc32(b"\x92" + body))
    block = header + crc32(header).to_bytes(4, "little") + b"\x92" + body
    path = whole.with_name("rubbish")
    path.write_bytes(recording.FIRST_LINE + block[: -cut or None])
    assert list(read_recording(path)) == []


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
