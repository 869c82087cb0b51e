"""Throw-away servers on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.helpers import require, wait_for


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in sockets]
    for listener in sockets:
        listener.close()
    return ports


@contextmanager
def daemon(command, log, **options):
    with log.open("w") as file:
        process = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=file, stderr=file, **options
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()


LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path):
    """Two worker processes, in a folder of their own: they see neither plug-in nor results."""
    away = tmp_path / "away"
    away.mkdir()
    (port,) = free_ports(1)
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    slowly = os.environ | {
        "BUMP_SECONDS": "0.02",
        "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1",
    }
    with ExitStack() as stack:

        def launch(name, *args):
            command = [*dask, name.split("-")[0], *args, *LOOPBACK]
            return stack.enter_context(daemon(command, away / f"{name}.log", cwd=away, env=slowly))

        launch("scheduler", "--port", port)
        workers = [launch(f"worker-{i}", address, "--nthreads=1", "--no-nanny") for i in (1, 2)]
        wait_for(lambda: (away / "scheduler.log").read_text().count("Starting worker compute") == 2)
        yield address, workers


PROGRAMS = ("munged", "mungekey", "slurmctld", "slurmd", "sbatch")


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def drained():
    return not ask("squeue", "--noheader")


def settings(home):
    controller, node = free_ports(2)
    return {
        "ClusterName": "nnsim",
        "SlurmUser": "root",
        "SlurmctldHost": "localhost(127.0.0.1)",
        "SlurmctldPort": controller,
        "SlurmdPort": node,
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "AuthInfo": f"socket={home}/socket",
        "StateSaveLocation": home,
        "SlurmdSpoolDir": home,
        "SlurmctldPidFile": home / "controller.pid",
        "SlurmdPidFile": home / "node.pid",
        "SlurmdLogFile": home / "steps.log",
        "MailProg": "/bin/true",
        "ProctrackType": "proctrack/pgid",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
        "SlurmdParameters": "config_overrides",
        "NodeName": "localhost NodeAddr=127.0.0.1 CPUs=2",
        "PartitionName": "main Nodes=localhost Default=YES State=UP",
    }


@pytest.fixture
def slurm(monkeypatch):
    """A real single-node SLURM."""
    require(
        all(map(shutil.which, PROGRAMS)), "needs Debian's slurmctld, slurmd, slurm-client, munge"
    )
    require(os.geteuid() == 0, "starting SLURM needs root")
    # The daemons listen on whatever the host's name resolves to.
    require(
        socket.gethostbyname(socket.gethostname()).startswith("127."), "needs a loopback host name"
    )
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home.chmod(0o755)  # munged insists
        (home / "slurm.conf").write_text("".join(f"{k}={v}\n" for k, v in settings(home).items()))
        monkeypatch.setenv("SLURM_CONF", str(home / "slurm.conf"))

        def launch(*command):
            stack.enter_context(daemon(command, home / f"{command[0]}.log"))

        subprocess.run(["mungekey", "--create", f"--keyfile={home}/key"], check=True)
        files = [f"--{name}-file={home}/{name}" for name in ("key", "pid", "seed")]
        launch("munged", "--foreground", "--origin=127.0.0.1", f"--socket={home}/socket", *files)
        wait_for((home / "socket").exists)
        launch("slurmctld", "-D")
        wait_for(lambda: "primary controller" in (home / "slurmctld.log").read_text())
        launch("slurmd", "-D", "-N", "localhost")
        wait_for(lambda: ask("sinfo", "--noheader", "--format=%T") == "idle")
        yield
        ask("scancel", "--partition=main")
        wait_for(drained)
