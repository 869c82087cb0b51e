"""Random ways in which the training data differ from the test data.

Each takes a config and its true population, and gives the keys to add and the task they mean.
"""

from typing import Any

from referee.populations import Component, Population
from referee.problems import Config, Random, frozen, marginal, usual_law
from referee.transfer import Source, Transfer


def other_marginal(random: Random, d: int) -> tuple[Any, Population]:
    written, law = marginal(random)
    if d == 1 or random.chance(0.75):
        return written, Population(d, [Component(law)])
    written, shift = usual_law(random) | {"scale": random.between(0.4, 1)}, random.between(-1, 1)
    places = Population(d, [Component(frozen(written), shift=shift)])
    return written | {"loc": [[shift] + [0] * (d - 1)]}, places


def label_noise(random: Random, classes: int) -> Any:
    a, b = random.between(0, 0.2), random.between(0.1, 0.35)
    options = [{0: a, 1: b}, {classes - 1: b}, f"{a} + {b}*(x1 > 0)*(y == 1)", f"{b}*exp(-x1^2)"]
    if classes == 2:
        options.append(f"{4 * b}*eta*(1 - eta)")
    return random.choice(*options)


def _plain_source(config: Config, truth: Population) -> Source:
    return Source("", config["m"], truth, None, config.get("label_noise", 0), config.get("noise"))


def _test_point(random: Random, truth: Population) -> list[float]:
    law = truth.components[0].law
    point = [float(f"{law.ppf(random.between(0.2, 0.8)):.3f}") for _ in range(truth.d)]
    return [point[0] + truth.components[0].shift, *point[1:]]


def covariate_shift(random: Random, config: Config, truth: Population) -> tuple[Config, Transfer]:
    written, test = other_marginal(random, truth.d)
    return {"test_marginal": written}, Transfer.of(truth, test, [_plain_source(config, truth)])


def one_test_point(random: Random, config: Config, truth: Population) -> tuple[Config, Transfer]:
    point, source = _test_point(random, truth), _plain_source(config, truth)
    return {"test_point": [point]}, Transfer.of(truth, truth, [source], point)


def uneven_noise(random: Random, config: Config, truth: Population) -> tuple[Config, Transfer]:
    keys = {"label_noise": label_noise(random, truth.classes)}
    return keys, Transfer.of(truth, truth, [_plain_source(config | keys, truth)])


def grid_design(random: Random, config: Config, truth: Population) -> tuple[Config, Transfer]:
    keys = {"design": "grid", "m": max(round(config["m"] ** (1 / truth.d)), 2) ** truth.d}
    return keys, Transfer.of(truth, truth, [_plain_source(config | keys, truth)])


def two_sources(random: Random, config: Config, truth: Population) -> tuple[Config, Transfer]:
    size, g = max(int(config["m"] * random.between(0.05, 0.6)), 10), random.between(0.2, 1)
    usual, related, places = _plain_source(config, truth), {}, truth
    if random.chance(0.6):
        related["marginal"], places = other_marginal(random, truth.d)
    formula = None
    if "f" in config:
        formula = related["f"] = random.choice(f"f + {g}*sin(x1)", f"{g}*f")
        related["noise"] = random.choice(config["noise"], random.between(0.1, 1))
    elif truth.classes == 2 and random.chance(0.6):
        formula = random.choice(f"0.5 + {g}*(eta - 0.5)", f"eta^{2 * g}")
        related["eta"] = {"formula": formula}
    elif random.chance(0.7):
        related["label_noise"] = random.choice(g / 3, label_noise(random, truth.classes))
    noises = related.get("label_noise", usual.label_noise), related.get("noise")
    sources = [
        Source("target", size, truth, None, usual.label_noise, usual.noise),
        Source("related", config["m"] - size, places, formula, *noises),
    ]
    keys = {"sources": {"target": {"size": size}, "related": related}}
    return keys, Transfer.of(truth, truth, sources)


def per_source_rule(random: Random, task: Transfer) -> Config:
    neighbors = {one.name: random.whole(1, min(one.size // 3, 200)) for one in task.sources}
    weights = {"related": random.between(0.1, 1)}
    return {"rule": {"family": "per_source", "neighbors": neighbors, "weights": weights}}
