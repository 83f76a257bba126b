"""A live camera, read on a thread of its own so that the tracker always gets the newest picture."""

import logging
import threading
from collections.abc import Iterator
from time import monotonic
from typing import Self

from streamstyle.errors import InputError
from streamstyle.video.capture import Capture, Picture

log = logging.getLogger(__name__)

RETRY_SECONDS = (0.25, 0.5, 1.0, 2.0)  # between attempts; the last is repeated
FIRST_PICTURE_SECONDS = 5.0  # a stream that has never worked by then is probably mistyped
CATCH_UP = 2.0  # a stream that arrives in bursts is played out at this many times its own pace


class LiveCamera:
    """Iterates over (seconds, picture) for ever, skipping what the reader was too slow for.

    `name` stands for the camera in messages, since its address may hold a password.
    """

    def __init__(self, origin: int | str, name: str) -> None:
        self.name = name
        self._origin = origin
        self._newest: tuple[float, Picture] | None = None
        self._changed = threading.Condition()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)
        self._last = 0.0
        self._has_worked = False

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        # OpenCV aborts if a read returns while Python shuts down. One on a stalled stream will not.
        self._thread.join(1.0)

    def __iter__(self) -> Iterator[tuple[float, Picture]]:
        while self._thread.is_alive() or self._newest:
            with self._changed:
                self._changed.wait_for(lambda: self._newest, 0.25)
                newest, self._newest = self._newest, None
            if newest:
                yield newest
        raise InputError(f"{self.name} gives no pictures: check that it is there, and that it is not in use")

    def _run(self) -> None:
        deadline = monotonic() + (FIRST_PICTURE_SECONDS if isinstance(self._origin, str) else 0)
        failures = 0
        while not self._stopping.is_set():
            with Capture(self._origin) as capture:
                failures = 0 if self._read(capture) else failures + 1
            if not self._has_worked and monotonic() > deadline:
                return
            if not failures and not self._stopping.is_set():
                log.warning("%s dropped; reconnecting", self.name)
            self._stopping.wait(RETRY_SECONDS[min(failures, len(RETRY_SECONDS) - 1)])

    def _read(self, capture: Capture) -> bool:
        """Until the source drops. Whether it gave any picture."""
        origin: float | None = None
        handed = 0.0
        for media_time, picture in capture:
            if origin is None:
                if self._has_worked:
                    log.warning("%s is back", self.name)
                # Each connection's clock starts afresh, and ours must go on.
                origin = max(monotonic(), self._last + 1e-3) - media_time
            elif capture.has_clock:
                due = handed + min(origin + media_time - self._last, 1.0) / CATCH_UP
                self._stopping.wait(max(due - monotonic(), 0))
            handed, self._has_worked = monotonic(), True
            self._last = origin + media_time if capture.has_clock else handed
            with self._changed:
                self._newest = self._last, picture
                self._changed.notify()
            if self._stopping.is_set():
                break
        return origin is not None
