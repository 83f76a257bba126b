"""CURVE keys, kept in ZeroMQ's own certificate files so that any ZeroMQ program can read them."""

import logging
import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

import zmq
from zmq.utils import z85

from streamstyle.errors import InputError

log = logging.getLogger(__name__)

PUBLIC_SUFFIX, SECRET_SUFFIX = ".key", ".key_secret"
KEY_LENGTH = 40  # characters of Z85
MAX_KEY_FILE_BYTES = 1 << 16
LOG_INTERVAL = 1.0  # seconds; a refused client may try ten times a second


@dataclass(frozen=True)
class ClientKeys:
    """A client's own pair, and the public key of the service that it trusts."""

    public: bytes
    secret: bytes = field(repr=False)
    server: bytes

    @classmethod
    def load(cls, key: str | Path, server_key: str | Path) -> "ClientKeys":
        """Read the client's `.key_secret` file and the service's `.key` file."""
        return cls(*_read_pair(Path(key)), _read_certificate(Path(server_key))[0])

    def apply(self, socket: zmq.Socket[bytes]) -> None:
        socket.curve_publickey, socket.curve_secretkey = self.public, self.secret
        socket.curve_serverkey = self.server


@dataclass(frozen=True)
class ServerKeys:
    """The service's own pair, and the public keys of the clients that it admits."""

    public: bytes
    secret: bytes = field(repr=False)
    allowed: frozenset[bytes]

    @classmethod
    def load(cls, key: str | Path, allow: Iterable[str | Path]) -> "ServerKeys":
        """Read the service's `.key_secret` file, and clients' `.key` files or folders of them."""
        files: list[Path] = []
        for path in map(Path, allow):
            files += sorted(path.glob(f"*{PUBLIC_SUFFIX}")) if path.is_dir() else [path]
        if not files:
            raise InputError(f"no client is allowed: give --allow a {PUBLIC_SUFFIX} file or a folder of them")
        return cls(*_read_pair(Path(key)), frozenset(_read_certificate(file)[0] for file in files))

    def apply(self, socket: zmq.Socket[bytes]) -> None:
        socket.curve_publickey, socket.curve_secretkey = self.public, self.secret
        socket.curve_server = True


class _AllowList:
    def __init__(self, allowed: frozenset[bytes]) -> None:
        self._allowed = allowed
        self._next_log = 0.0

    def callback(self, domain: str, key: bytes) -> bool:
        if key not in self._allowed and monotonic() > self._next_log:
            self._next_log = monotonic() + LOG_INTERVAL
            log.warning("refused a client that is not on the allow-list", extra={"key": key.decode()})
        return key in self._allowed


@contextmanager
def admitting(context: zmq.Context[zmq.Socket[bytes]], allowed: frozenset[bytes]) -> Iterator[None]:
    """Admit only these keys to a context's CURVE servers. CURVE alone admits anyone with the server's key."""
    from zmq.auth.thread import ThreadAuthenticator

    authenticator = ThreadAuthenticator(context, log=logging.Logger("zap", logging.CRITICAL))
    authenticator.configure_curve_callback("*", _AllowList(allowed))
    authenticator.start()
    try:
        yield
    finally:
        authenticator.stop()


def write_keys(stem: Path) -> tuple[Path, Path]:
    """Write a new pair as `<stem>.key` and `<stem>.key_secret`, which only their owner can read."""
    public, secret = (key.decode() for key in zmq.curve_keypair())
    public_text = f'metadata\ncurve\n    public-key = "{public}"\n'
    public_file, secret_file = Path(f"{stem}{PUBLIC_SUFFIX}"), Path(f"{stem}{SECRET_SUFFIX}")
    texts = {public_file: public_text, secret_file: f'{public_text}    secret-key = "{secret}"\n'}
    for path in texts:
        if os.path.lexists(path):
            raise InputError(f"{path} exists already: choose another name, or delete it first")
    try:
        public_file.parent.mkdir(0o700, parents=True, exist_ok=True)
        for path, text in texts.items():
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}") from error
    return public_file, secret_file


def _read_certificate(path: Path) -> tuple[bytes, bytes | None]:
    from zmq.auth import load_certificate  # brings in asyncio, which clients without keys need not wait for

    if not path.is_file():
        raise InputError(f"{path}: no such key file")
    try:
        if path.stat().st_size > MAX_KEY_FILE_BYTES:
            raise ValueError("too large")
        public, secret = load_certificate(path)
        if any(len(key) != KEY_LENGTH or not z85.decode(key) for key in (public, secret or public)):
            raise ValueError("wrong length")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, LookupError, struct.error) as error:
        raise InputError(f"{path} is not a key file made by `streamstyle keygen`") from error
    return public, secret


def _read_pair(path: Path) -> tuple[bytes, bytes]:
    public, secret = _read_certificate(path)
    if not secret:
        raise InputError(f"{path} holds no secret key: give the {SECRET_SUFFIX} file")
    if zmq.curve_public(secret) != public:
        raise InputError(f"{path} is damaged: its public and secret keys are not a pair")
    return public, secret
