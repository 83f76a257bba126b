"""`demo --web`: simulated walkers, a service and the page."""

import sys
import webbrowser
from threading import Thread

import click

from streamstyle.pose.cameras import View

from ..monitor.access import Access
from ..monitor.server import serve_monitor
from .stage import set_stage

SCENES = {
    "simulated-hall": [View(55, 10, 6), View(300, 10, 7), View(30, 10, 5.5)],
    "simulated-corridor": [View(20, 15, 6), View(205, 15, 7)],
    "simulated-side": [View(90, 5)],
}
NOTICE = (
    "Simulated walkers, drawn from the model's own statistics. "
    "They show that everything works together, and say nothing about accuracy on real people."
)


def _announce(url: str) -> None:
    click.echo(f"Monitor: {url}\nPress Ctrl-C to stop.")
    if sys.stdout.isatty():
        Thread(target=webbrowser.open, args=[url], daemon=True).start()  # some browsers do not return


def run_in_browser(seconds: float, speed: float, port: int) -> None:
    """Loops until interrupted."""
    with set_stage(SCENES, seconds) as stage, stage.play("--loop", "--speed", speed):
        serve_monitor(stage.service.estimates, None, Access.at("127.0.0.1"), port, _announce, NOTICE)
