"""The exact pass compares every element, on operands whose product is the same in any order of summation."""

import math

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.blas import quiet_blas
from wdsl.formats import codec
from wdsl.model import Check, Matmul, Operands, Runnable
from wdsl.verify.matmul import causes, epilogue, quantizer, routings
from wdsl.verify.matmul.arithmetic import Arithmetic, is_integer, is_power_of_two, precision
from wdsl.verify.matmul.byte_levels import LEVELS
from wdsl.verify.matmul.cycles import Cycles
from wdsl.verify.matmul.exact_a import whole_a
from wdsl.verify.matmul.exact_call import Caller
from wdsl.verify.matmul.failure import Failure
from wdsl.verify.matmul.patterns import GROUP, Pattern, PatternMaker, fits
from wdsl.verify.matmul.storage import starting_output
from wdsl.verify.matmul.thinning import Thinning, thinned, thinning
from wdsl.verify.streams import Stream

_LARGEST_F16_SUM = 2.0**15
_LARGEST_START = 4


class ExactPass:
    def __init__(self, case: Matmul, arithmetic: Arithmetic, timed: Operands) -> None:
        self.case, self.arithmetic = case, arithmetic
        self.poisoned = None if case.beta else timed["c"]
        self.cycles = Cycles(case, timed.get("ids"))
        # Sums of more bits could not be scaled into an f16 output from weights that are still normal.
        sum_bits = min(precision(arithmetic.acc), precision("f32" if case.c == "f16" else "f64"))
        self.maker = PatternMaker(case, arithmetic, sum_bits)
        self.limit = 2.0**sum_bits
        if is_integer(case.c):
            room = np.iinfo(np.int32).max - _LARGEST_START * abs(case.beta)
            self.limit = min(self.limit, room / max(1.0, abs(case.alpha)))
        self.notes: list[str] = []
        self.near_miss: Failure | None = None
        """This is the first output that was not exact, but so near that b's quantizer may be the cause."""
        self.near_miss_has_cause = False

    def check(self, runnable: Runnable) -> Check | Failure:
        case, arithmetic = self.case, self.arithmetic
        coverages: list[float] = []
        caller = Caller(case, runnable)
        for pattern in self.maker.patterns():
            plan = self._thinning(pattern)
            if plan is None:
                types = f"b = {case.b}, c = {case.c}, mul = {arithmetic.mul}, acc = {arithmetic.acc}"
                self.notes.append(f"the {pattern.name} set is not exact with {types}")
                continue
            if failure := self._check_set(caller, pattern, plan, first=not coverages):
                return self._most_telling(failure)
            coverages.append(plan.coverage if pattern.covers_k else 1.0)
            if coverages[-1] < 1:
                self.notes.append(f"the {pattern.name} set covered {plan.coverage:.1%} of k")
        if arithmetic.activation_block and (failure := self._judge_quantizer(caller)):
            return failure
        if (case.bias or case.activation != "none") and (failure := self._check_epilogue(caller)):
            return failure
        note = "; ".join(dict.fromkeys(self.notes)) or None
        if not coverages:
            return Check("none", note=note)
        return Check("partial" if note else "full", note=note, coverage=min(coverages))

    def _judge_quantizer(self, caller: Caller) -> Failure | None:
        cycles = routings.without_unused(self.case)
        sets = quantizer.QuantizerSets(
            cycles, self.arithmetic, self.maker, self._start(cycles, varies=False)[1]
        )
        if self.near_miss:
            usual = f"max / {LEVELS[self.arithmetic.mul].largest}"
            self.notes.append(f"b is not scaled by {usual}, so outputs were compared within their rounding")
            if failure := sets.two_level_failure(caller):
                return self._most_telling(failure)
        return sets.coarseness_failure(caller)

    def _check_epilogue(self, caller: Caller) -> Failure | None:
        cycles = Cycles(self.case, self.cycles.pairing.ids, same_a=self.case.batch > 1)
        is_exact = self.near_miss is None
        return epilogue.failure(caller, cycles, self.maker, *self._start(cycles, varies=True), is_exact)

    def _most_telling(self, failure: Failure) -> Failure:
        """Prefer the near miss if it showed a cause, now that the kernel is known to be wrong."""
        return self.near_miss if self.near_miss and self.near_miss_has_cause else failure

    def _thinning(self, pattern: Pattern) -> Thinning | None:
        """Decide how to thin the set, or give None if these types cannot multiply it exactly."""
        case, quantized = self.case, self.arithmetic.activation_block is not None
        if quantized and (case.b == "u8" or precision(case.b) < precision(self.arithmetic.mul)):
            return None
        plan = thinning(pattern, self.limit, GROUP if quantized else 1, signed=case.b != "u8")
        if plan is None or not (pattern.a.foreign or is_integer(case.a)):
            return plan
        # These weights were not made to measure, and cannot be scaled.
        held = quantized or is_integer(case.a) or fits(pattern.a.values, precision(self.arithmetic.mul)).all()
        return plan if held and plan.largest_sum <= self.limit and self._scale(plan) == 1 else None

    def _scale(self, plan: Thinning) -> float:
        """Choose a power of two for A that keeps an f16 output finite."""
        largest = plan.largest_sum * abs(self.case.alpha)
        if self.case.c != "f16" or is_integer(self.case.a) or largest <= _LARGEST_F16_SUM:
            return 1.0
        return 2.0 ** -math.ceil(math.log2(largest / _LARGEST_F16_SUM))

    def _check_set(self, caller: Caller, pattern: Pattern, plan: Thinning, first: bool) -> Failure | None:
        """The first set's first launch is repeated under other routings, with nothing prepared again."""
        case, scale = self.case, self._scale(plan)
        a, weights = whole_a(self.cycles, pattern.a, scale)
        all_columns = thinned(pattern.b, plan, Stream(case.seed, f"exact {pattern.name} runs"))
        others = routings.telling(case) if first else []
        launches = (
            (cycles, columns)
            for number, columns in enumerate(all_columns)
            for cycles in (self.cycles, *(others if number == 0 else ()))
        )
        for cycles, columns in launches:
            start, c = self._start(cycles, varies=first and case.activation == "none")
            slack = self._slack(plan, scale, start)
            call = caller.linear_call(cycles, a, columns, c, loads=cycles is self.cycles)
            with quiet_blas():
                expected = case.alpha * (columns.astype(np.float64) @ weights.T) + case.beta * start
            if fault := call.stray_write():
                return call.failure(pattern.name, fault, expected)
            found = call.mismatches(expected, slack)
            if not found.count:
                continue
            is_near = False
            if self.arithmetic.activation_block:
                rounding = quantizer.largest_error(pattern.a, scale, columns, self.arithmetic.mul)
                is_near = not call.mismatches(expected, slack + abs(case.alpha) * rounding).count
            if is_near and self.near_miss:
                continue
            terms = causes.Terms(cycles, weights, columns, slack)
            cause = causes.of_inexact(case, self.arithmetic, pattern.name, found, terms)
            failure = call.failure(pattern.name, found.describe(cause) or "", expected)
            if not is_near:
                return failure
            self.near_miss, self.near_miss_has_cause = failure, cause is not None
        return None

    def _start(self, cycles: Cycles, varies: bool) -> tuple[Array, Array]:
        """Give C's first values as [columns, rows], and its storage.

        Unless it `varies`, C starts as zeros: the sums of most sets leave no room for more.
        """
        case = self.case
        start = np.zeros((self.maker.b_shape[0], self.maker.a_shape[0]))
        if self.poisoned is not None:
            return start, self.poisoned
        if varies:
            start += Stream(case.seed, "exact c").words(start.size, 1).reshape(start.shape)
            start = start % (2 * _LARGEST_START + 1) - _LARGEST_START
        columns = cycles.columns_of_c(start.astype(codec.numpy_type(case.c)))
        return start, starting_output(case.tensors["c"], columns)

    def _slack(self, plan: Thinning, scale: float, start: Array) -> float:
        """Bound the error that alpha and beta may add by rounding. It is 0 if they cannot round."""
        case = self.case
        unit = self.arithmetic.scaling_roundoff(case)
        added = abs(case.beta) * float(np.abs(start).max())
        largest = abs(case.alpha) * scale * plan.largest_sum + added
        grid = min(abs(case.alpha) * scale or math.inf, abs(case.beta) if added else math.inf)
        exact = is_power_of_two(case.alpha) and (not added or is_power_of_two(case.beta))
        whole = not is_integer(case.c) or grid >= 1
        if not unit or (exact and whole and (not added or largest * unit <= grid)):
            return 0.0
        self.notes.append("alpha or beta rounds, so the last bits were left to the bounded pass")
        slack = (4 + math.sqrt(min(plan.run, case.k))) * unit * largest
        return slack + 1 if is_integer(case.c) else slack
