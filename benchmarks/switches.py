"""The standard error on either side of each switch between methods."""

import nnsim
from benchmarks.common import header, row

LOGISTIC = {"m": 10**9, "c": 4, "eta": "logistic"}
NORMALS = {"m": 10**9, "eta": "gaussians"}
CURVED = {"m": 10**9, "eta": {"formula": "0.2 + 0.7*(x1 > x2^2)"}}
BY_DISTANCE = LOGISTIC | {"d": 2, "rule": "distance_weighted"}

# A config, and the key that takes it across a switch, with its value on either side.
SWITCHES = [
    (LOGISTIC | {"d": 4}, "k", 127, 129),
    (LOGISTIC | {"d": 4}, "k", 255, 257),
    (LOGISTIC | {"d": 4}, "k", 1023, 1025),
    (LOGISTIC | {"d": 2}, "k", 127, 129),
    (LOGISTIC | {"d": 3}, "k", 127, 129),
    (LOGISTIC | {"d": 2, "m": 10**4}, "k", 127, 129),
    (LOGISTIC | {"d": 2, "m": 1002}, "k", 501, 503),
    (LOGISTIC | {"d": 2, "k": 5}, "m", 100_000, 100_001),
    (LOGISTIC | {"d": 2, "k": 3}, "splits", 47, 49),
    (LOGISTIC | {"d": 5, "k": 3}, "splits", 47, 49),
    (LOGISTIC | {"d": 2, "eta": "softmax"}, "k", 127, 129),
    (NORMALS | {"d": 3}, "k", 127, 129),
    (NORMALS | {"d": 3, "metric": "manhattan"}, "k", 127, 129),
    (CURVED | {"d": 2}, "k", 29, 31),
    (CURVED | {"d": 2}, "k", 159, 161),
    (CURVED | {"d": 2}, "k", 127, 129),
    (BY_DISTANCE, "k", 30, 31),
]


def switches():
    header("config", "switch", "estimators", "ratio of standard errors")
    for config, key, *sides in SWITCHES:
        before, after = nnsim.run(config | {key: sides, "replicates": 30}).summary.itertuples()
        column = "gap_se" if before.gap == before.gap else "excess_risk_se"
        errors = getattr(before, column), getattr(after, column)
        names = f"{before.estimator}, {after.estimator}"
        row(str(config), f"{key} = {sides}", names, f"{errors[1] / errors[0]:.2f}")
