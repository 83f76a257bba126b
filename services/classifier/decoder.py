"""Decodes messages for the engine. Every message is taken, rejected or skipped, and counted."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from streamstyle.engine.engine import Engine
from streamstyle.errors import InputError
from streamstyle.frames import MAX_TIME
from streamstyle.limits import MAX_MESSAGE_BYTES
from streamstyle.messages import END, Frame
from streamstyle.transport.status import FrameCounts

from .clocks import MAX_STEP, is_stray, unit_fault
from .receiver import Rejections
from .sources import FULL, SHED, Source, Sources

THINNED_FPS = 12.0  # a margin above the 10 at which accuracy is measured
MESSAGE_LOAD = 256  # a message costs about as much as this many more bytes of joints
HEAVY_BYTES = 1 << 14
HOLD_SECONDS = 0.3  # the longest that a frame whose clock jumped waits for the next
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Envelope(msgspec.Struct, gc=False):
    """Enough of a frame to skip it, without the cost of its joints."""

    v: Literal[1]
    t: float | None = None
    seq: int | None = None
    recorded: bool | None = None
    end: bool | None = None


_decode_frame = msgspec.msgpack.Decoder(Frame).decode
_decode_envelope = msgspec.msgpack.Decoder(Envelope).decode


def envelope_of(body: bytes) -> Envelope:
    """A message's envelope, or an empty one if it is unreadable."""
    try:
        return _decode_envelope(body)
    except UNREADABLE:
        return Envelope(1)


class Held(NamedTuple):
    """A frame whose clock jumped, until the next one shows whether its stamp is stray."""

    body: bytes
    t: float
    since: float


class Decoder:
    def __init__(self, engine: Engine, rejections: Rejections, sources: Sources) -> None:
        self.engine, self.rejections, self.sources = engine, rejections, sources
        self.counts = FrameCounts(rejected=rejections.counts)
        self.held: dict[Source, Held] = {}
        # All that the engine is given goes here too, while it is a list: for recordings and monitors.
        self.copies: list[tuple[str, Frame]] | None = None

    def take(self, keys: list[bytes], bodies: list[bytes], now: float) -> None:
        """Queue a batch in the engine. Each line of this loop is paid for every message."""
        find, push, decode, copies = self.sources.by_key.get, self.engine.push, _decode_frame, self.copies
        counts, held = self.counts, self.held
        untaken = 0
        for key, body in zip(keys, bodies, strict=True):
            try:
                source = find(key)
                if source is None:
                    source = self.sources.admit(key, now)
                size = len(body)
                source.load += size + MESSAGE_LOAD
                source.heard = now
                if size > MAX_MESSAGE_BYTES:
                    raise InputError(f"{size} bytes is over the limit of {MAX_MESSAGE_BYTES}", "too_large")
                if source.mode and source not in held and self._skips(source, body):
                    untaken += 1
                    continue
                frame = decode(body)
                t, last = frame.t, source.t
                is_odd = t is None or last is None or not 0.0 < t - last <= MAX_STEP
                if (is_odd or (held and source in held)) and self._holds(source, frame, body, now):
                    untaken += 1
                    continue
                push(source.name, frame)
            except Exception as error:  # even a bug of ours must not let one message stop the service
                untaken += 1
                self._reject(key, error, now)
                continue
            source.t = t
            source.recorded = frame.recorded
            seq = frame.seq
            if seq is not None:
                if seq != source.next_seq:
                    counts.lost += source.count_gap(seq)
                source.next_seq = seq + 1
            if frame.missed:  # not the source's `lost`, which is a sign that the service is overloaded
                counts.lost += frame.missed
            if copies is not None:
                copies.append((source.name, frame))
            if frame.end:
                self.sources.remove(source)
                if frame.joints is None:
                    untaken += 1
                    counts.ends += 1
        counts.taken += len(bodies) - untaken

    def release_held(self, now: float) -> None:
        """Take the held frames that no other has followed."""
        for source in [source for source, held in self.held.items() if now > held.since + HOLD_SECONDS]:
            self._release(source)

    def end_tracks(self, sources: Iterable[Source]) -> None:
        for source in list(sources):
            if source in self.held:
                self._release(source)
            if source.t is not None:
                self.engine.push(source.name, END)
                if self.copies is not None:
                    self.copies.append((source.name, END))

    def close(self, sources: list[Source]) -> None:
        self.end_tracks(sources)
        for source in sources:
            self.sources.remove(source)

    def _holds(self, source: Source, frame: Frame, body: bytes, now: float) -> bool:
        """Check the clock at a frame that is no small step after the last, and say whether to hold it."""
        t = frame.t
        if t is None or not abs(t) < MAX_TIME:
            if t and (cause := unit_fault(t)):
                self.sources.note_fault(source.name, "clock", cause, now)
            if frame.end and source in self.held:
                self._release(source)
            return False
        if source.t is None:
            self.sources.note_rival(source, now)
            return False
        if held := self.held.get(source):
            if is_stray(source.t, held.t, t):
                del self.held[source]
                cause = f"a stray t, {held.t - source.t:+.3g} s from its neighbours, was dropped"
                self._reject(source.key, InputError(cause, "time"), now)
                self.sources.note_fault(source.name, "stray", cause, now)
            else:
                self._release(source)
        step = t - source.t
        if 0 < step <= MAX_STEP:
            return False
        if cause := source.clock.count(source.t, t, frame):
            self.sources.note_fault(source.name, "clock", cause, now)
        if abs(step) <= MAX_STEP or source.clock.run > 1 or frame.end:
            return False
        self.held[source] = Held(body, t, now)
        return True

    def _release(self, source: Source) -> None:
        """Take a source's held frame, as the first of a new stretch of its clock."""
        body, last, mode = self.held.pop(source).body, source.t, source.mode
        source.t, source.mode = None, FULL
        self.take([source.key], [body], source.heard)
        source.t, source.mode = last if source.t is None else source.t, mode

    def _skips(self, source: Source, body: bytes) -> bool:
        """Whether to leave out this message of a thinned or shed source."""
        if source.mode == SHED and len(body) == source.size:  # as long as the last, so it is not an `end`
            if source.next_seq is not None:
                source.next_seq += 1
            self.counts.skipped += 1
            return True
        envelope = _decode_envelope(body)
        t = envelope.t
        if envelope.recorded:
            source.mode = FULL
            return False
        if envelope.end:
            return False
        if source.mode == SHED:
            source.size = len(body)
        else:
            # Sources with one clock must not all have their turn together, or the work would come in bursts.
            slot = math.nan if t is None else (t * THINNED_FPS + source.stagger) // 1
            if slot != source.slot:
                source.slot = slot
                return False
            source.t = t  # or thinning would look like lag
        seq = envelope.seq
        if seq is not None:
            if seq != source.next_seq:
                self.counts.lost += source.count_gap(seq)
            source.next_seq = seq + 1
        self.counts.skipped += 1
        return True

    def _reject(self, key: bytes, error: Exception, now: float) -> None:
        if isinstance(error, UNREADABLE):
            is_msgpack = isinstance(error, msgspec.ValidationError)
            error = InputError(str(error), "fields" if is_msgpack else "msgpack")
        self.rejections.add(key, error)
        if source := self.sources.by_key.get(key):
            source.note_rejection()
            if isinstance(error, InputError) and error.reason == "float64":
                self.sources.note_fault(source.name, "joints", str(error), now)
            # Names that only ever sent rubbish must not use up the table, unless they need watching.
            if source.t is None and source.load < HEAVY_BYTES and not source.clock.run:
                self.sources.remove(source)
