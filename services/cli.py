"""The `streamstyle` command: finds the subcommands and turns bad input into exit status 2."""

import logging
import pkgutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from streamstyle.errors import InputError
from streamstyle.formats.text import printable

from . import commands


class BadInput(click.ClickException):
    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__("\n".join(map(printable, message.split("\n"))))


@contextmanager
def notices_once() -> Iterator[None]:
    """Prints each notice about a file for the first such file, and at the end how many more there were."""
    log, counts = logging.getLogger("streamstyle.formats.reading"), Counter[str]()

    def is_first(record: logging.LogRecord) -> bool:
        notice = getattr(record, "notice", None)
        if notice:
            counts[notice] += 1
        return not notice or counts[notice] == 1

    log.addFilter(is_first)
    try:
        yield
    finally:
        log.removeFilter(is_first)
    for notice, count in counts.items():
        if count > 1:
            log.warning("%d files in all: %s", count, notice)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(import_module(f"{commands.__name__}.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with notices_once():
                return super().invoke(ctx)
        except (InputError, TimeoutError) as error:  # a wait runs out at an endpoint with no service
            raise BadInput(str(error)) from error
        except OSError as error:
            if error.filename is None:
                raise
            raise BadInput(f"{error.filename}: {error.strerror}") from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="streamstyle")
def main() -> None:
    """Estimate the style of an action from streams of pose joints, from any camera angle."""
