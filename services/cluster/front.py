"""`serve --workers`: a proxy at the service's endpoints, and the workers that Ray runs behind it."""

import logging
from copy import deepcopy
from functools import partial
from time import monotonic

from streamstyle.errors import InputError
from streamstyle.model.model import Model
from streamstyle.transport.endpoints import is_local

from ..classifier.settings import Settings
from .plan import Plan, WorkerSettings
from .proxy import Proxy
from .runtime import import_ray, joined
from .supervisor import Event, Supervisor

log = logging.getLogger(__name__)

START_SECONDS = 900.0  # for Ray to find room for every worker, and for them to compile
REMINDER_SECONDS = 15.0


class Front(Proxy):
    """Make it and run it in the main thread, where Ray sets its signal handlers."""

    def __init__(self, settings: Settings, plan: Plan) -> None:
        self._plan, self._ray = plan, import_ray(plan)
        self._supervisors: list[Supervisor] = []
        super().__init__(settings, plan.workers)

    def start(self) -> None:
        """Start the workers, and wait for all of them before letting trackers in."""
        plan, slots = self._plan, range(self._plan.workers)
        self.resources.enter_context(joined(self._ray, plan, self.settings.insecure))
        for slot in slots:
            report = partial(self.call_soon, self._handle, slot)
            supervisor = Supervisor(self._ray, slot, self._worker_settings(slot), self.models, report)
            self.resources.callback(supervisor.detach)
            self._supervisors.append(supervisor)
        began = reminded = monotonic()
        while absent := [slot for slot in slots if not self.is_attached(slot)]:
            if self.is_stopping:
                return
            if monotonic() > reminded + REMINDER_SECONDS:
                reminded, causes = monotonic(), self._causes(absent)
                if reminded > began + START_SECONDS:
                    raise TimeoutError(f"the workers were not ready after {START_SECONDS:g} s: {causes}")
                log.warning("waiting for workers", extra={"count": len(absent), "cause": causes})
            self.turn()
        super().start()

    def switch_to(self, loaded: list[Model]) -> None:
        super().switch_to(loaded)
        for supervisor in self._supervisors:
            supervisor.reload(self.models)

    def finish(self) -> None:
        for supervisor in self._supervisors:
            supervisor.stop()
        super().finish()

    def _causes(self, absent: list[int]) -> str:
        if unreached := [relay.address.estimates for slot in absent if (relay := self.relays[slot])]:
            return f"cannot reach {unreached[0]}"
        if self._ray.available_resources().get("CPU", 0) < self._plan.cpus:
            return f"they are compiling, or Ray has no node with {self._plan.cpus:g} CPU free (--worker-cpus)"
        return "they are starting or compiling"

    def _worker_settings(self, slot: int) -> WorkerSettings:
        settings, plan = self.settings, self._plan
        trackers = tuple(dict.fromkeys(settings.connect))[slot :: plan.workers]
        # An ipc endpoint is guarded by its file's permissions, which a TCP port has not.
        has_ipc = any(str(each).startswith("ipc://") for each in (settings.frames, settings.estimates))
        is_encrypted = settings.keys or has_ipc or (plan.ray and not settings.insecure)
        keys = settings.keys if trackers else None
        return WorkerSettings(
            cpus=plan.cpus,
            rate=settings.rate,
            silence=settings.silence,
            log_level=log.getEffectiveLevel(),
            front_key=self.public_key if is_encrypted else None,
            trackers=trackers,
            key=plan.key.absolute() if keys and plan.key else None,
            allowed=keys.allowed if keys else frozenset(),
        )

    def _handle(self, slot: int, event: Event) -> None:
        if isinstance(event, str):
            if not self.is_open:
                raise InputError(f"worker {slot} cannot start: {event}")
            log.error("a worker cannot start", extra={"worker": slot, "cause": event})
        elif event is None:
            closed = self.detach(slot)
            self._supervisors[slot].resume(deepcopy(self.used_names[slot]))
            log.error("lost a worker: its tracks are closed", extra={"worker": slot, "tracks": closed})
        else:
            self.attach(slot, event)
            place = {"worker": slot, "node": event.node, "pid": event.pid}
            log.info("a worker started", extra=place)
            if event.node != self._ray.util.get_node_ip_address():
                for tracker in filter(is_local, self._worker_settings(slot).trackers):
                    warning = "--connect names this machine, but its worker is on another"
                    log.warning(warning, extra={**place, "peer": tracker})
