"""`streamstyle demo`."""

import click

from streamstyle.optional import import_extra

from ..interrupts import until_interrupted


@click.command()
@click.option(
    "--seconds", type=click.IntRange(1, 600), help="How long each walker walks.  [default: 12; 60 with --web]"
)
@click.option("--speed", default=1, type=click.IntRange(1, 1000), help="Times the real pace.")
@click.option("--web", is_flag=True, help="Show it on the monitor's page, and loop until stopped.")
@click.option("--port", default=0, type=click.IntRange(0, 65535), help="The page's; 0 is any free one.")
def demo(seconds: int | None, speed: int, web: bool, port: int) -> None:
    """See it work, with no set-up: a tracker, the service and a consumer, over real sockets."""
    with until_interrupted():
        if web:
            import_extra("aiohttp", "monitor")
        click.echo(
            "Simulated walkers, drawn from the model's own statistics and filmed from different angles.\n"
            "They show that everything works together. They say nothing about accuracy on real people."
        )
        from ..demo import run_in_browser, run_in_terminal

        try:
            if web:
                run_in_browser(seconds or 60, speed, port)
            else:
                run_in_terminal(seconds or 12, speed)
        except ChildProcessError as error:
            raise click.ClickException(str(error)) from error
