"""Signals and the time limit, as exceptions, so that `finally` saves work and ends workers."""

import faulthandler
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_TIME_LIMIT = 0  # in place of a signal's number
_GRACE_SECONDS = 10  # for a call into compiled code to return, after the time limit
_STDERR = 2

_requested: list[int] = []


class Stopped(BaseException):
    """Not an Exception, so that a plug-in's `except Exception` cannot swallow it."""

    def __init__(self, number: int) -> None:
        timed_out = number == _TIME_LIMIT
        super().__init__("the time limit" if timed_out else signal.Signals(number).name)
        self.exit_status = 3 if timed_out else 128 + number


def check() -> None:
    """Raise again: Python drops an exception that lands in a finaliser or a C callback."""
    if _requested:
        raise Stopped(_requested[0])


@contextmanager
def on_signals() -> Iterator[None]:
    received = 0

    def request(number: int, _: FrameType | None) -> None:
        nonlocal received
        received += 1
        faulthandler.cancel_dump_traceback_later()
        _requested.append(_TIME_LIMIT if signal.Signals(number).name == "SIGALRM" else number)
        if received != 2:  # one more signal must not spoil the clean-up
            check()

    numbers = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGALRM", "SIGBREAK")]
    previous = {number: signal.signal(number, request) for number in numbers}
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
    seconds = min(max(deadline - time.monotonic(), 1e-3), threading.TIMEOUT_MAX / 2, 1e8)
    # If Python never gets to act on the signal, show where it is stuck and exit.
    faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, file=_STDERR, exit=True)
    cancel = _alarm(seconds)
    try:
        yield
    finally:
        cancel()
        faulthandler.cancel_dump_traceback_later()


def _alarm(seconds: float) -> Callable[[], object]:
    """Start it, and return what cancels it."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_REAL, seconds)
        return lambda: signal.setitimer(signal.ITIMER_REAL, 0)

    def interrupt() -> None:
        _requested.append(_TIME_LIMIT)
        signal.raise_signal(signal.SIGINT)  # the one signal that ends a sleep on Windows

    timer = threading.Timer(seconds, interrupt)
    timer.start()
    return timer.cancel
