"""The server, as a browser and a service see it."""

import asyncio
import http.client
import json
import socket
import subprocess
import sys
from time import monotonic

import msgspec
import pytest
import zmq
from click.testing import CliRunner
from streamstyle.services.children import ANY_PORT, service_child
from streamstyle.services.cli import main
from streamstyle.services.monitor.access import Access

from streamstyle.errors import InputError
from streamstyle.messages import Estimate
from streamstyle.transport.status import FrameCounts, Status
from streamstyle.transport.subscriber import Subscriber

aiohttp = pytest.importorskip("aiohttp", reason="needs the monitor extra")


class PlainService:
    """Publishes what it is told to, and knows what is subscribed to."""

    def __init__(self, context):
        self.socket = context.socket(zmq.XPUB)
        self.socket.bind(ANY_PORT)
        self.endpoint = self.socket.last_endpoint.decode()
        self.topics, self.sources, self.seq = set(), 1, 0

    def publish(self):
        while self.socket.poll(0):
            message = self.socket.recv().decode()
            (self.topics.add if message[0] == "\x01" else self.topics.discard)(message[1:])
        self.seq += 1
        status = Status(1, (), self.sources, self.sources, 0.0, FrameCounts())
        self.socket.send_multipart([b"status/", msgspec.msgpack.encode(status)])
        for source in map("cam{}".format, range(self.sources)):
            rest = ("warming_up", None, None, None, None, None, None, 0, {}, "m" * 500, False)
            estimate = Estimate(1, source, "1", self.seq, self.seq, (0, 0, 1, 1), *rest)
            self.socket.send_multipart([f"estimate/{source}/1/".encode(), msgspec.msgpack.encode(estimate)])

    async def until(self, check, meanwhile=None):
        deadline = monotonic() + 30
        while self.publish() or not check():
            assert monotonic() < deadline, self.topics
            await (meanwhile() if meanwhile else asyncio.sleep(0.03))


@pytest.fixture
def plain():
    context = zmq.Context()
    yield PlainService(context)
    context.destroy(linger=0)


def browse(plain, act):
    """Runs `act(consumer, connect)` against a monitor in this process."""
    from aiohttp.test_utils import TestClient, TestServer
    from streamstyle.services.monitor.server import Consumer, Site

    async def run(consumer):
        site = Site(consumer, Access.at("127.0.0.1"), plain.endpoint, "")
        pump = asyncio.create_task(consumer.run())
        async with TestClient(TestServer(site.application())) as client:
            await act(consumer, lambda: client.ws_connect("/stream"))
        assert not pump.done()

    with Subscriber(plain.endpoint) as subscriber:
        asyncio.run(run(Consumer(subscriber, 60)))


async def ask(stream, **request):
    await stream.send_json(request)
    return json.loads(await stream.receive_bytes(timeout=30))


def get(port, path="/settings", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("GET", path, headers=headers)
        return connection.getresponse()
    finally:
        connection.close()


def test_frames_and_details_are_taken_only_while_a_page_looks_at_them(plain):
    idle = {"estimate/", "status/"}

    async def act(consumer, connect):
        await plain.until(lambda: consumer.state.track_count and plain.topics == idle)
        stream = await connect()

        async def look(expected, **request):
            await plain.until(lambda: plain.topics == idle | expected, lambda: ask(stream, **request))

        await look({"detail/cam0/1/"}, selected=["cam0", "1", None])
        plain.sources = 40
        await look({"frame/cam7/", "detail/cam9/1/"}, sources=["cam7", "gone"], selected=["cam9", "1", None])
        await plain.until(lambda: plain.topics == idle)  # the page is hidden, and has stopped asking
        assert len((await ask(stream))["tracks"]) == 40
        await look({"frame/cam8/"}, sources=["cam8"])
        await stream.close()
        await plain.until(lambda: plain.topics == idle and not consumer.viewers)

    browse(plain, act)


def test_a_page_that_asks_without_reading_is_dropped_and_holds_up_no_other(plain, monkeypatch):
    monkeypatch.setattr("streamstyle.services.monitor.server.PAGE_TIMEOUT", 2.0)
    plain.sources = 400

    async def act(consumer, connect):
        stalled, healthy = await connect(), await connect()
        for _ in range(5000):  # minutes of updates, which it never reads
            await stalled.send_json({})
        await plain.until(lambda: len(consumer.viewers) == 1, lambda: ask(healthy))
        await healthy.close()
        await plain.until(lambda: not consumer.viewers)

    browse(plain, act)


@pytest.mark.parametrize(
    "text", ["", "[", '{"sources": 1}', json.dumps({"filter": "x" * 200}), '{"x":' + "[" * 60_000], ids=len
)
def test_a_bad_request_ends_only_its_own_connection(plain, text, caplog):
    async def act(consumer, connect):
        bad, good = await connect(), await connect()
        await bad.send_str(text)
        assert (await bad.receive(timeout=30)).type != aiohttp.WSMsgType.BINARY
        assert "service" in await ask(good)

    browse(plain, act)
    assert not caplog.records


def test_only_our_own_host_and_origin_are_served(plain, monitor):
    port = monitor(plain.endpoint).port
    assert "default-src 'none'" in get(port, "/").getheader("Content-Security-Policy")
    for host in (f"127.0.0.1:{port}", "localhost:9000", f"[::1]:{port}"):
        assert get(port, Host=host, Origin=f"http://{host}").status == 200
    for host in ("rebound.example", f"127.0.0.1.rebound.example:{port}", "[", ""):
        assert get(port, "/stream", Host=host, Origin=f"http://{host}").status == 403
    for origin in ("null", "", "http://other.example", f"http://127.0.0.1:{port + 1}"):
        assert get(port, "/stream", Origin=origin).status == 403
    assert get(port, "/../server.py").status == get(port, "/%2e%2e%2fserver.py").status == 404


def test_beyond_loopback_there_is_always_a_token():
    access = Access.at("0.0.0.0")
    assert access.url(80) == f"http://127.0.0.1:80/#token={access.token}"
    assert access.token != Access.at("0.0.0.0").token
    assert access.accepts(access.token) and not any(map(access.accepts, ("", "é", access.token[:-1])))
    assert access.refusal("gateway:80", "http://gateway:80") is None
    assert access.refusal("gateway:80", "http://other.example")
    assert Access.at("localhost").token is Access.at("[::1]").token is None
    for host, token in (("0.0.0.0", "short"), ("", None)):
        with pytest.raises(InputError):
            Access.at(host, token)


def test_the_stream_needs_the_token(plain, monitor):
    port = monitor(plain.endpoint, "--token", "0123456789abcdef").port
    assert get(port, "/stream").status == get(port, "/settings?token=0123456789abcdeg").status == 403
    assert get(port, "/settings?token=0123456789abcdef", Host="gateway").status == 200


def test_wrong_options_give_one_message(plain, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = ["--from", plain.endpoint, "--port", str(taken.getsockname()[1])]
        for options, cause in ((busy, "--port"), (["--from", "nowhere"], "not an endpoint")):
            result = CliRunner().invoke(main, ["monitor", *options])
            assert result.exit_code == 2 and cause in result.output
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    for command in (["monitor", "--from", plain.endpoint], ["demo", "--web"]):
        assert "streamstyle[monitor]" in CliRunner().invoke(main, command).output


def test_curve_keys_let_it_in_and_a_stranger_is_told_why_not(stack, monitor, tmp_path):
    from zmq.auth import create_certificates

    (server, server_secret), (client, client_secret), (_, stranger) = (
        create_certificates(tmp_path, name) for name in ("server", "client", "stranger")
    )
    service = stack.enter_context(service_child("--key", server_secret, "--allow", client))
    site = monitor(service.estimates, "--key", client_secret, "--server-key", server)

    async def hear_status():
        async with aiohttp.ClientSession() as session, session.ws_connect(f"{site.url}stream") as stream:
            while not (await ask(stream)).get("service", {}).get("status"):
                pass

    asyncio.run(asyncio.wait_for(hear_status(), 30))
    options = ["--from", service.estimates, "--port", "0", "--key", stranger, "--server-key", server]
    command = [sys.executable, "-P", "-m", "streamstyle.services", "monitor", *options]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2 and "--allow" in result.stderr
