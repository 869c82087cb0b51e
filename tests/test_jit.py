"""The cache of compiled kernels never stops a run, and never serves another processor's code."""

import os
import resource
import subprocess
import sys
from pathlib import Path

SCRIPT = """
import numpy as np
from nnsim.estimators.compiled.influence import influence
print(influence(np.full(1, 0.5), np.zeros(1), np.zeros((1, 1), int), False, np.zeros(1)))
"""


def call(preexec_fn=None, **environment):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").absolute())} | environment
    command = [sys.executable, "-B", "-c", SCRIPT]
    printed = subprocess.check_output(command, env=environment, preexec_fn=preexec_fn, text=True)
    assert printed == "(0.25, 1.0)\n"
    return sorted(Path("cache").rglob("*.nbi"))


def test_a_damaged_cache_is_mended_and_each_processor_has_its_own():
    (index,) = call()
    index.write_bytes(b"")
    call()
    assert index.stat().st_size > 0
    assert len(call(NUMBA_CPU_NAME="generic")) == 2


def test_a_full_disk():
    call(lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)))
    assert not list(Path("cache").rglob("*.nbc"))
