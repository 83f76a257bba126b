import shutil
from dataclasses import replace

import format_writers as writers
import numpy as np
import pytest
from format_writers import FLAT_WRITERS, FPS, SOLID_WRITERS
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamstyle.errors import InputError
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_clip


def each(writers):
    return pytest.mark.parametrize("write", writers, indirect=True)


@each(FLAT_WRITERS)
def test_pixels_and_times_come_back(write, path, flat):
    clip = read_clip(path, write(path, flat))
    np.testing.assert_allclose(clip.joints, flat, atol=1e-3)
    np.testing.assert_allclose(clip.times - clip.times[0], np.arange(len(flat)) / FPS, atol=1e-9)


@each(SOLID_WRITERS)
def test_metres_come_back_upright_and_not_mirrored(write, path, solid):
    clip = read_clip(path, write(path, solid))
    expected, found = (joints - joints[:, 7:8] for joints in (solid, clip.joints))
    np.testing.assert_allclose(found[..., 1], expected[..., 1], atol=1e-4)
    # The level axes may be turned, which complex numbers undo; they cannot undo a mirror.
    level, turned = (joints[..., 0] + 1j * joints[..., 2] for joints in (expected, found))
    np.testing.assert_allclose(turned * level[0, 8] / turned[0, 8], level, atol=1e-3)
    np.testing.assert_allclose(np.diff(clip.times), 1 / FPS)


@each(FLAT_WRITERS)
def test_what_the_file_does_not_store_is_asked_for(write, path, flat):
    options = write(path, flat)
    for field, other in (("fps", "size"), ("size", "fps")):
        if getattr(options, field) is not None:
            with pytest.raises(InputError, match=f"walk: .*--{field}") as error:
                read_clip(path, replace(options, **{field: None}))
            assert f"--{other}" not in str(error.value)
    if options.fps and options.size:
        with pytest.raises(InputError, match=r"--fps.*--size"):
            read_clip(path)


@pytest.mark.parametrize("skeleton", ["body25", "body25b", "coco18"])
def test_the_shape_tells_skeletons_of_one_count_apart(path, flat, skeleton):
    np.testing.assert_allclose(
        read_clip(path, writers.openpose(path, flat, skeleton)).joints, flat, atol=1e-3
    )


def test_a_skeleton_that_the_shape_does_not_tell_is_asked_for(path, flat):
    noise = np.random.default_rng(0).uniform(100, 500, flat.shape)
    writers.openpose(path, noise)
    with pytest.raises(InputError, match="--skeleton body25 or body25b"):
        read_clip(path, ReadOptions(fps=FPS))
    np.testing.assert_allclose(
        read_clip(path, ReadOptions(fps=FPS, skeleton="body25")).joints, noise, atol=1e-3
    )
    with pytest.raises(InputError, match="25 joints, but coco17 has 17"):
        read_clip(path, ReadOptions(fps=FPS, skeleton="coco17"))


JUNK = [
    b"",
    b"\n",
    b",",
    b'"',
    b"\0",
    b"\xff",
    b"nan",
    b"-",
    b"1e999",
    b"9" * 30,
    b"[]",
    b"{}",
    b"null",
    b"x",
]
damage = st.lists(
    st.tuples(
        st.floats(0, 1),
        st.sampled_from([0, 1, 2, 9, 200, 10**6]),
        st.sampled_from(JUNK) | st.binary(max_size=4),
    ),
    min_size=1,
    max_size=3,
)


@each(list(dict.fromkeys(FLAT_WRITERS + SOLID_WRITERS)))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(damage)
def test_a_damaged_file_is_read_or_refused_with_its_name(write, path, flat, solid, edits):
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    options = write(path, (flat if write in FLAT_WRITERS else solid)[:3])
    file = min(path.iterdir()) if path.is_dir() else path
    data = bytearray(file.read_bytes())
    for place, length, junk in edits:
        start = int(place**2 * len(data))  # headers matter most
        data[start : start + length] = junk
    file.write_bytes(data)
    try:
        clip = read_clip(path, options)
    except InputError as error:
        assert str(path) in str(error) and str(error).isprintable()
    else:
        assert clip.joints.shape[:2] == (len(clip.times), 13)
        assert np.all(np.diff(clip.times) >= 0)
        assert np.isfinite(clip.times).all() and not np.isinf(clip.joints).any()
        assert clip.confidence is None or np.isfinite(clip.confidence).all()
