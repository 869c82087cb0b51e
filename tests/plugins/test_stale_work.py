"""Whatever can change a plug-in's numbers starts its cells over, and nothing else does."""

import sys
from pathlib import Path

import numpy as np
import pytest

import nnsim
from nnsim.plugins.fingerprint import beside
from tests.helpers import PLUGIN_HEAD, SMALL, csv_bytes, parts, start, table


def test_changed_source_is_never_pooled(plugged):
    def again(body):
        return plugged('eta_family("f")', "x, c", body, {"eta": "f"})

    again("return np.full(len(x), 0.2)")
    before = csv_bytes()
    assert "nothing to compute" in again("return np.full(len(x), 0.2)")
    assert "(0 already stored)" in again("return np.full(len(x), 0.3)")
    assert csv_bytes() != before


@pytest.mark.long
def test_a_function_with_no_file_or_another_closure_is_never_pooled(monkeypatch):
    monkeypatch.setattr("nnsim.execution.workflow._try_report", lambda out, jobs: {})

    def closure(p):
        return lambda x, c: np.full(len(x), p)

    for make in closure, lambda p: eval(f"lambda x, c: [{p}] * len(x)"):
        errors = []
        for p in (0.0, 0.4):
            nnsim.eta_family("f")(make(p))
            errors.append(nnsim.run(SMALL | {"eta": "f"}, out="out").summary.test_error[0])
        assert errors[0] == 0 < errors[1]


def test_values_read_through_helpers_and_containers_are_part_of_the_plugin(monkeypatch):
    monkeypatch.setattr("nnsim.execution.workflow._try_report", lambda out, jobs: {})
    settings = {"p": np.array([0.1])}

    def level():
        return settings["p"][0]

    nnsim.eta_family("f")(lambda x, c: np.full(len(x), level()))
    for p in (0.1, 0.12):
        settings["p"][0] = p
        found = nnsim.run(SMALL | {"eta": "f"}, out="out")
        assert found.summary.risk[0] == pytest.approx(2 * p * (1 - p))
    assert len(parts("out")) >= 2


def test_any_default_is_fine_and_is_found_again(plugged):
    signature, body = "x, c, w=[0.1, 0.1], link=lambda t: t", "return link(0.5 + x @ w)"
    for message in "computing", "nothing to compute":
        assert message in plugged('eta_family("f")', signature, body, {"eta": "f"})
    assert table().curve[0] == "eta=f c=0.5 d=2 k=1"


LEVEL = "T = {p}"
CLASS = "import helper\nclass Flat:\n    def level(self): return helper.T\n"
# The plug-in's own lines, the expression for eta's level, and the files beside it.
HELPERS = {
    "method": (CLASS, "Flat().level()", {"helper.py": LEVEL}),
    "instance": (CLASS + "flat = Flat()", "flat.level()", {"helper.py": LEVEL}),
    "chain": (
        "import helper",
        "helper.level()",
        {"helper.py": "import deep\ndef level(): return deep.T", "deep.py": LEVEL},
    ),
    "package": ("import lib.shapes", "lib.shapes.T", {"lib/shapes.py": LEVEL}),
    "late": (
        "def level():\n    import helper\n    return helper.T",
        "level()",
        {"helper.py": LEVEL},
    ),
    "by name": ("helper = __import__('helper')", "helper.T", {"helper.py": LEVEL}),
    "data": (
        "import helper",
        "helper.T",
        {"helper.py": "import numpy\nT = numpy.loadtxt('t.txt')", "t.txt": "{p}"},
    ),
}


@pytest.mark.parametrize("case", HELPERS)
@pytest.mark.long
def test_an_edit_beside_the_plugin_starts_its_cells_over(run, case):
    lines, level, files = HELPERS[case]
    plugin = f"{PLUGIN_HEAD}{lines}\nnnsim.eta_family('f')(lambda x, c: 0 * x[:, 0] + {level})"
    Path("p.py").write_text(plugin)
    Path("lib").mkdir()

    def again(p):
        for name, text in files.items():
            Path(name).write_text(text.format(p=p))
        message = run(SMALL | {"eta": "f", "d": 1, "replicates": 2}, "--plugin=p.py").stderr
        for name, module in list(sys.modules.items()):  # as a new process would start
            if name == "lib" or beside(module, Path.cwd()):
                del sys.modules[name]
        assert table().bayes_risk[0] == pytest.approx(p)
        return message

    again(0.2)
    assert "of 2 cells: its plug-in has changed\n" in again(0.25)
    Path("unrelated.py").write_text("print('analysis')")
    assert "nothing to compute" in again(0.25)


@pytest.mark.parametrize(
    "reader",
    [
        "read = functools.partial(level)",
        "read = np.vectorize(level)",
        "class A:\n    @property\n    def p(self): return P\nread = lambda _: A().p",
        "class A:\n    def p(self, _): return P\nread = A().p",
    ],
)
def test_a_global_that_is_read_through_a_wrapper(reader):
    script = {"__name__": "script"}
    exec(
        f"{PLUGIN_HEAD}import functools\ndef level(_): return P\n{reader}\n"
        "nnsim.eta_family('f')(lambda x, c: np.full(len(x), read(0)))",
        script,
    )
    for script["P"] in (0.1, 0.4):
        assert nnsim.run(SMALL | {"eta": "f", "d": 1}).summary.bayes_risk[0] == pytest.approx(
            script["P"]
        )


@pytest.mark.slow
def test_a_plugin_that_imports_a_scipy_distribution_resumes_in_another_process():
    Path("mine.py").write_text(
        "from scipy.stats import norm\nimport nnsim\n"
        "@nnsim.eta_family('probit')\ndef probit(x, c):\n    return norm.cdf(c * x[:, 0])\n"
    )
    Path("x.yaml").write_text("{d: 1, m: 10, eta: probit, replicates: 30, test_points: 20}")
    printed = [
        start("run", "x.yaml", "--plugin=mine.py", "--no-report").communicate() for _ in "12"
    ]
    assert "nothing to compute" in printed[1][1]
