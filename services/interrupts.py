"""A clean end for commands that run until they are stopped."""

import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from types import FrameType


@contextmanager
def _handling_interrupts(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, former in before.items():
            signal.signal(number, former)


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Ctrl-C, SIGTERM and a closed terminal all unwind the block, and none is an error."""
    with _handling_interrupts(signal.default_int_handler), suppress(KeyboardInterrupt):
        yield


def on_interrupt(stop: Callable[[], None]) -> AbstractContextManager[None]:
    """The same signals call `stop`, and the block runs on to its end."""
    return _handling_interrupts(lambda *_: stop())
