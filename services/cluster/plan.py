"""How a service is spread over workers, and what the front and a worker tell each other through Ray."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from streamstyle.errors import InputError
from streamstyle.model.model import Model

MAX_WORKERS = 256  # each takes two of the 1,023 sockets that ZeroMQ allows the front
HOP_BUFFER = 1 << 18  # bytes of TCP buffer at each end; live frames wait behind whatever is in them
STOPPED = "stopped"  # the `instance` in a worker's last status


@dataclass(frozen=True)
class Plan:
    workers: int
    ray: str | None = None  # None starts a private Ray on this machine
    cpus: float = 0.5  # reserved for each worker
    key: Path | None = None  # the file that the service's keys came from

    def __post_init__(self) -> None:
        if not 1 <= self.workers <= MAX_WORKERS:
            raise InputError(f"--workers must be from 1 to {MAX_WORKERS}, not {self.workers}")
        if not 0 <= self.cpus <= 1:
            raise InputError(f"--worker-cpus must be from 0 to 1, not {self.cpus}")
        if self.ray not in (None, "auto") and not self.head:
            raise InputError(f"--ray must be `auto` or the HOST:PORT of a Ray head, not {self.ray!r}")

    @property
    def head(self) -> tuple[str, int] | None:
        match = re.fullmatch(r"([\w.-]+|\[[\w:.]+\]):([0-9]{1,5})", self.ray or "", re.ASCII)
        return (match[1].strip("[]"), int(match[2])) if match and 0 < int(match[2]) <= 65535 else None


class Models(NamedTuple):
    """Workers get the models themselves, so that all agree, whatever their nodes' files hold."""

    generation: int
    loaded: list[Model]


@dataclass(frozen=True)
class WorkerSettings:
    """Holds no secret, since Ray's own connections need not be encrypted."""

    cpus: float
    rate: float
    silence: float
    log_level: int
    front_key: bytes | None  # the only public key that the hops admit; None leaves them plain
    trackers: tuple[str, ...]
    key: Path | None  # the service's key file, which trackers know it by, on the worker's node
    allowed: frozenset[bytes]  # the trackers' public keys


class Address(NamedTuple):
    """Where a worker's service listens."""

    frames: str
    estimates: str
    key: bytes | None  # public
    node: str
    pid: int
