"""`streamstyle demo`."""

import click

from ..interrupts import until_interrupted


@click.command()
@click.option("--seconds", default=12, type=click.IntRange(1, 600), help="How long each walker walks.")
@click.option("--speed", default=1, type=click.IntRange(1, 1000), help="Times the real pace.")
def demo(seconds: int, speed: int) -> None:
    """See it work, with no set-up: a tracker, the service and a consumer, over real sockets."""
    with until_interrupted():
        click.echo(
            "Simulated walkers, drawn from the model's own statistics and filmed from different angles.\n"
            "They show that everything works together. They say nothing about accuracy on real people."
        )
        from ..demonstration import run_in_terminal

        try:
            run_in_terminal(seconds, speed)
        except ChildProcessError as error:
            raise click.ClickException(str(error)) from error
