"""Keeps one worker running: it makes the Ray actor, opens a service in it, and reports when it is lost."""

import logging
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from typing import Any

from streamstyle.engine.naming import TrackNames

from .plan import Address, Models, WorkerSettings
from .worker import Worker

log = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
WATCH_SECONDS = 5.0
POLL_SECONDS = 1.0


# What a supervisor reports of its worker: where it listens, why it cannot start, or None when it is lost.
Event = Address | str | None


class _Detached(Exception):
    """The front is stopping, and Ray with it."""


class Supervisor:
    def __init__(
        self, ray: Any, slot: int, settings: WorkerSettings, models: Models, report: Callable[[Event], None]
    ) -> None:
        self._ray, self._errors = ray, ray.exceptions
        self._slot, self._settings, self._models, self._report = slot, settings, models, report
        self._used_names: queue.SimpleQueue[TrackNames] = queue.SimpleQueue()
        self._detached: Future[Any] = Future()
        self._calling = threading.Lock()
        self._actor = self._create_actor()
        threading.Thread(target=self._supervise, name=f"worker-{slot}", daemon=True).start()

    def reload(self, models: Models) -> None:
        self._models = models
        with suppress(_Detached):
            self._call("reload", models)

    def resume(self, names: TrackNames) -> None:
        """Replace a lost worker. The next one must not use these track names again."""
        self._used_names.put(names)

    def stop(self) -> None:
        self._call("stop")
        self.detach()

    def detach(self) -> None:
        """Make no more calls."""
        with suppress(_Detached), self._using_ray():
            self._detached.set_result(None)

    def _create_actor(self) -> Any:
        options = {"num_cpus": self._settings.cpus, "max_restarts": -1, "max_concurrency": 8}
        with self._using_ray():
            return self._ray.remote(Worker).options(scheduling_strategy="SPREAD", **options).remote()

    def _supervise(self) -> None:
        names = TrackNames()
        with suppress(_Detached):
            while True:
                if self._open(names):
                    with suppress(self._errors.RayError):
                        while True:
                            self._log(self._get(self._call("watch", WATCH_SECONDS)))
                    self._report(None)
                    with suppress(queue.Empty):
                        names = self._used_names.get(timeout=RETRY_SECONDS)
                else:
                    wait([self._detached], RETRY_SECONDS)

    def _open(self, names: TrackNames) -> bool:
        """Open the service, waiting for as long as Ray takes to place or restart the actor."""
        models = self._models
        try:
            opening = self._call("open", self._settings, models, names, retries=-1)
            outcome = self._get(opening, meanwhile=self._log_early_lines)
        except self._errors.RayError as error:
            outcome = str(error).strip().splitlines()[-1]
            if isinstance(error, self._errors.ActorDiedError):  # for good, as after `ray.kill`
                self._actor = self._create_actor()
        if isinstance(outcome, Address) and self._models is not models:
            self._call("reload", self._models)
        self._report(outcome)
        return isinstance(outcome, Address)

    def _log_early_lines(self) -> None:
        """Pass on the log of a worker that is still starting, so that the user hears of compiling."""
        with suppress(self._errors.RayError):
            self._log(self._get(self._call("watch", 0.0)))

    def _log(self, lines: list[dict[str, Any]]) -> None:
        for line in lines:
            log.handle(logging.makeLogRecord({**line, "worker": self._slot}))

    def _call(self, method: str, *arguments: object, retries: int = 0) -> Future[Any]:
        with self._using_ray():
            call = getattr(self._actor, method).options(max_task_retries=retries)
            future: Future[Any] = call.remote(*arguments).future()
            return future

    def _get(self, future: Future[Any], meanwhile: Callable[[], None] = lambda: None) -> Any:
        while not wait([future, self._detached], POLL_SECONDS, FIRST_COMPLETED).done:
            meanwhile()
        if self._detached.done():
            raise _Detached
        return future.result(0)

    @contextmanager
    def _using_ray(self) -> Iterator[None]:
        """Guard a call, since Ray ends the process if it is used while it shuts down."""
        with self._calling:
            if self._detached.done():
                raise _Detached
            yield
