"""Speed, memory and calibration, measured side by side. Run with `make bench`."""

import os

# Before numpy loads: every contender gets one thread.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_name] = "1"
