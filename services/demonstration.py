"""The demo's parts: simulated walkers, and a service, a tracker and a consumer to carry them."""

import heapq
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

import click

from streamstyle.formats.reading import clip_frames
from streamstyle.formats.recording import RecordingWriter
from streamstyle.messages import Estimate
from streamstyle.model.file import load_models
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import View, film
from streamstyle.transport.status import Status
from streamstyle.transport.subscriber import Subscriber

from .children import child, service_child
from .console.following import Display, follow, open_display
from .console.wording import describe_probability, describe_state

CAMERAS = {"corner": View(45, 25), "side": View(75, 5), "front": View(10, 10), "behind": View(215, 20)}
LAST_ESTIMATE_SECONDS = 15.0  # after the tracker has gone


@dataclass(frozen=True)
class Stage:
    estimates: str  # the service's endpoint
    subscriber: Subscriber
    tracker: Popen[str]
    drawn_as: dict[str, str]  # each source's class


def write_walkers(path: Path, seconds: float) -> dict[str, str]:
    """Records a walker for each camera, all at once. Returns the class that each was drawn from."""
    model = next(model for model in load_models(()) if model.action == "walk")
    drawn_as, streams = {}, []
    for seed, (camera, view) in enumerate(CAMERAS.items()):
        source = f"simulated-{camera}"
        drawn_as[source] = model.classes[seed % len(model.classes)]
        clip = film(simulate_walker(model, drawn_as[source], seconds=seconds, seed=seed), view)
        streams.append([(source, frame) for frame in clip_frames(clip)])
    with closing(RecordingWriter(path)) as recording:
        recording.write(list(heapq.merge(*streams, key=lambda pair: pair[1].t or 0.0)))
    return drawn_as


def pass_on_warning(event: dict[str, Any]) -> None:
    if event.get("level") != "info":
        click.echo(event["event"], err=True)


@contextmanager
def stage(seconds: float, *replay_options: object) -> Iterator[Stage]:
    """A service and a tracker as real processes on free loopback ports, and a consumer in this one."""
    with ExitStack() as stack:
        service = stack.enter_context(service_child(on_event=pass_on_warning))
        click.echo(f"Service: frames in at {service.frames}, estimates out at {service.estimates}")
        walkers = Path(stack.enter_context(TemporaryDirectory())) / "walkers.rec"
        drawn_as = write_walkers(walkers, seconds)
        subscriber = stack.enter_context(Subscriber(service.estimates))
        subscriber.wait()
        tracker = child(
            "replay", walkers, "--to", service.frames, "--timeout", 10, *replay_options, stderr=DEVNULL
        )
        yield Stage(service.estimates, subscriber, stack.enter_context(tracker), drawn_as)


class Audience:
    """A display that also knows when the show is over."""

    def __init__(self, display: Display, show: Stage) -> None:
        self.finals: dict[str, Estimate] = {}
        self._display, self._show = display, show
        self._tracker_seen = monotonic()
        self._open: set[tuple[str, str]] = set()

    def show(self, estimate: Estimate) -> None:
        self._display.show(estimate)
        self._open.add((estimate.source, estimate.track))
        if estimate.final:
            self._open.remove((estimate.source, estimate.track))
            self.finals[estimate.source] = estimate

    def refresh(self, status: Status | None, warning: str) -> None:
        self._display.refresh(status, warning)

    def forget(self) -> None:
        self._display.forget()

    def is_done(self) -> bool:
        outcome = self._show.tracker.poll()
        if outcome is None:
            self._tracker_seen = monotonic()
        elif outcome or monotonic() > self._tracker_seen + LAST_ESTIMATE_SECONDS:
            raise ChildProcessError("the walkers' frames did not get through the service")
        return outcome == 0 and not self._open and len(self.finals) == len(self._show.drawn_as)


def run_in_terminal(seconds: float, speed: float) -> None:
    with stage(seconds, "--speed", speed) as show, open_display() as display:
        audience = Audience(display, show)
        follow(show.subscriber, audience, audience.is_done)
    click.echo()
    for source, label in show.drawn_as.items():
        final = audience.finals[source]
        verdict = f"{describe_state(final)}, {describe_probability(final.probability) or 'no probability'}"
        click.echo(f"{source}: drawn as {label}; {verdict}")
