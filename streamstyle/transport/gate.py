"""Admits only listed clients. CURVE alone would admit anyone who knows the server's public key."""

import logging
from time import monotonic

from zmq.auth.thread import ThreadAuthenticator

from streamstyle.transport.sockets import Context

log = logging.getLogger(__name__)

LOG_INTERVAL = 1.0  # seconds; a refused client may knock ten times a second


class Gate:
    """Guards every CURVE server socket of a context. Open it before they bind, and close it after them."""

    def __init__(self, context: Context, allowed: frozenset[bytes]) -> None:
        self._allowed = allowed
        self._next_log = 0.0
        quiet = logging.Logger("zap", logging.CRITICAL)
        self._authenticator = ThreadAuthenticator(context, log=quiet)
        self._authenticator.configure_curve_callback("*", self)
        self._authenticator.start()

    def callback(self, domain: str, key: bytes) -> bool:
        if key not in self._allowed and monotonic() > self._next_log:
            self._next_log = monotonic() + LOG_INTERVAL
            log.warning("refused a client that is not on the allow-list", extra={"key": key.decode()})
        return key in self._allowed

    def close(self) -> None:
        self._authenticator.stop()
