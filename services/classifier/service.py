"""The service's loop: read a batch, give it to the engine, publish what comes out."""

import logging
import math
import secrets
import socket
import threading
from contextlib import ExitStack, closing, suppress
from time import monotonic, sleep
from typing import Any

import msgspec
import zmq

from streamstyle.engine.engine import Engine
from streamstyle.errors import InputError
from streamstyle.formats.recording import RecordingWriter
from streamstyle.messages import Frame
from streamstyle.model.file import load_models
from streamstyle.transport.sockets import READABLE, Context
from streamstyle.transport.status import ModelInfo, Status

from .extras import Extras
from .inlet import BATCH_SECONDS, Inlet
from .outlet import Outlet
from .overload import Governor
from .reception import Reception
from .settings import Settings
from .source import SET_ASIDE, THINNED

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
LISTEN_SECONDS = 0.02  # how long a new subscriber waits while frames keep the service busy
GATHER_SECONDS = 0.002  # tiny batches would fill all spare time, and hide that there is room again
DRAIN_SECONDS = 0.25  # on the way out: for frames already queued,
LINGER_SECONDS = 0.6  # and for the final estimates to leave


class Service:
    """Binds and loads when made, and serves in `run`. Call both from one thread, or hand it over between.

    `stop`, `reload` and `status` are safe from any other thread, and from signal handlers.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._is_stopping = False
        self._loaded: list[Engine] = []
        self._loading = threading.Lock()
        self._problems: dict[str, str] = {}
        self._instance = secrets.token_hex(8)
        self._recording: RecordingWriter | None = None
        with ExitStack() as stack:
            self._open(stack)
            self._resources = stack.pop_all()
        self._began = self._ticked = monotonic()
        self._governor = Governor(self._began)
        self._idle = self._longest_run = self._busy = 0.0
        self.status = self._describe()

    def _open(self, stack: ExitStack) -> None:
        """Consumers can join while the kernels load. Trackers cannot, so their frames stay safe with them."""
        settings = self.settings
        context: Context = zmq.Context()
        stack.callback(context.destroy)
        if settings.keys:
            from streamstyle.transport.gate import Gate

            stack.enter_context(closing(Gate(context, settings.keys.allowed)))
        self._outlet = Outlet(context, settings.estimates, settings.keys)
        stack.callback(self._outlet.socket.close, round(LINGER_SECONDS * 1000))
        self._alarm, self._alarm_button = map(stack.enter_context, socket.socketpair())
        self._alarm_button.setblocking(False)
        self._extras = Extras(self._outlet)
        self._reception = Reception(self._load_engine())
        if settings.record:
            self._recording = stack.enter_context(closing(RecordingWriter(settings.record)))
        self._inlet = stack.enter_context(
            closing(Inlet(context, settings.frames, settings.connect, settings.keys))
        )
        self.frames_endpoint, self.estimates_endpoint = self._inlet.endpoint, self._outlet.endpoint
        self._inlet.open()
        self._choose_copies()

    def run(self) -> None:
        """Serve until `stop`; then close every track, publish the final estimates and release everything."""
        with self._resources:
            log.info(
                "ready",
                extra={
                    "frames": self.frames_endpoint,
                    "estimates": self.estimates_endpoint,
                    "model": self._reception.engine.model_id,
                },
            )
            self._serve()
            deadline = monotonic() + DRAIN_SECONDS
            while self._step() < deadline and (not self._inlet.is_drained or self._inlet.socket.poll(10)):
                pass
            self._close_tracks()
            self._reception.sources.clear()
            self._send_status()
            log.info("stopped", extra=msgspec.structs.asdict(self.status.frames))

    def stop(self) -> None:
        self._is_stopping = True
        self._wake()

    def reload(self) -> None:
        """Read the model files again, off the loop. If they are bad, the old models go on serving."""
        threading.Thread(target=self._reload, name="reload", daemon=True).start()

    def _serve(self) -> None:
        inlet, outlet_socket, alarm = self._inlet, self._outlet.socket, self._alarm.fileno()
        watched: list[tuple[Any, int]] = [
            (inlet.socket, READABLE),
            (outlet_socket, READABLE),
            (alarm, READABLE),
        ]
        began = listened = run_began = monotonic()
        while not self._is_stopping:
            now = self._step()
            if not inlet.is_drained or now - began > BATCH_SECONDS:
                inlet.adapt(now - began)
                sources = self._reception.sources.values()
                if aside := self._governor.after_full_batch(sources, now - began, now):
                    self._reception.end_tracks(aside)
            if now >= self._ticked + TICK_SECONDS:
                self._tick(now)
            if inlet.is_drained or now > listened + LISTEN_SECONDS:
                due = min(self._ticked + TICK_SECONDS, self._extras.due) if inlet.is_drained else now
                if inlet.is_drained and self._governor.is_restraining:
                    sleep(GATHER_SECONDS)
                ready = zmq.zmq_poll(watched, math.ceil(max(due - now, 0) * 1000))
                listened = monotonic()
                if inlet.is_drained:
                    self._idle += listened - now
                    self._longest_run, run_began = max(self._longest_run, now - run_began), listened
                if len(ready) != 1 or ready[0][0] is not inlet.socket or self._extras.due < listened:
                    self._attend({item for item, _ in ready})
            began = monotonic()

    def _step(self) -> float:
        """One batch. Returns the time at its end."""
        reception = self._reception
        topics, bodies = self._inlet.read(reception.rejections.add)
        reception.take(topics, bodies, monotonic())
        self._publish()
        return monotonic()

    def _publish(self) -> None:
        reception, outlet = self._reception, self._outlet
        if copies := reception.copies:
            self._record(copies)
            if outlet.frame_prefixes:
                outlet.send_frames(copies)
            copies.clear()
        if estimates := reception.engine.flush():
            outlet.send_estimates(estimates)
            if outlet.detail_prefixes:
                self._extras.send_details(reception.engine, estimates)

    def _attend(self, ready: set[object]) -> None:
        """Everything that is not frames: subscribers, and word from other threads."""
        self._publish()
        if self._alarm.fileno() in ready:
            self._alarm.recv(4096)
            while self._loaded:
                self._swap(self._loaded.pop(0))
        joiners = self._outlet.read_subscriptions()
        self._choose_copies()
        self._extras.note(joiners)
        if joiners.status:
            self._send_status()
        self._extras.send_current(self._reception.engine)

    def _tick(self, now: float) -> None:
        self._busy = max(0.0, 1 - self._idle / (now - self._ticked))
        self._governor.tick(self._reception.sources.values(), self._busy, self._longest_run, now)
        self._ticked, self._idle, self._longest_run = now, 0.0, 0.0
        self._reception.close_silent(self.settings.silence)
        self._reception.rejections.tick(now)
        self._inlet.redial()
        self._publish()
        self._send_status()

    def _choose_copies(self) -> None:
        self._reception.copies = [] if self._recording or self._outlet.frame_prefixes else None

    def _record(self, copies: list[tuple[str, Frame]]) -> None:
        if self._recording:
            try:
                self._recording.write(copies)
            except OSError as error:
                self._problems["recording"] = f"recording has stopped: {error.strerror}"
                log.error(
                    "recording has stopped", extra={"file": self._recording.path, "cause": error.strerror}
                )
                self._recording = None

    def _close_tracks(self) -> None:
        self._reception.end_tracks(self._reception.sources.values())
        self._publish()

    def _load_engine(self) -> Engine:
        return Engine(load_models(self.settings.models), rate=self.settings.rate)

    def _reload(self) -> None:
        with self._loading:
            try:
                self._loaded.append(self._load_engine())
            except InputError as error:
                log.error("reload failed: the old models are still serving", extra={"cause": str(error)})
            self._wake()

    def _swap(self, engine: Engine) -> None:
        """Evidence does not carry over between models, so tracks close, unless nothing has changed."""
        is_changed = engine.model_id != self._reception.engine.model_id
        if is_changed:
            self._close_tracks()
            self._reception.engine = engine
        log.info("reloaded", extra={"model": engine.model_id, "changed": is_changed})
        self._send_status()

    def _wake(self) -> None:
        with suppress(OSError):  # already ringing, or already closed
            self._alarm_button.send(b"!")

    def _send_status(self) -> None:
        self.status = self._describe()
        self._outlet.send_status(self.status)

    def _describe(self) -> Status:
        engine, counts = self._reception.engine, self._reception.counts
        restraints = [source.restraint for source in self._reception.sources.values()]
        return Status(
            v=1,
            models=tuple(
                ModelInfo(m.name, m.hash, m.action, m.measure, tuple(m.classes)) for m in engine.models
            ),
            sources=len(restraints),
            tracks=engine.track_count,
            lag=round(self._governor.lag, 6),
            frames=msgspec.structs.replace(counts, rejected=dict(counts.rejected)),
            instance=self._instance,
            uptime=round(monotonic() - self._began, 3),
            busy=round(self._busy, 3),
            estimates=self._outlet.sent,
            thinned=restraints.count(THINNED),
            set_aside=restraints.count(SET_ASIDE),
            refused_people=engine.refused_people,
            problems=tuple(self._problems.values()),
        )
