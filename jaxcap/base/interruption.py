"""Ctrl-C, and the SIGTERM with which a scheduler announces that it will take the machine."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import NoReturn

Handler = Callable[[int, FrameType | None], None]


class Terminated(SystemExit):
    """What KeyboardInterrupt is to Ctrl-C. Left alone, it ends a script without a traceback."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


class StopRequest:
    """Notes a signal instead of raising it. A second Ctrl-C does not wait."""

    def __init__(self) -> None:
        self.signal = 0

    def __call__(self, number: int, _: FrameType | None) -> None:
        if self.signal and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal = number


def leave(number: int, _: FrameType | None = None) -> NoReturn:
    raise KeyboardInterrupt if number == signal.SIGINT else Terminated


@contextlib.contextmanager
def handling(handler: Handler, *signals: int) -> Iterator[None]:
    """Handles `signals` inside the block. Python allows that only in the main thread."""
    is_allowed = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, handler) for number in signals if is_allowed}
    try:
        yield
    finally:
        for number, old in earlier.items():
            signal.signal(number, signal.SIG_DFL if old is None else old)


@contextlib.contextmanager
def postponed() -> Iterator[StopRequest]:
    """Lets the block choose when to stop, and raises a signal only once the block has ended."""
    request = StopRequest()
    with handling(request, signal.SIGINT, signal.SIGTERM):
        yield request
    if request.signal:
        leave(request.signal)
