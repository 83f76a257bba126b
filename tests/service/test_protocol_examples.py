"""The programs in docs/protocol.md, as they are written, but for their ports."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import wire

from streamstyle.decision import REASONS
from streamstyle.engine.tracks import OBSTACLES
from streamstyle.messages import Detail, Estimate, Frame
from streamstyle.transport.status import Status

PAGE = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text()
PROGRAMS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("programs", [PROGRAMS[:2], PROGRAMS[2:]], ids=["plain", "ours"])
def test_the_tracker_and_the_consumer(threaded, join, walk, walk_files, tmp_path, programs):
    service = threaded()
    tracker, consumer = (
        [
            sys.executable,
            "-u",
            "-c",
            text.replace("tcp://127.0.0.1:5555", service.frames).replace(
                "tcp://127.0.0.1:5556", service.estimates
            ),
        ]
        for text in programs
    )
    join(service)[0].walk("early", walk, stop=1, end=False)  # its estimate shows that the consumer has joined
    shutil.copy(walk_files[0], tmp_path / "walk.npz")
    with subprocess.Popen(consumer, stdout=subprocess.PIPE, text=True) as printing:
        try:
            next(line for line in printing.stdout if "early" in line)
            subprocess.run(tracker, cwd=tmp_path, check=True, timeout=wire.TIMEOUT)
            assert any("door" in line and "'female': 0." in line for line in printing.stdout)
        finally:
            printing.kill()


def test_every_key_and_reason_is_documented():
    keys = [key for message in (Frame, Estimate, Status, Detail) for key in message.__struct_fields__]
    assert [name for name in (*keys, *REASONS, *OBSTACLES) if f"`{name}`" not in PAGE] == []
