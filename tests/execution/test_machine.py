import json
import resource
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from nnsim.config.study import load
from nnsim.execution import machine
from nnsim.execution.plan import Task
from nnsim.execution.runner import Progress
from tests.helpers import NNSIM, OUT, SMALL


def test_default_jobs_respect_the_allocation(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    assert machine.cpus() == 64
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert machine.workers_that_fit(0) == 3


@pytest.mark.long
def test_minus_one_is_every_cpu_and_the_processor_is_recorded(run, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    assert "on 2 workers" in run(SMALL, "--jobs=-1").stderr
    run(SMALL)
    assert json.loads((OUT / "run.json").read_text())["machine"]["processor"] == machine.processor()


def test_an_inherited_memory_limit_refuses_nothing(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "400")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "1")
    assert machine.memory() == 400 * 2**20


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/job/step", {"job/memory.max": "5000", "job/step/memory.max": "max"}),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "5000"}),
    ],
)
def test_a_containers_memory_limit_counts(line, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": line}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    assert machine.cgroup_memory(Path.cwd()) == 5000


@pytest.mark.slow
def test_a_limit_on_the_address_space_refuses_a_cell_that_would_pass_it():
    Path("x.yaml").write_text("{d: 10, m: 3e7, eta: ramp, experiment: erm, replicates: 30}")
    done = subprocess.run(
        [*NNSIM, "run", "x.yaml"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert "GB of memory" in done.stderr


@pytest.mark.parametrize(("done", "matters"), [(0, True), (0.2, True), (0.98, False)])
def test_being_far_behind_matters_only_while_much_is_left(done, matters):
    with closing(Progress(1)) as progress:
        progress.expect([Task(np.zeros(1), np.zeros(1), 1.0)])
        progress._started -= 60
        if done:
            progress.advance(done)
        assert progress._is_far_behind(expected=1) == matters


def test_the_time_estimate_includes_a_sampled_bayes_risk():
    components = {"a": {"class": 0, "correlation": 0.5}, "b": {"class": 1, "loc": 0.1}}
    study = load({"d": 1000, "m": 20, "eta": {"family": "mixture", "components": components}})
    assert study.experiment.seconds_for_tables(study.cells) > 5
