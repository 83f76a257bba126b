"""The web server: the page's files, its settings, and a WebSocket that answers its requests."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic

import msgspec
from aiohttp import WSMsgType, web
from aiohttp.typedefs import Handler

from streamstyle.engine.verdicts import DECIDE_AT
from streamstyle.errors import InputError
from streamstyle.explanation.wording import REASONS
from streamstyle.pose.joints import BONES
from streamstyle.pose.sampling import SAMPLE_RATE
from streamstyle.transport.endpoints import ESTIMATES_ENDPOINT
from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.subscriber import Subscriber

from .access import HEADERS, Access
from .feed import Feed
from .viewer import DRAWN_SOURCES, Request, Viewer

PAGE = Path(__file__).parent / "page"
# Not left to the system's table of types, which on Windows can call a script plain text.
CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
MAX_VIEWERS = 32
MAX_REQUEST_BYTES = 64 << 10
UPDATE_SECONDS = 1 / 30
PATIENCE_SECONDS = 10.0  # with a page that neither asks nor reads; it reconnects when it wakes

_decode_request = msgspec.json.Decoder(Request).decode


class Site:
    def __init__(self, feed: Feed, access: Access, endpoint: str, notice: str) -> None:
        self._feed, self._access = feed, access
        self._files = {file.name: file for file in PAGE.iterdir() if file.suffix in CONTENT_TYPES}
        self._settings = {
            "endpoint": endpoint,
            "is_default_endpoint": endpoint == ESTIMATES_ENDPOINT,
            "notice": notice,
            "bones": BONES,
            "decide_at": DECIDE_AT,
            "sample_rate": SAMPLE_RATE,
            "reasons": REASONS,
            "drawn_sources": DRAWN_SOURCES,
        }

    def application(self) -> web.Application:
        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            if refusal := self._access.refusal(
                request.headers.get("Host", ""), request.headers.get("Origin")
            ):
                raise web.HTTPForbidden(text=refusal)
            return await handler(request)

        async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
            response.headers.update(HEADERS)

        application = web.Application(middlewares=[guard])
        application.on_response_prepare.append(add_headers)
        routes = {"/settings": self._send_settings, "/stream": self._stream, "/{name:.*}": self._send_file}
        application.add_routes(web.get(path, handler) for path, handler in routes.items())
        return application

    def _check_token(self, request: web.Request) -> None:
        if not self._access.accepts(request.query.get("token", "")):
            raise web.HTTPForbidden(text="Open the whole address that the monitor printed, with its token.")

    async def _send_file(self, request: web.Request) -> web.StreamResponse:
        file = self._files.get(request.match_info["name"] or "index.html")
        if file is None:
            raise web.HTTPNotFound()
        return web.Response(body=file.read_bytes(), content_type=CONTENT_TYPES[file.suffix], charset="utf-8")

    async def _send_settings(self, request: web.Request) -> web.StreamResponse:
        self._check_token(request)
        if len(self._feed.viewers) >= MAX_VIEWERS:
            raise web.HTTPServiceUnavailable(text=f"{MAX_VIEWERS} pages are open already. Close one.")
        return web.json_response(self._settings)

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        await self._send_settings(request)  # for its refusals
        socket = web.WebSocketResponse(timeout=1, compress=False, max_msg_size=MAX_REQUEST_BYTES)
        viewer = Viewer(self._feed.board)
        self._feed.viewers.add(viewer)
        try:
            await socket.prepare(request)
            with suppress(TimeoutError, ConnectionError, msgspec.DecodeError, RecursionError):
                await self._answer(socket, viewer)
        finally:
            self._feed.viewers.remove(viewer)
            if socket.prepared and request.transport:
                request.transport.abort()  # closing would wait for a stalled page to read
        return socket

    async def _answer(self, socket: web.WebSocketResponse, viewer: Viewer) -> None:
        while True:
            async with asyncio.timeout(PATIENCE_SECONDS):
                message = await socket.receive()
                if message.type != WSMsgType.TEXT:
                    return
                wanted = _decode_request(message.data)
                await asyncio.sleep(viewer.asked + UPDATE_SECONDS - monotonic() if viewer.asked > 0 else 0)
                await socket.send_bytes(
                    msgspec.json.encode(viewer.update(wanted, self._feed.silence, monotonic()))
                )


async def _serve(
    feed: Feed, site: Site, access: Access, port: int, on_ready: Callable[[str], object]
) -> None:
    runner = web.AppRunner(site.application(), access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, access.host, port).start()
        except (OSError, UnicodeError) as error:
            message = f"cannot serve the page at {access.host} port {port}; try another --port or --host"
            raise InputError(f"{message} ({error})") from error
        on_ready(access.url(runner.addresses[0][1]))
        await feed.run()
    finally:
        await runner.cleanup()


def serve_monitor(
    endpoint: str,
    keys: ClientKeys | None,
    access: Access,
    port: int,
    on_ready: Callable[[str], object],
    notice: str = "",
) -> None:
    """Until interrupted. `on_ready` gets the page's address; `notice` stands at the top of the page."""
    with Subscriber(endpoint, keys=keys) as subscriber:
        feed = Feed(subscriber)
        asyncio.run(_serve(feed, Site(feed, access, endpoint, notice), access, port, on_ready))
