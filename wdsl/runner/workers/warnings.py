"""Finds the warnings that follow from how a round was timed."""

import os
import statistics
from collections.abc import Sequence

from wdsl import backends, catalog
from wdsl.model import Job, Matmul, Timing
from wdsl.runner.other_load import BUSY, is_busy


def of_round(job: Job, samples: Sequence[float], timings: Sequence[Timing], other_cores: float) -> list[str]:
    """List a round's warnings.

    Their wording is the same in every round and case, so that a report can group them.
    """
    case, plan, target = job.case, job.plan, job.target
    found = [
        f"{name} is set, which can hold {plan.backend} back"
        for name in catalog.backends()[plan.backend].slowed_by
        if os.environ.get(name)
    ]
    found += backends.warnings(job, timings)
    if plan.software:
        found.append("a software device: this times the CPU, not a GPU")
    # A rank's worker cannot tell the other ranks from strangers, so the ranks judge that together.
    if case.ranks == 1 and is_busy(plan, other_cores):
        found.append(BUSY)
    third = len(samples) // 3
    if third >= 5 and min(samples[-third:]) > 1.05 * statistics.median(samples[:third]):
        found.append("the samples grew slower as they went, as when clocks fall")
    memory_bound = isinstance(case, Matmul) and case.n <= 8
    if (
        memory_bound
        and case.cache == "warm"
        and 1 << 20 <= case.work(plan.loads).input_bytes <= target.cache_bytes
    ):
        found.append("the weights fit in the cache, so this is not memory bandwidth; try cache = cold")
    if _clocks_disagree(timings):
        found.append("the device's clock and the host's disagree")
    return found


def _clocks_disagree(timings: Sequence[Timing]) -> bool:
    """The host sees all that the device does, plus a launch and a wait; one agreeing sample is enough."""
    return bool(timings) and all(
        device is not None and not 0.5 * host - 2e-3 <= device <= 1.05 * host + 2e-5
        for host, device, _ in timings
    )
