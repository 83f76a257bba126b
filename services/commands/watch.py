"""`streamstyle watch`."""

import click

from ..interrupts import until_interrupted
from ..options.connection import Keys, from_option, key_options


@click.command()
@from_option
@click.option("--source", "sources", multiple=True, metavar="NAME", help="Only this source; repeatable.")
@click.option("--json", "as_json", is_flag=True, help="Print every estimate as a line of JSON.")
@key_options
def watch(endpoint: str, sources: tuple[str, ...], as_json: bool, keys: Keys) -> None:
    """Show the service's estimates as they come, until stopped.

    A live table on a terminal; a line for each change when piped or in the background.
    """
    with until_interrupted():
        from streamstyle.transport.subscriber import Subscriber
        from streamstyle.transport.topics import ESTIMATE, source_topic

        from ..console.display import open_display, show_messages

        topics = [source_topic(ESTIMATE, source).decode() for source in sources] or [ESTIMATE.decode()]
        with Subscriber(endpoint, topics, keys=keys) as subscriber, open_display(as_json) as display:
            for _ in show_messages(subscriber, display):
                pass
