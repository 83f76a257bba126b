"""Names of sources and tracks, which become parts of topics."""

from streamstyle.errors import InputError
from streamstyle.limits import MAX_NAME_LENGTH


def check_name(text: str, what: str) -> None:
    if not (0 < len(text) <= MAX_NAME_LENGTH and text.isprintable() and "/" not in text):
        raise InputError(
            f"{what} {text[:40]!r} must be 1 to {MAX_NAME_LENGTH} printable characters without '/'", "name"
        )
