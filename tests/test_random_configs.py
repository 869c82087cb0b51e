"""Any valid config runs cleanly or is refused by name. New families join without an edit."""

import math
import re
import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st

import nnsim
from nnsim.config.study import EXPERIMENTS, keys, load
from nnsim.parameters import REQUIRED, ByName, Choice, Flag, Word
from nnsim.registry import DEFINITIONS

MOST_SECONDS = 0.02  # of one replicate, by nnsim's own estimate
SET_APART = ("test_points", "measures")
# Together they would nearly always be refused, so a config gets at most two.
DIFFERENCES = {
    "label_noise": [0.3, 1, {0: 1}, {0: 0.1, 1: 0.6}, "0.5*(x1 > 0)*y", "eta*(1 - eta)"],
    "sources": [
        {"a": {"size": "m/2"}, "b": {"marginal": {"distribution": "t", "df": 2}}},
        {"a": {"size": 1}, "b": {"label_noise": {1: 0.5}}},
        {"a": {"size": 0}, "b": {"eta": {"formula": "eta^2"}}},
        {"a": {"eta": "gaussians"}},
    ],
    "test_marginal": ["beta", "sphere", {"distribution": "norm", "loc": "i"}],
    "test_point": [0, "1/i"],
    "design": ["grid"],
    "costs": ["balanced", {0: 0.2}, {0: 1, 1: 1e-6}],
    "threshold": [0, 0.3],
    "transform": [{"scale": "i"}, {"scale": "1*(i == 1)"}, {"sklearn": "StandardScaler"}],
}
ORDINARY = {"d": [2, 3, 9], "m": [2, 7, 200, 10**9], "k": [2, 5]}


def values_of(parameter, name):
    """The default, the ends of the range, and for a size some ordinary values too."""
    kind = parameter.kind
    if isinstance(kind, Choice):
        return st.sampled_from(sorted(DEFINITIONS[kind.role])).flatmap(
            lambda n: family(kind.role, n)
        )
    if isinstance(kind, ByName):
        return st.dictionaries(st.sampled_from("ab"), st.sampled_from([1, 3]), min_size=1)
    if isinstance(kind, Flag | Word):
        return st.sampled_from(getattr(kind, "options", [False, True]))
    low = kind.low + 1e-9 if kind.above else kind.low
    high = kind.high - 1e-9 if kind.below else kind.high
    values = [] if parameter.default in (REQUIRED, None) else [parameter.default]
    values += [low, *ORDINARY.get(name, []), high, *[math.inf] * kind.infinite]
    values += [{"power": "-1/d", "scale": 0.5}] * kind.follows_m
    return st.sampled_from(values)


def family(role, name):
    parameters = DEFINITIONS[role][name].parameters
    values = {key: values_of(parameter, key) for key, parameter in parameters.items()}
    return st.fixed_dictionaries({"family": st.just(name), **values})


def configs(experiment, eta):
    declared = {**experiment.grid, **experiment.settings}
    apart = (*SET_APART, *DIFFERENCES)
    values = {key: values_of(p, key) for key, p in declared.items() if key not in apart}
    options = [(key, one) for key in DIFFERENCES if key in declared for one in DIFFERENCES[key]]
    differences = st.lists(st.sampled_from(options), max_size=2) if options else st.just([])
    usual = st.fixed_dictionaries(values | {"eta": family("eta", eta)})
    return st.builds(lambda config, more: config | dict(more), usual, differences)


def check(config, caplog):
    experiment = EXPERIMENTS[config["experiment"]]
    config = (
        config
        | {"replicates": 3}
        | ({"test_points": 20} if "test_points" in keys(experiment) else {})
    )
    caplog.clear()
    try:
        with warnings.catch_warnings(action="error"):
            assume(experiment.cost(load(config).cells).seconds < MOST_SECONDS)
            found = nnsim.run(config, jobs=1)
    except nnsim.ConfigError as refusal:
        message = str(refusal)
        named = any(f": {key}: " in message or f": {key}." in message for key in config)
        assert named or "can exist: " in message or "one replicate of" in message
        return
    assert found.checks.query("not passed").message.tolist() == []
    assert np.isfinite(found.summary[["risk", "risk_se", "risk_lo", "bayes_risk"]]).all(axis=None)
    assert 0 <= found.summary.risk_lo[0] <= found.summary.risk[0] <= found.summary.risk_hi[0]
    assert found.summary.risk_hi[0] <= 1 or config.get("costs") == "balanced"
    expected = "fewer than 30 replicates|has no effect|raise max_k|has no limit"
    assert [message for message in caplog.messages if not re.search(expected, message)] == []


@pytest.mark.parametrize("eta", sorted(DEFINITIONS["eta"]))
@pytest.mark.parametrize(("experiment", "count"), [("risk", 15), ("erm", 4)])
@pytest.mark.long
def test_a_random_config_runs_or_is_refused_by_name(experiment, count, eta, caplog):
    @settings(max_examples=count, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(configs(EXPERIMENTS[experiment], eta))
    def attempt(config):
        check(config | {"experiment": experiment}, caplog)

    attempt()


def test_a_narrow_marginal_at_the_largest_m():
    marginal = {"family": "normal", "sigma": 0.001}
    config = {"d": 1, "m": 1e18, "eta": "ramp", "metric": "manhattan", "marginal": marginal}
    assert nnsim.run(config | {"replicates": 3}).passed
