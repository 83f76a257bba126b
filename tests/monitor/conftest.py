import shutil
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from streamstyle.services.children import child, service_child

QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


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


@pytest.fixture(scope="module")
def site(service):
    with ExitStack() as stack:
        yield start_site(stack, "monitor", "--from", service.estimates, "--port", 0)


@pytest.fixture
def monitor(spawn):
    return lambda endpoint, *options: spawn("monitor", "--from", endpoint, "--port", 0, *options)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium on the PATH")
    api.expect.set_options(timeout=60_000)
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """Fails the test on any uncaught error, or anything that the page's policy had to block."""
    page = browser.new_page(viewport={"width": 1360, "height": 900})
    page.set_default_timeout(60_000)
    faults = []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
    yield page
    page.close()
    assert not faults
