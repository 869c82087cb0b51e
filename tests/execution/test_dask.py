from pathlib import Path

import pytest

from tests.helpers import BUMP, MIXED, RIVAL, SMALL, csv_bytes, parts, snapshot, start, wait_for
from tests.servers import free_ports


def test_the_same_bytes_although_a_worker_is_killed(run, cluster):
    address, workers = cluster
    Path("bump.py").write_text(BUMP)
    for name, config in ("erm", MIXED["erm"]), ("rival", RIVAL):
        for place, options in ("here", []), ("there", [f"--scheduler={address}"]):
            run(config, f"--out={name} {place}", *options)
        assert csv_bytes(f"{name} here") == csv_bytes(f"{name} there")

    run(MIXED["risk"], "--plugin=bump.py", "--out=here")
    client = start("run", "x.yaml", "--plugin=bump.py", "--no-report", f"--scheduler={address}")
    wait_for(lambda: parts() or client.poll() is not None)
    assert client.poll() is None
    workers[0].kill()
    assert client.wait(120) == 0, client.stderr.read()
    assert csv_bytes() == csv_bytes("here")


def test_a_task_that_kills_every_worker_fails_and_does_not_hang(run, cluster):
    deadly = BUMP.replace("    time.sleep(", "    len(x) == 100 and os._exit(1)\n    time.sleep(")
    Path("bump.py").write_text(deadly)
    # One batch: two would take a worker each, and the run would wait for new ones.
    config = SMALL | {"eta": "bump", "d": 1, "m": 100, "replicates": 1}
    result = run(config, "--plugin=bump.py", f"--scheduler={cluster[0]}", status=1)
    assert "killed every Dask worker" in result.stderr


@pytest.mark.slow
def test_a_closed_port_costs_no_earlier_results(run, monkeypatch):
    monkeypatch.setattr("nnsim.execution.backends._CONNECT_SECONDS", 0.2)
    run(SMALL)
    before = snapshot()
    address = f"tcp://127.0.0.1:{free_ports(1)[0]}"
    assert (
        "no Dask scheduler" in run(SMALL | {"seed": 1}, f"--scheduler={address}", status=1).stderr
    )
    assert snapshot() == before
