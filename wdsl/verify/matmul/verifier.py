"""Joins the operands and the passes into the `Verifier` of a matmul case."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from wdsl.base.arrays import Array
from wdsl.base.sizes import ceil_div
from wdsl.formats import PLAIN_TYPES
from wdsl.model import Check, Job, Matmul, Operands, Plan, Runnable
from wdsl.model.data import Constant, Normal
from wdsl.verify.host_memory import require_host_memory
from wdsl.verify.matmul.arithmetic import arithmetic_of, precision
from wdsl.verify.matmul.bounded import BoundedPass, checked_elements
from wdsl.verify.matmul.cycles import COLUMN_PERIOD, ROW_PERIOD
from wdsl.verify.matmul.exact import ExactPass
from wdsl.verify.matmul.failure import Failure, write_dump
from wdsl.verify.matmul.fresh import FreshCalls
from wdsl.verify.matmul.fresh_pass import fresh_pass
from wdsl.verify.matmul.projection import GROUP_ROWS, Projection
from wdsl.verify.matmul.recheck import VerifiedOutput
from wdsl.verify.matmul.shortcuts import shortcut
from wdsl.verify.matmul.timed import TimedOperands
from wdsl.verify.store import Store

_SCRATCH_BYTES = 32
"""A pass needs so many bytes for each value that it works on in f64."""


class MatmulVerifier:
    def __init__(self, job: Job, store: Path | None, fresh_seed: int) -> None:
        assert isinstance(job.case, Matmul)
        self._job, self._case, self._fresh_seed = job, job.case, fresh_seed
        require_host_memory(_host_bytes(job.case))
        self._timed = TimedOperands(job.case, job, Store(store))
        self._verified: VerifiedOutput | None = None
        self._bounded: BoundedPass | None = None
        self._fresh: FreshCalls | None = None
        self._failure: Failure | None = None

    @property
    def operands(self) -> Operands:
        return self._timed.loaded

    @property
    def inputs_sha256(self) -> str:
        return self._timed.sha256

    @property
    def quantization_loss(self) -> float | None:
        return self._timed.quantization_loss

    def exact_pass(self, runnable: Runnable) -> Check:
        arithmetic = arithmetic_of(self._case, runnable.plan)
        if runnable.plan.adds_in_c:  # Only sums that c holds come out exact.
            arithmetic = replace(arithmetic, acc=self._case.c)
        exact = ExactPass(self._case, arithmetic, self._timed.operands)
        return self._noted(exact.check(runnable))

    def bounded_pass(self, runnable: Runnable, calls: int) -> Check:
        arithmetic = arithmetic_of(self._case, runnable.plan)
        self._bounded = self._bounded or BoundedPass(arithmetic, self._timed, self._projection)
        checks_rotation = self._timed.rotates and calls and not self._case.beta
        rotated = runnable.read("c").copy() if checks_rotation else None
        result = self._output_of_one_call(runnable, calls)
        check = self._noted(self._bounded.check(result))
        if not check.fault and rotated is not None and (failure := self._bounded.rotation_failure(rotated)):
            return self._noted(failure)
        if self._case.verify == "each" and not check.fault and not self._verified:
            self._verified = VerifiedOutput(self._bounded, result)
        return check

    def recheck(self, runnable: Runnable, calls: int) -> str | None:
        if self._verified is None:
            return self.bounded_pass(runnable, calls).fault
        failure = self._verified.failure(self._output_of_one_call(runnable, calls))
        return self._noted(failure).fault if failure else None

    def fresh_pass(self, runnable: Runnable, calls: int, samples: Sequence[float] = ()) -> Check:
        fresh = self._fresh_calls(runnable.plan)
        operands = fresh.timed.loaded
        if operands is not self.operands:
            runnable.load(operands)
            runnable.run(1)
        check = self._noted(fresh_pass(fresh, runnable, calls, samples))
        if operands is not self.operands and not check.fault:
            runnable.load(self.operands)
        return replace(check, calls=fresh.calls, seed=fresh.seed)

    def cause(self, runnable: Runnable) -> str | None:
        if not self._failure or self._failure.explained:
            return None
        fresh = self._fresh_calls(runnable.plan)
        if self._failure.operands["a"] is not fresh.operands["a"]:
            runnable.load(fresh.operands)
        return shortcut(fresh, runnable) or _narrow_return(self._case, runnable.plan)

    def dump(self, runnable: Runnable, path: Path) -> None:
        if failure := self._failure:
            write_dump(self._case, failure.operands, failure.result, failure.expected(), path)
        else:
            write_dump(self._case, self._timed.operands, self._output_of_one_call(runnable, 0), None, path)

    @cached_property
    def _projection(self) -> Projection:
        return Projection(self._timed)

    def _fresh_calls(self, plan: Plan) -> FreshCalls:
        if self._fresh:
            return self._fresh
        case, timed, projection = self._case, self._timed, self._projection
        if Constant(0) in (case.a_data, case.b_data):  # No change to b would show in C.
            case = replace(case, a_data=Normal(), b_data=Normal())
            timed = TimedOperands(case, self._job, timed.store)
            projection = Projection(timed)
        self._fresh = FreshCalls(arithmetic_of(case, plan), timed, projection, self._fresh_seed)
        return self._fresh

    def _noted(self, outcome: Check | Failure) -> Check:
        """Turn an outcome into a `Check`, and keep a failure for the dump."""
        if isinstance(outcome, Check):
            return outcome
        self._failure = outcome
        return Check("full", outcome.message)

    def _output_of_one_call(self, runnable: Runnable, calls: int) -> Array:
        """Read the output of a single call, making one if need be.

        `calls` have been made since the operands were written. With 0, they are written again first.
        Where calls rotate through routings, this one takes the first.
        """
        if self._timed.rotates:
            runnable.overwrite(**{name: self._timed.operands[name] for name in ("b", "c", "ids")})
            runnable.run(1)
            result = runnable.read("c").copy()
            runnable.overwrite(ids=self.operands["ids"])
            return result
        if calls == 0 or (self._case.beta and calls != 1):
            runnable.overwrite(**self._timed.inputs, c=self.operands["c"])
            runnable.run(1)
        return runnable.read("c")


def _narrow_return(case: Matmul, plan: Plan) -> str | None:
    returned = plan.details.get("returns", "")
    if returned in PLAIN_TYPES and precision(returned) < precision(case.c):
        return (
            f"the function returned {returned} where c is {case.c}: return {case.c}, or state c = {returned}"
        )
    return None


def _host_bytes(case: Matmul) -> int:
    """Add up the timed operands, an output that is read back, and the arrays of the pass that needs most."""
    a, b, c = (case.tensors[name].storage_bytes for name in "abc")
    if case.verify == "off":
        return a + b + c
    pattern_lines = min(case.a_matrices * case.m, ROW_PERIOD) + min(
        case.batch * case.b_columns, COLUMN_PERIOD
    )
    exact = a + b + _SCRATCH_BYTES * pattern_lines * case.k
    bounded = _SCRATCH_BYTES * checked_elements(case)
    projections = 8 * ceil_div(case.m, GROUP_ROWS) * (case.a_matrices * case.k + case.batch * case.c_columns)
    if case.activation != "none":
        projections += 8 * case.tensors["c"].size
    fresh = 2 * b + 3 * c
    outputs = 3 if case.verify == "each" else 2
    return a + b + outputs * c + projections + max(exact, bounded, fresh)
