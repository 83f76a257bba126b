import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def outside_folder(variable, name):
    """Recordings of real people are not ours to ship, so they are looked for outside the checkout."""
    folder = Path(os.environ.get(variable, Path(__file__).parents[2] / "shared" / name))
    if not folder.is_dir():
        pytest.skip(f"real recordings are absent: set {variable} to their folder")
    return folder


@pytest.fixture(scope="session")
def data():
    return outside_folder("STREAMSTYLE_DATA", "data")


@pytest.fixture(scope="session")
def samples():
    return outside_folder("STREAMSTYLE_SAMPLES", "samples")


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
