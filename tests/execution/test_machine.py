import json
from pathlib import Path

import pytest

from nnsim.execution import machine
from tests.helpers import OUT, SMALL


def test_default_jobs_respect_the_allocation(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    assert machine.cpus() == 64
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert machine.workers_that_fit(0) == 3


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
