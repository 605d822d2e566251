"""Calls the kernel on values of b and on routings that it has never seen, written where the timed ones lay.

Nothing is prepared again, so a kernel gets such a call right only if the call itself does the work.
"""

import numpy as np
from msgspec import Struct

from wdsl.base.arrays import Array
from wdsl.model import Operands, Runnable, Timing
from wdsl.verify.guards import same_bits
from wdsl.verify.matmul import causes
from wdsl.verify.matmul.arithmetic import Arithmetic, is_integer
from wdsl.verify.matmul.bounded import compare_cells, relative_norm
from wdsl.verify.matmul.cycles import COPY_VALUES
from wdsl.verify.matmul.error_model import ErrorModel
from wdsl.verify.matmul.failure import Failure
from wdsl.verify.matmul.projection import Cell, Projection
from wdsl.verify.matmul.storage import filled, stray_write
from wdsl.verify.matmul.timed import TimedOperands
from wdsl.verify.streams import Stream

_LARGEST_DOUBLED = 64
_FEWEST_TELLING_VALUES = 8


class FreshCall(Struct, frozen=True):
    timing: Timing
    poisoned: bool
    """This is true if C was poisoned first. If not, C held the output of the call before."""
    result: Array
    failure: Failure | None


class FreshCalls:
    def __init__(
        self, arithmetic: Arithmetic, timed: TimedOperands, projection: Projection, seed: int
    ) -> None:
        self.case, self.operands, self.seed = timed.case, timed.operands, seed
        self.timed, self._arithmetic, self._projection = timed, arithmetic, projection
        self.calls = 0
        """So many calls have been made and checked."""
        self._made = 0
        self._scale = self._choose_scale()

    def new_inputs(self, same_experts: bool = False) -> dict[str, Array]:
        """Make a new b and, for a routed product, new ids."""
        inputs = {"b": self._new_b()}
        if self.case.experts:
            inputs["ids"] = self.timed.other_ids(self.seed, f"fresh ids {self._made}", same_experts)
        return inputs

    def _new_b(self) -> Array:
        """Move the timed b's values and change their signs, which leaves them just as hard to multiply."""
        b, self._made = self.case.tensors["b"], self._made + 1
        timed, stream = b.lines(self.operands["b"]), Stream(self.seed, f"fresh b {self._made}")
        across, along = (int(word) for word in Stream(self.seed, f"fresh shift {self._made}").words(2, 4))

        def make(part: slice) -> Array:
            lines = (np.arange(part.start, part.stop) + across) % len(timed)
            values: Array = np.roll(timed[lines], along, axis=1)
            flips = stream.words(values.size, 1, part.start * b.line_length).reshape(values.shape) & 1
            if is_integer(self.case.b):
                values ^= flips.view(values.dtype)
            else:
                values *= np.array([self._scale, -self._scale], values.dtype).take(flips)
            return values

        return filled(b, make, COPY_VALUES)

    def call(self, runnable: Runnable, previous: Array, poisoned: bool) -> FreshCall:
        """Make and check one call on new inputs. `previous` is the output of the call before."""
        inputs, poisoned = self.new_inputs(), poisoned or bool(self.case.beta)
        runnable.overwrite(**inputs, c=self.operands["c"] if poisoned else previous)
        self.calls += 1
        timing = runnable.run(1)
        # Copied at once: work that goes on after the call has returned must not count.
        result = runnable.read("c").copy()
        return FreshCall(timing, poisoned, result, self.failure(inputs, result, previous))

    def failure(self, inputs: Operands, result: Array, previous: Array) -> Failure | None:
        """Say what is wrong, if anything, with this output for these inputs."""
        case, operands = self.case, {**self.operands, **inputs}
        model = ErrorModel(case, self._arithmetic, operands)
        fault = stray_write(case, result, operands["c"]) or self._wrong_values(model, result, previous)
        return Failure(f"fresh pass: {fault}", operands, result, model.whole_product) if fault else None

    def _wrong_values(self, model: ErrorModel, result: Array, previous: Array) -> str | None:
        cells = self._projection.suspects(model, result, 1)
        found, compared = compare_cells(model, result, cells)
        if found.count:
            return found.describe(causes.of_error(self.case, self._arithmetic, found, model.b), compared)
        if same_bits(result, previous) and _is_far_off(model, result, cells[0]):
            return "the output did not change when b did"
        return None

    def _choose_scale(self) -> float:
        """Choose a factor for a new b. Halved values do not overflow f16 where the timed ones just fit.

        Doubled values are clipped by a quantizer that has kept the timed ones' scales.
        """
        if "f16" in (self.case.c, self._arithmetic.acc):
            return 0.5
        if self._arithmetic.activation_block and not is_integer(self.case.b):
            values = self.case.tensors["b"].lines(self.operands["b"])
            return 2.0 if max(-float(values.min()), float(values.max())) <= _LARGEST_DOUBLED else 1.0
        return 1.0


def _is_far_off(model: ErrorModel, result: Array, cell: Cell) -> bool:
    """Catch the product of another b where the bound is too weak to.

    An output of very few distinct values does not count, since underflow can give that.
    """
    output = model.case.tensors["c"].view(result)
    value = model.reference(*cell, output[cell].size + 1).value
    error = relative_norm([output[cell].astype(np.float64) - value], [value]) or 0
    return error > 0.5 and len(np.unique(output.flat[:1024].astype(np.float64))) >= _FEWEST_TELLING_VALUES
