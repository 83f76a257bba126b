import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from streamstyle.services.children import child, service_child

from streamstyle.transport.subscriber import Subscriber


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def start_site(stack, *arguments):
    """Starts a command that prints the page's address."""
    pytest.importorskip("aiohttp", reason="needs the monitor extra")
    process = stack.enter_context(child(*arguments, stdout=subprocess.PIPE))
    stack.callback(process.stdout.close)
    url = next(line for line in process.stdout if line.startswith("Monitor: ")).split()[1]
    return SimpleNamespace(process=process, url=url, port=int(url.split(":")[2].partition("/")[0]))


@pytest.fixture
def spawn(stack):
    return lambda *arguments: start_site(stack, *arguments)


@pytest.fixture(scope="module")
def service():
    with service_child() as service:
        yield service


@pytest.fixture
def monitor(spawn):
    return lambda endpoint, *options: spawn("monitor", "--from", endpoint, "--port", 0, *options)


@pytest.fixture
def site(service, monitor):
    """A monitor of its own, which remembers no other test's tracks."""
    with Subscriber(service.estimates, ()) as subscriber:
        while subscriber.wait(60).sources:
            subscriber.receive()
    return monitor(service.estimates)
