"""What the engine and the service refuse. Each limit stands well above real use."""

from streamstyle.errors import InputError

MAX_NAME_LENGTH = 128  # characters in a source or an id; fixed by the protocol
MAX_PEOPLE = 256  # in one frame; following people without ids is quadratic in this
MAX_JOINTS = 1024  # in one skeleton; whole-body trackers with a face mesh send 543
MAX_SOURCES = 20_000  # twice a site of 10,000 cameras
MAX_TRACKS = 50_000  # about 1 GB with the walking model, and 3 GB with all five actions
MAX_SOURCE_TRACKS = 1024  # so that one tracker with unstable ids cannot take every slot
MAX_MESSAGE_BYTES = 1 << 20  # a crowd of 256 whole-body skeletons is 0.4 MB in binary, 0.95 MB as lists
MAX_PART_BYTES = 2 << 20  # ZeroMQ drops the connection at this, before it has allocated anything
MAX_MODELS = 16  # loaded at once
MAX_SKELETONS = 4096  # distinct joint lists remembered; past it they are looked up afresh


def check_name(text: str, what: str) -> None:
    """Refuses a source's or a track's name that cannot be part of a topic."""
    if not (0 < len(text) <= MAX_NAME_LENGTH and text.isprintable() and "/" not in text):
        raise InputError(
            f"{what} {text[:40]!r} must be 1 to {MAX_NAME_LENGTH} printable characters without '/'", "name"
        )
