"""python -m referee --seed N: judge random problems, and print each failure as a config."""

import argparse
import logging
import sys
from collections import Counter
from collections.abc import Sequence

import joblib
import numpy as np
import yaml

from referee.judge import MOST_ERRORS, RESOLUTION, Verdict, judge

_LEAST_COVERAGE, _LEAST_RESOLVED = 0.92, 0.95
_ENOUGH_FOR_SHARES = 400  # problems; with fewer, chance alone can miss those two targets


def _judge_quietly(seed: int, number: int) -> Verdict:
    logging.getLogger("nnsim").setLevel(logging.ERROR)
    return judge(seed, number)


def _show(verdict: Verdict, notes: Sequence[str]) -> None:
    print(f"# problem {verdict.number}, {verdict.kind}, {verdict.seconds:.1f} s")
    print("\n".join(f"# {line}" for note in notes for line in note.splitlines()))
    print(yaml.safe_dump(verdict.config, default_flow_style=True, width=1000), flush=True)


def _summarise(verdicts: Sequence[Verdict]) -> bool:
    """Print the figures, and say whether they meet their targets."""
    shares_hold = True
    for name, is_hard in ("ordinary", False), ("hard", True):
        own = [one for one in verdicts if one.is_hard == is_hard]
        compared = [c for one in own for c in one.comparisons]
        print(f"{len(own)} {name} problems, {len(compared)} numbers compared")
        with_intervals = [c for c in compared if c.se]
        sharp = [c for c in with_intervals if c.is_sharp]
        for words, some in ("intervals", with_intervals), ("beside a sharp reference", sharp):
            if some:
                covered = np.mean([abs(c.errors) <= 1.96 for c in some])
                print(f"  {covered:.1%} of {len(some)} {words} cover")
                shares_hold &= bool(covered >= _LEAST_COVERAGE)
        if is_hard and own:
            unresolved = Counter(one.kind for one in own if not one.is_resolved)
            resolved = 1 - unresolved.total() / len(own)
            print(f"  {resolved:.1%} have a risk within {RESOLUTION:.0%}; not {dict(unresolved)}")
            shares_hold &= resolved >= _LEAST_RESOLVED
    failed = Counter(one.kind for one in verdicts if one.faults)
    print(f"{failed.total()} failed, by an error or by over {MOST_ERRORS} standard errors")
    for kind, count in failed.items():
        print(f"  {kind}: {count}")
    return not failed and (shares_hold or len(verdicts) < _ENOUGH_FOR_SHARES)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m referee", description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--problems", type=int, default=1000)
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of some of the problems")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--verbose", action="store_true", help="print every comparison")
    options = parser.parse_args()
    numbers, verdicts = options.only or range(options.problems), []
    work = (joblib.delayed(_judge_quietly)(options.seed, number) for number in numbers)
    for verdict in joblib.Parallel(options.jobs, return_as="generator_unordered")(work):
        verdicts.append(verdict)
        if verdict.faults:
            _show(verdict, [f"FAILED: {fault}" for fault in verdict.faults])
        elif options.verbose:
            unresolved = [] if verdict.is_resolved else ["unresolved"]
            _show(verdict, [*map(str, verdict.comparisons), *unresolved])
    return 0 if _summarise(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
