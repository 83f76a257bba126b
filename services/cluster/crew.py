"""The front's side of Ray: an actor for each slot, and a thread that reports what Ray does with it."""

import logging
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from .plan import Address, Models, Orders
from .worker import Worker

log = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
WATCH_SECONDS = 5.0
POLL_SECONDS = 1.0


class Opened(NamedTuple):
    slot: int
    address: Address


class Lost(NamedTuple):
    """Answer with `Member.carry_on`."""

    slot: int


class Failed(NamedTuple):
    slot: int
    cause: str


Event = Opened | Lost | Failed


class _Leaving(Exception):
    """The front is stopping, and Ray with it."""


class Member:
    def __init__(
        self,
        ray: Any,
        slot: int,
        orders: Orders,
        models: Models,
        cpus: float,
        report: Callable[[Event], None],
    ) -> None:
        self._slot, self._orders, self._models, self._cpus, self._report = slot, orders, models, cpus, report
        self._ray, self._errors = ray, ray.exceptions
        self._closed: queue.SimpleQueue[list[tuple[str, str]]] = queue.SimpleQueue()
        self._left: Future[Any] = Future()
        self._calling = threading.Lock()
        self._actor = self._hire()
        threading.Thread(target=self._follow, name=f"worker-{slot}", daemon=True).start()

    def reload(self, models: Models) -> None:
        self._models = models
        with suppress(_Leaving):
            self._call("reload", models)

    def carry_on(self, closed: list[tuple[str, str]]) -> None:
        """The lost worker's tracks, whose names the next one must not use again."""
        self._closed.put(closed)

    def stop(self) -> None:
        self._call("stop")
        self.leave()

    def leave(self) -> None:
        """Make no more calls."""
        with suppress(_Leaving), self._using_ray():
            self._left.set_result(None)

    def _hire(self) -> Any:
        options = {"num_cpus": self._cpus, "max_restarts": -1, "max_concurrency": 8}
        with self._using_ray():
            return self._ray.remote(Worker).options(scheduling_strategy="SPREAD", **options).remote()

    def _follow(self) -> None:
        closed: list[tuple[str, str]] = []
        with suppress(_Leaving):
            while True:
                if self._open(closed):
                    with suppress(self._errors.RayError):
                        while True:
                            self._relay(self._get(self._call("watch", WATCH_SECONDS)))
                    self._report(Lost(self._slot))
                    with suppress(queue.Empty):
                        closed = self._closed.get(timeout=RETRY_SECONDS)
                else:
                    wait([self._left], RETRY_SECONDS)

    def _open(self, closed: list[tuple[str, str]]) -> bool:
        """Waits for as long as Ray takes to place or restart the actor."""
        models = self._models
        try:
            opening = self._call("open", self._orders, models, closed, retries=-1)
            outcome = self._get(opening, meanwhile=self._relay_early_lines)
        except self._errors.RayError as error:
            outcome = str(error).strip().splitlines()[-1]
            if isinstance(error, self._errors.ActorDiedError):  # for good, as after `ray.kill`
                self._actor = self._hire()
        if isinstance(outcome, str):
            self._report(Failed(self._slot, outcome))
            return False
        if self._models is not models:
            self._call("reload", self._models)
        self._report(Opened(self._slot, outcome))
        return True

    def _relay_early_lines(self) -> None:
        """So that the user hears of compiling while it goes on."""
        with suppress(self._errors.RayError):
            self._relay(self._get(self._call("watch", 0.0)))

    def _relay(self, lines: list[dict[str, Any]]) -> None:
        for line in lines:
            log.handle(logging.makeLogRecord({**line, "worker": self._slot}))

    def _call(self, method: str, *arguments: object, retries: int = 0) -> Future[Any]:
        with self._using_ray():
            call = getattr(self._actor, method).options(max_task_retries=retries)
            future: Future[Any] = call.remote(*arguments).future()
            return future

    def _get(self, future: Future[Any], meanwhile: Callable[[], None] = lambda: None) -> Any:
        while not wait([future, self._left], POLL_SECONDS, FIRST_COMPLETED).done:
            meanwhile()
        if self._left.done():
            raise _Leaving
        return future.result(0)

    @contextmanager
    def _using_ray(self) -> Iterator[None]:
        """Ray ends the process if it is used while it shuts down."""
        with self._calling:
            if self._left.done():
                raise _Leaving
            yield
