"""Each mistake gives one message that names its cause, and exit status 2."""

import pytest
import wire
from click.testing import CliRunner
from streamstyle.services.children import ANY_PORT
from streamstyle.services.cli import main

from streamstyle import InputError


@pytest.fixture
def invoke(monkeypatch):
    """Every default endpoint is moved to a port of the test's own."""
    unused = wire.free_endpoint()
    for name, endpoint in {"TO": unused, "FROM": unused, "FRAMES": ANY_PORT, "ESTIMATES": ANY_PORT}.items():
        monkeypatch.setenv(f"STREAMSTYLE_{name}", endpoint)
    monkeypatch.setattr("streamstyle.services.classifier.logs.configure_logs", lambda *_: None)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve", "--frames", "5555"], "not an endpoint"),
        (["serve", "--estimates", "tcp://127.0.0.1:99999"], "not an endpoint"),
        (["serve", "--frames", "tcp://192.0.2.1:5555"], "--insecure"),
        (["serve", "--connect", "tcp://*:5555"], "one host"),
        (["serve", "--rate", "nan"], "--rate"),
        (["serve", "--key", "absent.key_secret"], "--allow"),
        (["serve", "--key", "absent.key_secret", "--allow", __file__], "absent.key_secret"),
        (["watch", "--key", __file__, "--server-key", __file__], "not a key file"),
        (["watch", "--key", __file__], "go together"),
        (["watch", "--source", "a/b"], "a/b"),
        (["watch", "--from", "localhost:5556"], "not an endpoint"),
        (["replay", "absent.npz"], "absent.npz"),
        (["replay", __file__], "test_options.py"),
        (["replay", __file__, "--speed", "0"], "--speed"),
        (["replay", __file__, "--speed", "fast"], "--speed"),
        (["replay", "x" * 300], "too long"),
        (["replay", "a\x1b]0;b"], "a_]0;b"),
        (["watch", "--key", "x" * 300, "--server-key", __file__], "too long"),
        (["status", "--timeout", "nan"], "--timeout"),
    ],
)
def test_bad_options(invoke, arguments, cause):
    result = invoke(*arguments)
    assert result.exit_code == 2 and cause in result.stderr


def test_no_service(invoke, walk_files):
    replay, status = invoke("replay", walk_files[0], "--timeout", 0.2), invoke("status", "--timeout", 0.2)
    assert (replay.exit_code, status.exit_code) == (2, 1)
    assert "no service at" in replay.stderr and "no service at" in status.stderr


def test_a_bad_model_ends_serve_without_a_traceback(run):
    result = run("serve", "--frames", ANY_PORT, "--estimates", ANY_PORT, "--model", __file__)
    assert result.returncode == 2 and "test_options.py" in result.stderr and "Traceback" not in result.stderr


def test_an_endpoint_in_use(threaded, tmp_path):
    service = threaded(frames=f"ipc://{tmp_path}/frames")
    for taken in ({"frames": service.frames}, {"estimates": service.estimates}):
        with pytest.raises(InputError, match="already in use"):
            threaded(**taken)


def test_record_never_overwrites(threaded, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("mine")
    with pytest.raises(InputError, match="not a recording"):
        threaded(record=path)
    assert path.read_text() == "mine"
