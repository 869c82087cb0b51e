"""Where batches run. Each back end is one unordered map."""

import itertools
import logging
import os
import signal
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing import resource_tracker
from typing import Any, NamedTuple

import joblib

from nnsim.errors import ConfigError, NnsimError, RunError
from nnsim.execution import worker
from nnsim.execution.worker import Batch, Result

log = logging.getLogger("nnsim")

Results = Generator[Result, None, None]
_CONNECT_SECONDS = 5


class Backend(NamedTuple):
    workers: int
    map: Callable[[Iterable[Batch]], Results]


@contextmanager
def local(jobs: int) -> Iterator[Backend]:
    if jobs == 1:
        yield Backend(1, lambda batches: (worker.compute(batch) for batch in batches))
        return
    with ExitStack() as stack:
        stack.enter_context(_quiet_shutdown())
        stack.enter_context(joblib.parallel_config("loky", inner_max_num_threads=1))
        parallel = joblib.Parallel(
            jobs,
            return_as="generator_unordered",
            batch_size=1,
            pre_dispatch="3*n_jobs",
            initializer=worker.start,
            initargs=(os.getpid(),),
        )
        yield Backend(jobs, partial(_in_processes, stack.enter_context(parallel)))


@contextmanager
def _quiet_shutdown() -> Iterator[None]:
    """After killing its workers, loky may look up a batch that it has just cancelled."""
    report = threading.excepthook

    def unless_cancelled(failure: threading.ExceptHookArgs) -> None:
        finish = getattr(failure.thread, "join_executor_internals", None)
        if finish and failure.exc_type is KeyError:
            finish()  # its next step, without which a semaphore is reported as leaked
        else:
            report(failure)

    threading.excepthook = unless_cancelled
    try:
        yield
    finally:
        threading.excepthook = report


def _in_processes(parallel: Any, batches: Iterable[Batch]) -> Results:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*benefit from adjusting the input task iterator")
            # Workers inherit the mask, so Ctrl-C cannot reach them while they are still importing.
            resource_tracker.ensure_running()  # starting it would lift the mask
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                results = parallel(map(joblib.delayed(worker.compute), batches))
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            yield from results
    except BrokenExecutor as error:
        raise RunError("a worker died; if it ran out of memory, lower --jobs") from error


@contextmanager
def dask(address: str) -> Iterator[Backend]:
    """Not through joblib, which hangs on a task that kills its worker and may run tasks here."""
    try:
        from distributed import Client
    except ImportError:
        raise ConfigError("--scheduler needs Dask: install nnsim with its `dask` extra") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise ConfigError(f"--scheduler {address}: not an address like tcp://host:8786") from error
    except OSError as error:
        raise RunError(f"no Dask scheduler answers at {address}") from error
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            log.warning("the Dask cluster has no workers yet; waiting for some")
        yield Backend(max(threads, 1), partial(_on_cluster, client, max(4 * threads, 256)))


def _on_cluster(client: Any, window: int, batches: Iterable[Batch]) -> Results:
    from distributed import KilledWorker, as_completed

    submitted = (client.submit(worker.compute, batch, pure=False) for batch in batches)
    try:
        running = as_completed(itertools.islice(submitted, window), loop=client.loop)
        for future in running:
            yield future.result()
            running.update(itertools.islice(submitted, 1))
    except NnsimError:
        raise
    except KilledWorker as error:
        raise RunError(
            "a batch killed every Dask worker that tried it; is memory short?"
        ) from error
    except (CancelledError, OSError) as error:
        raise RunError(f"lost the Dask cluster ({type(error).__name__})") from error
