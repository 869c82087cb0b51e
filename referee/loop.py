"""The reference in any d: a plain loop over real training sets, which uses eta at test points."""

from typing import Any

import numpy as np
from scipy.spatial import distance

from referee import rivals
from referee.populations import Population, Training, evaluate
from referee.values import (
    Values,
    adaptive_shares,
    answers,
    binomial_vote,
    costs_of,
    has_binomial_vote,
    means_of,
    rank_weights,
    regrets,
    rule_of,
)

Config = dict[str, Any]

_METRICS = {"euclidean": "euclidean", "manhattan": "cityblock", "chebyshev": "chebyshev"}
_DISTANCES = 1.2e7  # that one reference computes, at an effort of 1


def _sizes(config: Config, effort: float) -> tuple[int, int]:
    """The numbers of training sets, and of test points for each."""
    pairs = effort * _DISTANCES / (config["m"] * (1 + config["d"] / 20))
    sets = int(np.clip(pairs / 200, 40, 200 * effort))
    return sets, int(np.clip(pairs / sets, 40, 400))


def _sets_at_a_point(config: Config, effort: float) -> int:
    return int(np.clip(effort * 2e6 / config["m"] / config["d"], 200, 2000))


def _distances(config: Config, queries: np.ndarray, x: np.ndarray) -> np.ndarray:
    metric = config.get("metric", "euclidean")
    if isinstance(metric, dict):
        return distance.cdist(queries, x, "minkowski", p=metric["p"])
    return distance.cdist(queries, x, _METRICS[metric])


def _weighted_mean(
    population: Population, config: Config, queries: np.ndarray, training: Training
) -> np.ndarray:
    """Of the rows of y, by the rule's weights at each query."""
    (x, y, sources), rule, by_rank = training, rule_of(config), rank_weights(config)
    if rule["family"] == "sklearn":
        if "f" in config:
            return rivals.predictions(rule, queries, x, y[:, 0], None)[:, None]
        return rivals.predictions(rule, queries, x, y.argmax(axis=1), y.shape[1])
    if rule["family"] == "per_source":
        weights = {name: k * rule["weights"].get(name, 1) for name, k in rule["neighbors"].items()}
        return sum(
            weights[name]
            * _weighted_mean(
                population,
                config | {"rule": "knn", "k": k},
                queries,
                training.take(sources == name),
            )
            for name, k in rule["neighbors"].items()
        ) / sum(weights.values())
    distances = _distances(config, queries, x)
    if config.get("design") == "grid":  # so that ties are settled at random
        distances = distances.round(11) + 1e-14 * np.arange(len(x)) / len(x)
    if rule["family"] == "kernel":
        squares = (distances / rule["bandwidth"]) ** 2
        weights = np.exp(squares.min(axis=1, keepdims=True) - squares)
        return weights @ y / weights.sum(axis=1, keepdims=True)
    k = config.get("k", 1) if by_rank is None else len(by_rank)
    if rule["family"] == "local_knn":
        counts = rule["factor"] * (len(x) * population.training_density(queries)) ** (
            4 / (x.shape[1] + 4)
        )
        counts = np.floor(counts + 1e-9).clip(1, len(x))[:, None]
        k = int(counts.max())
    nearest = np.argpartition(distances, k - 1, axis=1)[:, :k]
    nearest = np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(), 1)
    if rule["family"] == "adaptive_knn":
        return adaptive_shares(y[nearest], rule["confidence"])
    if rule["family"] == "local_knn":
        weights = 1.0 * (np.arange(k) < counts)
    elif rule["family"] == "distance_weighted":
        weights = np.take_along_axis(distances, nearest, 1).clip(1e-60) ** -rule["power"]
    else:
        weights = np.broadcast_to(by_rank, nearest.shape)
    return np.einsum("qk,qkj->qj", weights / weights.sum(axis=1, keepdims=True), y[nearest])


def _by_part(
    population: Population, config: Config, queries: np.ndarray, training: Training
) -> np.ndarray:
    splits = config.get("splits", 1)
    parts = np.arange(len(training.x) // splits * splits).reshape(splits, -1)
    found = []
    for part in map(training.take, parts):
        targets = part.y[:, 0] if "f" in config else part.y.argmax(axis=1)
        seen = rivals.transformed(config, queries, part, targets)
        found.append(_weighted_mean(population, config, *seen))
    return np.array(found)


def _pairs(truth: np.ndarray, shares: np.ndarray) -> tuple[float, float]:
    """The chances that two test points are of classes 1 and 0 and are ranked so, or just are."""
    pairs = np.outer(truth[:, 1], truth[:, 0]) * (1 - np.eye(len(truth)))
    apart = np.subtract.outer(shares[:, 1], shares[:, 1])
    signs = np.sign(apart) * (np.abs(apart) > 1e-12 * shares[:, 1])
    return np.mean(pairs * (1 + signs) / 2), np.mean(pairs)


def classification(
    population: Population, config: Config, rng: np.random.Generator, effort: float = 1
) -> Values:
    sets, count = _sizes(config, effort)
    if "test_point" in config:
        sets, count = _sets_at_a_point(config, effort), 1
    measures, one_hot = config.get("measures", ()), np.eye(population.classes)

    costs = costs_of(config, population.classes)

    def vote(queries: np.ndarray, training: Training) -> tuple[np.ndarray, np.ndarray]:
        shares = _by_part(population, config, queries, training._replace(y=one_hot[training.y]))
        return answers(shares, config, rng)

    batches, missed, priors, pairs = [], [], [], []
    for _ in range(sets):
        x, y, _ = training = population.training_set(rng, config)
        queries, weights = population.test_points(rng, count)
        truth, (shares, predicted) = population.probabilities(queries), vote(queries, training)
        batch = {"excess_risk": weights @ regrets(truth * costs, predicted)}
        if "bayes_disagreement" in measures:
            batch["bayes_disagreement"] = weights @ (regrets(truth * costs, predicted) > 1e-15)
        if "absolute_error" in measures:
            batch["absolute_error"] = weights @ np.abs(shares - truth)[:, 1]
        if "auc" in measures:
            ranked = population.independent_test_points(rng, count)
            pairs.append(_pairs(population.probabilities(ranked), vote(ranked, training)[0]))
        if "brier" in measures:
            errors = (shares - truth) ** 2 + truth * (1 - truth)
            batch["brier"] = weights @ errors.sum(axis=1) / (2 if population.classes == 2 else 1)
        if "instability" in measures:
            other = vote(queries, population.training_set(rng, config))[1]
            batch["instability"] = weights @ (1 - (predicted * other).sum(axis=1))
        if config.get("train_error"):
            again = vote(x[:count], training)[1].argmax(axis=1)
            batch["train_error"] = np.mean((again != y[:count]) * costs[y[:count]])
        uses_every_point = config.get("splits", 1) == 1 and "neighbors" not in rule_of(config)
        if uses_every_point and "transform" not in config and _has_light_tails(population):
            few = slice(None, None, 4)
            nearest = _distances(config, queries[few], x).min(axis=1)
            if len(population.components) == 1:
                batch["nn_distance"] = nearest.mean()
        batches.append(batch)
        missed.append(weights @ (truth * (1 - predicted)))
        priors.append(weights @ truth)
    if "balanced_error" in measures:
        prior, rates = np.mean(priors, axis=0), np.sum(missed, axis=0) / np.sum(priors, axis=0)
        for batch, own, share in zip(batches, missed, priors, strict=True):  # the delta method
            batch["balanced_error"] = np.mean(rates + (own - rates * share) / prior)
    if "auc" in measures:
        ordered, total = np.mean(pairs, axis=0)
        for batch, (own, share) in zip(batches, pairs, strict=True):
            batch["auc"] = ordered / total + (own - ordered / total * share) / total
    # Test points that lie beyond the training points share their neighbours, and err together.
    queries = population.independent_test_points(rng, 400)
    beyond = np.mean(population.training_density(queries) < 0.01 * population.density(queries))
    event = max(1 / count, beyond if config["d"] < 4 else 0) / sets
    return _limits(population, config, rng) | means_of(batches, event)


def _has_light_tails(population: Population) -> bool:
    """Otherwise a mean distance converges too slowly for this loop to judge it."""
    low, first, third, high = population.components[0].law.ppf([1e-6, 0.25, 0.75, 1 - 1e-6])
    return high - low < 10 * (third - first)


def _limits(population: Population, config: Config, rng: np.random.Generator) -> Values:
    batches, count = [], 20_000 // (4 + population.d)
    for _ in range(40):
        x, weights = population.test_points(rng, count)
        truth = population.probabilities(x) * costs_of(config, population.classes)
        batch = {"bayes_risk": weights @ (truth.sum(axis=1) - truth.max(axis=1))}
        if has_binomial_vote(config, population.classes):
            above = weights @ regrets(
                truth, binomial_vote(population.training_probabilities(x, config), config)
            )
            batch["asymptotic_risk"] = batch["bayes_risk"] + above
        batches.append(batch)
    return means_of(batches, 1 / (40 * count))


def regression(
    population: Population, config: Config, rng: np.random.Generator, effort: float = 1
) -> Values:
    sets, count = _sizes(config, effort / 2)
    (f,), noise = population.formulas, str(config.get("noise", 1))
    if "test_point" in config:
        sets, count = _sets_at_a_point(config, effort), 1

    def fits(queries: np.ndarray, training: Training) -> np.ndarray:
        by_part = _by_part(population, config, queries, training._replace(y=training.y[:, None]))
        return by_part.mean(axis=0)[:, 0]

    def errors(queries: np.ndarray) -> np.ndarray:
        return fits(queries, population.regression_set(rng, config)) - evaluate(f, queries)

    batches = []
    for _ in range(sets):
        queries = population.independent_test_points(rng, count)
        first, second = errors(queries), errors(queries)
        batches.append(
            {
                "excess_mse": np.mean(first**2 + second**2) / 2,
                "bias2": np.mean(first * second),
                "variance": np.mean((first - second) ** 2) / 2,
                "bias": np.mean(first + second) / 2,
                "absolute_error": np.mean(np.abs([first, second])),
                "noise_variance": np.mean(evaluate(noise, queries) ** 2),
            }
        )
        if config.get("train_error"):
            x, y, _ = training = population.regression_set(rng, config)
            batches[-1]["train_error"] = np.mean((fits(x[:50], training) - y[:50]) ** 2)
    return means_of(batches)
