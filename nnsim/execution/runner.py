"""The loop that repeats until nothing is missing."""

from contextlib import closing

import numpy as np

from nnsim.execution import stop
from nnsim.execution.backends import Backend
from nnsim.execution.plan import Plan, Shard, Task, seconds_of
from nnsim.execution.progress import Progress
from nnsim.notices import NoticeBoard


def complete(
    plan: Plan, tasks: list[Task], shard: Shard | None, backend: Backend, board: NoticeBoard
) -> None:
    """Do `tasks`, and whatever `precision` asks for next. Finished work is saved come what may."""
    try:
        with closing(Progress()) as progress:
            while tasks:
                progress.expect(seconds_of(tasks))
                with closing(backend.map(plan.batches(tasks, backend.workers))) as results:
                    for result in results:
                        task = tasks[result.task]
                        plan.store.processors.add(result.processor)
                        plan.store.add(task.cells, np.array(result.replicates), result.values)
                        board.post(result.notices)
                        progress.advance(task.seconds * len(result.replicates))
                        stop.check()
                tasks = plan.tasks(shard)
    finally:
        plan.store.save()
