"""Makes a few more calls after a kernel has failed a pass, to find out whether it skips work, and how."""

import time
from itertools import pairwise

from wdsl.model import Operands, Runnable
from wdsl.verify.fresh_calls import call_numbers
from wdsl.verify.guards import same_bits
from wdsl.verify.matmul.fresh import FreshCall, FreshCalls
from wdsl.verify.matmul.fresh_pass import poisons_c

_CALLS = 8
_WAITS_SECONDS = (0.01, 0.03, 0.2)
_MEND_A_FUNCTION = (
    ". Between calls wdsl changes b where it lies, so read b inside the function that you return, and "
    "convert, pack or copy it there; only a may be kept or repacked in the set-up"
)


def shortcut(fresh: FreshCalls, runnable: Runnable) -> str | None:
    """Describe how the kernel skips work, if it does.

    The runnable must hold `fresh`'s a. It is not prepared again at first, as that may undo its shortcut.
    """
    if _writes_late(fresh, runnable):
        return "the output went on changing after the call had returned: work is left to another thread"
    calls: list[FreshCall] = []
    for number in call_numbers(_CALLS):
        previous = calls[-1].result if calls else runnable.read("c").copy()
        calls.append(fresh.call(runnable, previous, poisons_c(number)))
    failed = [bool(call.failure) for call in calls]
    if not any(failed):
        return None
    if len(calls) >= 4 and failed == [not call.poisoned for call in calls]:
        return "calls are right only where C was poisoned first: they skip elements that already hold a value"
    unwritten = [same_bits(call.result, fresh.operands["c"]) for call in calls]
    if all(unwritten):
        return f"{len(calls)} further calls wrote nothing"
    repeats = [_repeats(fresh, before, call) for before, call in pairwise(calls)]
    if not all(failed):
        idle = any(unwritten) or any(repeats)
        return f"only some calls do the work: {sum(failed)} of {len(calls)} did not" if idle else None
    if all(repeats):
        return _keeps("the output stays the same when b changes", fresh)
    return _after_set_up(fresh, runnable)


def _writes_late(fresh: FreshCalls, runnable: Runnable) -> bool:
    for seconds in _WAITS_SECONDS:
        runnable.overwrite(**fresh.new_inputs(), c=fresh.operands["c"])
        runnable.run(1)
        at_once = runnable.read("c").copy()
        time.sleep(seconds)
        if not same_bits(at_once, runnable.read("c")):
            return True
    return False


def _repeats(fresh: FreshCalls, before: FreshCall, call: FreshCall) -> bool:
    output = fresh.case.tensors["c"].inside_guards(call.result)
    return same_bits(before.result, call.result) and bool(output.any())


def _after_set_up(fresh: FreshCalls, runnable: Runnable) -> str | None:
    """Prepare the kernel with new inputs, and see which calls on them are right."""
    inputs, poison = fresh.new_inputs(), fresh.operands["c"]
    runnable.load({**fresh.operands, **inputs})

    def is_right(given: Operands) -> bool:
        runnable.overwrite(**given, c=poison)
        runnable.run(1)
        return not fresh.failure(given, runnable.read("c"), poison)

    right = [is_right(inputs), is_right(inputs)]
    if right[1] and "ids" in inputs and is_right(inputs | {"b": fresh.new_inputs()["b"]}):
        return "calls are right only while the ids stay the same, so a sort is kept from before the call"
    if all(right):
        return _keeps("calls are right only for the b that the kernel was prepared with", fresh)
    return "the first call after the set-up is right, and later ones are not" if right[0] else None


def _keeps(sign: str, fresh: FreshCalls) -> str:
    cause = f"{sign}, so a result or a copy of b is kept from the set-up or from an earlier call"
    return cause + (_MEND_A_FUNCTION if fresh.case.backend.call else "")
