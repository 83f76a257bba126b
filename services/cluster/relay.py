"""Passes on what one worker publishes, and keeps enough of it to close the worker's tracks if it dies."""

from time import monotonic

import msgspec
import zmq

from streamstyle.engine.naming import TrackNames
from streamstyle.messages import END, Estimate
from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.sockets import Context, connect, open_socket, read_parts
from streamstyle.transport.status import Status
from streamstyle.transport.topics import ESTIMATE, FRAME, STATUS

from ..classifier.sender import QUEUE, Sender
from .plan import STOPPED, Address

BATCH = 1024  # messages
SILENT_SECONDS = 3.0  # a worker sends its status every second

Copies = list[tuple[str, msgspec.Raw]]


class _Ending(msgspec.Struct, gc=False):
    """The keys that say that an estimate is its track's last, or a frame its source's."""

    final: bool = False
    end: bool | None = None


_decode_ending = msgspec.msgpack.Decoder(_Ending).decode
_decode_status = msgspec.msgpack.Decoder(Status).decode
_decode_estimate = msgspec.msgpack.Decoder(Estimate).decode


class Relay:
    """The names of closed tracks go to `names`. With `copies`, every frame that the worker takes goes there."""

    def __init__(
        self,
        context: Context,
        address: Address,
        keys: ClientKeys | None,
        sender: Sender,
        copies: Copies | None,
        names: TrackNames,
    ) -> None:
        self.address = address
        self.status: Status | None = None
        self.heard = monotonic()
        self.owes_status = False
        self.is_drained = True
        self.missed_frames = False
        self._sender, self._copies, self._names = sender, copies, names
        self._estimates = self._frames = 0
        self._newest: dict[bytes, bytes] = {}  # the last estimate of each open track
        self._sources: set[str] = set()  # that are open in the recording
        self._watched: set[bytes] = set()
        self.socket = open_socket(context, zmq.SUB, keys)
        self.socket.rcvhwm = QUEUE
        for prefix in (ESTIMATE, STATUS) if copies is None else (ESTIMATE, FRAME, STATUS):
            self.socket.subscribe(prefix)
        self.copy_subscriptions()
        connect(self.socket, address.estimates)

    @property
    def has_finished(self) -> bool:
        return self.status is not None and self.status.instance == STOPPED

    def is_answering(self, now: float) -> bool:
        return self.status is not None and now - self.heard < SILENT_SECONDS

    def copy_subscriptions(self) -> None:
        """Turn the worker's frames, details and clocks on and off, as consumers have."""
        wanted = {prefix for watched in self._sender.watched.values() for prefix in watched.all}
        for prefix in wanted - self._watched:
            self.socket.subscribe(prefix)
        for prefix in self._watched - wanted:
            self.socket.unsubscribe(prefix)
        self._watched = wanted

    def ask_for_status(self, now: float) -> bool:
        """Subscribe again, which a worker answers with its status. Returns whether an answer is expected."""
        self.owes_status = self.is_answering(now)
        if self.owes_status:
            self.socket.subscribe(STATUS)
            self.socket.unsubscribe(STATUS)
        return self.owes_status

    def current(self) -> list[Estimate]:
        """The newest estimate of each open track."""
        return [_decode_estimate(body) for body in self._newest.values()]

    def pass_on(self) -> None:
        """Pass on one batch. Each line of the loop is paid for every estimate."""
        parts = read_parts(self.socket, 2 * BATCH)
        self.is_drained = len(parts) < 2 * BATCH
        send, newest, passed = self._sender.send, self._newest, 0
        for topic, body in zip(parts[::2], parts[1::2], strict=True):
            if topic.startswith(ESTIMATE):
                send(topic, body)
                passed += 1
                if _decode_ending(body).final:
                    newest.pop(topic, None)
                    self._names.retire(*topic.decode().split("/")[1:3])
                else:
                    newest[topic] = body
            elif topic == STATUS:
                self._note_status(_decode_status(body), self._estimates + passed)
            else:
                self._pass_on_watched(topic, body)
        self._estimates += passed
        self._sender.sent += passed

    def close(self) -> int:
        """End the tracks that the worker left open, with their last estimates, and return how many."""
        self.pass_on()
        while not self.is_drained:
            self.pass_on()
        self.socket.close()
        last = self.current()
        self._sender.send_estimates(
            [msgspec.structs.replace(each, seq=each.seq + 1, final=True) for each in last]
        )
        if self._copies is not None:
            end = msgspec.Raw(msgspec.msgpack.encode(END))
            self._copies += [(source, end) for source in self._sources]
        for each in last:
            self._names.retire(each.source, each.track)
        return len(last)

    def _pass_on_watched(self, topic: bytes, body: bytes) -> None:
        if self._copies is not None and topic.startswith(FRAME):
            source = topic[len(FRAME) : -1].decode()
            self._copies.append((source, msgspec.Raw(body)))
            self._frames += 1
            if _decode_ending(body).end:
                self._sources.discard(source)
            else:
                self._sources.add(source)
            if not self._sender.watched_frames.matches(topic):
                return
        self._sender.send(topic, body)

    def _note_status(self, status: Status, received: int) -> None:
        self.status, self.heard, self.owes_status = status, monotonic(), False
        # Estimates lost on this hop count as sent, so that consumers can tell that they missed them.
        missed = status.estimates - received
        self._estimates += missed
        self._sender.sent += missed
        self.missed_frames |= self._copies is not None and self._frames < status.frames.taken
