"""A client's connection to the service, and the reason when there is none."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from time import monotonic, sleep

import zmq

from streamstyle.errors import InputError
from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.sockets import Context, Events, open_socket

log = logging.getLogger(__name__)

# After these ZeroMQ never tries again, so the user has to hear of it.
REFUSALS = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
HANG_UP = zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
SUSPICIOUS_HANG_UPS = 3  # one can be a service that was stopping


class Connection:
    """A socket with a context of its own, so that closing it waits for its own messages only."""

    def __init__(self, kind: int, endpoint: str, keys: ClientKeys | None) -> None:
        self.endpoint = endpoint
        self.breaks = 0  # working connections that ended
        self.is_up = False
        self._context: Context = zmq.Context()
        self.socket = open_socket(self._context, kind, keys)
        changes = zmq.EVENT_CONNECTED | zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        self._events = Events(self.socket, REFUSALS | HANG_UP | changes)
        self._ipc_descriptor: int | None = None
        self._hang_ups = 0
        self._refusal = ""
        self._advice = (
            "check --server-key, and that the service runs with keys"
            if keys
            else "check the port, or pass --key and --server-key if the service uses keys"
        )

    def check(self) -> None:
        """Catch up with the connection's state. Raises InputError if the service has refused us."""
        for event, value, endpoint in self._events:
            if event == zmq.EVENT_CONNECTED:
                self._ipc_descriptor = value if endpoint.startswith("ipc://") else None
            elif event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self.is_up, self._hang_ups = True, 0
            elif event == zmq.EVENT_DISCONNECTED:
                self.breaks += self.is_up
                self.is_up, self._ipc_descriptor = False, None
            elif event == HANG_UP:
                self._hang_ups += 1
                if self._hang_ups == SUSPICIOUS_HANG_UPS:
                    log.warning("%s", self.silence())
            elif event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
                self._refusal = "this client's key is not on its --allow list"
            else:
                self._refusal = self._advice
        if self._refusal:
            raise InputError(f"the service at {self.endpoint} refused the connection: {self._refusal}")

    def silence(self) -> str:
        """Why nothing is getting through, as far as can be told."""
        if self._hang_ups >= SUSPICIOUS_HANG_UPS:
            return f"{self.endpoint} hangs up during the handshake: {self._advice}"
        if self.is_up:
            return f"the service at {self.endpoint} is not answering: it is starting, or stalled"
        return f"no service at {self.endpoint}: start one with `streamstyle serve`"

    def close(self, linger: float = 0.0) -> None:
        if not self.socket.closed:
            self._events.close()
            descriptor = self._ipc_descriptor
            with _held_until_read(descriptor, linger) if linger and descriptor else nullcontext():
                self.socket.close(round(linger * 1000))
                self._context.term()


@contextmanager
def _held_until_read(descriptor: int, timeout: float) -> Iterator[None]:
    """Keep an ipc connection open until its peer has read it: a busy one discards the rest when we hang up."""
    from fcntl import ioctl
    from termios import TIOCOUTQ

    deadline = monotonic() + timeout
    held = os.dup(descriptor)
    try:
        yield
        with suppress(OSError):
            while any(ioctl(held, TIOCOUTQ, bytes(4))) and monotonic() < deadline:
                sleep(0.005)
    finally:
        os.close(held)
