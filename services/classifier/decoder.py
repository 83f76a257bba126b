"""Decodes messages for the engine. Every message is taken, rejected or skipped, and counted."""

import math
from collections.abc import Iterable
from typing import Literal

import msgspec

from streamstyle.engine.engine import Engine
from streamstyle.errors import InputError
from streamstyle.limits import MAX_MESSAGE_BYTES, MAX_SOURCES
from streamstyle.messages import END, Frame
from streamstyle.transport.status import FrameCounts
from streamstyle.transport.topics import POSE, topic_source

from .receiver import Rejections
from .shedding import FULL, SHED, Source

THINNED_FPS = 12.0  # a margin above the 10 at which accuracy is measured
MESSAGE_LOAD = 256  # a message costs about as much as this many more bytes of joints
HEAVY_BYTES = 1 << 14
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


class Decoder:
    def __init__(self, engine: Engine, rejections: Rejections) -> None:
        self.engine = engine
        self.sources: dict[bytes, Source] = {}  # by topic
        self.counts = FrameCounts(rejected=rejections.counts)
        self.rejections = rejections
        # All that the engine is given goes here too, while it is a list: for recordings and monitors.
        self.copies: list[tuple[str, Frame]] | None = None

    def take(self, topics: list[bytes], bodies: list[bytes], now: float) -> None:
        """Queue a batch in the engine. Each line of this loop is paid for every message."""
        find, push, decode, copies = self.sources.get, self.engine.push, _decode_frame, self.copies
        counts = self.counts
        untaken = 0
        for topic, body in zip(topics, bodies, strict=True):
            try:
                source = find(topic)
                if source is None:
                    source = self._admit(topic, now)
                size = len(body)
                source.load += size + MESSAGE_LOAD
                source.heard = now
                if size > MAX_MESSAGE_BYTES:
                    raise InputError(f"{size} bytes is over the limit of {MAX_MESSAGE_BYTES}", "too_large")
                if source.mode and self._skips(source, body):
                    untaken += 1
                    continue
                frame = decode(body)
                push(source.name, frame)
            except Exception as error:  # even a bug of ours must not let one message stop the service
                untaken += 1
                self._reject(topic, error)
                continue
            source.t = frame.t
            source.recorded = frame.recorded
            seq = frame.seq
            if seq is not None:
                if seq != source.next_seq:
                    counts.lost += source.count_gap(seq)
                source.next_seq = seq + 1
            if copies is not None:
                copies.append((source.name, frame))
            if frame.end:
                del self.sources[topic]
                if frame.joints is None:
                    untaken += 1
                    counts.ends += 1
        counts.taken += len(bodies) - untaken

    def end_tracks(self, sources: Iterable[Source]) -> None:
        for source in sources:
            if source.t is not None:
                self.engine.push(source.name, END)
                if self.copies is not None:
                    self.copies.append((source.name, END))

    def close_silent(self, limit: float) -> None:
        silent = [topic for topic, source in self.sources.items() if source.quiet >= limit]
        self.end_tracks([self.sources.pop(topic) for topic in silent])

    def _admit(self, topic: bytes, now: float) -> Source:
        name = topic_source(POSE, topic)
        if len(self.sources) >= MAX_SOURCES:
            raise InputError(f"the service already has {MAX_SOURCES} sources", "too_many_sources")
        source = self.sources[topic] = Source(name, now)
        return source

    def _skips(self, source: Source, body: bytes) -> bool:
        """Whether to leave out this message of a thinned or shed source."""
        envelope = _decode_envelope(body)
        t = envelope.t
        if envelope.recorded:
            source.mode = FULL
            return False
        if envelope.end:
            return False
        if source.mode != SHED:
            slot = math.nan if t is None else t * THINNED_FPS // 1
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

    def _reject(self, topic: bytes, error: Exception) -> None:
        if isinstance(error, UNREADABLE):
            is_msgpack = isinstance(error, msgspec.ValidationError)
            error = InputError(str(error), "fields" if is_msgpack else "msgpack")
        self.rejections.add(topic, error)
        if source := self.sources.get(topic):
            source.note_rejection()
            # Names that only ever sent rubbish must not use up the table, unless they need watching.
            if source.t is None and source.load < HEAVY_BYTES:
                del self.sources[topic]
