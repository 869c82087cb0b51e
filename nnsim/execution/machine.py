"""What this process may use of the machine, or of its SLURM allocation."""

import math
import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import joblib
import psutil

_WORKER_OVERHEAD = 250e6  # bytes, for Python and its libraries


def _slurm(name: str) -> float:
    """Infinite if unset, or 0, which SLURM uses for no limit."""
    value = os.environ.get(name, "")
    return int(value) or math.inf if value.isdecimal() else math.inf


def cpus() -> int:
    # joblib honours affinity and cgroups, but many SLURM sites set neither.
    allocated = _slurm("SLURM_CPUS_PER_TASK")
    if allocated == math.inf:
        allocated = _slurm("SLURM_CPUS_ON_NODE")
    return int(min(joblib.cpu_count(), allocated))


def memory() -> float:
    # If both are set, one was inherited from another job. Taking the larger never refuses falsely.
    stated = [_slurm("SLURM_MEM_PER_NODE"), _slurm("SLURM_MEM_PER_CPU") * cpus()]
    allocated = max(filter(math.isfinite, stated), default=math.inf)
    return min(psutil.virtual_memory().total, allocated * 2**20, cgroup_memory())


def memory_of_one_process() -> float:
    """Also within `ulimit -v` and `ulimit -d`, less what this process has already mapped."""
    process, limits = psutil.Process(), [memory()]
    if hasattr(process, "rlimit"):  # not on Windows or macOS
        used = process.memory_info()
        for kind, taken in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                limits.append(max(limit - taken, 0))
    return min(limits)


@cache
def cgroup_memory(root: Path = Path("/")) -> float:
    """The least limit on this process's control group or its ancestors, which psutil ignores."""
    limits = [math.inf]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if file := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controllers):
                for folder in (Path(group[1:]), *Path(group[1:]).parents):
                    with suppress(OSError, ValueError):  # absent, or "max"
                        path = root / "sys/fs/cgroup" / controllers / folder / file
                        limits.append(int(path.read_text()))
    return min(limits)


@cache
def processor() -> str:
    """Its model, on which the last digits of a result can depend."""
    from llvmlite import binding

    return str(binding.get_host_cpu_name())


def memory_shortfall(needed: float) -> str | None:
    if needed <= (available := memory_of_one_process()):
        return None
    return f"needs about {needed / 1e9:,.1f} GB of memory, and there are {available / 1e9:,.1f}"


def workers_that_fit(needed: float) -> int:
    return max(1, min(cpus(), int(memory() / (needed + _WORKER_OVERHEAD))))


def seconds_allotted() -> float | None:
    """Until a little before SLURM ends this job, so that the run can stop in good order."""
    left = _slurm("SLURM_JOB_END_TIME") - time.time()
    return left - min(20, left / 4) if 0 < left < math.inf else None
