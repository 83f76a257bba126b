"""`streamstyle status`."""

import json

import click

from ..options.connection import Keys, Seconds, from_option, key_options


@click.command()
@from_option
@click.option("--timeout", default=3.0, type=Seconds(), help="How long to wait for an answer.")
@click.option("--max-lag", default=1.0, type=Seconds(), help="A longer lag is unhealthy.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole status message.")
@key_options
def status(endpoint: str, timeout: float, max_lag: float, as_json: bool, keys: Keys) -> None:
    """Check on the service.

    Exits with 0 if it is healthy, and 1 if it does not answer, lags, or reports a problem.
    """
    import msgspec

    from streamstyle.formats.text import printable
    from streamstyle.transport.subscriber import Subscriber

    from ..console.wording import describe_problems, describe_status

    with Subscriber(endpoint, topics=(), keys=keys) as subscriber:
        try:
            answer = subscriber.wait(timeout)
        except TimeoutError as error:
            raise click.ClickException(str(error)) from error
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(answer)))
    else:
        for model in answer.models:
            click.echo(printable(f"model {model.name} ({model.action}, {model.measure}, {model.hash[:12]})"))
        click.echo(describe_status(answer))
        for rejection in describe_problems(answer)[len(answer.problems) :]:
            click.echo(rejection)
    faults = [*answer.problems, *([f"frames wait {answer.lag:.1f} s"] if answer.lag > max_lag else [])]
    if faults:
        raise click.ClickException(printable("; ".join(faults)))
