import copy
import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest
import yaml
from click.testing import CliRunner

from nnsim.cli import main
from nnsim.config.study import EXPERIMENTS
from nnsim.registry import DEFINITIONS
from tests.helpers import ROOT
from tests.servers import cluster, slurm  # noqa: F401  (fixtures)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

# Between them they need every kernel, and take about as long as each other to compile.
WARM_UP = [
    [{"d": 2, "m": 10**9, "k": [1, 3], "rule": ["knn", "bagged"]}, {"d": 30, "m": 10**9}],
    [
        {"d": 2, "m": [50, 30_000], "k": 3, "engine": "draw", "test_points": 2000},
        {"d": 2, "m": 10**9, "k": 3, "eta": "gaussians", "metric": ["euclidean", "manhattan"]},
        {"experiment": "dataset", "file": str(ROOT / "tests/fixtures/rows.csv"), "label": 3},
    ],
]


def pytest_configure(config):
    """Before xdist starts its workers, each of which would otherwise compile every kernel."""
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # a test that wants worker processes asks for them
    # glibc would hand every large array back to the kernel, and fault it in again.
    os.environ["MALLOC_MMAP_THRESHOLD_"] = os.environ["MALLOC_TRIM_THRESHOLD_"] = str(2**30)
    if config.getoption("numprocesses", None) and not hasattr(config, "workerinput"):
        small = {"eta": "ramp", "replicates": 2}
        script = "import nnsim\nfor config in {}: nnsim.run(config)"
        filled = [[c if "file" in c else small | c for c in configs] for configs in WARM_UP]
        commands = [[sys.executable, "-c", script.format(configs)] for configs in filled]
        for process in [subprocess.Popen(c, stderr=subprocess.DEVNULL) for c in commands]:
            process.wait()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = set()
    for item in items:
        test = item.nodeid.partition("[")[0]
        is_first_case = test != item.nodeid and test not in seen
        seen.add(test)
        is_long = item.get_closest_marker("long") and not is_first_case
        if is_long or {"slurm", "cluster"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """An empty working directory, no SLURM allocation, and no plug-ins left behind."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    for name in ("CPUS_PER_TASK", "CPUS_ON_NODE", "JOB_END_TIME", "MEM_PER_NODE", "MEM_PER_CPU"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)
    before = {role: copy.copy(known) for role, known in DEFINITIONS.items()}
    experiments = set(EXPERIMENTS)
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
    DEFINITIONS.update(before)
    for name in EXPERIMENTS.keys() - experiments:
        del EXPERIMENTS[name]


@pytest.fixture
def without_real_sets(monkeypatch):
    """So that the methods for large m can be held against brute force at a small one."""
    monkeypatch.setattr("nnsim.estimation.planner.with_real_sets", lambda problem, plan: plan)


@pytest.fixture
def cli():
    """Run a command in this process, and require its exit status."""

    def invoke(*args, status=0):
        result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def run(cli):
    """`nnsim run` on a config (text, bytes or a mapping) that is saved as x.yaml."""

    def invoke(config, *args, status=0, command="run"):
        text = yaml.safe_dump(config) if isinstance(config, dict) else config
        Path("x.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        jobs = ["--jobs=1"] if command == "run" else []
        return cli(command, "x.yaml", "--no-report", *jobs, *args, status=status)

    return invoke
