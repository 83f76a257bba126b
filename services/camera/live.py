"""A live camera, read on a thread of its own, at the rate that the tracker can keep up with.

The reader measures how long the tracker takes for a picture, and leaves at least that long between the pictures that
it hands over. So a tracker under load gets evenly spaced pictures, and does not fall behind. A short queue
absorbs pictures that arrive in bursts.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator
from time import monotonic
from typing import Self

from streamstyle.errors import InputError
from streamstyle.video.capture import Capture, Sampler, Shot

log = logging.getLogger(__name__)

RETRY_SECONDS = (0.25, 0.5, 1.0, 2.0)  # between attempts; the last is repeated
FIRST_PICTURE_SECONDS = 5.0  # a stream that has never worked by then is probably mistyped
CATCH_UP = 2.0  # a stream that arrives in bursts is played out at this many times its own pace
QUEUE_SECONDS = 1.0  # an older picture is dropped
COST_PICTURES = 8  # the tracker's time for a picture is averaged over about this many
REPORT_SECONDS = 5.0
ENOUGH_RATE = 6.0  # pictures a second; with fewer, walks are missed
STREAM_ADVICE = "check the address, the user name and password, and that it sends H.264, H.265 or MJPEG"
DEVICE_ADVICE = "check that it is there, and that it is not in use"


class LiveCamera:
    """Iterates over shots: for ever if it `reconnects`, and otherwise until the stream ends.

    `name` stands for the camera in messages, since its address may hold a password. `failure` is what to say
    if it never gives a picture.
    """

    def __init__(
        self, origin: int | str, name: str, failure: str | None = None, *, reconnects: bool = True
    ) -> None:
        self.name = name
        self._origin, self._reconnects = origin, reconnects
        self._failure = failure or (STREAM_ADVICE if isinstance(origin, str) else DEVICE_ADVICE)
        self._queue: deque[Shot] = deque()
        self._changed = threading.Condition()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)
        self._last = self._cost = 0.0
        self._wanted = 0  # the pictures so far that a fast tracker would have taken; each shot's number
        self._has_worked = False
        self.is_wanted: Callable[[], bool] = lambda: True  # asked now and then while no picture comes

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def stop(self) -> None:
        """End the iteration, once the pictures that have been read are taken."""
        self._stopping.set()

    def __exit__(self, *_: object) -> None:
        self.stop()
        # OpenCV aborts if a read returns while Python shuts down. One on a stalled stream will not.
        self._thread.join(1.0)

    def __iter__(self) -> Iterator[Shot]:
        """A gap between the shots' numbers counts the pictures that the tracker was too slow for."""
        report = RateReport(self.name)
        while self._queue or (self._thread.is_alive() and not self._stopping.is_set()):
            with self._changed:
                shot = self._queue.popleft() if self._changed.wait_for(lambda: self._queue, 0.25) else None
            if shot:
                started = monotonic()
                report.count(shot.number, started)
                yield shot
                self._cost += (min(monotonic() - started, QUEUE_SECONDS) - self._cost) / COST_PICTURES
            elif not self.is_wanted():
                return
        if not self._has_worked or (self._reconnects and not self._stopping.is_set()):
            raise InputError(f"{self.name}: it gives no pictures; {self._failure}")

    def _run(self) -> None:
        deadline = monotonic() + (FIRST_PICTURE_SECONDS if isinstance(self._origin, str) else 0)
        failures = 0
        while not self._stopping.is_set():
            with Capture(self._origin) as capture:
                failures = 0 if self._read(capture) else failures + 1
            if (not self._reconnects) if self._has_worked else monotonic() > deadline:
                return
            if not failures and not self._stopping.is_set():
                log.warning("%s dropped; reconnecting", self.name)
            self._stopping.wait(RETRY_SECONDS[min(failures, len(RETRY_SECONDS) - 1)])

    def _read(self, capture: Capture) -> bool:
        """Read until the source drops, and return whether it gave any picture."""
        origin: float | None = None
        arrived, ideal, sampler, number = 0.0, Sampler(), Sampler(), 0
        for media_time in capture.times():
            if origin is None:
                if self._has_worked:
                    log.warning("%s is back", self.name)
                # Each connection's clock starts afresh, and ours must go on.
                origin = max(monotonic(), self._last + 1e-3) - media_time
            elif capture.has_clock:
                due = arrived + min(origin + media_time - self._last, 1.0) / CATCH_UP
                self._stopping.wait(max(due - monotonic(), 0))
            arrived, self._has_worked = monotonic(), True
            self._last = origin + media_time if capture.has_clock else arrived
            self._wanted += ideal.takes(self._last)
            # While pictures are waiting, the gap is wider than the cost, so that the queue drains.
            least_gap = self._cost * (1 + len(self._queue) / COST_PICTURES)
            is_taken = sampler.takes(self._last, least_gap)
            if is_taken and (picture := capture.picture()) is not None:
                number = self._wanted = max(self._wanted, number + 1)
                self._hand_over(Shot(number, self._last, picture))
            if self._stopping.is_set():
                break
        return origin is not None

    def _hand_over(self, shot: Shot) -> None:
        with self._changed:
            self._queue.append(shot)
            while self._queue[0].t < shot.t - QUEUE_SECONDS:
                self._queue.popleft()
            self._changed.notify()


class RateReport:
    """Logs when too few pictures a second are tracked, with the cause, and when there are enough again."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._said: float | None = None  # the low rate that was last logged
        self._since = self._latest = -float("inf")
        self._first = self._taken = 0

    def count(self, number: int, now: float) -> None:
        """Note that the shot with this number is being tracked."""
        self._taken += 1
        has_dropped, self._latest = now - self._latest > REPORT_SECONDS / 2, now
        seconds = now - self._since
        if seconds >= REPORT_SECONDS and not has_dropped:
            self._say(self._taken / seconds, (number - self._first) / seconds)
        if seconds >= REPORT_SECONDS or has_dropped:
            self._since, self._first, self._taken = now, number, 0

    def _say(self, rate: float, wanted: float) -> None:
        is_overloaded = rate < 0.8 * wanted
        if not is_overloaded and rate >= ENOUGH_RATE:
            if self._said is not None:
                log.warning("%s: tracking %.0f pictures a second again", self._name, rate)
            self._said = None
        elif self._said is None or rate < 0.7 * self._said:
            self._said = rate
            cause = (
                f"this machine is too slow, and misses {1 - rate / wanted:.0%}. Give it more cores, or set --people"
                if is_overloaded
                else "no more arrive, or can be decoded in time"
            )
            log.warning(
                "%s: tracking only %.1f pictures a second: %s. Estimates need %.0f",
                *(self._name, rate, cause, ENOUGH_RATE),
            )
