"""Signals and the time limit, as exceptions, so that `finally` saves work and ends workers."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_requested: list[int] = []


class Stopped(BaseException):
    """Not an Exception, so that a plug-in's `except Exception` cannot swallow it."""

    def __init__(self, number: int) -> None:
        timed_out = number == signal.SIGALRM
        super().__init__("the time limit" if timed_out else signal.Signals(number).name)
        self.exit_status = 3 if timed_out else 128 + number


def check() -> None:
    """Raise again: Python drops an exception that lands in a finaliser or a C callback."""
    if _requested:
        raise Stopped(_requested[0])


def _request(number: int, _: FrameType | None) -> None:
    repeated = bool(_requested)
    _requested.append(number)
    if not repeated or len(_requested) > 2:  # one more signal must not spoil the clean-up
        check()


@contextmanager
def on_signals() -> Iterator[None]:
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGALRM
    previous = {number: signal.signal(number, _request) for number in numbers}
    try:
        yield
    except Exception:
        check()  # workers that got the same signal may have failed first
        raise
    finally:
        _requested.clear()
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def at(deadline: float | None) -> Iterator[None]:
    """Stop at this `time.monotonic`. For use within `on_signals`."""
    if deadline is None:
        yield
        return
    signal.setitimer(signal.ITIMER_REAL, min(max(deadline - time.monotonic(), 1e-3), 1e8))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
