"""Makes one call of the kernel on operands of the exact pass, and compares its whole output."""

from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import Struct

from wdsl.base.arrays import Array, in_threads
from wdsl.formats import codec
from wdsl.formats.planes import Planes
from wdsl.model import Matmul, Operands, Runnable
from wdsl.verify.guards import bits_of
from wdsl.verify.matmul import cycles
from wdsl.verify.matmul.arithmetic import roundoff
from wdsl.verify.matmul.failure import Failure
from wdsl.verify.matmul.patterns import Weights
from wdsl.verify.matmul.storage import line_slices, locate, mismatches, stray_write
from wdsl.verify.mismatches import Mismatches


class ExactCall(Struct, frozen=True):
    """Holds one finished call. Its methods take expected values and slack as [columns, rows] of the cycle."""

    case: Matmul
    operands: Operands
    result: Array
    """This may be a view, which holds only until the next call."""

    def stray_write(self) -> str | None:
        return stray_write(self.case, self.result, self.operands["c"])

    def mismatches(self, expected: Array, slack: Array | float) -> Mismatches:
        """Find the elements that are farther from `expected` than the slack and the rounding to c allow."""
        case, c, found = self.case, self.case.tensors["c"], mismatches(self.case)
        with np.errstate(over="ignore"):
            nearest = expected.astype(codec.numpy_type(case.c))
        # Where c cannot hold a value either neighbour will do, and the farther is under a step away.
        steps = np.ldexp(2 * roundoff(case.c), np.frexp(expected)[1] - 1)
        allowed = slack + np.where((nearest.astype(np.float64) == expected) & (slack == 0), 0, steps)
        output, wanted = c.lines(self.result), cycles.columns_of_c(case, nearest)

        def compare(part: slice) -> None:
            differs = bits_of(output[part]) != bits_of(wanted(part))
            if not differs.any():
                return
            line, rows = np.nonzero(differs)
            batches, columns = (along[line] for along in locate(c, part))
            places, got = cycles.in_small_product(case, batches, rows, columns), output[part][line, rows]
            with np.errstate(invalid="ignore"):
                wrong = ~(np.abs(got.astype(np.float64) - expected[places]) <= allowed[places])
            found.add((batches[wrong], rows[wrong], columns[wrong]), got[wrong], expected[places][wrong])

        in_threads(compare, line_slices(c, cycles.COPY_VALUES))
        return found

    def failure(self, set_name: str, fault: str, expected: Array) -> Failure:
        message = f"exact pass, {set_name} set: {fault}"
        whole = partial(cycles.whole_c, self.case, expected)
        return Failure(message, self.operands, self.result.copy(), whole)


def exact_call(case: Matmul, runnable: Runnable, a: Array, columns: Array, c: Array) -> ExactCall:
    """Load the operands and make one call. `a` and `c` are whole, and `columns` is b's pattern."""
    operands = {"a": a, "b": cycles.whole_b(case, columns), "c": c}
    runnable.load(operands)
    runnable.run(1)
    return ExactCall(case, operands, runnable.read("c"))


def stored_a(case: Matmul, weights: Weights, scale: float = 1.0) -> tuple[Array, Array]:
    """Give A's storage for the scaled weights, and the f64 values that its first rows really hold."""
    stored, values = weights.stored, np.multiply(weights.values, scale, dtype=np.float64)
    if isinstance(stored, Planes):
        factor = np.float32(scale)
        dmin = None if stored.dmin is None else stored.dmin * factor
        stored = codec.pack(case.a, replace(stored, d=stored.d * factor, dmin=dmin))
    elif stored is None:
        stored = values.astype(codec.numpy_type(case.a))
        values = stored.astype(np.float64)
    return cycles.whole_a(case, stored), values
