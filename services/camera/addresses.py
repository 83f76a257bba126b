"""A camera's or a video's URL, which may hold a password: names that are safe to show, and downloads.

No part of an address but its host, or a video's plain file name, goes into a name or a message. Nor does the text of
an exception, which may repeat the address.
"""

import hashlib
import os
import re
import shutil
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.client import HTTPException, HTTPResponse, responses
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from streamstyle.errors import InputError
from streamstyle.formats.text import printable
from streamstyle.formats.video import is_video

TIMEOUT_SECONDS = 5.0
MAX_HOST_LENGTH = 100
ENDLESS_SIZES = (2**31 - 1, 2**32 - 1)  # servers claim these, or more than a disk holds, for a live stream
OPENING_BYTES = 4096

_URL = re.compile(r"[a-zA-Z][\w+.-]+://")
_MISTYPED_URL = re.compile(r"(?is)\s*(rt[sm]ps?|https?)\W*[:/].*|.*:.*@.*|.*[?&;][\w-]+=.*")
_LOGIN = re.compile(r"(?i)(user|usr|login|pass|pwd|pw|psw)[a-z]*=[^&;]*?(?=[&;]|[_/][a-z]+=|$)")
_LATE_AT_SIGN = re.compile(r"[^=]*@|[^?]*@|.*@[^&]*[/:]")
_VIDEO_NAME = re.compile(r"(?i).*/([\w .,()+-]{1,100})\.(mp4|m4v|mov|avi|mkv|webm)")


def is_address(origin: str) -> bool:
    """Whether this is meant as a URL. A mistyped one counts, since a missing file's name would be printed."""
    return bool(_URL.match(origin) or (_MISTYPED_URL.fullmatch(origin) and not os.path.lexists(origin)))


class Address:
    """`name` is the host, and a digest that tells its streams apart. A new password leaves it as it is.

    `file_name` is the stem of the video that it seems to point to, if any.
    """

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            stream = _LOGIN.sub("", url.partition(f"//{parts.netloc}")[2])
            # In user:12/3@host, what passes for the host and port is the user and half of the password.
            is_ambiguous = ":" in parts.netloc and _LATE_AT_SIGN.match(stream)
            is_valid = _URL.match(url) and parts.hostname and parts.port != 0 and not is_ambiguous
        except ValueError:
            is_valid = False
        if not is_valid:
            raise InputError(
                "an address is not valid, and is not shown in case it holds a password. Write it like "
                "rtsp://user:password@host:554/path, with / ? # @ in a password or a name as %2F %3F %23 %40"
            )
        self.url, self._parts = url, parts
        self.failure: str | None = None  # why its web server gave nothing
        self.name = printable(parts.netloc.rpartition("@")[2])[:MAX_HOST_LENGTH]
        if stream := stream.strip("/?&;"):
            self.name += "-" + hashlib.sha256(stream.encode(errors="replace")).hexdigest()[:6]
        video = _VIDEO_NAME.fullmatch(unquote(parts.path))
        self.file_name = video[1] if video else None

    def __str__(self) -> str:
        return self.name

    @contextmanager
    def download(self) -> Iterator[Path | None]:
        """A video file's temporary copy, or None for a stream.

        An MP4 often has its index at the end, so it cannot be read in passing from a server without ranges.
        """
        with ExitStack() as stack:
            path = None
            try:
                if self._parts.scheme in ("http", "https"):
                    with self._request() as response:
                        opening = response.read1(OPENING_BYTES)
                        if self._is_file(response, opening):
                            path = Path(
                                stack.enter_context(TemporaryDirectory(prefix="streamstyle-")), "video"
                            )
                            _save(response, opening, path)
            except (OSError, HTTPException, ValueError) as error:
                self.failure = _describe(error)
                if path or self.file_name:  # a camera may yet come up, or be understood by FFmpeg
                    raise InputError(f"{self.name}: {self.failure}") from None
            yield path

    def _request(self) -> HTTPResponse:
        parts = self._parts
        bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        bare = quote(bare, safe="%/:=&?~#+!$,;'@()*[]")
        passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        if parts.username:
            passwords.add_password(None, bare, unquote(parts.username), unquote(parts.password or ""))
        opener = urllib.request.build_opener(
            urllib.request.HTTPBasicAuthHandler(passwords), urllib.request.HTTPDigestAuthHandler(passwords)
        )
        response: HTTPResponse = opener.open(bare, timeout=TIMEOUT_SECONDS)
        return response

    def _is_file(self, response: HTTPResponse, opening: bytes) -> bool:
        if response.headers.get_content_type() == "text/html":
            self.failure = "it is a web page, not a video or a stream"
        if response.length is not None:
            size = response.length + len(opening)
            return (
                is_video(opening)
                and size not in ENDLESS_SIZES
                and size < shutil.disk_usage(gettempdir()).total
            )
        # Without a length only an MP4 is known to end, unless it comes in fragments.
        return opening[4:8] == b"ftyp" and b"mvex" not in opening


def _save(response: HTTPResponse, opening: bytes, path: Path) -> None:
    with path.open("wb") as file:
        file.write(opening)
        shutil.copyfileobj(response, file)
    if response.length:
        raise HTTPException


def _describe(error: BaseException) -> str:
    if isinstance(error, HTTPError):
        advice = ": check the user name and password" if error.code in (401, 403) else ""
        return f"the server answered {error.code} {responses.get(error.code, '')}{advice}"
    if isinstance(error, URLError) and isinstance(error.reason, OSError):
        error = error.reason
    if isinstance(error, TimeoutError):
        return f"the server was silent for {TIMEOUT_SECONDS:g} s"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return "the server's answer broke off, or was not understood"
