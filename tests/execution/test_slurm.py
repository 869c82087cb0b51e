from pathlib import Path

from nnsim.execution.slurm import array
from tests.helpers import BUMP, MIXED, SMALL, csv_bytes, snapshot, wait_for
from tests.servers import ask, drained


def test_an_array_and_its_merge(run, slurm):
    plugin, out = Path("my 'plug' in.py"), Path('it\'s "100%j" $HOME; out')
    plugin.write_text("from beside_it import TOP\n" + BUMP.replace("1 - c", "TOP - c"))
    Path("beside_it.py").write_text("TOP = 1")
    config, common = MIXED["risk"], (f"--plugin={plugin}", f"--out={out}")
    run(config, f"--plugin={plugin}")

    def submit(*options, **more):
        return run(config, *common, "--shards=3", *options, command="submit", **more)

    run(config, *common, "--shard=2/3")
    assert "sbatch failed" in submit("--partition=absent", status=1).stderr
    options = ["--cpus=1", "--time=10", "--sbatch=--hold", "--sbatch=--comment=a b"]
    assert "--array=1,3 of 3" in submit(*options).stdout
    assert "shards 1,3 are still in the queue" in submit(*options).stdout
    # Edits after submitting must not reach the queued jobs.
    plugin.write_text("raise SystemExit")
    Path("beside_it.py").unlink()
    Path("x.yaml").write_text("broken")
    *wanted, spare = sorted(set(ask("squeue", "--noheader", "--format=%F").split()))
    ask("scancel", spare)
    ask("scontrol", "release", ",".join(wanted))
    wait_for(drained, 240)
    logs = {path.name: path.read_text() for path in out.glob("slurm/*/*.log")}
    assert (out / "passed").exists(), logs
    assert len(logs) == 3
    assert csv_bytes(out) == csv_bytes()


def test_print_shows_the_scripts_and_changes_nothing(run):
    run(SMALL, "--shard=2/4")
    before = snapshot()
    options = [
        "--shards=4",
        "--mem=1G",
        "--time-limit=1h",
        "--sbatch=--account lab -q x",
        "--print",
    ]
    printed = run(SMALL, *options, command="submit").stdout
    for words in (
        "--array=1,3,4",
        "--mem=1G --account lab -q x",
        "afterany",
        "\nexec ",
        "--time-limit=3600",
    ):
        assert words in printed
    assert '--shard "$SLURM_ARRAY_TASK_ID/4"' in printed
    assert snapshot() == before


def test_without_slurm(run, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "--shard I/N" in run(SMALL, "--shards=2", command="submit", status=2).stderr


def test_array_notation():
    assert array([1, 2, 3, 5, 7, 8]) == "1-3,5,7,8"
