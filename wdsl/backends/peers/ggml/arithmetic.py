"""Finds out how ggml computes a product, by watching it compute a few.

Whether it quantizes or narrows the activations, and how it sums, depends on its version, the GPU's maker and
generation, the type and the shape, and it reports none of this. All of it shows in one element of the output.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.formats import BLOCK_FORMATS, PLAIN_TYPES
from wdsl.model import Matmul, Plan

_SMALL = 2**-8 - 2**-13
"""Beside 1, eight bits round this to 0. A sum in f16 still shows it."""
_LEEWAY = 0.4
"""A sum in f16 changes what `_SMALL` adds by less than this share."""
_BLOCKS = (32, 64, 128, 256)
_BELOW_F16 = 2**-30
_NARROWEST_FIRST = ("i8", "bf16", "f16", "tf32", "f32")
_FILLERS = {"mxfp4": 0x7D, "q2_K": 0x3F, "q3_K": 0x3F, "iq2_xs": 0x3E, "iq2_s": 0x3B}


def filler_byte(type_name: str) -> int:
    """Return a byte that, repeated, makes valid weights of moderate size.

    Where the trials look they are of like size, and not their offset alone. The first is no power of two.
    """
    return _FILLERS.get(type_name, 0x3C)


def trial_routings(case: Matmul) -> Iterator[Array | None]:
    """Give the ids for each round of trials. A dense product has one round, without any.

    ggml may choose a kernel for each expert by its load, so the first slot's gets every token, and then one.
    """
    if not (case.experts and case.used):
        yield None
        return
    ids = np.tile(np.arange(case.used, dtype=np.int32), case.n)
    yield ids
    if case.n > 1 and case.experts > case.used:
        yield np.concatenate([ids[: case.used], ids[case.used :] + 1])


def loosest(plans: Sequence[Plan]) -> Plan:
    """Give a plan whose arithmetic covers that of each round of trials."""
    if len({plan.activation_block for plan in plans}) > 1:
        raise UnavailableError(
            "ggml quantizes b differently for busy experts than for the rest, "
            "so wdsl cannot verify the result"
        )
    return replace(
        plans[0],
        mul=min((plan.mul for plan in plans), key=_NARROWEST_FIRST.index),
        acc=min((plan.acc for plan in plans), key=_NARROWEST_FIRST.index),
        matrix_unit=any(plan.matrix_unit for plan in plans),
    )


class Trials:
    """`first_output` multiplies filler weights by a b that is 0 but for these places of its first column."""

    def __init__(self, case: Matmul, first_output: Callable[[dict[int, float]], float]) -> None:
        self._case, self._output = case, first_output
        self._weight = first_output({0: 1})

    def activation_block(self) -> int | None:
        """Count the values of b that share a scale, or give None if b is not quantized."""
        if self._case.a not in BLOCK_FORMATS or self._keeps(_SMALL, 1):
            return None
        # The small value was lost to the scale that it shares with the 1. It returns in the next block.
        ends = (end for end in _BLOCKS if end < self._case.k and self._keeps(_SMALL, end))
        return next(ends, self._case.k)

    def quantizes_below_8_bits(self) -> bool:
        """Beside 1, eight bits keep 1/32, and four do not."""
        return self._weight != 0 and not self._keeps(2**-5, 1)

    def mul(self) -> str:
        """Name the type in which an unquantized b is multiplied, by the bits and the range that it keeps."""
        if self._case.b != "f32":
            return self._case.b
        if self._output({0: 1 + 2**-14}) != self._weight:
            return "f32"
        if self._output({0: 1 + 2**-9}) == self._weight:
            return "bf16"
        return "tf32" if self._output({0: _BELOW_F16}) else "f16"

    def acc(self, mul: str) -> str:
        """Name the type of the sums, by whether a product comes back rounded to `mul`.

        One product must decide: some kernels keep many narrow sums, and add those up in f32.
        """
        if mul not in ("f16", "bf16"):
            return "f32"
        product = self._output({0: 1 + _step(1, mul)})
        return mul if product % _step(product, mul) == 0 else "f32"

    def shows_a_matrix_unit(self, mul: str, acc: str) -> bool:
        """Say whether the sums of narrow floats are rounded as only a matrix unit rounds them.

        Two terms of 3/8 of a step join a large one. Scalar arithmetic in f32 rounds 3/4 of a step up, where a
        matrix unit truncates. In a narrower type it loses each 3/8, where a matrix unit adds them up first.
        """
        if mul in ("f32", "i8") or self._case.k < 3:
            return False
        scale = 4096 if acc == "f32" else 1  # This keeps the small values within the range of f16.
        large = scale * self._weight
        step = math.copysign(_step(large, acc), large)
        second, third = self._output({1: 1}), self._output({2: 1})
        if not (second and third):  # The output is wrong, which is for verification to report.
            return False
        if acc == "f32":
            return self._output({0: scale, 1: 3 / 4 * step / second}) == large
        return self._output({0: scale, 1: 3 / 8 * step / second, 2: 3 / 8 * step / third}) == large + step

    def _keeps(self, value: float, place: int) -> bool:
        """Say whether a value beside a 1 adds about what it should.

        One that is lost may still add something, as some kernels multiply offsets by b before quantizing it.
        """
        added = self._output({0: 1, place: value}) - self._weight
        if not added:
            return False
        expected = value * self._output({place: 1})
        return abs(added - expected) <= _LEEWAY * abs(expected)


def _step(value: float, type_name: str) -> float:
    """Give the distance between a type's neighbours at this size."""
    return 2.0 ** (math.frexp(value)[1] - PLAIN_TYPES[type_name].precision)
