"""`serve --workers` with a Ray of its own, and the options' errors."""

import ipaddress
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import wire
from cluster import nodes
from streamstyle.services import children
from streamstyle.services.cluster.runtime import check_protection

from streamstyle.errors import InputError


def listening_hosts():
    sockets = subprocess.run(["ss", "-Hltun"], capture_output=True, text=True, check=True, timeout=30).stdout
    return [
        line.split()[4].rpartition(":")[0].strip("[]").removeprefix("::ffff:")
        for line in sockets.splitlines()
    ]


def test_a_private_ray_stays_on_loopback_and_leaves_nothing(isolated, stack, context, walk, tmp_path):
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    home, trace = tmp_path / "home", tmp_path / "trace"
    home.mkdir()
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    environment = {**os.environ, "HOME": home, "TMPDIR": scratch, "XDG_CACHE_HOME": cache}
    tracer = (
        ["strace", "-fqq", "--seccomp-bpf", "-e", "trace=connect", "-o", trace]
        if shutil.which("strace")
        else []
    )
    serve = [
        sys.executable,
        "-P",
        "-m",
        "streamstyle.services",
        "serve",
        "--workers",
        "2",
        "--log-format",
        "json",
    ]
    process = subprocess.Popen([*tracer, *serve], env=environment, stderr=subprocess.PIPE, text=True)
    stack.callback(nodes.kill_family, process)
    service = children.ServiceChild(process, lambda event: None)
    consumer = wire.Consumer(context, service.estimates)
    workers = consumer.status()["workers"]
    everyone = nodes.family(process.pid)
    front = everyone[bool(tracer)]

    hosts = listening_hosts()
    assert len(hosts) > 6 and all(host != "*" and ipaddress.ip_address(host).is_loopback for host in hosts)
    commands = [Path(f"/proc/{pid}/cmdline").read_text() for pid in everyone if nodes.is_running(pid)]
    assert any("gcs_server" in command for command in commands)
    assert not any("dashboard.py" in command for command in commands)  # which would ask metadata addresses
    assert [folder.stat().st_mode & 0o777 for folder in scratch.iterdir()] == [0o700]
    head = next(
        re.search(r"--gcs-address=([\d.:]+)", command)[1]
        for command in commands
        if "raylet_socket" in command
    )
    joining = subprocess.run(
        [*serve, "--ray", head, "--frames", children.ANY_PORT, "--estimates", children.ANY_PORT],
        env={**environment, "RAY_AUTH_TOKEN": "not the token", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert joining.returncode == 2 and "cannot join Ray" in joining.stderr and "token" in joining.stderr
    assert "Traceback" not in joining.stderr

    tracker = wire.Tracker(context, service.frames).wait()
    tracker.walk("door", walk, end=False, recorded=True)
    consumer.counts(len(walk.times))
    assert {worker["pid"] for worker in workers} < set(everyone)
    assert {os.getpriority(os.PRIO_PROCESS, worker["pid"]) for worker in workers} == {os.nice(0)}
    os.kill(front, signal.SIGTERM)
    assert consumer.final("door")["probability"]
    assert process.wait(30) == 0
    wire.eventually(lambda: not any(map(nodes.is_running, everyone)))
    assert not [*home.iterdir(), *scratch.iterdir()]
    if tracer:
        reached = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"(?:::ffff:)?([^"]+)"', trace.read_text()))
        assert reached and all(ipaddress.ip_address(host).is_loopback for host in reached)


def test_a_ray_that_is_not_there_is_named(isolated, run):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        result = run("serve", "--workers", 1, "--ray", address)
    assert result.returncode == 2 and f"cannot join Ray at {address}" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--ray", "auto"], "--ray needs --workers"),
        (["--workers", 0], "--workers must be from 1 to"),
        (["--workers", 2, "--worker-cpus", "nan"], "--worker-cpus must be"),
        (["--workers", 2, "--ray", "ray://127.0.0.1:10001"], "HOST:PORT"),
        (["--workers", 2, "--model", "absent.model"], "absent.model: no such model"),
    ],
)
def test_wrong_options_are_refused_before_ray_starts(isolated, run, arguments, cause):
    result = run("serve", *arguments)
    assert result.returncode == 2 and cause in result.stderr and "Traceback" not in result.stderr


def test_a_reachable_ray_must_ask_for_a_token(caplog):
    with pytest.raises(InputError, match="RAY_AUTH_MODE=token"):
        check_protection({"RAY_AUTH_MODE": "disabled"})
    check_protection({"RAY_USE_TLS": "1"})
    assert not caplog.text
    check_protection({})
    assert "RAY_USE_TLS" in caplog.text
