"""A study as a SLURM array of shards, and the job that merges them."""

import hashlib
import itertools
import json
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from nnsim import atomic
from nnsim.errors import ConfigError, RunError


def array(numbers: Iterable[int]) -> str:
    """As sbatch takes them: 3,7 or 1-8."""
    runs = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    spans = [[number for _, number in run] for _, run in runs]
    return ",".join(f"{s[0]}-{s[-1]}" if len(s) > 2 else ",".join(map(str, s)) for s in spans)


@dataclass(frozen=True)
class Submission:
    name: str
    config: Mapping[str, Any]
    plugins: Mapping[Path, Sequence[Path]]  # each with the modules beside it that it imports
    out: Path  # absolute
    shards: int
    cpus: int | None
    sbatch_options: Sequence[str]  # for both jobs
    run_options: Sequence[str]
    merge_options: Sequence[str]

    def __post_init__(self) -> None:
        if "\\" in str(self.out):
            raise ConfigError(f"SLURM cannot write logs under {self.out}: it has a backslash")

    @cached_property
    def _snapshot(self) -> dict[str, bytes]:
        """Copies that the jobs read, so that an edit cannot change what is queued."""
        config = json.dumps(self.config, indent=2, ensure_ascii=False).encode()
        copies = {
            f"plugins/{number}/{path.relative_to(plugin.absolute().parent)}": path.read_bytes()
            for number, (plugin, helpers) in enumerate(self.plugins.items(), 1)
            for path in (plugin.absolute(), *helpers)
        }
        return {f"{self.name}.yaml": config, **copies}

    @cached_property
    def _digest(self) -> str:
        identity = [self._snapshot, str(self.out), self.shards]
        return hashlib.sha256(repr(identity).encode()).hexdigest()[:12]

    @property
    def folder(self) -> Path:
        return self.out / "slurm" / self._digest

    def _script(self, command: str, options: Sequence[str], tail: str) -> str:
        config = f"{self.folder}/{self.name}.yaml"
        plugins = [f"{self.folder}/plugins/{n}/{p.name}" for n, p in enumerate(self.plugins, 1)]
        words = [sys.executable, "-P", "-m", "nnsim", command, config, f"--out={self.out}"]
        words += [f"--plugin={plugin}" for plugin in plugins]
        # exec, so that nnsim itself gets SIGTERM at the time limit.
        return f"#!/bin/sh\nexec {shlex.join([*words, *options])} {tail}\n"

    @cached_property
    def scripts(self) -> dict[str, str]:
        # The total comes from the flag: a retry of some elements has another task count.
        shard = f'--shard "$SLURM_ARRAY_TASK_ID/{self.shards}"'
        return {
            "shard": self._script("run", self.run_options, shard),
            "merge": self._script("merge", self.merge_options, f"--shards {self.shards}"),
        }

    def _command(self, job: str, log: str, options: Sequence[str]) -> list[str]:
        logs = str(self.folder).replace("%", "%%")
        common = [f"--job-name=nnsim-{job}-{self._digest}", f"--output={logs}/{job}-{log}.log"]
        script = str(self.folder / f"{job}.sh")
        return ["sbatch", "--parsable", *common, *options, *self.sbatch_options, script]

    def array_command(self, numbers: Sequence[int]) -> list[str]:
        cpus = [f"--cpus-per-task={self.cpus}"] if self.cpus else []
        return self._command("shard", "%A-%a", [f"--array={array(numbers)}", *cpus])

    def merge_command(self, after: Sequence[str]) -> list[str]:
        # afterany, so that it runs and names what is missing when a shard has failed.
        dependency = [f"--dependency=afterany:{':'.join(after)}"] if after else []
        return self._command("merge", "%j", dependency)

    def queued(self) -> dict[int, str]:
        """The shards of this very submission that SLURM still has, with their array's job id."""
        name = f"--name=nnsim-shard-{self._digest}"
        states = "--states=PENDING,CONFIGURING,RUNNING,SUSPENDED"
        listing = _call(["squeue", "--noheader", "--array", name, states, "--format=%K %F"])
        return {int(number): job for number, job in map(str.split, listing.splitlines())}

    def write(self) -> None:
        scripts = {f"{job}.sh": text.encode() for job, text in self.scripts.items()}
        for name, data in (self._snapshot | scripts).items():
            atomic.write(self.folder / name, data)


def sbatch(command: Sequence[str]) -> str:
    """The new job's id."""
    return _call(command).strip().rpartition("\n")[2].partition(";")[0]


def _call(command: Sequence[str]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    except FileNotFoundError:
        raise ConfigError(
            f"{command[0]} not found: submit needs SLURM's sbatch and squeue. "
            "With another scheduler, use `nnsim run --shard I/N`"
        ) from None
    if done.returncode:
        raise RunError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout
