"""A tiny process that ends one worker when the worker's parent is gone.

A thread in the worker could not do this while a plug-in is stuck in a call that holds the GIL.
"""

import sys
import time
from contextlib import suppress

import psutil

_POLL_SECONDS = 0.25


def _alive(process: psutil.Process) -> bool:
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def watch(parent_id: int, worker_id: int) -> None:
    worker = psutil.Process(worker_id)
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_id)
        while _alive(parent) and _alive(worker):
            time.sleep(_POLL_SECONDS)
    with suppress(psutil.NoSuchProcess):
        worker.kill()


if __name__ == "__main__":
    watch(*map(int, sys.argv[1:]))
