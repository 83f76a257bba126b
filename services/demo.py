"""The demo: simulated walkers through a real `replay` and `serve`, shown in a terminal or a browser."""

import heapq
import sys
import webbrowser
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import cycle
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryDirectory
from threading import Thread
from time import monotonic
from typing import Any

import click
import numpy as np

from streamstyle.formats.reading import clip_frames
from streamstyle.formats.recording import RecordingWriter
from streamstyle.messages import Estimate
from streamstyle.model.file import load_model
from streamstyle.model.model import Model
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.transport.subscriber import Subscriber

from .children import child, service_child
from .console.display import open_display, show_messages
from .console.wording import describe_probability, describe_state

TERMINAL_SCENES = {
    "simulated-corner": [View(45, 25)],
    "simulated-side": [View(75, 5)],
    "simulated-front": [View(10, 10)],
    "simulated-behind": [View(215, 20)],
}
BROWSER_SCENES = {
    "simulated-hall": [View(55, 10, 6), View(300, 10, 7), View(30, 10, 5.5)],
    "simulated-corridor": [View(20, 15, 6), View(205, 15, 7)],
    "simulated-side": [View(90, 5)],
}
NOTICE = (
    "Simulated walkers, drawn from the model's own statistics. "
    "They show that everything works together, and say nothing about accuracy on real people."
)
LAST_ESTIMATE_SECONDS = 15.0  # after the tracker has gone
SPACING = 190  # pixels between the people of one scene
ROW = 40  # people, before the next row begins


def simulate_scene(
    model: Model, views: Sequence[View], classes: Sequence[str], seconds: float, first_seed: int
) -> Clip:
    """A walker for each view, side by side in one picture, without ids."""
    people = []
    for place, view in enumerate(views):
        walker = film(simulate_walker(model, classes[place], seconds, seed=first_seed + place), view)
        people.append(walker.joints + SPACING * np.array([place % ROW, place // ROW * 2.5]))
    return Clip(
        np.repeat(walker.times, len(views)), np.stack(people, axis=1).reshape(-1, *people[0].shape[1:])
    )


def write_scenes(path: Path, scenes: Mapping[str, Sequence[View]], seconds: float) -> dict[str, list[str]]:
    """Record all the scenes at once, each as a source. Returns the classes that were drawn in each."""
    model, streams, walkers = load_model("walk-resection"), [], 0
    turns, drawn_as = cycle(model.classes), {}
    for source, views in scenes.items():
        drawn_as[source] = [next(turns) for _ in views]
        clip = simulate_scene(model, views, drawn_as[source], seconds, walkers)
        streams.append([(source, frame) for frame in clip_frames(clip)])
        walkers += len(views)
    with closing(RecordingWriter(path)) as recording:
        recording.write(list(heapq.merge(*streams, key=lambda pair: pair[1].t or 0.0)))
    return drawn_as


@contextmanager
def _recorded(
    scenes: Mapping[str, Sequence[View]], seconds: float
) -> Iterator[tuple[Path, dict[str, list[str]]]]:
    """A temporary recording of the scenes, and the classes drawn in each."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "walkers.rec"
        yield path, write_scenes(path, scenes, seconds)


def _pass_on_warning(event: dict[str, Any]) -> None:
    if event.get("level") != "info":
        click.echo(event["event"], err=True)


def run_in_terminal(seconds: float, speed: float) -> None:
    """Show a walker for each camera until all have their final estimates, and then compare those with the truth."""
    with (
        service_child(on_event=_pass_on_warning) as service,
        _recorded(TERMINAL_SCENES, seconds) as (recording, drawn_as),
        Subscriber(service.estimates) as subscriber,
    ):
        click.echo(f"Service: frames in at {service.frames}, estimates out at {service.estimates}")
        subscriber.wait()
        options = ("--to", service.frames, "--timeout", 10, "--speed", speed)
        with child("replay", recording, *options, stderr=DEVNULL) as tracker:
            finals = _show_until_closed(subscriber, tracker)
    click.echo()
    for source, (label,) in drawn_as.items():
        final = finals[source]
        verdict = f"{describe_state(final)}, {describe_probability(final.probability) or 'no probability'}"
        click.echo(f"{source}: drawn as {label}; {verdict}")


def _show_until_closed(subscriber: Subscriber, tracker: Popen[str]) -> dict[str, Estimate]:
    """Display estimates until the tracker has finished and every track has closed. Returns each source's last."""
    newest: dict[tuple[str, str], Estimate] = {}
    tracker_seen = monotonic()
    with open_display() as display:
        for estimates in show_messages(subscriber, display):
            newest |= {(each.source, each.track): each for each in estimates}
            outcome = tracker.poll()
            if outcome is None:
                tracker_seen = monotonic()
            elif outcome or monotonic() > tracker_seen + LAST_ESTIMATE_SECONDS:
                break
            elif all(each.final for each in newest.values()):
                finals = {each.source: each for each in newest.values()}
                if len(finals) == len(TERMINAL_SCENES):
                    return finals
    raise ChildProcessError("the walkers' frames did not get through the service")


def _announce(url: str) -> None:
    click.echo(f"Monitor: {url}\nPress Ctrl-C to stop.")
    if sys.stdout.isatty():
        Thread(target=webbrowser.open, args=[url], daemon=True).start()  # some browsers do not return


def run_in_browser(seconds: float, speed: float, port: int) -> None:
    """Loop the walkers on the monitor's page, until interrupted."""
    from .monitor.access import Access
    from .monitor.server import serve_monitor

    with (
        service_child(on_event=_pass_on_warning) as service,
        _recorded(BROWSER_SCENES, seconds) as (recording, _),
        child("replay", recording, "--to", service.frames, "--loop", "--speed", speed, stderr=DEVNULL),
    ):
        serve_monitor(service.estimates, None, Access.at("127.0.0.1"), port, _announce, NOTICE)
