"""What the deployments run, as plain processes."""

import os
import re
import shlex
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
import wire
import yaml
import zmq
from cluster import nodes
from streamstyle.services import children

import streamstyle
from streamstyle.transport.keys import ClientKeys


def test_the_service_starts_with_a_read_only_install_and_home(stack, context, walk, tmp_path):
    """Mounts are used, since permissions do not bind root. With nowhere to keep kernels, it compiles them."""
    folders = {str(Path(streamstyle.__file__).parents[1]), sys.prefix, str(tmp_path)}
    lock = "".join(
        f"mount --bind -o ro {each} {each} && ! test -w {each} && " for each in map(shlex.quote, folders)
    )
    confined = ["unshare", "--map-root-user", "--mount", "sh", "-c", lock + 'exec "$@"', "sh"]
    if (
        sys.platform != "linux"
        or subprocess.run([*confined, "true"], capture_output=True, timeout=60).returncode
    ):
        pytest.skip("cannot make read-only mounts here")
    serve = ["serve", "--frames", children.ANY_PORT, "--estimates", children.ANY_PORT, "--log-format", "json"]
    process = subprocess.Popen(
        [*confined, sys.executable, "-P", "-m", "streamstyle.services", *serve],
        env={"PATH": os.environ["PATH"], "HOME": tmp_path},
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
    )
    stack.callback(nodes.kill_family, process)
    service = children.ServiceChild(process, lambda event: None)
    consumer = wire.Consumer(context, service.estimates)
    consumer.status()
    tracker = wire.Tracker(context, service.frames).wait()
    tracker.walk("door", walk, recorded=True)
    assert consumer.final("door")["probability"]
    assert not list(tmp_path.iterdir())


def test_the_compose_files_commands_work_together_under_keys(isolated, stack, context, tmp_path):
    """With folders for volumes, and this machine for every host."""
    text = (
        (nodes.DEPLOY / "compose.yaml").read_text().replace("$$", "$").replace("//service:", "//127.0.0.1:")
    )
    services = yaml.safe_load(re.sub(r"(?<=[\s'])/(keys|recordings|counts)/", rf"{tmp_path}/\1/", text))[
        "services"
    ]
    (tmp_path / "recordings").mkdir()
    (tmp_path / "counts").mkdir()

    def start(name, command=None, **streams):
        service = services[name]
        command = command or [*service.get("entrypoint", ["streamstyle"]), *service["command"]]
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        environment = {**os.environ, "PATH": path, **service.get("environment", {})}
        process = subprocess.Popen(command, env=environment, cwd=tmp_path, text=True, **streams)
        stack.callback(nodes.kill_family, process)
        return process

    assert start("setup").wait(120) == 0
    secrets = {file: file.read_bytes() for file in tmp_path.rglob("*.key_secret")}
    assert start("setup").wait(120) == 0
    assert len(secrets) == 4 and all(file.read_bytes() == secret for file, secret in secrets.items())
    start("service")
    monitor = start("monitor", stdout=subprocess.PIPE)
    start("replay")
    counter = start("counter", stderr=subprocess.PIPE)

    keys = ClientKeys.load(
        tmp_path / "keys/monitor/monitor.key_secret", tmp_path / "keys/monitor/service.key"
    )
    curve = {"curve_publickey": keys.public, "curve_secretkey": keys.secret, "curve_serverkey": keys.server}
    consumer = wire.Consumer(context, "tcp://127.0.0.1:5556", **curve)
    assert consumer.socket.poll(120_000, zmq.POLLIN)
    assert consumer.until("estimate/simulated-", lambda estimate: estimate["repetitions"])
    check = services["service"]["healthcheck"]["test"][1:]
    assert start("service", check).wait(60) == 0
    assert start("service", ["env", "-u", "STREAMSTYLE_KEY", "streamstyle", "status"]).wait(60) != 0
    with monitor.stdout:
        assert monitor.stdout.readline().startswith("Monitor: http://127.0.0.1:8555/#token=")
    with urllib.request.urlopen("http://127.0.0.1:8555/", timeout=30) as page:
        assert b"<html" in page.read()
    with counter.stderr:
        assert any(line.startswith("Counting.") for line in counter.stderr)
        counter.terminate()
        assert counter.wait(60) == 0
    assert (tmp_path / "counts/counts.csv").read_text().startswith("source,start,end,people")
