"""Decides which verification passes run in a round, and in what order."""

from collections.abc import Sequence

from msgspec.structs import replace

from wdsl.base.arrays import Array
from wdsl.model import Check, Measurement, Operands, Plan, Runnable, Timing
from wdsl.runner.workers.messages import Measure
from wdsl.verify import Verifier

_FRESH_CALLS_IN_THE_FIRST_ROUND = 10
_FRESH_CALLS_IN_LATER_ROUNDS = 2


class Counted:
    """Wraps a runnable and counts the calls that it has made since its operands were last written."""

    def __init__(self, runnable: Runnable) -> None:
        self._runnable = runnable
        self.calls = 0

    @property
    def plan(self) -> Plan:
        return self._runnable.plan

    def load(self, operands: Operands) -> None:
        self.calls = 0
        self._runnable.load(operands)

    def overwrite(self, **operands: Array) -> None:
        self.calls = 0
        self._runnable.overwrite(**operands)

    def read(self, name: str) -> Array:
        return self._runnable.read(name)

    def run(self, calls: int) -> Timing:
        self.calls += calls
        return self._runnable.run(calls)

    def close(self) -> None:
        self._runnable.close()


class Passes:
    """Runs a round's passes. Each step returns whether its passes held."""

    def __init__(self, request: Measure, verifier: Verifier, runnable: Counted) -> None:
        self._case, self._verifier, self._runnable = request.job.case, verifier, runnable
        self._first_round = request.exact
        # A worker that takes turns verifies while the others do, and not while they wait for it.
        self._all_at_first = request.takes_turns and self._case.verify != "off"
        self._around_samples = not request.takes_turns and self._case.verify != "off"
        self._checks: dict[str, Check] = {}

    def at_first(self) -> bool:
        verifier, runnable, verify = self._verifier, self._runnable, self._case.verify
        if verify == "off" or not (self._first_round or self._all_at_first or verify == "each"):
            return True
        if self._first_round:
            if not self._holds("exact", verifier.exact_pass(runnable)):
                return False
            runnable.load(verifier.operands)
        seconds = runnable.run(1).seconds(runnable.plan.clock)
        return self._bounded_holds() and (not self._all_at_first or self._fresh_holds([seconds]))

    def before_warm_up(self) -> bool:
        """A kernel that gives up its shortcut for good once b changes must do so before it is timed."""
        if not self._around_samples or self._case.warmup == 0:
            return True
        if not self._runnable.calls:
            self._runnable.run(1)
        return self._holds("fresh", self._verifier.fresh_pass(self._runnable, 1))

    def after_a_sample(self, number: int) -> bool:
        if self._case.verify != "each":
            return True
        fault = self._verifier.recheck(self._runnable, self._runnable.calls)
        return not fault or self._holds("bounded", Check("full", f"in sample {number}: {fault}"))

    def after_samples(self, samples: Sequence[float]) -> bool:
        return not self._around_samples or (self._bounded_holds() and self._fresh_holds(samples))

    def judged(self, sampled: Measurement) -> Measurement:
        """Add the checks to a measurement. If one has failed, the fault and its cause replace the samples."""
        checks = self._checks
        if fault := next((check.fault for check in checks.values() if check.fault), None):
            cause = self._verifier.cause(self._runnable)
            sampled = Measurement(status="wrong", reason=f"{fault}; {cause}" if cause else fault)
        return replace(sampled, **checks)

    def _bounded_holds(self) -> bool:
        return self._holds("bounded", self._verifier.bounded_pass(self._runnable, self._runnable.calls))

    def _fresh_holds(self, samples: Sequence[float]) -> bool:
        calls = _FRESH_CALLS_IN_THE_FIRST_ROUND if self._first_round else _FRESH_CALLS_IN_LATER_ROUNDS
        return self._holds("fresh", self._verifier.fresh_pass(self._runnable, calls, samples))

    def _holds(self, name: str, check: Check) -> bool:
        self._checks[name] = check
        return not check.fault
