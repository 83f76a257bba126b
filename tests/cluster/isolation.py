"""Ray runs only inside a network namespace that has nothing but loopback."""

import ctypes
import importlib.util
import os
import shutil
import socket
import subprocess
import sys

import pytest

from streamstyle.engine.engine import Engine

CLONE_NEWNET = 0x40000000


def only_loopback():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


@pytest.fixture(scope="module")
def isolated():
    """Moves this thread, and so the sockets, threads and processes that it makes, as `unshare -n` would."""
    if not importlib.util.find_spec("ray"):
        pytest.skip("needs the cluster extra")
    if sys.platform != "linux" or not shutil.which("ip"):
        pytest.skip("needs Linux and iproute2, to keep Ray in a network namespace")
    Engine()  # so that no wait below is for the compiler
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as outside:  # noqa: PTH123
        if libc.unshare(CLONE_NEWNET):
            cause = os.strerror(ctypes.get_errno())
            pytest.skip(
                f"cannot make a network namespace for Ray ({cause}): try `unshare -rn pytest tests/cluster`"
            )
        try:
            if not only_loopback():
                pytest.skip("a new network namespace has more than loopback here")
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True, timeout=30)
            yield
        finally:
            assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0
