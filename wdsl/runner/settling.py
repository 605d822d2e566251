"""Gives each case and its baseline round after round, until the case has a verdict or the time is up."""

import time
from functools import partial
from itertools import count

from wdsl.model.record import Settling
from wdsl.report.compare import sequential
from wdsl.runner import speedups
from wdsl.runner.operand_store import operand_store
from wdsl.runner.rounds import Rounds

SECONDS_A_CASE = 60.0


def run_until_settled(rounds: Rounds, settling: Settling) -> bool:
    """Return whether a case is still open. The rounds that the file states are run whatever they cost."""
    tolerance, budget_seconds = settling.tolerance, settling.budget_seconds
    cases = {
        index: row.baseline_index for index, row in enumerate(rounds.rows) if row.baseline_index is not None
    }
    deadline = time.monotonic() + (SECONDS_A_CASE * len(cases) if budget_seconds is None else budget_seconds)

    def is_open(index: int) -> bool:
        if not all(each in rounds.jobs and _is_ok(rounds, each) for each in (index, cases[index])):
            return False
        both = zip(rounds.measured(index), rounds.measured(cases[index]), strict=False)
        so_far = [speedups.of_round(rounds.jobs[index].case.stat, new, old.samples) for new, old in both]
        return sequential.finding(so_far, tolerance, len(cases)) == "inconclusive"

    with operand_store() as store:
        for number in count():
            wanted = {index for index, job in rounds.jobs.items() if number < job.case.rounds}
            if time.monotonic() < deadline:
                wanted |= {each for index in filter(is_open, cases) for each in (index, cases[index])}
            if not wanted:
                break
            due = [index for index in sorted(wanted) if rounds.is_due(index, number)]
            rounds.run_one(due, store, partial(sequential.is_precise, tolerance))
    return any(map(is_open, cases))


def _is_ok(rounds: Rounds, index: int) -> bool:
    return all(each.status == "ok" for each in rounds.measured(index))
