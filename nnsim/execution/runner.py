"""The loop that repeats until nothing is missing, and its progress on stderr."""

import logging
import math
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from nnsim.execution import stop
from nnsim.execution.backends import Backend
from nnsim.execution.plan import Plan, Shard, Task, seconds_of
from nnsim.notices import NoticeBoard
from nnsim.wording import duration

log = logging.getLogger("nnsim")

_FIRST_LINE_SECONDS = 5
_TICK_SECONDS = 0.25
_GRACE_SECONDS = 6  # for workers to start, before a run counts as behind
_WORTH_A_WARNING = 20  # seconds that are left


class Progress:
    """Counts estimated seconds of work, since replicates differ in cost a thousandfold.

    A thread watches the clock, so that it can speak even while no batch comes back.
    """

    def __init__(self, workers: int) -> None:
        self._workers, self._done, self._total = workers, 0.0, 0.0
        self._longest = 0.0  # the estimate of one batch
        self._started = self._last_line = time.monotonic()
        self._folder = tempfile.TemporaryDirectory(prefix="nnsim-", ignore_cleanup_errors=True)
        self.marker_folder = Path(self._folder.name)
        shown = log.isEnabledFor(logging.INFO) and sys.stderr.isatty()
        layout = "{percentage:3.0f}%|{bar}| {desc}"
        self._bar = tqdm(total=1, bar_format=layout, leave=False, disable=not shown)
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def expect(self, tasks: list[Task]) -> None:
        """The work that is left; it grows when `precision` asks for more."""
        self._total, self._longest = self._done + seconds_of(tasks), tasks[0].seconds
        self._bar.total = self._total * (1 + 1e-9)  # tqdm warns if rounding overshoots

    def advance(self, seconds: float) -> None:
        self._done += seconds
        self._bar.set_description_str(self._times(), refresh=False)
        self._bar.update(seconds)
        now = time.monotonic()
        wait = min(max(_FIRST_LINE_SECONDS, (now - self._started) / 5), 600)
        if self._bar.disable and now - max(self._last_line, self._started) > wait:
            self._last_line = now
            log.info("%.0f%% done %s", 100 * self._done / self._total, self._times())

    def _times(self) -> str:
        elapsed = time.monotonic() - self._started
        left = elapsed * (self._total / self._done - 1)
        return f"after {duration(elapsed)}, about {duration(max(left, 1))} left"

    def _watch(self) -> None:
        said_compiling = said_behind = False
        while not self._closed.wait(_TICK_SECONDS):
            expected = self._done / self._workers + self._longest
            if any(self.marker_folder.glob("*")):
                self._started += _TICK_SECONDS  # that time says nothing of the work that is left
                if not said_compiling:
                    said_compiling = True
                    self._say(logging.INFO, "compiling kernels, which only a first run has to do")
            elif self._is_far_behind(expected) and not said_behind:
                said_behind = True
                state = "no replicate has finished yet"
                if self._done:
                    state = f"{self._done / self._total:.0%} done {self._times()}"
                self._say(logging.WARNING, f"this run is far behind its estimate: {state}")

    def _is_far_behind(self, expected: float) -> bool:
        """It matters only while much of the wait is still to come."""
        elapsed = time.monotonic() - self._started
        left = elapsed * (self._total / self._done - 1) if self._done else math.inf
        return elapsed > _GRACE_SECONDS + 3 * expected and left > _WORTH_A_WARNING

    def _say(self, level: int, message: str) -> None:
        self._bar.clear()
        log.log(level, "%s", message)

    def close(self) -> None:
        self._closed.set()
        self._watcher.join()
        self._bar.close()
        self._folder.cleanup()


def complete(
    plan: Plan, tasks: list[Task], shard: Shard | None, backend: Backend, board: NoticeBoard
) -> None:
    """Do `tasks`, and whatever `precision` asks for next. Finished work is saved come what may."""
    try:
        with closing(Progress(backend.workers)) as progress:
            while tasks:
                progress.expect(tasks)
                batches = plan.batches(tasks, backend.workers, progress.marker_folder)
                with closing(backend.map(batches)) as results:
                    for result in results:
                        task = tasks[result.task]
                        plan.add(task, result)
                        board.post(result.notices)
                        progress.advance(task.seconds * len(result.replicates))
                        stop.check()
                tasks = plan.tasks(shard)
    finally:
        plan.store.save()
