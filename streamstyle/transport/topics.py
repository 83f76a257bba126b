"""The first part of every message."""

from streamstyle.errors import InputError
from streamstyle.limits import check_name
from streamstyle.messages import Estimate

POSE = b"pose/"
ESTIMATE = b"estimate/"
STATUS = b"status/"
FRAME = b"frame/"
DETAIL = b"detail/"
SOURCES = b"sources/"


def source_topic(prefix: bytes, source: str) -> bytes:
    check_name(source, "source")
    return b"%b%b/" % (prefix, source.encode())


def track_topic(prefix: bytes, estimate: Estimate) -> bytes:
    return prefix + f"{estimate.source}/{estimate.track}/".encode()


def topic_source(prefix: bytes, topic: bytes) -> str:
    """The source that a topic of the form `<prefix><source>/` names."""
    if not topic.startswith(prefix) or not topic.endswith(b"/"):
        raise InputError(f"a topic must be {prefix.decode()}<source>/, with its last slash", "topic")
    try:
        source = topic[len(prefix) : -1].decode()
    except UnicodeDecodeError as error:
        raise InputError("a topic must be UTF-8", "topic") from error
    check_name(source, "source")
    return source
