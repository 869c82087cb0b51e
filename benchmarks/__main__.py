"""python -m benchmarks [NAME ...]: run those benchmarks, or all of them."""

import logging
import sys

from benchmarks import alarms, coverage, efficiency, erm, runs, search, skip

BENCHMARKS = {
    "grid": efficiency.grid,
    "pairs": efficiency.pairs,
    "knn": efficiency.knn,
    "search": search.main,
    "skip": skip.main,
    "resolution": skip.resolution,
    "dimensions": skip.dimensions,
    "erm": erm.main,
    "workers": runs.workers,
    "memory": runs.memory,
    "planning": runs.planning,
    "startup": runs.startup,
    "coverage": coverage.main,
    "compare": alarms.false_alarms,
}

names = sys.argv[1:] or list(BENCHMARKS)
if unknown := set(names) - set(BENCHMARKS):
    sys.exit(f"no benchmark {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
logging.getLogger("nnsim").setLevel(logging.ERROR)
for name in names:
    print(f"\n## {name}\n", flush=True)
    BENCHMARKS[name]()
