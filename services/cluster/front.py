"""`serve --workers`: the process that holds the service's endpoints, and has Ray run the workers."""

import logging
import queue
import socket
import threading
from contextlib import ExitStack, suppress
from time import monotonic

import msgspec

from streamstyle.engine.memory import shared_classes
from streamstyle.errors import InputError
from streamstyle.model.file import load_models
from streamstyle.transport.endpoints import is_local
from streamstyle.transport.status import Status

from ..classifier.service import DRAIN_SECONDS
from ..classifier.settings import Settings
from .crew import Event, Failed, Lost, Member
from .plan import Models, Orders, Plan
from .runtime import import_ray, joined
from .switchboard import Switchboard

log = logging.getLogger(__name__)

START_SECONDS = 900.0  # for Ray to find room for every worker, and for them to compile
REMINDER_SECONDS = 15.0
FAREWELL_SECONDS = 0.6  # for the workers' final estimates; after that the front closes their tracks itself


class Front:
    """Binds and loads when made, and serves in `run`. Call both from the main thread.

    `stop`, `reload` and `status` are safe from any other thread, and from signal handlers.
    """

    def __init__(self, settings: Settings, plan: Plan) -> None:
        self._settings, self._plan = settings, plan
        self._ray = import_ray(plan)
        self._models = self._load_models(0)
        self._members: list[Member] = []
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._loading = threading.Lock()
        self._is_ready = self._is_stopping = False
        with ExitStack() as stack:
            self._board = Switchboard(settings, plan.workers, stack)
            self._alarm, self._alarm_button = map(stack.enter_context, socket.socketpair())
            self._alarm_button.setblocking(False)
            self._resources = stack.pop_all()

    @property
    def status(self) -> Status:
        return self._board.status

    def run(self) -> None:
        with self._resources, joined(self._ray, self._plan, self._settings.insecure):
            try:
                self._start()
                while not self._is_stopping:
                    self._turn()
                self._finish()
            finally:
                for member in self._members:
                    member.leave()

    def stop(self) -> None:
        self._is_stopping = True
        self._wake()

    def reload(self) -> None:
        """Read the model files again, off the loop. If they are bad, the old models go on serving."""
        threading.Thread(target=self._reload, name="reload", daemon=True).start()

    def _start(self) -> None:
        board, slots = self._board, range(self._plan.workers)
        with self._loading:
            self._members = [
                Member(self._ray, slot, self._orders(slot), self._models, self._plan.cpus, self._report)
                for slot in slots
            ]
        began = reminded = monotonic()
        while absent := [slot for slot in slots if not board.is_attached(slot)]:
            if self._is_stopping:
                return
            if monotonic() > reminded + REMINDER_SECONDS:
                reminded, causes = monotonic(), self._causes(absent)
                if reminded > began + START_SECONDS:
                    raise TimeoutError(f"the workers were not ready after {START_SECONDS:g} s: {causes}")
                log.warning("waiting for workers", extra={"count": len(absent), "cause": causes})
            self._turn()
        self._is_ready = True
        board.open()
        log.info(
            "ready",
            extra={
                "frames": board.door.inlet.endpoint,
                "estimates": board.outlet.endpoint,
                "model": ",".join(f"{model.name}@{model.hash}" for model in self._models.loaded),
                "workers": len(slots),
            },
        )

    def _causes(self, absent: list[int]) -> str:
        if unreached := [feed.address.estimates for slot in absent if (feed := self._board.feeds[slot])]:
            return f"cannot reach {unreached[0]}"
        if self._ray.available_resources().get("CPU", 0) < self._plan.cpus:
            return f"they are compiling, or Ray has no node with {self._plan.cpus:g} CPU free (--worker-cpus)"
        return "they are starting or compiling"

    def _orders(self, slot: int) -> Orders:
        settings, plan = self._settings, self._plan
        trackers = tuple(dict.fromkeys(settings.connect))[slot :: plan.workers]
        # An ipc endpoint is guarded by its file's permissions, which a TCP port has not.
        has_ipc = any(str(each).startswith("ipc://") for each in (settings.frames, settings.estimates))
        is_encrypted = settings.keys or has_ipc or (plan.ray and not settings.insecure)
        keys = settings.keys if trackers else None
        return Orders(
            rate=settings.rate,
            silence=settings.silence,
            log_level=log.getEffectiveLevel(),
            front_key=self._board.public_key if is_encrypted else None,
            trackers=trackers,
            key=plan.key.absolute() if keys and plan.key else None,
            allowed=keys.allowed if keys else frozenset(),
        )

    def _turn(self, patience: float = float("inf")) -> None:
        if self._board.turn(self._alarm.fileno(), patience):
            self._alarm.recv(4096)
            while not self._events.empty():
                self._attend(self._events.get_nowait())

    def _attend(self, event: Event) -> None:
        slot = event.slot
        if isinstance(event, Failed):
            if not self._is_ready:
                raise InputError(f"worker {slot} cannot start: {event.cause}")
            log.error("a worker cannot start", extra={"worker": slot, "cause": event.cause})
        elif isinstance(event, Lost):
            closed = self._board.detach(slot)
            self._members[slot].carry_on(closed)
            log.error("lost a worker: its tracks are closed", extra={"worker": slot, "tracks": len(closed)})
        else:
            self._board.attach(slot, event.address)
            place = {"worker": slot, "node": event.address.node, "pid": event.address.pid}
            log.info("a worker started", extra=place)
            if event.address.node != self._ray.util.get_node_ip_address():
                for tracker in filter(is_local, self._orders(slot).trackers):
                    log.warning(
                        "--connect names this machine, but its worker is on another",
                        extra={**place, "peer": tracker},
                    )

    def _finish(self) -> None:
        board = self._board
        deadline = monotonic() + DRAIN_SECONDS
        while self._is_ready and monotonic() < deadline and not board.door.is_empty():
            self._turn(0.01)
        board.takes_frames = False
        for member in self._members:
            member.stop()
        deadline = monotonic() + FAREWELL_SECONDS
        while monotonic() < deadline and any(feed and not feed.has_finished for feed in board.feeds):
            self._turn(0.01)
        board.close()
        log.info("stopped", extra=msgspec.structs.asdict(self.status.frames))

    def _load_models(self, generation: int) -> Models:
        models = load_models(self._settings.models)
        shared_classes(models)  # refuses models that cannot serve together
        return Models(generation, models)

    def _reload(self) -> None:
        with self._loading:
            try:
                self._models = self._load_models(self._models.generation + 1)
            except InputError as error:
                log.error("reload failed: the old models are still serving", extra={"cause": str(error)})
                return
            for member in self._members:
                member.reload(self._models)

    def _report(self, event: Event) -> None:
        self._events.put(event)
        self._wake()

    def _wake(self) -> None:
        with suppress(OSError):  # already ringing, or already closed
            self._alarm_button.send(b"!")
