"""Hard problems: each pushes one or two things to an extreme."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import stats

from referee import closed_forms, differences, loop
from referee.line import Line
from referee.ordinary import family_and_formulas, random_components
from referee.populations import Component, Population
from referee.problems import Config, Problem, Random, awkward_law, frozen, loss, marginal, mixture
from referee.transfer import Transfer
from referee.values import Values, binomial_vote, costs_of, means_of, regrets

_UNIFORM = stats.uniform(-1, 2)


def _on_a_line(random: Random, config: Config, population: Population) -> Problem:
    """With measures where real training sets are within the reference's reach."""
    line = Line(population, config)
    if config.get("splits") or (config["m"] <= 200_000 and random.chance(0.25)):
        config["measures"] = [random.choice("balanced_error", "brier")]
        return Problem(config, line.by_training_sets)
    return Problem(config, line.at_any_m)


def _of_formula(
    random: Random, config: Config, formula: str, breaks: Sequence[float], law: object = _UNIFORM
) -> Problem:
    config = {"d": 1, "eta": {"formula": formula}} | config
    return _on_a_line(random, config, Population(1, [Component(law)], [formula], breaks))


def _any_size(random: Random, most_m: float = 1e12) -> Config:
    m = random.whole(100, most_m)
    return {"m": m, "k": random.choice(1, random.whole(1, 50), random.whole(1, min(m / 3, 2e5)))}


def rare_class_far_away(random: Random) -> Problem:
    """A class with about as many points as a vote needs."""
    d, k = random.choice(1, 2, 2, 3, 5), random.choice(1, 1, random.whole(2, 600))
    config: Config = {"k": k}
    needed = (k + 1) / 2
    if random.chance(0.25):
        config["splits"] = random.whole(2, 60)
        config["k"] = k = min(k, 15)
        needed = (k + 1) / 2
    elif k > 1 and random.chance(0.5):
        config["rule"], needed = "optimal_weights", max(0.28 * k, 1)
    size = random.whole(20 * k, 1e9 if d <= 2 and k < 30 else 3e4)
    spread = 0.3 if "splits" in config else 1
    count = needed * math.exp(spread * random.between(-1.5, 1.5) / math.sqrt(needed))
    prior = float(f"{count / size:.3g}")
    parts = [{"class": 0, "weight": 1 - prior}, {"class": 1, "weight": prior, "shift": 40}]
    if random.chance(0.3):
        parts[1]["distribution"] = "uniform"
    config |= mixture(d, parts)[0] | {"m": size * config.get("splits", 1)}
    if random.chance(0.3):
        config["measures"] = ["balanced_error"]
    return Problem(config, lambda rng: closed_forms.far_apart(config, prior))


def rare_class_nearby(random: Random) -> Problem:
    m = random.whole(300, 1e8)
    prior, shift = float(f"{random.on_log_scale(0.3, 30) / m:.2g}"), random.between(2, 10)
    parts = [{"class": 0, "weight": 1 - prior}, {"class": 1, "weight": prior, "loc": shift}]
    config = {"d": 1, "m": m, "k": random.choice(1, 1, 3, 8)}
    config["eta"] = {"family": "gaussians", "shift": shift, "prior": prior}
    return Problem(config, Line(mixture(1, parts)[1], config).at_any_m)


def unequal_components(random: Random) -> Problem:
    """A third component that is very narrow, very wide, or light and far away."""
    odd = random.choice(
        {"scale": random.on_log_scale(1e-4, 0.2), "loc": random.between(-1, 3)},
        {"scale": random.on_log_scale(10, 1000)},
        {"weight": random.on_log_scale(1e-7, 1e-2), "loc": random.choice(-20, 20)},
    )
    parts = [{"class": 0}, {"class": 1, "loc": 2}, {"class": random.choice(0, 1)} | odd]
    config, population = mixture(1, parts)
    return _on_a_line(random, config | _any_size(random), population)


def oscillation(random: Random) -> Problem:
    """Within the neighbours' ball."""
    frequency, a = random.whole(20, 400), random.between(0.1, 0.45)
    m = random.whole(500, 2e4)
    config = {"m": m, "k": int(min(m * random.on_log_scale(1, 40) / frequency, m / 2.5)) + 1}
    quarter = math.pi / 2 / frequency
    breaks = [j * quarter for j in range(-int(1 / quarter), int(1 / quarter) + 1)]
    wave = f"sin({frequency}*x1)"
    if random.chance(0.35):
        config |= {"eta": {"family": "sine", "amplitude": a}, "c": a * frequency}
    elif random.chance(0.5):
        wave = f"sign({wave})"
    return _of_formula(random, config, f"0.5 + {a}*{wave}", breaks)


def narrow_feature(random: Random) -> Problem:
    at, width = random.between(-0.8, 0.8), random.on_log_scale(1e-6, 0.02)
    low, rise = random.between(0.05, 0.45), random.between(0.2, 0.5)
    formula = random.choice(
        f"{low} + {rise}*exp(-((x1 - {at})/{width})^2)",
        f"{low} + {rise}*(abs(x1 - {at}) < {width})",
        f"{low} + {rise}*(x1 > -0.9)*((x1 - {at})^2 > {width}^2)",
        f"{low} + {rise}*(1 + tanh((x1 - {at})/{width}))/2",
        f"{low} + {rise}/(1 + ((x1 - {at})/{width})^2)",
        f"clip(0.5 + x1/{width}, 0, 1)",
    )
    breaks = [at - width, at, at + width, -0.9, -width / 2, width / 2]
    return _of_formula(random, _any_size(random, 1e11), formula, breaks)


def close_jumps(random: Random) -> Problem:
    at, apart = random.between(0.1, 0.6), random.on_log_scale(1e-6, 1e-2)
    step = f"(x1*(x1 - {at})*(x1 - {at} - {apart}) > 0)"
    config = {"d": 1, "m": random.whole(1e5 / apart, 1e13)}
    if random.chance(0.3):
        config["marginal"] = {"distribution": random.choice("norm", "logistic")}
    if random.chance(0.35):
        config |= {"experiment": "regression", "f": step, "noise": 0}
    else:
        config["eta"] = {"formula": step}
    return Problem(config, lambda rng: closed_forms.jumps(config, [1, 1, 1], apart / 5))


def narrow_bump(random: Random) -> Problem:
    d, width, height = (
        random.choice(1, 2),
        random.on_log_scale(1e-4, 0.02),
        random.between(0.2, 0.6),
    )
    centre = random.between(-0.6, 0.6)
    formula = f"0.2 + 0.1*cos(pi*x1) + {height}*exp(-sum((x - {centre})^2)/{width}^2)"
    config = {"d": d, "m": random.whole(1e4 / width**d, 1e16), "eta": {"formula": formula}}
    return Problem(config, lambda rng: closed_forms.bump(config, height, width, 0.1))


def awkward_density(random: Random) -> Problem:
    written = awkward_law(random)
    law, size = frozen(written), _any_size(random, 1e9)
    if random.chance(0.4):
        shifted = awkward_law(random) | {"class": 1, "loc": random.between(0.1, 1)}
        config, population = mixture(1, [written | {"class": 0}, shifted])
        return _on_a_line(random, config | size, population)
    at = float(f"{law.ppf(random.choice(0.5, 0.5, random.between(0.05, 0.95))):.3g}")
    low = random.choice(0, 0.1, 0.3)
    formula = random.choice(f"{low} + (1 - 2*{low})*(x1 > {at})", f"0.5 + 0.45*tanh(3*(x1 - {at}))")
    size["k"] = min(size["k"], 300)
    return _of_formula(random, {"marginal": written} | size, formula, [at], law)


def ends_inside_a_support(random: Random) -> Problem:
    """The likeliest class changes at a jump, and smoothly elsewhere."""
    shapes = {name: random.between(0.7, 2) for name in ("a", "b")}
    inner = random.choice({"distribution": "beta"} | shapes, {"distribution": "expon"})
    outer = {"loc": random.between(0.2, 0.8), "scale": random.between(0.4, 1.5)}
    config, population = mixture(1, [inner | {"class": 0}, outer | {"class": 1}])
    return _on_a_line(random, config | _any_size(random, 1e9), population)


def _two_class_line(random: Random, config: Config) -> Problem:
    if random.chance(0.5):
        written, population = mixture(1, random_components(random, 1, 2))
        return _on_a_line(random, written | config, population)
    (written, law), at = marginal(random), random.between(-0.2, 0.3)
    formula = random.choice(f"0.2 + 0.55*(x1 > {at})", f"1/(1 + exp(-4*(x1 - {at})))")
    return _of_formula(random, {"marginal": written} | config, formula, [at], law)


def k_near_m(random: Random) -> Problem:
    m = random.whole(5, 600)
    share = random.choice(random.between(0.45, 0.55), random.between(0.6, 0.99))
    return _two_class_line(random, {"m": m, "k": max(int(m * share), 1)})


def many_parts(random: Random) -> Problem:
    splits, k = random.whole(10, 400), random.choice(1, 3, 5, 9)
    return _two_class_line(
        random, {"m": splits * random.whole(3 * k, 200), "k": k, "splits": splits}
    )


def beside_a_switch(random: Random) -> Problem:
    """Sizes at which nnsim changes its method."""
    k = random.choice(30, 128, 128, 1000, 1024) + random.choice(-1, 0, 1, 2)
    m = random.choice(2 * k + random.choice(-1, 0, 1), 100_000 + random.choice(0, 1), 10**9)
    return _two_class_line(random, {"m": m if m > 2 * k or k < 200 else 2 * k, "k": k})


def relation(random: Random) -> Problem:
    """Beyond any reference's reach, two ways to write one problem must agree."""
    d = random.choice(2, 2, 3, 4)
    size = {"m": random.whole(1e5, 1e14), "k": random.choice(1, 3, random.whole(1, 40))}
    if random.chance(0.5):
        config, formulas = family_and_formulas(random, d)
        while len(formulas) > 1:
            config, formulas = family_and_formulas(random, d)
        size["d"] = d
        return Problem(size | config, twin=size | {"eta": {"formula": formulas[0]}})
    size["k"] = random.choice(size["k"], random.whole(200, 1e4))
    parts = [
        {key: value for key, value in one.items() if key in ("class", "weight", "scale", "shift")}
        for one in random_components(random, d, 2)
    ]
    factor, half = random.on_log_scale(1e-3, 1e3), parts[0] | {"weight": parts[0]["weight"] / 2}
    other = random.choice(
        [one | {"class": 1 - one["class"]} for one in parts],
        [half, half, *parts[1:]],
        [
            one
            | {"loc": 7 * factor, "scale": one["scale"] * factor, "shift": one["shift"] * factor}
            for one in parts
        ],
    )
    return Problem(size | mixture(d, parts)[0], twin=size | mixture(d, other)[0])


def hard_regression(random: Random) -> Problem:
    config: Config = {"experiment": "regression", "d": 1, "noise": 0.1}
    if random.chance(0.4):
        m = random.whole(20, 2000)
        distance = float(f"{min(random.between(1, 9) / m, 0.3):.3g}")
        config |= {"m": m, "f": "x1 > 0", "test_point": distance}
        config["engine"] = random.choice("auto", "auto", "draw")
        return Problem(config, lambda rng: closed_forms.jump_beside_a_point(config, distance))
    written = awkward_law(random)
    config |= {"m": random.whole(20, 300), "k": random.choice(1, 3, 7), "marginal": written}
    config["f"] = f"sin({random.whole(2, 20)}*x1)"
    population = Population(1, [Component(frozen(written))], [config["f"]])
    return Problem(config, partial(loop.regression, population, config))


def _any_difference(random: Random, config: Config, truth: Population) -> tuple[Config, Transfer]:
    ways = differences.covariate_shift, differences.uneven_noise, differences.two_sources
    keys, task = random.choice(*ways)(random, config, truth)
    return config | keys, task


def differing_on_a_line(random: Random) -> Problem:
    """At the largest sizes that real training sets reach, where their error is integrated."""
    size = {"d": 1, "m": random.whole(1000, 300_000)}
    size["k"] = random.whole(1, min(size["m"] // 10, 3000))
    formula = f"0.5 + {random.between(0.2, 0.5)}*tanh({random.between(1, 5)}*x1)"
    written, law = marginal(random)
    config = size | {"eta": {"formula": formula}, "marginal": written}
    config, task = _any_difference(random, config, Population(1, [Component(law)], [formula], [0]))
    config["engine"] = random.choice("auto", "skip")
    return Problem(config, partial(_by_training_sets_alone, task, config))


def _by_training_sets_alone(task: Transfer, config: Config, rng: np.random.Generator) -> Values:
    """Quadrature for the limit would not know where the training labels cross 1/2."""
    found = Line(task, config).by_training_sets(rng)
    return {name: found[name] for name in ("risk", "bayes_risk", "excess_risk")}


def differing_at_huge_m(random: Random) -> Problem:
    """With test points where the training points are dense, the risk has reached its limit."""
    d, k = random.choice(1, 2, 2), random.whole(1, 3000)
    a, b = random.between(1, 5), random.between(0.2, 0.45)
    formula = f"1/(1 + exp(-{a}*(x1 + {b}*x{d}^2)))"
    config = {"d": d, "m": 10**12, "k": k, "eta": {"formula": formula}}
    truth = Population(d, [Component(_UNIFORM)], [formula])
    if random.chance(0.5):
        config["marginal"] = {"distribution": "laplace"}
        truth = Population(d, [Component(stats.laplace())], [formula])
    keys, task = random.choice(differences.uneven_noise, differences.two_sources)(
        random, config, truth
    )
    if random.chance(0.6):
        keys["test_marginal"] = {"family": "beta", "a": a, "b": 2}
        task = Transfer.of(truth, Population(d, [Component(stats.beta(a, 2, -1, 2))]), task.sources)
    return Problem(config | keys, partial(_limit_by_sobol, task, config))


def _limit_by_sobol(task: Population, config: Config, rng: np.random.Generator) -> Values:
    batches = []
    for _ in range(16):
        x = task.components[0].law.ppf(stats.qmc.Sobol(task.d, rng=rng).random(1 << 16))
        truth = task.probabilities(x) * costs_of(config, 2)
        labels = task.training_probabilities(x, config)
        least, above = (
            truth.min(axis=1).mean(),
            regrets(truth, binomial_vote(labels, config)).mean(),
        )
        batches.append(
            {"bayes_risk": least, "excess_risk": above, "asymptotic_risk": least + above}
        )
    return means_of(batches, 1e-8)


def costs_at_huge_m(random: Random) -> Problem:
    d, a, b = random.choice(1, 2, 2), random.between(1, 5), random.between(0.2, 0.45)
    formula = f"1/(1 + exp(-{a}*(x1 + {b}*x{d}^2)))"
    config = {"d": d, "m": 10**12, "k": random.whole(1, 30_000), "eta": {"formula": formula}}
    config |= loss(random, 2)
    if random.chance(0.3):
        config["label_noise"] = random.between(0.02, 0.2)
    return Problem(
        config, partial(_limit_by_sobol, Population(d, [Component(_UNIFORM)], [formula]), config)
    )


def counted(random: Random) -> Problem:
    """A mixture that nnsim sees only through a joint sampler, with k as a formula of the noise."""
    d, noise, k = random.whole(1, 6), random.between(0, 0.3), 2 * random.whole(1, 15) - 1
    population = mixture(d, random_components(random, d, random.choice(2, 3)))[1]
    plain = {"d": d, "m": random.whole(100, 2000), "k": k, "label_noise": noise}
    plain["measures"] = [random.choice("brier", "balanced_error", "instability")]
    config = plain | {"eta": "joint", "k": f"odd({k} + 3*label_noise)"}

    def sampler(rng: np.random.Generator, n: int, d: int) -> tuple[np.ndarray, np.ndarray]:
        return population.training_set(rng, {"m": n})[:2]

    return Problem(config, partial(loop.classification, population, plain), joint_sampler=sampler)


KINDS = (
    rare_class_far_away,
    rare_class_nearby,
    unequal_components,
    oscillation,
    narrow_feature,
    close_jumps,
    narrow_bump,
    awkward_density,
    ends_inside_a_support,
    k_near_m,
    many_parts,
    beside_a_switch,
    relation,
    hard_regression,
    differing_on_a_line,
    differing_at_huge_m,
    counted,
    costs_at_huge_m,
)
