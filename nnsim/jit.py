"""How numba kernels are compiled and cached.

Kernels allocate nothing, so they are built without reference counting, and each call is kept
short, because Python can only act on a signal between calls.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}
_SOURCES = sorted(Path(__file__).parent.glob("*/compiled/*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:8]


def inlined(function: F) -> F:
    """A helper that is compiled into the kernels that call it."""
    return cast(F, numba.njit(function, forceinline=True, **_OPTIONS))


def kernel(function: F) -> F:
    """A function that Python calls: compiled on first use, then loaded from the cache."""
    # numba watches only a kernel's own file; the name makes its helpers' files count too.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return cast(F, numba.njit(function, cache=True, **_OPTIONS))
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return cast(F, numba.njit(function, **_OPTIONS))
