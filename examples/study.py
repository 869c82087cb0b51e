"""A whole study from Python: how close does a table's learning curve come to the truth?

Run it with `python examples/study.py`. It writes into `results/study/`.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import nnsim

out = Path("results/study")
sizes, ks = [10, 30, 100, 300, 499], [1, 9]

# The truth, for two Gaussian classes in three dimensions.
config = {"d": 3, "m": sizes, "eta": "gaussians", "k": ks, "baseline": {"k": 1}}
nnsim.run(config, out=out / "truth")
truth = nnsim.load(out / "truth")  # the same object that nnsim.run returned
print(truth.table("contrasts"))

# One table of 500 rows from those classes. It is the one that `nnsim init dataset` gives.
rng = np.random.default_rng(0)
shifted = rng.random(500) < 0.5
points = rng.standard_normal((500, 3)) + shifted[:, None] * 2 / np.sqrt(3)
rows = pd.DataFrame(points.round(4), columns=["x1", "x2", "x3"]).assign(shifted=shifted)
measured = nnsim.run(
    {"experiment": "dataset", "file": rows, "label": "shifted", "m": sizes, "k": ks}
)

# A figure and a table for a paper.
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
truth.plot(y=["risk", "bayes_risk"], title="The true curves", ax=left)
measured.plot(y="error", title="From 500 rows", ax=right)
right.set_ylim(0.1, 0.4)
figure.savefig(out / "curves.pdf")
(out / "errors.tex").write_text(measured.table(pivot="k", format="latex"))
print(measured.table(pivot="k"))
