"""Real Ray nodes, started as docs/deployment.md says, and the processes under them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from zlib import crc32

import wire

DEPLOY = Path(__file__).parents[2] / "deploy"
HOSTS = ("127.0.0.2", "127.0.0.3")  # Ray would swap 127.0.0.1 for whichever address leads outside
HEAD = f"{HOSTS[0]}:6379"


def slot_of(topic, workers):
    """The worker that docs/deployment.md says a topic goes to."""
    return crc32(topic) % workers


def family(pid):
    """A process and its descendants."""
    found = [pid]
    for parent in found:
        for task in Path(f"/proc/{parent}/task").glob("*/children"):
            with suppress(OSError):
                found += map(int, task.read_text().split())
    return found


def kill_family(process):
    if process.poll() is None:
        for pid in family(process.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.wait(30)


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def environment(home):
    shutil.copy(DEPLOY / "ray_bootstrap_config.yaml", home)
    lines = (DEPLOY / "ray.env").read_text().splitlines()
    return {
        **dict(line.split("=", 1) for line in lines if not line.startswith("#")),
        "RAY_AUTH_TOKEN": os.urandom(32).hex(),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        "HOME": str(home),
    }


class Node:
    def __init__(self, host, folder, is_head):
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        role = (
            ["--head", "--include-dashboard=false", f"--temp-dir={folder}"]
            if is_head
            else [f"--address={HEAD}"]
        )
        first_port = 20000 + 1000 * int(host.rpartition(".")[2])
        sizes = ["--num-cpus=1", "--object-store-memory=83886080"]
        ports = [f"--min-worker-port={first_port}", f"--max-worker-port={first_port + 999}"]
        self.log = Path(folder, f"{host}.log")
        start = [sys.executable, "-u", "-m", "ray.scripts.scripts", "start", "--block"]
        command = [*start, f"--node-ip-address={host}", *role, *sizes, *ports]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=folder
            )

    def wait(self):
        wire.eventually(
            lambda: "runtime started" in self.log.read_text() or self.process.poll() is not None, 120
        )
        assert self.process.poll() is None, self.log.read_text()

    def kill(self):
        """As a power cut would."""
        kill_family(self.process)
