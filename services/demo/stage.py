"""A service and a tracker of simulated walkers, as real processes on free loopback ports."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryDirectory
from typing import Any

import click

from streamstyle.pose.cameras import View

from ..children import ServiceChild, child, service_child
from .scenes import write_scenes


@dataclass(frozen=True)
class Stage:
    service: ServiceChild
    recording: Path
    drawn_as: dict[str, list[str]]  # the class of each source's walkers

    def play(self, *options: object) -> AbstractContextManager[Popen[str]]:
        return child("replay", self.recording, "--to", self.service.frames, *options, stderr=DEVNULL)


def _pass_on_warning(event: dict[str, Any]) -> None:
    if event.get("level") != "info":
        click.echo(event["event"], err=True)


@contextmanager
def set_stage(scenes: Mapping[str, Sequence[View]], seconds: float) -> Iterator[Stage]:
    with service_child(on_event=_pass_on_warning) as service, TemporaryDirectory() as folder:
        recording = Path(folder) / "walkers.rec"
        yield Stage(service, recording, write_scenes(recording, scenes, seconds))
