"""Less garbage collection, for the processes that nnsim owns."""

import atexit
import gc


def collect_rarely() -> None:
    """The libraries make many lasting objects, which Python would keep looking through."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
