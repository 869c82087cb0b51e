"""Reading every digit of a number from a CSV file."""

from typing import Any

import pandas as pd

# Earlier pandas misreads the last digit unless asked; later pandas warns if it is asked.
_OLD_PANDAS = [int(part) for part in pd.__version__.split(".")[:2]] < [3, 1]
EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if _OLD_PANDAS else {}
