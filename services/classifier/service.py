"""The service in one process: read a batch of frames, give it to the engine, publish what comes out."""

import logging
import math
from time import monotonic, sleep

import msgspec

from streamstyle.engine.engine import Engine
from streamstyle.messages import Estimate
from streamstyle.model.file import load_models
from streamstyle.transport.status import ModelInfo, Status

from .decoder import HOLD_SECONDS, Decoder
from .lifecycle import TICK_SECONDS, BaseService
from .receiver import BATCH_SECONDS, MAX_READ
from .shedding import LoadShedder
from .sources import SHED, THINNED, Sources

log = logging.getLogger(__name__)

LISTEN_SECONDS = 0.02  # how long a new subscriber waits while frames keep the service busy
GATHER_SECONDS = 0.002  # while shedding, tiny batches would fill all spare time and hide that there is room


class Service(BaseService[Engine]):
    def load(self) -> Engine:
        return Engine(load_models(self.settings.models), rate=self.settings.rate)

    def prepare(self, loaded: Engine) -> None:
        self._sources = Sources(self.receiver.closed_at)
        self._open = self._sources.by_key.values()
        self._decoder = Decoder(loaded, self.receiver.rejections, self._sources)
        self._shedder = LoadShedder(self.began)
        self._listened = self._drained_at = self.began
        self._longest_run = 0.0  # without emptying the socket, since the last tick
        self.receiver.open(self.settings.frames, self.settings.connect)
        self._choose_copies()

    def switch_to(self, loaded: Engine) -> None:
        """Evidence does not carry over between models, so tracks close, unless nothing has changed."""
        is_changed = loaded.model_id != self._decoder.engine.model_id
        if is_changed:
            self._decoder.end_tracks(self._open)
            self._publish()
            loaded.names, self._decoder.engine = self._decoder.engine.names, loaded
        log.info("reloaded", extra={"model": loaded.model_id, "changed": is_changed})
        self.send_status()

    def turn(self, timeout: float = math.inf) -> None:
        receiver, decoder, began = self.receiver, self._decoder, monotonic()
        count = 0
        for start in range(0, receiver.batch_size, MAX_READ):
            keys, bodies = receiver.read(receiver.batch_size - start)
            decoder.take(keys, bodies, began)
            count += len(bodies)
            if receiver.is_drained:
                break
        if decoder.held and receiver.is_drained:
            decoder.release_held(began)
            timeout = min(timeout, HOLD_SECONDS / 4)
        self._publish()
        now = monotonic()
        if not receiver.is_drained or now - began > BATCH_SECONDS:
            receiver.adapt(count, now - began)
            if shed := self._shedder.after_full_batch(self._open, now - began, now):
                decoder.end_tracks(shed)
                self._publish(is_shedding=True)
        if now >= self.ticked + TICK_SECONDS:
            self.tick(now)
        if receiver.is_drained:
            self._longest_run = max(self._longest_run, now - self._drained_at)
            if self._shedder.is_shedding:
                sleep(GATHER_SECONDS)
                self.idle += GATHER_SECONDS
            self._listen(min(timeout, self.sender.snapshots_due - now))
            self._drained_at = self._listened
        elif now > self._listened + LISTEN_SECONDS:
            self._listen(0.0)

    def tick(self, now: float) -> None:
        super().tick(now)
        self._shedder.tick(self._open, self.busy, self._longest_run, now)
        self._longest_run = 0.0
        self._decoder.close(self._sources.due_to_close(self.settings.silence, now))
        self._publish()
        self.sender.send_clocks(self._open)
        self.send_status()

    def finish(self) -> None:
        self._decoder.close(list(self._open))
        self._publish()

    def describe(self) -> Status:
        engine, counts = self._decoder.engine, self._decoder.counts
        modes = [source.mode for source in self._open]
        thinned, shed, now = modes.count(THINNED), modes.count(SHED), monotonic()
        problems = [*self.problems.values(), *self._sources.problems(now), *engine.problems]
        if thinned or shed:
            problems.append(
                f"overloaded: {shed:,} sources are shed and get no estimates, and {thinned:,} are thinned"
            )
        return Status(
            v=1,
            models=tuple(
                ModelInfo(
                    m.name,
                    m.hash,
                    m.action,
                    m.measure,
                    m.classes,
                    m.classifier.decide_at if m.classifier else None,
                )
                for m in engine.models
            ),
            sources=len(modes),
            tracks=engine.track_count,
            lag=round(self._shedder.lag, 6),
            frames=msgspec.structs.replace(counts, rejected=dict(counts.rejected)),
            instance=self.instance,
            uptime=round(now - self.began, 3),
            busy=round(self.busy, 3),
            estimates=self.sender.sent,
            thinned=thinned,
            set_aside=shed,
            refused_people=engine.refused_people,
            problems=tuple(problems),
            rejections=self.receiver.rejections.recent,
        )

    def answer_subscriptions(self) -> bool:
        """Act on new subscriptions, and return whether one of them was to the status."""
        wants_status = self.sender.read_subscriptions()
        self._choose_copies()
        if wants_status:
            self.send_status()
        return wants_status

    def _listen(self, seconds: float) -> None:
        """Wait for frames, and meanwhile serve new subscribers."""
        sender = self.sender
        if sender.socket in self.wait((self.receiver.socket, sender.socket), seconds):
            self.answer_subscriptions()
        sender.send_snapshots(self._decoder.engine.current)
        self._listened = monotonic()

    def _publish(self, is_shedding: bool = False) -> None:
        """Record and repeat the frames taken since the last call, and then publish their estimates."""
        engine, sender = self._decoder.engine, self.sender
        if copies := self._decoder.copies:
            self.record(copies)
            sender.send_frames(copies)
            copies.clear()
        if estimates := engine.flush():
            sender.send_estimates(list(map(_as_shed, estimates)) if is_shedding else estimates)
            sender.send_details(estimates, engine.detail)

    def _choose_copies(self) -> None:
        self._decoder.copies = [] if self.recording or self.sender.watched_frames.all else None


def _as_shed(estimate: Estimate) -> Estimate:
    """Make a track's last estimate say that overload closed it. One that is decided has no reason to give."""
    if not estimate.final:
        return estimate
    return msgspec.structs.replace(estimate, shed=True, reason=estimate.reason and "overloaded")
