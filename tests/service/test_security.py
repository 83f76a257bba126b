import os
import stat
import urllib.request

import pytest
import wire
import zmq.auth
from click.testing import CliRunner
from streamstyle.services.classifier.metrics import serve_metrics
from streamstyle.services.classifier.settings import Settings
from streamstyle.services.cli import main

from streamstyle import InputError, Publisher, Subscriber
from streamstyle.transport.keys import ClientKeys, ServerKeys


@pytest.fixture
def keys(tmp_path):
    names = [str(tmp_path / name) for name in ("service", "clients/listed", "stranger")]
    assert CliRunner().invoke(main, ["keygen", *names]).exit_code == 0
    return tmp_path


@pytest.fixture
def server_keys(keys):
    return ServerKeys.load(keys / "service.key_secret", [keys / "clients"])


def client_keys(keys, name, server="service"):
    return ClientKeys.load(keys / f"{name}.key_secret", keys / f"{server}.key")


def curve(keys, name):
    public, secret = zmq.auth.load_certificate(keys / f"{name}.key_secret")
    server, _ = zmq.auth.load_certificate(keys / "service.key")
    return {"curve_publickey": public, "curve_secretkey": secret, "curve_serverkey": server}


def test_keys_are_the_owners_alone_and_never_overwritten(keys):
    assert {stat.S_IMODE(file.stat().st_mode) for file in keys.glob("**/*.key*")} == {0o600}
    before = (keys / "service.key_secret").read_text()
    result = CliRunner().invoke(main, ["keygen", str(keys / "service")])
    assert result.exit_code == 2 and (keys / "service.key_secret").read_text() == before
    assert "secret" not in (keys / "service.key").read_text()


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "192.0.2.1", "eth0", "127.0.0.1.example.org", "0"])
@pytest.mark.parametrize("socket", ["frames", "estimates"])
def test_listening_beyond_loopback_needs_keys_or_consent(server_keys, socket, host):
    exposed = {socket: f"tcp://{host}:5555"}
    with pytest.raises(InputError, match="--insecure"):
        Settings(**exposed)
    assert Settings(**exposed, insecure=True) != Settings(**exposed, keys=server_keys)


def test_metrics_and_publishers_do_not_listen_beyond_loopback_either():
    with pytest.raises(InputError, match="--insecure"), serve_metrics("192.0.2.1:9100", False, lambda: None):
        pass
    with pytest.raises(InputError, match="--insecure"):
        Publisher("door", "tcp://192.0.2.1:5555", bind=True)


@pytest.mark.parametrize("intruder", ["stranger", None])
def test_an_unlisted_client_can_neither_publish_nor_subscribe(
    threaded, context, keys, server_keys, walk, intruder
):
    service = threaded(keys=server_keys)
    options = curve(keys, intruder) if intruder else {}
    spy = wire.Consumer(context, service.estimates, [""], **options)
    forger = wire.Tracker(context, service.frames, **options)
    consumer = wire.Consumer(context, service.estimates, **curve(keys, "clients/listed"))
    consumer.status()
    tracker = wire.Tracker(context, service.frames, **curve(keys, "clients/listed")).wait()
    forger.walk("forged", walk)
    tracker.walk("door", walk)
    assert consumer.final("door")["probability"]
    assert consumer.status(lambda status: status["uptime"] > 0.9)["frames"]["taken"] == len(walk.times)
    assert not spy.socket.poll(0) and not forger.socket.poll(0)


def test_our_clients_say_why_they_are_refused(threaded, keys, server_keys):
    service = threaded(keys=server_keys)
    with pytest.raises(InputError, match="not on its --allow list"):
        Publisher("door", service.frames, keys=client_keys(keys, "stranger"), recorded=True)
    for given, advice in (
        (None, "pass --key"),
        (client_keys(keys, "clients/listed", "stranger"), "--server-key"),
    ):
        with (
            Subscriber(service.estimates, keys=given) as subscriber,
            pytest.raises((InputError, TimeoutError), match=advice),
        ):
            subscriber.wait(1.5)


def test_a_tracker_that_binds_is_held_to_the_same_list(threaded, keys, server_keys, stack):
    listed, stranger = (
        stack.enter_context(Publisher("door", "tcp://127.0.0.1:*", keys=client_keys(keys, name), bind=True))
        for name in ("clients/listed", "stranger")
    )
    threaded(keys=server_keys, connect=(stranger.endpoint, listed.endpoint))
    assert listed.wait(wire.TIMEOUT) and not stranger.wait(0.3)


def test_every_command_works_with_keys_from_flags_or_the_environment(
    serve, spawn, run, keys, walk, walk_files
):
    service = serve("--key", keys / "service.key_secret", "--allow", keys / "clients", "--metrics", 0)
    flags = ("--key", keys / "clients/listed.key_secret", "--server-key", keys / "service.key")
    watch = spawn("watch", "--from", service.estimates, *flags)
    assert run("replay", walk_files[0], "--to", service.frames, "--speed", 8, *flags).returncode == 0
    assert watch.stdout.readline().startswith("walk0/")
    settings = {"FROM": service.estimates, "KEY": flags[1], "SERVER_KEY": flags[3]}
    health = run("status", env={**os.environ, **{f"STREAMSTYLE_{k}": str(v) for k, v in settings.items()}})
    assert health.returncode == 0 and f"taken {len(walk.times)}," in health.stdout
    url = next(line["url"] for line in service.log if "url" in line)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=wire.TIMEOUT) as page:
        assert f"streamstyle_frames_taken_total {len(walk.times)}.0" in page.read().decode()
