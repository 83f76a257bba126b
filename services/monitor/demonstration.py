"""`demo --web`: simulated walkers, a service and the page."""

import heapq
import sys
import webbrowser
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import click
import numpy as np

from streamstyle.formats.reading import clip_frames
from streamstyle.formats.recording import RecordingWriter
from streamstyle.model.file import load_model
from streamstyle.model.model import Model
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip

from ..children import child, service_child
from ..demonstration import pass_on_warning
from .access import Access
from .server import serve_monitor

SCENES = {
    "simulated-hall": [View(55, 10, 6), View(300, 10, 7), View(30, 10, 5.5)],
    "simulated-corridor": [View(20, 15, 6), View(205, 15, 7)],
    "simulated-side": [View(90, 5)],
}
SPACING = 190  # pixels between the people of one scene
ROW = 40  # people, before the next row begins
NOTICE = (
    "Simulated walkers, drawn from the model's own statistics. "
    "They show that everything works together, and say nothing about accuracy on real people."
)


def simulate_scene(model: Model, views: Sequence[View], seconds: float, first_seed: int) -> Clip:
    """A walker for each view, side by side in one picture, of each class in turn and without ids."""
    people = []
    for place, view in enumerate(views):
        seed = first_seed + place
        walker = film(
            simulate_walker(model, model.classes[seed % len(model.classes)], seconds, seed=seed), view
        )
        people.append(walker.joints + SPACING * np.array([place % ROW, place // ROW * 2.5]))
    return Clip(
        np.repeat(walker.times, len(views)), np.stack(people, axis=1).reshape(-1, *people[0].shape[1:])
    )


def write_scenes(path: Path, scenes: Mapping[str, Sequence[View]], seconds: float) -> None:
    """A recording of all the scenes at once, each as a source."""
    model, streams, walkers = load_model("walk-resection"), [], 0
    for source, views in scenes.items():
        clip = simulate_scene(model, views, seconds, walkers)
        streams.append([(source, frame) for frame in clip_frames(clip)])
        walkers += len(views)
    with closing(RecordingWriter(path)) as recording:
        recording.write(list(heapq.merge(*streams, key=lambda pair: pair[1].t or 0.0)))


def _announce(url: str) -> None:
    click.echo(f"Monitor: {url}\nPress Ctrl-C to stop.")
    if sys.stdout.isatty():
        Thread(target=webbrowser.open, args=[url], daemon=True).start()  # some browsers do not return


def run_in_browser(seconds: float, speed: float, port: int) -> None:
    """Loops until interrupted."""
    with ExitStack() as stack:
        service = stack.enter_context(service_child(on_event=pass_on_warning))
        walkers = Path(stack.enter_context(TemporaryDirectory())) / "walkers.rec"
        write_scenes(walkers, SCENES, seconds)
        stack.enter_context(child("replay", walkers, "--to", service.frames, "--loop", "--speed", speed))
        serve_monitor(service.estimates, None, Access.at("127.0.0.1"), port, _announce, NOTICE)
