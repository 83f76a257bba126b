"""The monitor's server: an ordinary consumer of the service, and a site with a WebSocket for the page."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic

import msgspec
from aiohttp import WSMsgType, web
from aiohttp.typedefs import Handler

from streamstyle.errors import InputError
from streamstyle.messages import Detail, Estimate
from streamstyle.pose.joints import BONES
from streamstyle.pose.sampling import SAMPLE_RATE
from streamstyle.reasons import REASONS
from streamstyle.transport.endpoints import ESTIMATES_ENDPOINT
from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.status import Status
from streamstyle.transport.subscriber import Message, SourceFrame, Subscriber
from streamstyle.transport.topics import ESTIMATE, SOURCES

from .access import HEADERS, Access
from .counts import CountHistory
from .state import ServiceState
from .viewer import DRAWN_SOURCES, Request, Viewer

PAGE = Path(__file__).parent / "page"
# Not left to the system's table of types, which on Windows can call a script plain text.
CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
MAX_VIEWERS = 32
MAX_REQUEST_BYTES = 64 << 10
UPDATE_SECONDS = 1 / 30
PAGE_TIMEOUT = 10.0  # with a page that neither asks nor reads; it reconnects when it wakes
TICK_SECONDS = 0.015
UNWATCHED_TICK_SECONDS = 0.2
EXPIRY_SECONDS = 0.5
SILENT_SECONDS = 3.0  # three statuses
HIDDEN_SECONDS = 2.0  # a page that has not asked for this long is hidden or stalled

_decode_request = msgspec.json.Decoder(Request).decode


class Consumer:
    """Keeps the state current, and subscribes only to what the viewers are looking at."""

    def __init__(self, subscriber: Subscriber, every: float) -> None:
        self.state, self.counts = ServiceState(), CountHistory(every)
        self.viewers: set[Viewer] = set()
        self._subscriber = subscriber
        self._heard = self._expired = monotonic()
        self._watching: set[Viewer] = set()
        self._topics: set[str] = set()

    @property
    def silence(self) -> str:
        return "" if self.state.health.status else self._subscriber.silence()

    async def run(self) -> None:
        """Take messages until cancelled. Raises InputError if the service refuses our keys."""
        while True:
            self._update_subscriptions()
            self.counts.tick()
            if (now := monotonic()) >= self._expired + EXPIRY_SECONDS:
                self._expired = now
                self.state.expire(now)
            if self._drain():
                await asyncio.sleep(TICK_SECONDS if self._watching else UNWATCHED_TICK_SECONDS)
            else:
                await asyncio.sleep(0)

    def _drain(self) -> bool:
        """Take messages for a tick at most, so that a flood cannot starve the pages. True if none are left."""
        started = monotonic()
        while (now := monotonic()) < started + TICK_SECONDS:
            message = self._subscriber.receive(0)
            if message is None:
                if now - self._heard > SILENT_SECONDS:
                    self.state.lose_service(now - self._heard)
                return True
            self._heard = now
            self._take(message, now)
        return False

    def _take(self, message: Message, now: float) -> None:
        self.counts.take(message, self._subscriber.missed)
        if isinstance(message, Estimate):
            self.state.take_estimate(message, now)
        elif isinstance(message, Status):
            self.state.take_status(message, now)
        elif isinstance(message, Detail):
            self.state.take_detail(message)
        elif isinstance(message, SourceFrame):
            self.state.take_frame(message.source, message.frame, now)
        else:
            self.state.take_clocks(message, now)

    def _update_subscriptions(self) -> None:
        watching = {viewer for viewer in self.viewers if monotonic() - viewer.asked < HIDDEN_SECONDS}
        topics = {topic for viewer in watching for topic in viewer.topics()}
        for topic in topics - self._topics:
            self._subscriber.subscribe(topic)
        for topic in self._topics - topics:
            self._subscriber.unsubscribe(topic)
        self._watching, self._topics = watching, topics


class Site:
    def __init__(self, consumer: Consumer, access: Access, endpoint: str, notice: str) -> None:
        self._consumer, self._access = consumer, access
        self._files = {file.name: file for file in PAGE.iterdir() if file.suffix in CONTENT_TYPES}
        self._settings = {
            "endpoint": endpoint,
            "is_default_endpoint": endpoint == ESTIMATES_ENDPOINT,
            "notice": notice,
            "bones": BONES,
            "sample_rate": SAMPLE_RATE,
            "reasons": {code: reason._asdict() for code, reason in REASONS.items()},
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
        routes = {
            "/settings": self._send_settings,
            "/counts": self._send_counts,
            "/stream": self._stream,
            "/{name:.*}": self._send_file,
        }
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
        if len(self._consumer.viewers) >= MAX_VIEWERS:
            raise web.HTTPServiceUnavailable(text=f"{MAX_VIEWERS} pages are open already. Close one.")
        return web.json_response(self._settings)

    async def _send_counts(self, request: web.Request) -> web.StreamResponse:
        self._check_token(request)
        return web.json_response(self._consumer.counts.chart(request.query.get("source", "")))

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        await self._send_settings(request)  # for its refusals
        socket = web.WebSocketResponse(timeout=1, compress=False, max_msg_size=MAX_REQUEST_BYTES)
        viewer = Viewer(self._consumer.state)
        self._consumer.viewers.add(viewer)
        try:
            await socket.prepare(request)
            with suppress(TimeoutError, ConnectionError, msgspec.DecodeError, RecursionError):
                await self._answer(socket, viewer)
        finally:
            self._consumer.viewers.remove(viewer)
            if socket.prepared and request.transport:
                request.transport.abort()  # closing would wait for a stalled page to read
        return socket

    async def _answer(self, socket: web.WebSocketResponse, viewer: Viewer) -> None:
        while True:
            async with asyncio.timeout(PAGE_TIMEOUT):
                message = await socket.receive()
                if message.type != WSMsgType.TEXT:
                    return
                wanted = _decode_request(message.data)
                await asyncio.sleep(viewer.asked + UPDATE_SECONDS - monotonic() if viewer.asked > 0 else 0)
                await socket.send_bytes(
                    msgspec.json.encode(viewer.update(wanted, self._consumer.silence, monotonic()))
                )


async def _serve(
    consumer: Consumer, site: Site, access: Access, port: int, on_ready: Callable[[str], object]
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
        await consumer.run()
    finally:
        await runner.cleanup()


def serve_monitor(
    endpoint: str,
    keys: ClientKeys | None,
    access: Access,
    port: int,
    on_ready: Callable[[str], object],
    notice: str = "",
    every: float = 60.0,
) -> None:
    """Serve until interrupted. `on_ready` gets the page's address, and `notice` heads the page.
    Visitors are counted in periods of `every` seconds."""
    with Subscriber(endpoint, (ESTIMATE.decode(), SOURCES.decode()), keys=keys) as subscriber:
        consumer = Consumer(subscriber, every)
        asyncio.run(_serve(consumer, Site(consumer, access, endpoint, notice), access, port, on_ready))
