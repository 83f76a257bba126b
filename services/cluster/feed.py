"""What one worker publishes, passed on to the consumers unread."""

from itertools import repeat
from time import monotonic

import msgspec
import zmq

from streamstyle.messages import END, Estimate
from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.sockets import MORE, NO_WAIT, Context, connect, fast_send, open_socket
from streamstyle.transport.status import Status
from streamstyle.transport.topics import ESTIMATE, FRAME, STATUS

from ..classifier.outlet import QUEUE, Outlet
from .plan import GOODBYE, Address

BATCH = 1024  # messages
SILENT_SECONDS = 3.0  # a worker sends its status every second
# Each is the last field of its message, so that it can be seen without decoding.
FINAL, ENDED = b"\xa5final\xc3", b"\xa3end\xc3"

Copies = list[tuple[str, msgspec.Raw]]

_decode_status = msgspec.msgpack.Decoder(Status).decode
_decode_estimate = msgspec.msgpack.Decoder(Estimate).decode


class Feed:
    """With `copies`, every frame that the worker takes is added to that list."""

    def __init__(
        self,
        context: Context,
        address: Address,
        keys: ClientKeys | None,
        outlet: Outlet,
        copies: Copies | None,
    ) -> None:
        self.address = address
        self.status: Status | None = None
        self.heard = monotonic()
        self.owes_status = False
        self.is_drained = True
        self.missed_frames = False
        self._outlet, self._copies = outlet, copies
        self._send = fast_send(outlet.socket)
        self._estimates = self._frames = 0
        self._newest: dict[bytes, bytes] = {}  # the last estimate of each open track
        self._sources: set[str] = set()  # that are open in the recording
        self._watched: set[bytes] = set()
        self.socket = open_socket(context, zmq.SUB, keys)
        self.socket.rcvhwm = QUEUE
        for prefix in (ESTIMATE, STATUS) if copies is None else (ESTIMATE, FRAME, STATUS):
            self.socket.subscribe(prefix)
        self.follow_outlet()
        connect(self.socket, address.estimates)

    @property
    def has_finished(self) -> bool:
        return self.status is not None and self.status.instance == GOODBYE

    def is_answering(self, now: float) -> bool:
        return self.status is not None and now - self.heard < SILENT_SECONDS

    def follow_outlet(self) -> None:
        """Turn the worker's frames and details on and off, as consumers have."""
        wanted = {*self._outlet.frame_prefixes, *self._outlet.detail_prefixes}
        for prefix in wanted - self._watched:
            self.socket.subscribe(prefix)
        for prefix in self._watched - wanted:
            self.socket.unsubscribe(prefix)
        self._watched = wanted

    def ask_for_status(self) -> None:
        """A worker welcomes each subscription with it."""
        self.socket.subscribe(STATUS)
        self.socket.unsubscribe(STATUS)

    def repeat(self, prefixes: tuple[bytes, ...]) -> None:
        """The newest estimates of open tracks, for a late consumer."""
        for topic, body in self._newest.items():
            if topic.startswith(prefixes):
                self._send(topic, MORE)
                self._send(body)
                self._outlet.sent += 1

    def pass_on(self) -> None:
        """One batch. Each line of the loop is paid for every estimate."""
        parts: list[bytes] = []
        try:
            parts.extend(map(self.socket.recv, repeat(NO_WAIT, 2 * BATCH)))
        except zmq.Again:
            self.is_drained = True
        else:
            self.is_drained = False
        send, newest, passed = self._send, self._newest, 0
        for topic, body in zip(parts[::2], parts[1::2], strict=True):
            if topic.startswith(ESTIMATE):
                send(topic, MORE)
                send(body)
                passed += 1
                if body.endswith(FINAL):
                    newest.pop(topic, None)
                else:
                    newest[topic] = body
            elif topic == STATUS:
                self._note_status(_decode_status(body), self._estimates + passed)
            else:
                self._pass_on_extra(topic, body)
        self._estimates += passed
        self._outlet.sent += passed

    def close(self) -> list[tuple[str, str]]:
        """End the tracks that the worker left open, with their last estimates, and return their names."""
        self.pass_on()
        while not self.is_drained:
            self.pass_on()
        self.socket.close()
        last = [_decode_estimate(body) for body in self._newest.values()]
        self._outlet.send_estimates(
            [msgspec.structs.replace(each, seq=each.seq + 1, final=True) for each in last]
        )
        if self._copies is not None:
            end = msgspec.Raw(msgspec.msgpack.encode(END))
            self._copies += [(source, end) for source in self._sources]
        return [(each.source, each.track) for each in last]

    def _pass_on_extra(self, topic: bytes, body: bytes) -> None:
        if self._copies is not None and topic.startswith(FRAME):
            source = topic[len(FRAME) : -1].decode()
            self._copies.append((source, msgspec.Raw(body)))
            self._frames += 1
            self._sources.discard(source) if body.endswith(ENDED) else self._sources.add(source)
            if not topic.startswith(self._outlet.frame_prefixes):
                return
        self._send(topic, MORE)
        self._send(body)

    def _note_status(self, status: Status, received: int) -> None:
        self.status, self.heard, self.owes_status = status, monotonic(), False
        # Estimates lost on this hop count as sent, so that consumers can tell that they missed them.
        missed = status.estimates - received
        self._estimates += missed
        self._outlet.sent += missed
        self.missed_frames |= self._copies is not None and self._frames < status.frames.taken
