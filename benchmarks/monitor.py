"""How smoothly the monitor's page runs in headless Chromium, and what it costs. Linux only.

python -m benchmarks.monitor [FOLDER]   also saves a light and a dark screenshot of each case there.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect, sync_playwright
from streamstyle.services.children import child, service_child
from streamstyle.services.demo import write_scenes

from streamstyle.pose.cameras import View

from .tables import print_table
from .timing import elapsed

CASES = ((1, 1), (200, 1), (20, 10), (1, 200))  # sources, and people in each
SECONDS = 6
FLAGS = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")
COUNT_UPDATES = """
window.asked = [];
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (text) { asked.push(performance.now()); send.call(this, text); };
"""


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(browser, service, monitor, url, sources, people, pictures):
    with ExitStack() as stack:
        path = Path(stack.enter_context(TemporaryDirectory()), "walkers.rec")
        views = [View(40 + 37 * index, 15) for index in range(sources * people)]
        scenes = {f"simulated-{index + 1}": views[index::sources] for index in range(sources)}
        write_scenes(path, scenes, 30)
        stack.enter_context(child("replay", path, "--to", service.frames, "--loop"))
        page = stack.enter_context(browser.new_page(viewport={"width": 1360, "height": 850}))
        page.add_init_script(COUNT_UPDATES)
        page.goto(url)
        expect(page.locator("button.track:not(.closed)")).to_have_count(sources * people, timeout=60_000)
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def spent():
            metrics = {
                each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]
            }
            return metrics["TaskDuration"], cpu_seconds(monitor), time.monotonic()

        page.wait_for_timeout(2000)
        page.evaluate("asked.length = 0")
        in_page, in_monitor, seconds = elapsed(lambda: page.wait_for_timeout(1000 * SECONDS), spent)
        updates = page.evaluate("asked.length")
        for scheme in ("light", "dark") if pictures else ():
            page.emulate_media(color_scheme=scheme)
            page.wait_for_timeout(300)
            page.screenshot(path=Path(pictures, f"{sources}x{people}-{scheme}.png"))
    return (
        f"{sources} x {people}",
        f"{updates / seconds:.0f}",
        f"{1000 * in_page / updates:.1f} ms",
        f"{in_monitor / seconds:.0%}",
    )


def main(pictures=None):
    with ExitStack() as stack:
        service = stack.enter_context(service_child())
        monitor = stack.enter_context(
            child("monitor", "--from", service.estimates, "--port", 0, stdout=subprocess.PIPE)
        )
        url = monitor.stdout.readline().split()[1]
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = stack.enter_context(chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS))
        print_table(
            (
                "Sources x people",
                "Updates a second (30 at most)",
                "Page's CPU an update",
                "Monitor's share of a core",
            ),
            [measure(browser, service, monitor, url, *case, pictures) for case in CASES],
        )


if __name__ == "__main__":
    main(*sys.argv[1:2])
