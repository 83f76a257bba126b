"""`streamstyle monitor`."""

import click

from streamstyle.counting.periods import parse_every
from streamstyle.optional import import_extra

from ..interrupts import until_interrupted
from ..options.connection import Keys, from_option, key_options, setting
from ..options.reading import parsed_by


@click.command()
@from_option
@setting(
    "--port", default=8555, type=click.IntRange(0, 65535), metavar="N", help="The page's; 0 is any free one."
)
@setting("--host", default="127.0.0.1", metavar="ADDRESS", help="Beyond loopback, the page needs a token.")
@setting("--token", metavar="TEXT", help="The page's secret. Made at random if --host needs one.")
@setting(
    "--every",
    default="15m",
    callback=parsed_by(parse_every),
    metavar="TIME",
    help="A period of the chart of visitors.",
)
@key_options
def monitor(endpoint: str, port: int, host: str, token: str | None, every: float, keys: Keys) -> None:
    """Serve a live web page of the service's skeletons, estimates and health.

    \b
    streamstyle monitor
    streamstyle monitor --from tcp://127.0.0.1:6556 --port 8600
    """
    with until_interrupted():
        import_extra("aiohttp", "monitor")
        from ..monitor.access import Access
        from ..monitor.server import serve_monitor

        serve_monitor(
            endpoint,
            keys,
            Access.at(host, token),
            port,
            lambda url: click.echo(f"Monitor: {url}"),
            every=every,
        )
