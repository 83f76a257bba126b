"""Who may read the stream.

A browser lets any page open a WebSocket to any address, but says which page asks: the Origin must be ours.
A page can also point its own name at this machine, and so share our origin: the Host must be a loopback name.
Beyond loopback any name may be ours and anyone may connect, so a token takes the place of that check.
"""

import secrets
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from streamstyle.errors import InputError
from streamstyle.transport.endpoints import is_loopback

MIN_TOKEN_LENGTH = 16
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Access:
    host: str
    token: str | None

    @classmethod
    def at(cls, host: str, token: str | None = None) -> "Access":
        host = host.strip("[]")
        if not host:
            raise InputError("--host is empty: give an address, such as 127.0.0.1")
        if token is not None and not (len(token) >= MIN_TOKEN_LENGTH and token.isprintable()):
            raise InputError(f"--token must have at least {MIN_TOKEN_LENGTH} printable characters")
        return cls(host, token or (None if is_loopback(host) else secrets.token_urlsafe(24)))

    def url(self, port: int) -> str:
        """The token stands in the fragment, which browsers do not send."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        fragment = f"#token={quote(self.token, safe='')}" if self.token else ""
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/{fragment}"

    def refusal(self, host: str, origin: str | None) -> str | None:
        try:
            name, asker = urlsplit(f"//{host}").hostname or "", urlsplit(origin or "").netloc
        except ValueError:
            return "The Host or Origin header is malformed."
        if self.token is None and not is_loopback(name):
            return "Open the monitor as localhost, or start it with --token to use another name."
        if origin is not None and asker.lower() != host.lower():
            return "Pages from other origins may not use the monitor."
        return None

    def accepts(self, token: str) -> bool:
        return self.token is None or secrets.compare_digest(
            token.encode(errors="replace"), self.token.encode()
        )
