"""Everything that decides how a service runs."""

import math
from dataclasses import dataclass
from pathlib import Path

from streamstyle.errors import InputError
from streamstyle.transport.endpoints import (
    ESTIMATES_ENDPOINT,
    FRAMES_ENDPOINT,
    check_endpoint,
    check_exposure,
)
from streamstyle.transport.keys import ServerKeys


@dataclass(frozen=True)
class Settings:
    """Plain values, so that they can be sent to another process. Unsafe or malformed ones are refused."""

    frames: str | None = FRAMES_ENDPOINT  # None listens nowhere: only `connect` brings frames
    estimates: str = ESTIMATES_ENDPOINT
    connect: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    rate: float = 5.0
    record: Path | None = None
    keys: ServerKeys | None = None
    insecure: bool = False
    silence: float = 10.0  # seconds after which a source that sends nothing is closed

    def __post_init__(self) -> None:
        for endpoint in (self.frames, self.estimates):
            if endpoint is not None:
                check_exposure(endpoint, protected=self.keys is not None or self.insecure)
        for endpoint in self.connect:
            check_endpoint(endpoint, bind=False)
        for flag, value in (("--rate", self.rate), ("--silence", self.silence)):
            if not 0 < value < math.inf:
                raise InputError(f"{flag} must be a number above zero, not {value}")
