"""Which verification passes run in a round, and in what order."""

from collections.abc import Sequence

from msgspec.structs import replace

from wdsl.case import Case
from wdsl.kinds import Verifier
from wdsl.measurement import Check, Measurement
from wdsl.operands import Array, Operands, Runnable, Timing
from wdsl.plan import Plan

_FRESH_CALLS_IN_THE_FIRST_ROUND = 12
_FRESH_CALLS_IN_LATER_ROUNDS = 2


class Counted:
    """A runnable that knows how many calls it has made since its operands were last written."""

    def __init__(self, runnable: Runnable) -> None:
        self._runnable = runnable
        self.calls = 0

    @property
    def plan(self) -> Plan:
        return self._runnable.plan

    def load(self, operands: Operands) -> None:
        self.calls = 0
        self._runnable.load(operands)

    def overwrite(self, b: Array, c: Array) -> None:
        self.calls = 0
        self._runnable.overwrite(b, c)

    def stored_b(self) -> Array:
        return self._runnable.stored_b()

    def run(self, calls: int) -> Timing:
        self.calls += calls
        return self._runnable.run(calls)

    def result(self) -> Array:
        return self._runnable.result()

    def close(self) -> None:
        self._runnable.close()


class Passes:
    def __init__(self, verifier: Verifier, runnable: Counted, first_round: bool) -> None:
        self._verifier, self._runnable, self._first_round = verifier, runnable, first_round
        self._checks: dict[str, Check] = {}

    def before_sampling(self, case: Case, is_all: bool) -> bool:
        """Whether the passes held. With `is_all`, none will follow the samples."""
        verifier, runnable = self._verifier, self._runnable
        if self._first_round:
            if not self._holds("exact", verifier.exact_pass(runnable)):
                return False
            runnable.load(verifier.operands)
        if is_all:
            return self.after_sampling([runnable.run(1).seconds(runnable.plan.clock)])
        if case.warmup == 0 and case.verify != "each":
            return True
        runnable.run(1)
        if (self._first_round or case.verify == "each") and not self._bounded_holds():
            return False
        # A kernel that gives up its shortcut for good once b changes must do so before it is timed.
        return self._holds("fresh", verifier.fresh_pass(runnable, 1))

    def after_sampling(self, samples: Sequence[float]) -> bool:
        calls = _FRESH_CALLS_IN_THE_FIRST_ROUND if self._first_round else _FRESH_CALLS_IN_LATER_ROUNDS
        return self._bounded_holds() and self._holds(
            "fresh", self._verifier.fresh_pass(self._runnable, calls, samples)
        )

    def judged(self, sampled: Measurement) -> Measurement:
        """With its checks. Where one has failed: with no samples, and with the fault and its cause."""
        checks = self._checks
        if fault := next((check.fault for check in checks.values() if check.fault), sampled.reason):
            cause = self._verifier.cause(self._runnable)
            sampled = Measurement(status="wrong", reason=f"{fault}; {cause}" if cause else fault)
        return replace(sampled, **checks)

    def _bounded_holds(self) -> bool:
        return self._holds("bounded", self._verifier.bounded_pass(self._runnable, self._runnable.calls))

    def _holds(self, name: str, check: Check) -> bool:
        self._checks[name] = check
        return not check.fault
