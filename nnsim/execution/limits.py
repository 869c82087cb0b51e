"""Refusing, before any work, a cell that would never finish or never fit."""

from nnsim.errors import ConfigError
from nnsim.execution import machine
from nnsim.execution.plan import Plan
from nnsim.execution.progress import duration
from nnsim.experiments.protocol import Cell

_DAY = 86_400


def costliest(plan: Plan, count: int) -> list[tuple[Cell, float]]:
    """The cells of which one replicate takes longest, with its seconds."""
    seconds = [(cell, plan.experiment.cost([cell]).seconds) for cell in plan.cells]
    return sorted(seconds, key=lambda pair: -pair[1])[:count]


def peak_memory(plan: Plan) -> float:
    return max(plan.experiment.cost(plan.members(group)).memory for group in plan.groups)


def check(plan: Plan, runs_here: bool) -> None:
    experiment, problems = plan.experiment, []
    for cells in map(plan.members, plan.groups):
        seconds, memory = experiment.cost(cells)
        shortfall = runs_here and machine.memory_shortfall(memory)
        if seconds <= _DAY and not shortfall:
            continue
        costs = {cell: experiment.cost([cell]) for cell in cells}
        slow = [cell for cell in cells if costs[cell].seconds > _DAY]
        if slow:  # the first one shows where the grid has to stop
            cell = min(slow, key=lambda cell: cell.m)
            fault = f"would take about {duration(costs[cell].seconds)}, over the limit of a day"
        elif shortfall:
            cell, fault = max(cells, key=lambda cell: costs[cell].memory), shortfall
        else:
            continue
        problems.append(f"one replicate of {cell.description} {fault}. {experiment.advice(cell)}")
    if problems:
        more = [f"... and {len(problems) - 5} more"] * (len(problems) > 5)
        raise ConfigError("\n".join(problems[:5] + more))
