"""The options by which a client command finds the service and proves who it is."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click

from streamstyle.errors import InputError
from streamstyle.transport.endpoints import ESTIMATES_ENDPOINT, FRAMES_ENDPOINT

from .reading import Command

if TYPE_CHECKING:
    from streamstyle.transport.keys import ClientKeys

Keys: TypeAlias = "ClientKeys | None"  # quoted, so that --help need not import ZeroMQ
MAX_SECONDS = 1_000_000  # ZeroMQ counts milliseconds in 32 bits


def setting(flag: str, *names: str, **details: Any) -> Callable[[Command], Command]:
    """An option that the environment can give too: --log-level is STREAMSTYLE_LOG_LEVEL."""
    name = flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=f"STREAMSTYLE_{name}", show_envvar=True, **details)


def _only_one(context: click.Context, parameter: click.Parameter, endpoints: tuple[str, ...]) -> str:
    """Click would keep the last of several, and the others would go unserved without a word."""
    if len(set(endpoints)) > 1:
        raise click.BadParameter("give one endpoint, and run the command again for each other one")
    return endpoints[0]


def _endpoint_option(flag: str, default: str, text: str) -> Callable[[Command], Command]:
    """Passes `endpoint: str`."""
    return setting(
        flag, "endpoint", default=[default], multiple=True, callback=_only_one, metavar="EP", help=text
    )


to_option = _endpoint_option("--to", FRAMES_ENDPOINT, "Where the service takes frames.")
from_option = _endpoint_option("--from", ESTIMATES_ENDPOINT, "Where the service publishes.")


def key_options(command: Command) -> Command:
    """Adds --key and --server-key, and passes `keys: Keys`."""

    @setting("--key", type=Path, metavar="FILE", help="This client's .key_secret, if the service uses keys.")
    @setting("--server-key", type=Path, metavar="FILE", help="The service's public .key file.")
    @wraps(command)
    def with_keys(*args: Any, key: Path | None, server_key: Path | None, **kwargs: Any) -> Any:
        if key is None and server_key is None:
            return command(*args, keys=None, **kwargs)
        if key is None or server_key is None:
            raise InputError("--key and --server-key go together")
        from streamstyle.transport.keys import ClientKeys

        return command(*args, keys=ClientKeys.load(key, server_key), **kwargs)

    return with_keys


class Seconds(click.types.FloatParamType):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds = float(super().convert(value, param, ctx))
        if not 0 < seconds <= MAX_SECONDS:
            self.fail(f"{value} is not a number of seconds above 0 and up to {MAX_SECONDS}", param, ctx)
        return seconds
