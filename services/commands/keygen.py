"""`streamstyle keygen`."""

from pathlib import Path

import click


@click.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True, type=Path)
def keygen(names: tuple[Path, ...]) -> None:
    """Make CURVE keys: NAME.key to hand out, and NAME.key_secret to keep.

    \b
    streamstyle keygen keys/service keys/clients/door
    streamstyle serve --key keys/service.key_secret --allow keys/clients
    streamstyle watch --key keys/clients/door.key_secret --server-key keys/service.key
    """
    from streamstyle.transport.keys import write_keys

    for name in names:
        public, secret = write_keys(name)
        click.echo(f"public  {public}\nsecret  {secret}")
