"""`demo`: a walker for each camera, whose estimates settle in a table."""

from subprocess import Popen
from time import monotonic

import click

from streamstyle.messages import Estimate
from streamstyle.pose.cameras import View
from streamstyle.transport.status import Status
from streamstyle.transport.subscriber import Subscriber

from ..console.following import Display, follow, open_display
from ..console.wording import describe_probability, describe_state
from .stage import set_stage

SCENES = {
    "simulated-corner": [View(45, 25)],
    "simulated-side": [View(75, 5)],
    "simulated-front": [View(10, 10)],
    "simulated-behind": [View(215, 20)],
}
LAST_ESTIMATE_SECONDS = 15.0  # after the tracker has gone


class Audience:
    """A display that also knows when the show is over."""

    def __init__(self, display: Display, tracker: Popen[str]) -> None:
        self.finals: dict[str, Estimate] = {}
        self._display, self._tracker = display, tracker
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
        outcome = self._tracker.poll()
        if outcome is None:
            self._tracker_seen = monotonic()
        elif outcome or monotonic() > self._tracker_seen + LAST_ESTIMATE_SECONDS:
            raise ChildProcessError("the walkers' frames did not get through the service")
        return outcome == 0 and not self._open and len(self.finals) == len(SCENES)


def run_in_terminal(seconds: float, speed: float) -> None:
    with set_stage(SCENES, seconds) as stage, Subscriber(stage.service.estimates) as subscriber:
        click.echo(
            f"Service: frames in at {stage.service.frames}, estimates out at {stage.service.estimates}"
        )
        subscriber.wait()
        with stage.play("--timeout", 10, "--speed", speed) as tracker, open_display() as display:
            audience = Audience(display, tracker)
            follow(subscriber, audience, audience.is_done)
    click.echo()
    for source, (label,) in stage.drawn_as.items():
        final = audience.finals[source]
        verdict = f"{describe_state(final)}, {describe_probability(final.probability) or 'no probability'}"
        click.echo(f"{source}: drawn as {label}; {verdict}")
