"""The warnings that follow from how a round was timed."""

import os
import statistics
from collections.abc import Sequence

import psutil

from wdsl.model.case import Matmul
from wdsl.model.operands import Timing
from wdsl.model.plan import Job
from wdsl.runner.variables import HOLDING_BACK

_SHORTEST_POLLED_SECONDS = 3e-4
"""ggml looks at its Vulkan fence once in 1,000 PAUSE instructions: 20 to 35 us, a tenth of this."""


def of_round(job: Job, samples: Sequence[float], timings: Sequence[Timing], other_cores: float) -> list[str]:
    """Worded alike from round to round and case to case, so that a report can group them."""
    case, plan, target = job.case, job.plan, job.target
    found = [
        f"{name} is set, which can hold {plan.backend} back"
        for name in HOLDING_BACK.get(plan.backend, ())
        if os.environ.get(name)
    ]
    if plan.backend == "ggml" and "sse3" in target.features and "avx2" not in target.features:
        found.append("this ggml was built without AVX2, far below its best on most CPUs")
    polled = plan.backend == "ggml" and target.family == "vulkan"
    if polled and timings and statistics.median(host for host, *_ in timings) < _SHORTEST_POLLED_SECONDS:
        found.append("ggml's wait for the GPU rounds samples this short up by tens of us; raise inner")
    if given := plan.details.get("given"):
        found.append(f"the function was given {given}, as numpy lacks the case's type")
    if plan.software:
        found.append("a software device: this times the CPU, not a GPU")
    cores = psutil.cpu_count(logical=False) or 1
    spare_cores = 0 if plan.software else cores - (plan.threads or 1)
    if case.ranks == 1 and other_cores > max(spare_cores, 0) + 0.3:
        found.append("other processes kept the machine busy")
    third = len(samples) // 3
    if third >= 5 and min(samples[-third:]) > 1.05 * statistics.median(samples[:third]):
        found.append("the samples grew slower as they went, as when clocks fall")
    memory_bound = isinstance(case, Matmul) and case.n <= 8
    if memory_bound and case.cache == "warm" and 1 << 20 <= case.input_bytes <= target.cache_bytes:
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
