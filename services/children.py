"""Other streamstyle commands, run as child processes that end with their parent's block.

A child's standard input is a pipe that its parent never writes to. It closes however the parent dies, and the
child then stops itself.
"""

import io
import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

START_SECONDS = 600.0  # a first start compiles the kernels, perhaps on a slow machine
STOP_SECONDS = 5.0
ANY_PORT = "tcp://127.0.0.1:*"


@contextmanager
def child(*arguments: object, **streams: Any) -> Iterator[subprocess.Popen[str]]:
    """Run a command without the user's STREAMSTYLE_ settings, which could make it record or listen elsewhere."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STREAMSTYLE_")}
    command = [sys.executable, "-P", "-m", __name__, *map(str, arguments)]
    theirs, ours = os.pipe()
    try:
        process = subprocess.Popen(command, env=environment, stdin=theirs, text=True, **streams)
    finally:
        os.close(theirs)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait(STOP_SECONDS)
        os.close(ours)


class ServiceChild:
    """A running `serve`, and its endpoints. Each event of its log goes to `on_event`."""

    def __init__(self, process: subprocess.Popen[str], on_event: Callable[[dict[str, Any]], object]) -> None:
        self.process = process
        self._on_event = on_event
        self._outcome: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._read_log, daemon=True).start()
        try:
            outcome = self._outcome.get(timeout=START_SECONDS)
        except queue.Empty:
            raise TimeoutError(f"the service was not ready after {START_SECONDS:g} s") from None
        if outcome["event"] != "ready":
            raise ChildProcessError(f"the service did not start: {outcome['event']}")
        self.frames: str = outcome["frames"]
        self.estimates: str = outcome["estimates"]

    def _read_log(self) -> None:
        event: dict[str, Any] = {"event": "it said nothing"}
        with self.process.stderr or io.StringIO() as lines:
            for line in lines:
                try:
                    event = dict(json.loads(line))
                except (ValueError, TypeError):
                    event = {"level": "error", "event": line.rstrip()}
                self._on_event(event)
                if event["event"] == "ready":
                    self._outcome.put(event)
        self._outcome.put(event)


@contextmanager
def service_child(
    *arguments: object, on_event: Callable[[dict[str, Any]], object] = lambda event: None
) -> Iterator[ServiceChild]:
    """`serve` on free loopback ports, unless the arguments name others. Waits until it is ready."""
    defaults = ("--frames", ANY_PORT, "--estimates", ANY_PORT, "--log-format", "json")
    with child("serve", *defaults, *arguments, stderr=subprocess.PIPE) as process:
        yield ServiceChild(process, on_event)


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    from .cli import main

    threading.Thread(target=_stop_with_parent, daemon=True).start()
    main(prog_name="streamstyle")
