"""Progress on stderr: a bar on a terminal, and a plain line now and then in a log."""

import logging
import sys
import time

from tqdm import tqdm

from nnsim.wording import duration

log = logging.getLogger("nnsim")

_FIRST_LINE_SECONDS = 5


class Progress:
    """Counts estimated seconds of work, since replicates differ in cost a thousandfold."""

    def __init__(self) -> None:
        self._done = self._total = 0.0
        self._started = self._last_line = time.monotonic()
        shown = log.isEnabledFor(logging.INFO) and sys.stderr.isatty()
        layout = "{percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} left"
        self._bar = tqdm(total=1, bar_format=layout, leave=False, smoothing=0, disable=not shown)

    def expect(self, seconds: float) -> None:
        """The work that is left; it grows when `precision` asks for more."""
        self._total = self._done + seconds
        self._bar.total = self._total * (1 + 1e-9)  # tqdm warns if rounding overshoots

    def advance(self, seconds: float) -> None:
        self._done += seconds
        self._bar.update(seconds)
        now = time.monotonic()
        elapsed = now - self._started
        if self._bar.disable and now - self._last_line > min(
            max(_FIRST_LINE_SECONDS, elapsed / 5), 600
        ):
            self._last_line, share = now, min(self._done / self._total, 1)
            left = duration(max(elapsed * (1 / share - 1), 1))
            log.info("%.0f%% done after %s, about %s left", 100 * share, duration(elapsed), left)

    def close(self) -> None:
        self._bar.close()
