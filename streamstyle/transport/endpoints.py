"""Addresses: the defaults, what a valid one looks like, and which ones stay on this machine."""

import ipaddress
import re

from streamstyle.errors import InputError

FRAMES_ENDPOINT = "tcp://127.0.0.1:5555"
ESTIMATES_ENDPOINT = "tcp://127.0.0.1:5556"

_TCP = re.compile(r"tcp://(?P<host>\*|[\w.-]+|\[[\w:.%]+\]):(?P<port>\*|[0-9]{1,5})", re.ASCII)


def check_endpoint(endpoint: str, *, bind: bool) -> str:
    """The endpoint as ZeroMQ wants it. ZeroMQ itself accepts port 99999, and cannot bind `localhost`."""
    if re.fullmatch(r"ipc://.+", endpoint):
        return endpoint
    match = _TCP.fullmatch(endpoint)
    if not match or (match["port"] != "*" and int(match["port"]) > 65535):
        raise InputError(f"{endpoint!r} is not an endpoint: write it like {FRAMES_ENDPOINT}")
    if not bind and (match["host"] == "*" or match["port"].strip("0") in ("*", "")):
        raise InputError(f"cannot connect to {endpoint}: name one host and one port")
    return f"tcp://127.0.0.1:{match['port']}" if match["host"].lower() == "localhost" else endpoint


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_local(endpoint: str) -> bool:
    """Whether only this machine can reach the endpoint."""
    match = _TCP.fullmatch(endpoint)
    return is_loopback(match["host"]) if match else endpoint.startswith("ipc://")


def check_exposure(endpoint: str, *, protected: bool) -> None:
    """Refuse to listen beyond this machine unless keys, or the user's explicit choice, allow it."""
    if not protected and not is_local(check_endpoint(endpoint, bind=True)):
        raise InputError(
            f"{endpoint} can be reached from other machines: give CURVE keys with --key and --allow "
            "(see `streamstyle keygen`), or pass --insecure to let anyone connect"
        )
