"""`nnsim submit`: send SLURM the shards that still lack work."""

import shlex
from collections.abc import Iterator

from nnsim.errors import ConfigError
from nnsim.execution import slurm
from nnsim.execution.slurm import Submission
from nnsim.workflow import Run


def preview(run: Run, submission: Submission) -> Iterator[str]:
    numbers = run.plan.unfinished_shards(submission.shards)
    commands = {"shard": submission.array_command(numbers)} if numbers else {}
    commands["merge"] = submission.merge_command(["ARRAY_JOB_ID"] if numbers else [])
    for job, command in commands.items():
        yield f"# {shlex.join(command)}\n{submission.scripts[job]}"


def send(run: Run, submission: Submission, fresh: bool) -> Iterator[str]:
    queued = submission.queued()
    if fresh and queued:
        raise ConfigError("--fresh: shards of this study are still queued; scancel them first")
    numbers = [n for n in run.plan.unfinished_shards(submission.shards) if n not in queued]
    after = sorted(set(queued.values()))
    submission.write()
    if queued:
        yield f"shards {slurm.array(sorted(queued))} are still in the queue, and are not sent again"
    command = submission.array_command(numbers) if numbers else submission.merge_command(after)
    slurm.sbatch([command[0], "--test-only", *command[1:]])  # a refusal must cost no results
    run.start(submission.shards, keep_finished=True)
    if numbers:
        after.append(slurm.sbatch(command))
        yield f"job {after[-1]}: --array={slurm.array(numbers)} of {submission.shards} shards"
    elif not queued:
        yield "nothing to compute: all the work is already stored"
    yield f"job {slurm.sbatch(submission.merge_command(after))}: merge into {submission.out}"
    yield f"logs: {submission.folder}"
