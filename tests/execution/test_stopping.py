"""Real processes, real signals."""

import json
import os
import random
import signal
import time
from pathlib import Path

import psutil
import pytest

from tests.helpers import BUMP, MIXED, OUT, csv_bytes, parts, start, wait_for

CONFIG = MIXED["risk"]
RUN = ("run", "x.yaml", "--plugin=bump.py", "--no-report")
PAUSE = """
import time

from joblib.externals.loky.process_executor import _ExecutorManagerThread as Manager

ask = Manager.is_shutting_down
Manager.is_shutting_down = lambda self: time.sleep(0.3) or ask(self)
"""


@pytest.fixture
def slow_run():
    """A run that would take minutes, once it has stored some work; with its child processes."""
    Path("bump.py").write_text(BUMP)
    Path("x.yaml").write_text(json.dumps(CONFIG))
    started = []

    def begin(*args, **environment):
        process = start(*RUN, "--set=replicates=9000", *args, BUMP_SECONDS="0.01", **environment)
        started.append(process)
        wait_for(lambda: parts() or process.poll() is not None)
        return process, psutil.Process(process.pid).children(recursive=True)

    yield begin
    for process in started:
        process.kill()


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_stopped(process, children, status, words):
    _, errors = process.communicate(timeout=60)
    assert process.returncode == status, errors
    assert words in errors.splitlines()[-1], errors
    assert "Traceback" not in errors
    wait_for(lambda: all(map(gone, children)), 30)
    assert [path.name for path in OUT.iterdir()] == ["parts"]


@pytest.mark.parametrize(
    ("number", "send", "jobs"),
    [
        (signal.SIGINT, os.killpg, 2),  # as a terminal sends it
        (signal.SIGINT, os.kill, 1),
        (signal.SIGTERM, os.kill, 2),
        (signal.SIGTERM, os.killpg, 2),  # as SLURM does
    ],
)
def test_a_signal_keeps_work_and_leaves_no_worker(slow_run, number, send, jobs):
    process, children = slow_run(f"--jobs={jobs}")
    send(process.pid, number)
    assert_stopped(process, children, 128 + number, f"stopped by {number.name}")


def test_a_signal_just_after_a_batch_was_queued(slow_run):
    """The pause makes certain a race in loky that one Ctrl-C in ten would otherwise meet."""
    Path("pause.py").write_text(PAUSE)
    process, children = slow_run("--jobs=2", "--plugin=pause.py")
    process.send_signal(signal.SIGINT)
    assert_stopped(process, children, 130, "stopped by SIGINT")


def test_ctrl_c_while_the_workers_are_starting():
    Path("x.yaml").write_text(json.dumps(CONFIG | {"eta": "ramp", "replicates": 9000}))
    process = start("run", "x.yaml", "--jobs=2")
    parent = psutil.Process(process.pid)
    wait_for(lambda: any("LokyProcess" in " ".join(c.cmdline()) for c in parent.children()))
    time.sleep(0.2)
    children = parent.children()
    os.killpg(process.pid, signal.SIGINT)
    assert_stopped(process, children, 130, "stopped by SIGINT")


def test_a_dead_worker(slow_run):
    process, children = slow_run("--jobs=2")
    next(child for child in children if "LokyProcess" in " ".join(child.cmdline())).kill()
    assert_stopped(process, children, 1, "a worker died")


@pytest.mark.parametrize("by_slurm", [False, True])
def test_the_time_limit(run, monkeypatch, by_slurm):
    Path("bump.py").write_text(BUMP)
    run(CONFIG, "--plugin=bump.py")
    monkeypatch.setenv("BUMP_SECONDS", "0.01")
    if by_slurm:
        monkeypatch.setenv("SLURM_JOB_END_TIME", str(int(time.time()) + 3))
    limit = [] if by_slurm else ["--time-limit=1.5s"]
    result = run(CONFIG | {"replicates": 9000}, "--plugin=bump.py", *limit, status=3)
    assert "stopped by the time limit" in result.stderr
    assert [path.name for path in OUT.iterdir()] == ["parts"]


@pytest.mark.parametrize(
    "cell",
    [{"d": 36, "m": 10**15, "metric": "manhattan"}, {"d": 8, "m": 10**10, "engine": "draw"}],
    ids=str,
)
def test_a_replicate_of_an_hour_can_be_stopped(run, cell):
    run({"eta": "ramp"} | cell, "--time-limit=1s", status=3)
    assert not (OUT / "passed").exists()


def test_killed_at_random_moments_and_resumed(run):
    Path("bump.py").write_text(BUMP)
    run(CONFIG, "--plugin=bump.py", "--out=straight")
    moments = random.Random(0)
    for _ in range(3):
        before = len(parts())
        process = start(*RUN, "--jobs=2", BUMP_SECONDS="0.06")
        wait_for(lambda: len(parts()) > before or process.poll() is not None)  # noqa: B023
        time.sleep(moments.uniform(0, 0.8))
        children = (
            psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        )
        process.kill()
        process.wait()
        wait_for(lambda: all(map(gone, children)), 30)  # noqa: B023
    assert "(0 already stored)" not in run(CONFIG, "--plugin=bump.py").stderr
    assert csv_bytes() == csv_bytes("straight")


def test_the_same_shard_twice_at_once(run):
    Path("bump.py").write_text(BUMP)
    run(CONFIG, "--plugin=bump.py", "--out=straight")
    processes = [start(*RUN, f"--shard={shard}/2", "--jobs=1") for shard in (1, 1, 2)]
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    run(CONFIG, "--plugin=bump.py", command="merge")
    assert csv_bytes() == csv_bytes("straight")
