"""A loop over real training sets, which shares no code with the package."""

import math

import numpy as np
import yaml
from scipy import stats

from tests.helpers import row_of

ORDERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}
PRECISION = 0.007  # of each side of a comparison, relative; together they show a bias of 5%


def with_marginal(law, probabilities):
    """A problem: a function that draws labelled points, and one that gives their probabilities."""

    def draw(rng, shape, d, fixed):
        x = law.rvs((*shape, d), random_state=rng)
        return x, (rng.random((*shape, 1)) > probabilities(x).cumsum(axis=-1)[..., :-1]).sum(
            axis=-1
        )

    return draw, probabilities


def two(eta):
    return lambda x: np.stack([1 - eta(x), eta(x)], axis=-1)


def on_cube(probabilities):
    return with_marginal(stats.uniform(-1, 2), probabilities)


def mixture_of(laws):
    """Equally likely classes. Each has a law for every coordinate, or a multivariate one."""

    def draw(rng, shape, d, fixed):
        y = np.broadcast_to(np.arange(shape[-1]) % len(laws), shape)
        y = rng.permuted(y, axis=-1) if fixed else rng.integers(len(laws), size=shape)
        x = np.empty((*shape, d))
        for j, law in enumerate(laws):
            count = np.count_nonzero(y == j)
            x[y == j] = law.rvs(size=count if hasattr(law, "cov") else (count, d), random_state=rng)
        return x, y

    def probabilities(x):
        densities = [law.pdf(x) if hasattr(law, "cov") else law.pdf(x).prod(-1) for law in laws]
        return np.stack(densities, axis=-1) / sum(densities)[..., None]

    return draw, probabilities


def neighbors(problem, config, x, rng, parts=1, sharing=1):
    """Their distances and labels as (test point, part, rank), among all of a part's points.

    So many test points in a row share one training set.
    """
    (draw, probabilities), size = problem, config["m"] // parts
    shape, fixed = (len(x) // sharing, config["m"]), config.get("class_sizes") == "fixed"
    points, y = draw(rng, shape, config["d"], fixed)
    classes = probabilities(x[:2]).shape[-1]
    flipped = rng.random(y.shape) < config.get("label_noise", 0)
    y = ((y + flipped * rng.integers(1, classes, y.shape)) % classes).astype(np.int8)
    offsets = np.moveaxis(points, -1, 0)[:, :, None] - x.T.reshape(-1, len(y), sharing, 1)
    distances = np.linalg.norm(offsets, ORDERS[config.get("metric", "euclidean")], axis=0)
    distances, y = (
        a.reshape(len(x), -1)[:, : parts * size].reshape(len(x), parts, size)
        for a in (distances, y.repeat(sharing, axis=0))
    )
    order = distances.argsort()
    return np.take_along_axis(distances, order, -1), np.take_along_axis(y, order, -1)


def winners(shares, rng):
    return (shares + 1e-9 * rng.random(shares.shape)).argmax(axis=-1)


def predictions(problem, config, x, rng, weights=None, sharing=1):
    """The labels, and the vote shares. `weights` takes the sorted distances and the test points."""
    distances, y = neighbors(problem, config, x, rng, config.get("splits", 1), sharing)
    w = weights(distances, x) if weights else np.arange(y.shape[-1]) < config.get("k", 1)
    w, classes = w / w.sum(axis=-1, keepdims=True), np.arange(problem[1](x[:2]).shape[-1])
    shares = np.stack([(w * (y == j)).sum(axis=-1) for j in classes], axis=-1)
    if config.get("splits", 1) > 1 and config.get("combine", "vote") == "vote":
        shares = winners(shares, rng)[..., None] == classes
    return winners(shares.mean(axis=1), rng), shares.mean(axis=1)


def excess_risk(problem, config, weights=None):
    """And its standard error, from as many training sets as `PRECISION` takes."""
    rng, sharing, means = np.random.default_rng(7), 8, np.empty(0)
    count = sharing * (30_000 // config["m"])
    while len(means) < 2000 or stats.sem(means) > PRECISION * means.mean():
        x = problem[0](rng, (count,), config["d"], False)[0]
        truth, (predicted, _) = (
            problem[1](x),
            predictions(problem, config, x, rng, weights, sharing),
        )
        regrets = truth.max(axis=1) - truth[np.arange(count), predicted]
        means = np.append(means, regrets.reshape(-1, sharing).mean(axis=1))
    return means.mean(), stats.sem(means)


def assert_agrees(text, problem, weights=None):
    """nnsim's excess risk is the loop's, so closely that a bias of 5% would show."""
    precision = {"column": "excess_risk", "relative": PRECISION}
    row = row_of(text, precision=precision, replicates=100_000)
    truth, se = excess_risk(problem, yaml.safe_load(f"{{{text}}}"), weights)
    assert abs(row.excess_risk - truth) < 4.5 * math.hypot(row.excess_risk_se, se) < 0.05 * truth
    return row
