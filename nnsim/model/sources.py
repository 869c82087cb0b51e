"""The sources as a config gives them, and the task that they make with the top level's keys."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from nnsim.errors import KeyFault
from nnsim.model import noise
from nnsim.model.distributions.components import MixtureMarginal
from nnsim.model.distributions.designs import GridDesign, has_quantiles
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.formula_family import FormulaFamily
from nnsim.model.distributions.functions import Regression
from nnsim.model.distributions.marginals import Marginal
from nnsim.model.distributions.moved import with_marginal
from nnsim.model.source import Source
from nnsim.parameters import Dependent, Number, whole_root
from nnsim.registry import Family

Keys = tuple[tuple[str, Any], ...]
SHARED_KEYS = ("c", "class_sizes")  # the grid keys that a source's eta may use


@dataclass(frozen=True)
class Rest(Dependent):
    """The size of the source that takes what the others leave of m."""

    others: tuple[Dependent | int, ...]
    allowed: Number = field(default=Number(-1e300, 1e300), compare=False, repr=False)

    def at(self, d: int, m: int) -> float:
        return m - sum(one.at(d, m) if isinstance(one, Dependent) else one for one in self.others)

    def columns(self, name: str, d: int) -> dict[str, object]:
        return {f"{name}_formula": str(self)}

    def __str__(self) -> str:
        return "rest"


@dataclass(frozen=True, kw_only=True)
class Sources(Family):
    """Its parameters are named by source and key, as in `target_size` or `related_eta_g`."""

    by_name: tuple[tuple[str, Keys], ...]
    config_keys: tuple[str, ...] = ()  # type: ignore[misc]
    c: float = 1.0
    class_sizes: str = "random"

    @property
    def name(self) -> str:
        return "+".join(name for name, _ in self.by_name)

    @property
    def families(self) -> list[Family]:
        return [value for _, keys in self.by_name for _, value in keys if isinstance(value, Family)]

    @property
    def parameters(self) -> dict[str, object]:
        found: dict[str, object] = {}
        for name, keys in self.by_name:
            for key, value in keys:
                found[f"{name}_{key}"] = value.name if isinstance(value, Family) else value
                if isinstance(value, Family):
                    found |= {f"{name}_{key}_{k}": v for k, v in value.parameters.items()}
        return found

    def at(self, d: int, m: int) -> Self:
        def fixed(value: Any) -> object:
            if isinstance(value, Family):
                used = (key for key in SHARED_KEYS if key in value.config_keys)
                value = value.with_settings({key: getattr(self, key) for key in used})
            return value.at(d, m) if isinstance(value, Family | Dependent) else value

        by_name = ((name, tuple((k, fixed(v)) for k, v in keys)) for name, keys in self.by_name)
        return replace(self, by_name=tuple(by_name), c=fixed(self.c))  # type: ignore[arg-type]

    def identity(self) -> list[object]:
        return [
            (name, key, value.identity() if isinstance(value, Family) else value)
            for name, keys in self.by_name
            for key, value in keys
        ]

    @property
    def code_digest(self) -> str:
        return "".join(family.code_digest for family in self.families)

    def impossible(self, d: int, m: int) -> str | None:
        return next(filter(None, (family.impossible(d, m) for family in self.families)), None)


def training_sources(
    truth: Distribution,
    label_noise: noise.LabelNoise,
    sources: Sources | None,
    design: str,
    d: int,
    m: int,
) -> tuple[Source, ...]:
    """Raises KeyFault if the keys do not fit together."""
    given = {name: dict(keys) for name, keys in sources.by_name} if sources else {"": {"size": m}}
    sizes = [keys["size"] for keys in given.values()]
    listed = " + ".join(f"{size:,}" for size in sizes if size >= 0)
    whole = f"m = {m:,}, the whole training set"
    if min(sizes) < 0:
        raise KeyFault("sources", f"the sizes {listed} are more than {whole}")
    if sum(sizes) != m:
        advice = "one source may leave out its size, and take the rest"
        raise KeyFault("sources", f"the sizes {listed} do not add up to {whole}; {advice}")
    return tuple(_sources(given, truth, label_noise, design, d))


def _sources(
    given: Mapping[str, Mapping[str, Any]],
    truth: Distribution,
    label_noise: noise.LabelNoise,
    design: str,
    d: int,
) -> Iterator[Source]:
    for name, keys in given.items():
        population, size = _population(name, keys, truth), keys["size"]
        if reason := population.marginal.refusal():
            raise KeyFault("sources", f"{name}: {reason}")
        if population.marginal.gives_labels:
            population = replace(population, marginal=replace(population.marginal, fixed_size=size))  # type: ignore[call-arg]
        if design == "grid" and size:
            population = with_marginal(population, _grid(population.marginal, d, size, name))
        try:
            population, rates = noise.applied(
                keys.get("label_noise", label_noise), population, truth
            )
        except KeyFault as fault:
            if "label_noise" not in keys:
                raise
            raise KeyFault("sources", f"{name}.label_noise {fault}") from None
        yield Source(population, size, rates, name)


def _population(name: str, keys: Mapping[str, Any], truth: Distribution) -> Distribution:
    """With the top level's value of each key that the source leaves out."""
    own: dict[str, Any] = {
        key: value.beside(truth) if isinstance(value, FormulaFamily) else value
        for key, value in keys.items()
    }
    is_counted = not truth.has_known_mean
    uses_truth = any(getattr(own.get(key), "truth", None) for key in ("eta", "f", "noise"))
    if uses_truth and (is_counted or truth.class_count > 2):
        fault = "can use the top level's eta or f only where that is known, and is one number"
        raise KeyFault("sources", f"{name} {fault}")
    population = own.get("eta", own.get("f"))
    if not isinstance(population, Distribution):
        population = _with_function(name, own, truth)
    if population.class_count != truth.class_count:
        counts = f"{population.class_count} classes, and the top level {truth.class_count}"
        raise KeyFault("sources", f"{name} has {counts}")
    if "marginal" in own and not population.has_known_mean:
        raise KeyFault("sources", f"{name} cannot have a marginal, as a joint sampler has its own")
    if "marginal" in own:
        return with_marginal(population, own["marginal"])
    if "marginal" not in population.config_keys:
        return population
    if is_counted:
        raise KeyFault("sources", f"{name} needs a marginal, as a joint sampler lends none")
    marginal = truth.marginal
    if isinstance(marginal, MixtureMarginal):  # its components no longer decide the labels
        marginal = replace(marginal, fixed_size=0)
    return with_marginal(population, marginal)


def _with_function(name: str, own: Mapping[str, Any], truth: Distribution) -> Distribution:
    """The top level's population, with the source's own f and noise if it has any."""
    changes = {key: own[key] for key in ("f", "noise") if key in own}
    if isinstance(truth, Regression):
        return replace(truth, **changes)
    if changes and changes.keys() != {"f", "noise"}:
        raise KeyFault(
            "sources", f"{name} needs both f and noise, as a joint sampler lends neither"
        )
    return Regression(**changes) if changes else truth


def _grid(marginal: Marginal, d: int, size: int, name: str) -> GridDesign:
    if not has_quantiles(marginal):
        raise KeyFault("design", f"a grid needs independent coordinates, which {marginal} lacks")
    if (side := whole_root(size, d)) ** d != size:
        what = f"the size of {name}" if name else "m"
        nearest = " or ".join(f"{n**d:,}" for n in (side, side + 1) if n**d <= 10**18)
        raise KeyFault(
            "design", f"a grid at d = {d} needs {what} = n^{d}, such as {nearest}, not {size:,}"
        )
    return GridDesign(of=marginal, side=side, d=d)
