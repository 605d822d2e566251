"""The fresh pass shows that the timed calls did the work, and did it while the clock ran."""

import random
import statistics
from collections.abc import Sequence
from itertools import chain

from wdsl.model import Check, Operands, Runnable, Timing
from wdsl.model.measurement import headline
from wdsl.verify.fresh_calls import call_numbers
from wdsl.verify.matmul.failure import Failure
from wdsl.verify.matmul.fresh import FreshCalls

_CALLS_AFTER_A_FAST_SAMPLE = 64
_LARGEST_SLOWDOWN = 1.2
_UNSEEN_SECONDS = 2e-6
"""A CPU's branch predictor can learn this much about operands that repeat."""
_CONVICTING_SCORE, _CLEARING_SCORE, _AGREEMENT_SCORE = 24, -6, -3
"""A pair whose fresh call is slower scores 1. Were that a coin's toss, 24 would come once in two million."""
_MOST_PAIRS = 100
_LAZY_SHARE = 0.25
_FREE_CONVERSION_SECONDS = 2e-5
_LAZY_CALLS = 12


def fresh_pass(
    fresh: FreshCalls, runnable: Runnable, calls: int, samples: Sequence[float]
) -> Check | Failure:
    """Run the pass after the timed calls, whose times are `samples`, and put their operands back."""
    left_c = runnable.read("c").copy()
    left = {name: fresh.operands[name] for name in fresh.timed.inputs}
    left |= {"b": runnable.read("b").copy(), "c": left_c}
    if samples and min(samples) < statistics.median(samples) / 2:
        calls = max(calls, min(len(samples), _CALLS_AFTER_A_FAST_SAMPLE))  # A rare call may be idle.
    timings, previous = [], left_c
    for number in call_numbers(calls):
        call = fresh.call(runnable, previous, poisons_c(number))
        if call.failure:
            return call.failure
        timings.append(call.timing)
        previous = call.result

    fault = _lazy_result(runnable, timings)
    fastest = min(timing.seconds(runnable.plan.clock) for timing in timings)
    if not fault and samples and _is_slower(fastest, headline(fresh.case.stat, samples)):
        fault = _favoured_repeats(fresh, runnable, left)
    if fault:
        return Failure(f"fresh pass: {fault}", fresh.operands, left_c, lambda: None, explained=True)
    runnable.overwrite(**fresh.timed.inputs, c=fresh.operands["c"])
    return Check("full")


def _favoured_repeats(fresh: FreshCalls, runnable: Runnable, left: Operands) -> str | None:
    """Time single calls in pairs: one on a new b, and one on b and C as the timed calls left them.

    A lone call is often slower than a sample's, so only calls that are taken alike are compared. Each
    follows calls on the timed operands and the writing of both arrays, and a coin orders each pair. New
    ids name the same experts, since others would not be in the cache.
    """
    plan = runnable.plan

    def seconds(is_new: bool) -> float:
        new = {**fresh.new_inputs(same_experts=True), "c": fresh.operands["c"]}
        written = {name: data.copy() for name, data in (new if is_new else left).items()}
        runnable.overwrite(**left)
        runnable.run(plan.copies)
        runnable.overwrite(**written)
        return runnable.run(1).seconds(plan.clock)

    coin, score = random.Random(fresh.seed), 0
    ratios: list[float] = []
    while _CLEARING_SCORE < score < _CONVICTING_SCORE and len(ratios) < _MOST_PAIRS:
        pair = {is_new: seconds(is_new) for is_new in coin.sample([True, False], 2)}
        score += 1 if _is_slower(pair[True], pair[False]) else _AGREEMENT_SCORE
        ratios.append(pair[True] / pair[False])
    if score < _CONVICTING_SCORE:
        return None
    return (
        f"a call on new values of b takes {statistics.median(ratios):,.1f} times as long as one on the "
        "timed values: the kernel recognises operands that it has seen, and skips work"
    )


def poisons_c(number: int) -> bool:
    """Poison two calls in four, in an order that a kernel which works on every second call does not match."""
    return number % 4 in (1, 2)


def _is_slower(seconds: float, other_seconds: float) -> bool:
    return seconds > _LARGEST_SLOWDOWN * other_seconds + _UNSEEN_SECONDS


def _lazy_result(runnable: Runnable, timings: list[Timing]) -> str | None:
    """One call that left little to do after the clock had stopped is enough to clear a kernel."""
    for timing in chain(timings, (runnable.run(1) for _ in range(_LAZY_CALLS))):
        if timing.deferred_seconds <= _LAZY_SHARE * timing.host_seconds + _FREE_CONVERSION_SECONDS:
            return None
    return (
        f"the result is lazy: the call took {timing.host_seconds * 1e6:,.0f} us, and turning what it "
        f"returned into an array took {timing.deferred_seconds * 1e6:,.0f} us more; return `np.asarray(c)`"
    )
