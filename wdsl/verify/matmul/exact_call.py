"""Makes one call of the kernel on operands of the exact pass, and compares its whole output."""

from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec import Struct

from wdsl.base.arrays import Array, in_threads
from wdsl.formats import codec
from wdsl.model import Matmul, Operands, Runnable
from wdsl.verify.guards import bits_of
from wdsl.verify.matmul import activation
from wdsl.verify.matmul.arithmetic import arithmetic_of, roundoff, underflow
from wdsl.verify.matmul.cycles import COPY_VALUES, Cycles, with_unused
from wdsl.verify.matmul.failure import Failure
from wdsl.verify.matmul.storage import line_slices, locate, mismatches, stray_write
from wdsl.verify.mismatches import Mismatches


class ExactCall(Struct, frozen=True):
    """Holds one finished call. Its methods take expected values and slack as [columns, rows] of the cycle."""

    cycles: Cycles
    operands: Operands
    result: Array
    """This may be a view, which holds only until the next call."""
    difference_error: Callable[[Array], Array | float] | None = None
    """If the result is the difference of two calls', this bounds what that adds to each value's error."""

    @property
    def case(self) -> Matmul:
        return self.cycles.case

    def stray_write(self) -> str | None:
        return stray_write(self.case, self.result, self.operands["c"])

    def mismatches(self, expected: Array, slack: Array | float) -> Mismatches:
        """Find the elements that are farther from `expected` than the slack and the rounding to c allow."""
        case, c, found = self.case, self.case.tensors["c"], mismatches(self.cycles.pairing)
        if self.difference_error:
            slack = slack + self.difference_error(expected)
        with np.errstate(over="ignore"):
            nearest = expected.astype(codec.numpy_type(case.c))
        # Where c cannot hold a value either neighbour will do, and the farther is under a step away.
        steps = np.ldexp(2 * roundoff(case.c), np.frexp(expected)[1] - 1)
        allowed = slack + np.where((nearest.astype(np.float64) == expected) & (slack == 0), 0, steps)
        output, wanted = c.lines(self.result), self.cycles.columns_of_c(nearest)
        expected, allowed = with_unused(expected), with_unused(allowed)

        def compare(part: slice) -> None:
            differs = bits_of(output[part]) != bits_of(wanted(part))
            if not differs.any():
                return
            line, rows = np.nonzero(differs)
            batches, columns = (along[line] for along in locate(c, part))
            places, got = self.cycles.in_small_product(batches, rows, columns), output[part][line, rows]
            with np.errstate(invalid="ignore"):
                wrong = ~(np.abs(got.astype(np.float64) - expected[places]) <= allowed[places])
            found.add((batches[wrong], rows[wrong], columns[wrong]), got[wrong], expected[places][wrong])

        in_threads(compare, line_slices(c, COPY_VALUES))
        return found

    def failure(self, set_name: str, fault: str, expected: Array) -> Failure:
        compared = " (the output for b less that for -b)" if self.difference_error else ""
        message = f"exact pass, {set_name} set{compared}: {fault}"
        return Failure(message, self.operands, self.result.copy(), partial(self.cycles.whole_c, expected))


class Caller:
    """Makes the calls of an exact pass. `a` and `c` are whole, and `columns` is b's pattern."""

    def __init__(self, case: Matmul, runnable: Runnable) -> None:
        self._case, self._runnable = case, runnable
        self._no_bias = np.zeros(case.tensors["bias"].size, np.float32) if case.bias else None

    def call(
        self,
        cycles: Cycles,
        a: Operands,
        columns: Array,
        c: Array,
        bias: Array | None = None,
        loads: bool = True,
    ) -> ExactCall:
        """Make one call. Unless it `loads`, a and the bias must be those of the call before."""
        inputs = {"b": cycles.whole_b(columns), "c": c}
        if cycles.pairing.ids is not None:
            inputs["ids"] = cycles.pairing.ids
        operands = {**a, **inputs}
        if self._no_bias is not None:
            operands["bias"] = self._no_bias if bias is None else bias
        if loads:
            self._runnable.load(operands)
        else:
            self._runnable.overwrite(**inputs)
        self._runnable.run(1)
        return ExactCall(cycles, operands, self._runnable.read("c"))

    def linear_call(
        self, cycles: Cycles, a: Operands, columns: Array, c: Array, loads: bool = True
    ) -> ExactCall:
        """Give the output as it was before the activation. With one, c must start as poison or zeros.

        Each activation f has f(x) - f(-x) = x, so a second call on -b uncovers every sum.
        """
        call = self.call(cycles, a, columns, c, loads=loads)
        if self._case.activation == "none" or call.stray_write():
            return call
        result = call.result.copy()
        opposite = self.call(cycles, a, -columns, c, loads=False)
        if opposite.stray_write():
            return opposite
        lines = self._case.tensors["c"].lines
        with np.errstate(invalid="ignore", over="ignore"):
            lines(result)[:] = lines(result).astype(np.float64) - lines(opposite.result).astype(np.float64)
        return ExactCall(cycles, call.operands, result, self._difference_error)

    def _difference_error(self, expected: Array) -> Array | float:
        """Under relu, and far from zero, one of the two outputs is 0. Elsewhere each has been rounded."""
        case = self._case
        if case.activation == "relu":
            return 0.0
        stored = np.abs(expected) * 4 * roundoff(case.c) * (np.abs(expected) < activation.CURVED_UP_TO)
        own = activation.own_error(case, arithmetic_of(case, self._runnable.plan), expected)
        error: Array = 2 * own + stored + 2 * underflow(case.c)
        return error
