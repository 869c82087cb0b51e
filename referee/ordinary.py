"""Ordinary problems: those of papers and courses."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from referee import differences, loop
from referee.line import Line
from referee.populations import Component, Population
from referee.problems import (
    Config,
    Problem,
    Random,
    extras,
    loss,
    marginal,
    mixture,
    rival,
    rule,
    scales,
    transformer,
    usual_law,
)
from referee.transfer import Transfer
from referee.values import rule_of


def _size(random: Random, least_d: int = 1) -> Config:
    d = random.choice(*[random.whole(least_d, 6)] * 3, random.whole(least_d, 100))
    return {"d": d, "m": random.whole(50, min(50_000, 60_000 // d) if random.chance(0.3) else 1500)}


def _by_loop(random: Random, config: Config, population: Population) -> Problem:
    config = config | rule(random, config["m"], config["d"])
    config |= extras(random, config)
    if not population.formulas and random.chance(0.15):
        config["class_sizes"] = "fixed"
    return Problem(config, partial(loop.classification, population, config), population=population)


def _covariance(random: Random, d: int) -> list[list[float]]:
    factors = random.rng.normal(0, 0.6, (d, 2)).round(1)
    return (factors @ factors.T + 0.5 * np.eye(d)).round(2).tolist()


def normals(random: Random) -> Problem:
    size = _size(random)
    d, shift, prior = size["d"], random.between(1, 3), random.choice(0.5, random.between(0.1, 0.5))
    scale = random.choice(1, round(1 + random.between(0.2, 1) / math.sqrt(d), 2))
    first = {"class": 0, "weight": round(1 - prior, 9)}
    second = {"class": 1, "weight": prior, "loc": shift / math.sqrt(d), "scale": scale}
    if d > 1 and random.chance(0.4):
        tied = {"correlation": random.between(0.2, 0.8)}
        if d <= 6 and random.chance(0.5):
            tied = {"cov": _covariance(random, d)}
        config, population = mixture(d, [first | tied, second])
    else:
        population = mixture(d, [first, second])[1]
        config = {"eta": {"family": "gaussians", "shift": shift, "scale": scale, "prior": prior}}
    return _by_loop(random, size | config, population)


def random_components(random: Random, d: int, classes: int) -> list[Config]:
    labels = [*range(classes), *[random.choice(*range(classes))] * random.choice(0, 0, 1, 2)]
    are_normal = random.chance(0.3)
    return [
        ({} if are_normal else usual_law(random))
        | {"class": label, "weight": random.between(0.4, 2), "scale": random.between(0.7, 1.6)}
        | {"loc": round(random.between(-1.5, 1.5) / math.sqrt(d), 3)}
        | {"shift": random.between(-1, 1)}
        for label in labels
    ]


def mixtures(random: Random) -> Problem:
    size = _size(random)
    size["d"] = min(size["d"], 20)
    classes = random.choice(2, 2, 2, 3, 4, 5)
    config, population = mixture(size["d"], random_components(random, size["d"], classes))
    return _by_loop(random, size | config, population)


def _smooth_formula(random: Random, d: int) -> str:
    a, b, other = random.between(1, 5), random.between(0.2, 0.45), f"x{min(d, 2)}"
    return random.choice(
        f"1/(1 + exp(-{a}*(x1 + {b}*{other})))",
        f"0.5 + {b}*sin({a}*x1)*cos({other})",
        f"0.05 + 0.9*exp(-{a}*mean(x^2))",
        f"0.5 + {b}*tanh({a}*sum(x)/{math.sqrt(d):.3g})",
        f"1/(1 + {a}*(x1 - {b}*{other}^2)^2)",
    )


def _formula_with_breaks(random: Random, d: int) -> str:
    low, rise, at = random.between(0, 0.3), random.between(0.4, 0.7), random.between(-0.3, 0.4)
    other = f"x{min(d, 2)}"
    return random.choice(
        f"{low} + {rise}*(x1 > {at})",
        f"{low} + {rise}*(norm(x) < {0.6 * math.sqrt(d):.3g})",
        f"{low} + {rise}*(x1 + {at} > 0.5*sin(3*{other}))",
        f"0.5 + {rise}/2*sign((x1 - {at})*{other})",
        f"clip(0.5 + 2*x1 - abs({other} - {at}), {low}, 1)",
    )


def _by_formula(random: Random, size: Config, formulas: list[str], more: Config) -> Problem:
    written, law = marginal(random)
    population = Population(size["d"], [Component(law)], formulas)
    return _by_loop(random, size | {"marginal": written} | more, population)


def smooth_formulas(random: Random) -> Problem:
    size = _size(random)
    formula = _smooth_formula(random, size["d"])
    return _by_formula(random, size, [formula], {"eta": {"formula": formula}})


def formulas_with_breaks(random: Random) -> Problem:
    size = _size(random)
    formula = _formula_with_breaks(random, size["d"])
    return _by_formula(random, size, [formula], {"eta": {"formula": formula}})


def family_and_formulas(random: Random, d: int) -> tuple[Config, list[str]]:
    """A built-in eta, and the same as the manual defines it."""
    c, a, alpha = random.on_log_scale(0.3, 5), random.between(0.1, 0.5), random.on_log_scale(0.4, 3)
    noise, classes = random.between(0, 0.3), random.choice(3, 4, 5)
    angles = [2 * math.pi * j / classes for j in range(classes)]
    options = [
        ("ramp", [f"clip(0.5 + {c}*x1, 0, 1)"]),
        ("logistic", [f"1/(1 + exp(-4*{c}*x1))"]),
        ({"family": "sine", "amplitude": a}, [f"0.5 + {a}*sin({c}*x1/{a})"]),
        ("radial", [f"clip(0.5 + {c}*(norm(x) - sqrt({d}/3)), 0, 1)"]),
        ({"family": "step", "noise": noise}, [f"{noise} + (1 - 2*{noise})*(x1 > 0)"]),
        ({"family": "margin", "alpha": alpha}, [f"0.5 + sign(x1)*min(abs(x1), 1)^(1/{alpha})/2"]),
    ]
    if d > 1:
        options.append(("checkerboard", [f"0.5 + sin(2*{c}*x1)*sin(2*{c}*x2)/2"]))
        by_class = [f"exp(2*{c}*({math.cos(t)}*x1 + {math.sin(t)}*x2))" for t in angles]
        options.append(({"family": "softmax", "classes": classes}, by_class))
    eta, formulas = random.choice(*options)
    uses_c = isinstance(eta, str) or eta["family"] in ("sine", "softmax")
    return {"eta": eta} | ({"c": c} if uses_c else {}), formulas


def families(random: Random) -> Problem:
    size = _size(random)
    config, formulas = family_and_formulas(random, size["d"])
    return _by_formula(random, size, formulas, config)


def on_a_line(random: Random) -> Problem:
    config, population = mixture(1, random_components(random, 1, 2))
    config["m"] = random.whole(50, 50_000)
    config["k"] = random.whole(1, min(config["m"] // 3, 400))
    return Problem(config, Line(population, config).at_any_m, population=population)


def _regression(random: Random, size: Config | None = None) -> tuple[Config, Population]:
    config, (written, law) = dict(size or _size(random)), marginal(random)
    d, a = config["d"], random.between(1, 6)
    f = random.choice(
        f"sin({a}*x1)",
        f"{a}*x1 + x{min(d, 2)}^2",
        f"exp(-{a}*mean(x^2))",
        _formula_with_breaks(random, d),
    )
    noise = random.choice(0, random.between(0.1, 1), random.between(0.1, 1), "0.2 + abs(sin(x1))")
    config |= {"experiment": "regression", "f": f, "noise": noise, "marginal": written}
    if random.chance(0.1):
        config["train_error"] = True
    return config, Population(d, [Component(law)], [f])


def regression(random: Random) -> Problem:
    config, population = _regression(random)
    config |= rule(random, config["m"], config["d"])
    if random.chance(0.15) and config["m"] * config["d"] < 5000:
        keys, population = differences.one_test_point(random, config, population)
        config |= keys
    return Problem(config, partial(loop.regression, population, config), population=population)


def classes_of_any_kind(random: Random, size: Config) -> tuple[Config, Population]:
    d = size["d"]
    if random.chance(0.3):
        d = min(d, 20)
        # Their densities are positive everywhere, so that eta is defined at any test point.
        shapes = (
            one | {"distribution": "norm"}
            for one in random_components(random, d, random.choice(2, 2, 3))
        )
        config, population = mixture(
            d, [{k: v for k, v in one.items() if k not in ("df", "a")} for one in shapes]
        )
        return size | config, population
    formula = random.choice(_smooth_formula, _smooth_formula, _formula_with_breaks)(random, d)
    config, formulas = random.choice(
        ({"eta": {"formula": formula}}, [formula]), family_and_formulas(random, d)
    )
    written, law = marginal(random)
    return size | config | {"marginal": written}, Population(d, [Component(law)], formulas)


def _differing(random: Random, *ways: Callable[..., tuple[Config, Transfer]]) -> Problem:
    is_regression = random.chance(0.25)
    config, truth = (
        _regression(random) if is_regression else classes_of_any_kind(random, _size(random))
    )
    unfit = {
        differences.uneven_noise: is_regression,
        differences.grid_design: truth.d > 4 or not truth.formulas,
        differences.one_test_point: config["m"] * truth.d > 5000,
    }
    if not is_regression and random.chance(0.15):
        config["label_noise"] = random.between(0.02, 0.3)
    keys, task = random.choice(*(way for way in ways if not unfit.get(way)))(random, config, truth)
    config |= keys
    if "sources" in keys and random.chance(0.4):
        config |= differences.per_source_rule(random, task)
    else:
        config |= rule(random, config["m"], truth.d)
    if not is_regression:
        config = extras(random, config) | {"label_noise": 0} | config
    reference = loop.regression if is_regression else loop.classification
    return Problem(config, partial(reference, task, config), population=task)


def shifts_and_designs(random: Random) -> Problem:
    shift = differences.covariate_shift
    return _differing(random, shift, shift, differences.one_test_point, differences.grid_design)


def noise_and_sources(random: Random) -> Problem:
    return _differing(random, differences.uneven_noise, differences.two_sources)


def _further_measures(random: Random, classes: int) -> Config:
    names = ["bayes_disagreement", "absolute_error", *["auc"] * (classes == 2)]
    return {"measures": [name for name in names if random.chance(0.4)] or None}


def losses_and_measures(random: Random) -> Problem:
    """With rules that weigh neighbours."""
    config, population = classes_of_any_kind(random, _size(random))
    config |= rule(random, config["m"], population.d)
    if "k" in config and random.chance(0.3):
        config["rule"] = {"family": "adaptive_knn", "confidence": random.between(0.3, 2)}
    config |= extras(random, config)
    if random.chance(0.75):
        config |= loss(random, population.classes)
    if random.chance(0.25) and rule_of(config)["family"] != "local_knn":
        config["transform"] = scales(random, population.d)
    config |= {k: v for k, v in _further_measures(random, population.classes).items() if v}
    return Problem(config, partial(loop.classification, population, config), population=population)


def rivals_and_transforms(random: Random) -> Problem:
    is_regression, size = (
        random.chance(0.35),
        {"d": random.whole(1, 8), "m": random.whole(50, 1500)},
    )
    config, population = (
        _regression(random, size) if is_regression else classes_of_any_kind(random, size)
    )
    has_rival = random.chance(0.7)
    if has_rival:
        config["rule"] = rival(random, is_regression)
    else:
        config["k"] = random.whole(1, size["m"] // 3)
    if random.chance(0.3) or not has_rival:
        config["transform"] = transformer(random, size["d"])
    if is_regression:
        config |= {"measures": ["absolute_error"]} if random.chance(0.5) else {}
        return Problem(config, partial(loop.regression, population, config), population=population)
    if random.chance(0.4):
        config |= loss(random, population.classes)
    config |= {k: v for k, v in _further_measures(random, population.classes).items() if v}
    return Problem(config, partial(loop.classification, population, config), population=population)


KINDS = (
    normals,
    mixtures,
    smooth_formulas,
    formulas_with_breaks,
    families,
    on_a_line,
    regression,
    shifts_and_designs,
    noise_and_sources,
    losses_and_measures,
    rivals_and_transforms,
)
