"""The cache of compiled kernels, through a small kernel in processes of its own."""

import os
import subprocess
import sys

import pytest

from streamstyle import Engine

PROGRAM = """
from streamstyle.compiled import announce_compiling, entry

@entry
def double(number):
    return 2 * number

announce_compiling(double)
print(double(21), sum(double.stats.cache_hits.values()))
"""


@pytest.fixture
def start(tmp_path):
    """Runs the kernel, and returns whether it was loaded from the cache and what the user was told."""
    (tmp_path / "program.py").write_text(PROGRAM)

    def start(prelude="", **variables):
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache"), **variables}
        command = [sys.executable, "-c", f"{prelude}\nimport program"]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
        )
        assert done.stdout.split()[:1] == ["42"], done.stderr
        return done.stdout.split()[1] == "1", done.stderr

    loaded, told = start()
    assert not loaded and "Compiling" in told and "once" in told
    return start


def test_a_damaged_file_is_compiled_again_and_replaced(start, tmp_path):
    (file,) = (tmp_path / "cache").rglob("*.nbc")
    whole = file.read_bytes()
    for damaged in (b"", whole[:2000] + bytes(500) + whole[2500:]):
        file.write_bytes(damaged)
        loaded, told = start()
        assert not loaded and "Compiling" in told
    assert start() == (True, "")


def test_a_start_with_cached_kernels_does_not_import_scipy():
    Engine()
    program = "import sys, streamstyle; streamstyle.Engine(); assert 'scipy.linalg' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", program], timeout=300).returncode == 0


def test_a_cache_from_another_kind_of_machine_is_not_used_in_silence(start):
    loaded, told = start(NUMBA_CPU_NAME="generic")
    assert not loaded and "Compiling" in told


def test_a_read_only_cache_is_used_and_if_empty_is_named(start, tmp_path):
    # Permissions do not bind root, so writing is refused in the process itself.
    read_only = f"""
import os, sys
def refuse(event, arguments):
    if event == "open" and "{tmp_path}/cache" in str(arguments[0]) and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        raise PermissionError(13, "Permission denied")
sys.addaudithook(refuse)
"""
    assert start(read_only) == (True, "")
    next((tmp_path / "cache").rglob("*.nbc")).unlink()
    _, told = start(read_only)
    assert "at every start" in told and f"{tmp_path}/cache (Permission denied)" in told
