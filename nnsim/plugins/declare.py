"""The decorators that turn functions into names for a config, and loading a file of them."""

import inspect
import logging
import re
import runpy
import sys
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from nnsim.errors import ConfigError, NnsimError, PluginError
from nnsim.parameters import REQUIRED, Anything, Parameter
from nnsim.plugins.base import Plugged, Plugin, describe, line_in
from nnsim.plugins.classifier import PluginClassifier
from nnsim.plugins.eta import PluginEta, PluginEtaWithoutC
from nnsim.plugins.fingerprint import beside, source_files
from nnsim.plugins.joint import JointClasses, JointResponses
from nnsim.plugins.marginal import PluginMarginal
from nnsim.plugins.measure import PluginMeasure
from nnsim.plugins.neighbor_rule import PluginNeighborRule, supplied_arguments
from nnsim.plugins.regression import PluginFunction, PluginRegressor
from nnsim.registry import DEFINITIONS, Definition

log = logging.getLogger("nnsim")

# The names of the first release. A plug-in may bear any other, so no new built-in breaks one.
_RESERVED = {
    "eta": ("checkerboard", "constant", "gaussians", "logistic", "radial", "ramp", "sine", "step"),
    "marginal": ("beta", "normal", "uniform"),
    "rule": ("kernel", "knn"),
    "function": (),
    "measure": ("auc", "balanced_error", "bayes_disagreement", "brier", "instability"),
}

F = TypeVar("F", bound=Callable[..., Any])


def eta_family(name: str, *, lipschitz: bool = True) -> Callable[[F], F]:
    """Register `f(x, c, ...)` as an eta: x is points by d, and it returns a value per point.

    It is declared c-Lipschitz unless `lipschitz=False`, and may then do without `c`. Further
    parameters become config keys.
    """
    with_c = _declare("eta", name, PluginEta, ("x", "c"), declared_lipschitz=lipschitz)
    without_c = eta_without_c(name)
    return lambda function: (with_c if lipschitz or _takes_c(function) else without_c)(function)


def eta_without_c(name: str) -> Callable[[Any], Any]:
    return _declare("eta", name, PluginEtaWithoutC, ("x",), declared_lipschitz=False)


def _takes_c(function: Callable[..., object]) -> bool:
    """Whether it has a second argument that is either called c or has no default."""
    second = list(inspect.signature(function).parameters.values())[1:2]
    return any(
        p.kind <= p.POSITIONAL_OR_KEYWORD and (p.name == "c" or p.default is p.empty)
        for p in second
    )


def marginal(name: str) -> Callable[[F], F]:
    """Register `f(rng, n, d, ...)` as a marginal: it returns an n by d array of points."""
    return _declare("marginal", name, PluginMarginal, ("rng", "n", "d"))


def joint_sampler(name: str) -> Callable[[F], F]:
    """Register `f(rng, n, d, ...)`, which returns `(X, y)`, for use as `eta` or as `f`.

    X is n by d, and y has n classes numbered from 0, or n responses. With no eta to go by, errors
    are counted on drawn test points.
    """
    as_eta = _declare("eta", name, JointClasses, ("rng", "n", "d"))
    as_f = _declare("function", name, JointResponses, ("rng", "n", "d"))
    return lambda function: as_f(as_eta(function))


def classifier(name: str) -> Callable[[F], F]:
    """Register a function that returns a new scikit-learn-style estimator, for use as a `rule`."""
    return _declare("rule", name, PluginClassifier, ())


def regressor(name: str) -> Callable[[F], F]:
    """The same for `experiment: regression`."""
    return _declare("rule", name, PluginRegressor, ())


def regression_function(name: str) -> Callable[[F], F]:
    """Register `f(x, ...)` for use as `f` or `noise`: it returns a value for each point."""
    return _declare("function", name, PluginFunction, ("x",))


def neighbor_rule(name: str) -> Callable[[F], F]:
    """Register `f(distances, ...)` as a `rule`: it returns each neighbour's weight.

    `distances` is test points by k, nearest first. It may also take `x`, the test points; `m`; and
    the neighbours' `labels` and `sources`, of the same shape as `distances`.
    """
    return _declare("rule", name, PluginNeighborRule, ("distances",), supplied=supplied_arguments)


def measure(name: str) -> Callable[[F], F]:
    """Register `f(truth, score, x, ...)` for `measures`: it returns a number for each test point.

    `truth` is eta or f at the points x, and `score` is one training set's vote share or fit there.
    With over two classes, both are points by classes. The measure is the mean of the numbers.
    """
    if isinstance(name, str) and not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise ConfigError(
            f"a measure names a column, so give it a name like log_loss, not {name!r}"
        )
    return _declare("measure", name, PluginMeasure, ("truth", "score", "x"))


def _declare(
    role: str,
    name: str,
    family: type[Plugged],
    leading: tuple[str, ...],
    supplied: Callable[[Callable[..., Any]], Collection[str]] | None = None,
    **fields: Any,
) -> Callable[[F], F]:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise ConfigError('a plug-in needs a one-line name, as in @nnsim.eta_family("mine")')
    key = name.strip().lower()
    if key in _RESERVED[role]:
        raise ConfigError(f"{name} is already a built-in {role}; choose another name")

    def add(function: F) -> F:
        if not inspect.isfunction(inspect.unwrap(function)):
            raise ConfigError(f"{name} must be a function; wrap a class in one that returns it")
        plugin, parameters = Plugin.of(name.strip(), function), _parameters(name, function, leading)
        given = supplied(function) if supplied else ()
        parameters = {key: value for key, value in parameters.items() if key not in given}
        if supplied and (taken := parameters.keys() & family.config_keys):
            raise ConfigError(
                f"{name} cannot have a parameter called {min(taken)}; the config's key applies"
            )

        def build(**given: Any) -> Plugged:
            # A default such as a list or a function is left to Python, and out of the labels.
            arguments = tuple(
                (name, value)
                for name, value in given.items()
                if isinstance(value, int | float | str | None)
                or value is not parameters[name].default
            )
            return family(plugin=plugin.as_of_now(), arguments=arguments, **fields)

        if key in DEFINITIONS[role] and DEFINITIONS[role][key].built_in:
            log.warning("%s replaces the built-in %s of that name", plugin, role)
        summary = (inspect.getdoc(function) or "A plug-in.").partition("\n")[0]
        DEFINITIONS[role][key] = Definition(
            plugin.name,
            summary,
            parameters,
            build,
            family.config_keys,
            built_in=False,
            function=function,
        )
        return function

    return add


def _parameters(
    name: str, function: Callable[..., Any], leading: tuple[str, ...]
) -> dict[str, Parameter]:
    declared = inspect.signature(function).parameters.values()
    named = [p for p in declared if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if sum(p.kind != p.KEYWORD_ONLY for p in named) < len(leading):
        raise ConfigError(f"{name} must take ({', '.join(leading)}) as its first arguments")
    own = named[len(leading) :]
    if any(p.name.lower() == "family" for p in own):
        raise ConfigError(f"{name} cannot have a parameter called family")
    return {
        p.name: Parameter(Anything(), REQUIRED if p.default is p.empty else p.default) for p in own
    }


def load(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    """Run each file, and return the source files that belong to it.

    By path and not by import, so that its functions travel to workers whole.
    """
    helpers = {}
    defined: dict[tuple[str, str], Path] = {}
    for path in dict.fromkeys(paths):
        if not path.is_file():
            raise ConfigError(f"{path}: no such plug-in file")
        before, folder = _definitions(), path.absolute().parent
        sys.path.append(str(folder))
        try:
            runpy.run_path(str(path))
        except SyntaxError as error:
            raise ConfigError(f"{error.filename or path}:{error.lineno}: {error.msg}") from error
        except NnsimError as error:
            raise type(error)(f"{path}:{line_in(str(path), error)}: {error}") from error
        except (Exception, SystemExit) as error:
            raise PluginError(f"{path}:{line_in(str(path), error)}: {describe(error)}") from error
        for name in [name for name, new in _definitions().items() if new is not before.get(name)]:
            if defined.setdefault(name, path) != path:
                raise ConfigError(f"{path}: {defined[name]} already defines {' '.join(name)}")
        modules = [module for module in list(sys.modules.values()) if beside(module, folder)]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        imported = {Path(module.__file__ or "").absolute() for module in modules}
        helpers[path] = sorted(imported.union(source_files(path.absolute(), folder)))
    return helpers


def _definitions() -> dict[tuple[str, str], Definition]:
    return {(role, key): d for role, known in DEFINITIONS.items() for key, d in known.items()}
