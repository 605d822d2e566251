"""Makes the exact pass's sets of operands: a few rows of A and columns of B that hold small integers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import Struct

from wdsl.base.arrays import Array
from wdsl.base.sizes import ceil_div
from wdsl.formats import BLOCK_FORMATS, SERVED_FORMATS, codec, served, storage_bytes
from wdsl.formats.ggml import decode_only
from wdsl.formats.planes import Planes
from wdsl.formats.quantize import levels
from wdsl.formats.served import Parts
from wdsl.model import Matmul
from wdsl.verify.matmul.arithmetic import Arithmetic, is_integer, precision
from wdsl.verify.matmul.byte_levels import LEVELS
from wdsl.verify.matmul.cycles import COLUMN_PERIOD, ROW_PERIOD
from wdsl.verify.streams import Stream

GROUP = 32
"""Every quantizer keeps at least so many values of b together."""
_LARGEST_I8 = 127
_LARGEST_GROUP_SUM = 2048
"""Some quantizers keep a group's sum in f16."""
_PLANTED = 32767
_TWO_LEVELS = np.array([1.0] * 10 + [-1.0] * 6)
"""Their sum is not zero, or the weights' offsets would drop out of the product."""


class Weights(Struct, frozen=True):
    values: Array
    """The values are [rows, k]."""
    reach: Array
    """For each weight, this is the most that it can add to a partial sum when b is 1."""
    stored: Planes | Parts | Array | None = None
    """A block format keeps its numbers here, or its bytes if it is one that wdsl does not encode."""
    offsets: Array | None = None

    @property
    def foreign(self) -> bool:
        return isinstance(self.stored, np.ndarray)


class Pattern(Struct, frozen=True):
    name: str
    a: Weights
    b: Array
    """The values of b are [columns, k]."""
    covers_k: bool
    """If this is set and b must be thinned, launches repeat until all of k has been used."""


def fits(values: Array, bits: int) -> Array:
    """Say which of these integers a significand of so many bits can hold."""
    mantissas = np.frexp(values)[0] * 2.0**bits
    held: Array = mantissas == np.rint(mantissas)
    return held


class PatternMaker:
    def __init__(self, case: Matmul, arithmetic: Arithmetic, sum_bits: int) -> None:
        """`sum_bits` is the precision that sums may use."""
        self.case, self.arithmetic, self.sum_bits = case, arithmetic, sum_bits
        self.a_shape = (min(case.a_matrices * case.m, ROW_PERIOD), case.k)
        self.b_shape = (min(case.batch * case.b_columns, COLUMN_PERIOD), case.k)
        self.bits = sum_bits if arithmetic.activation_block else min(sum_bits, precision(arithmetic.mul))

    def patterns(self) -> Iterator[Pattern]:
        case = self.case
        if is_integer(case.a) and is_integer(case.b):
            yield self.full_range()
        else:
            narrow = self.narrow_a()
            yield Pattern("dense", narrow, self.narrow_b("dense"), covers_k=True)
            yield Pattern("wide a", self.wide_a(), self.narrow_b("wide a"), covers_k=bool(case.format))
            yield self.wide_b(narrow)

    def weight_sets(self) -> Iterator[tuple[str, Weights]]:
        """Yield a block format's weights in each set, with the set's name."""
        yield "dense", self.narrow_a()
        yield "wide a", self.wide_a()

    def even_a(self) -> Weights:
        """Make a block format's weights near 1, with random signs and the same offset throughout."""
        return self._foreign(decode_only.blocks_from_noise) if self._is_foreign else self.narrow_a(even=True)

    def two_level_b(self, name: str) -> Array:
        """Make a b with ten +x and six -x in every 16 values. From the last block back, x is 2, 1, 2..."""
        columns, k = self.b_shape
        order = self._words(f"two levels {name}", (columns, k // _TWO_LEVELS.size, _TWO_LEVELS.size), 4)
        blocks = np.arange(k) // (self.arithmetic.activation_block or k)
        values: Array = _TWO_LEVELS[order.argsort(axis=2)].reshape(columns, k)
        values *= 2 - (blocks[-1] - blocks) % 2
        return values

    @property
    def _has_short_sums(self) -> bool:
        return self.arithmetic.acc in ("f16", "bf16")

    @property
    def _is_foreign(self) -> bool:
        return self.case.a in BLOCK_FORMATS and not BLOCK_FORMATS[self.case.a].encodable

    def full_range(self) -> Pattern:
        """Use all values of the types. A run of the largest shows saturation, and sums made in floats."""
        operands = []
        for operand, type_name, shape in (("a", self.case.a, self.a_shape), ("b", self.case.b, self.b_shape)):
            values = self._words(operand, shape, 1).view(codec.numpy_type(type_name))
            values[0, :_PLANTED] = np.iinfo(values.dtype).max
            operands.append(values.astype(np.float32))
        return Pattern("full range", _plain(operands[0]), operands[1], covers_k=True)

    def narrow_a(self, even: bool = False) -> Weights:
        if self.case.a in SERVED_FORMATS:
            return self._served("dense", is_wide=False, even=even)
        if self._is_foreign:
            return self._foreign(decode_only.narrow_blocks)
        if self.case.a not in BLOCK_FORMATS:
            return _plain(self._integers("dense a", self.a_shape, 1, self.case.a))
        coding = codec.coding_of(self.case.a)
        centred = levels(coding) - 1 if coding.has_min else levels(coding)
        above, below = (np.where(side > 0, side, np.inf).argmin() for side in (centred, -centred))
        codes = np.array([above, below], np.uint8).take(self._words("dense codes", self.a_shape, 1) & 1)
        planes = self._planes("dense", codes, (1, 1), doubled=not self._has_short_sums)
        if even:
            planes = replace(planes, d=np.ones_like(planes.d))
        if planes.dmin is not None:
            mins = None if planes.mins is None else np.ones_like(planes.mins)
            planes = replace(planes, dmin=planes.d, mins=mins)
        return self._coded(planes)

    def wide_a(self, scales: tuple[int, int] | None = None) -> Weights:
        name = self.case.a
        if name in SERVED_FORMATS:
            return self._served(f"wide {scales}", is_wide=True)
        if self._is_foreign:
            return (
                self.narrow_a()
                if scales
                else self._foreign(partial(decode_only.blocks_from_noise, whole=True))
            )
        if name not in BLOCK_FORMATS:
            return _plain(self._integers("wide a", self.a_shape, min(self.bits, precision(name)), name))
        coding = codec.coding_of(name)
        codes = self._words(f"codes {scales}", self.a_shape, 1) & np.uint8((1 << coding.bits) - 1)
        planes = self._planes(
            f"wide {scales}", codes, scales or coding.scales, doubled=coding.d_type != "f16"
        )
        if self.bits < precision("f32"):
            values, offsets = codec.values_of(name, planes), codec.offsets_of(name, planes)
            held = fits(values, self.bits) & fits(values if offsets is None else values + offsets, self.bits)
            codes[~held] = np.abs(levels(coding)).argmin()
        return self._coded(planes)

    def _foreign(self, from_noise: Callable[[str, Array], Array]) -> Weights:
        noise = self._words("blocks", (self.a_shape[0], storage_bytes(self.case.a, self.case.k)), 1)
        data = from_noise(self.case.a, noise)
        values = codec.decode(self.case.a, data)
        # A kernel may add an offset apart, which is no larger than the largest value.
        return Weights(values, np.full_like(values, 2 * np.abs(values).max()), data)

    def narrow_b(self, name: str) -> Array:
        values = self._integers(f"{name} b", self.b_shape, 1, self.case.b)
        block = self.arithmetic.activation_block
        if not block:
            return values
        self._plant_scale(name, values)
        if name == "dense" and not is_integer(self.case.b):
            factors = 1 + (self._words("factors", (len(values), ceil_div(self.case.k, block)), 1) & 1)
            values *= np.repeat(factors, block, axis=1)[:, : self.case.k]
        return values

    def wide_b(self, narrow: Weights) -> Pattern:
        if not self.arithmetic.activation_block:
            room = self.sum_bits - (int(narrow.reach.max()) - 1).bit_length()
            bits = max(1, min(self.bits, precision(self.case.b), room))
            return Pattern("wide b", narrow, self._integers("wide b", self.b_shape, bits, self.case.b), False)
        values = self._integers("wide b", self.b_shape, precision(self.arithmetic.mul), self.case.b)
        groups = values.reshape(-1, GROUP)
        too_large = np.abs(groups.sum(axis=1)) > _LARGEST_GROUP_SUM - 2 * _LARGEST_I8
        groups[too_large] = np.sign(groups[too_large])
        self._plant_scale("wide b", values)
        return Pattern("wide b", self.wide_a(scales=(1, 3)), values, covers_k=False)

    def _plant_scale(self, name: str, values: Array) -> None:
        """With this as the largest of every group, the usual scale is a power of two and nothing is lost."""
        groups = values.reshape(-1, min(GROUP, self.arithmetic.activation_block or GROUP))
        places = np.arange(len(groups)), self._words(f"{name} places", (len(groups),), 1) % groups.shape[1]
        groups[places] = np.copysign(LEVELS[self.arithmetic.mul].planted, groups[places])

    def _served(self, name: str, is_wide: bool, even: bool = False) -> Weights:
        """Scales are 1 or 2, and zero points take every value that leaves room for the levels.

        Rows that share a scale do not cycle together, so their scales are all 1 until A is made whole.
        """
        block, (rows, k) = self.case.format, self.a_shape
        assert block
        scales = served.scales_of(block)
        groups = rows, scales.shape(1, k)[1]
        is_varied = scales.rows == 1 and not even and not self._has_short_sums
        steps = 1 + (self._words(f"{name} scales", groups, 1) & is_varied)
        parts: Parts = {"scales": steps.astype(np.float32)}
        signs = self._integers(f"{name} signs", self.a_shape, 1, "f32")
        words = self._words(f"{name} codes", self.a_shape, 1)
        if block.code_type == "i8":
            parts["a"] = words if is_wide else signs.astype(np.int8).view(np.uint8)
        elif block.code_type:
            levels = self._integers(f"{name} codes", self.a_shape, precision(block.code_type), "f32")
            parts["a"] = (
                (levels if is_wide else signs).astype(codec.numpy_type(block.code_type)).view(np.uint8)
            )
        else:
            zeros: Array = np.full(groups, served.SYMMETRIC_ZERO, np.uint8)
            if scales.zeros:
                drawn = self._words(f"{name} zeros", groups, 1)
                zeros = parts["zeros"] = zeros if even else drawn & 15 if is_wide else 1 + drawn % 14
            elif not even:
                parts["scales"] *= self._integers(f"{name} scale signs", groups, 1, "f32")
            beside_zero = (
                (np.repeat(zeros, block.block_values, axis=1) + signs).astype(np.int8).view(np.uint8)
            )
            parts["a"] = served.packed_nibbles(words & 15 if is_wide else beside_zero)
        return self._weights(*served.decode(block, parts), parts)

    def _planes(self, name: str, codes: Array, scales: tuple[int, int] | None, doubled: bool) -> Planes:
        coding, (rows, k) = codec.coding_of(self.case.a), self.a_shape
        blocks = rows, k // BLOCK_FORMATS[self.case.a].block_values
        d = self._integers(f"{name} d", blocks, 1, "f16" if coding.d_type == "f16" else "u8")
        if doubled:
            d *= 1 + (self._words(f"{name} doubling", blocks, 1) & 1)
        dmin = self._integers(f"{name} dmin", blocks, 1, "f16") if coding.has_min else None
        planes = Planes(codes, d, dmin=dmin)
        if coding.scales is None or scales is None:
            return planes
        low, high = scales
        shape = 2, rows, k // coding.sub_block
        drawn = low + self._words(f"{name} scales", shape, 2).astype(np.int32) % (high - low + 1)
        mins = drawn[1].astype(np.uint8) if coding.has_min else None
        return replace(planes, scales=drawn[0].astype(np.int8), mins=mins)

    def _coded(self, planes: Planes) -> Weights:
        return self._weights(
            codec.values_of(self.case.a, planes), codec.offsets_of(self.case.a, planes), planes
        )

    def _weights(self, values: Array, offsets: Array | None, stored: Planes | Parts) -> Weights:
        if offsets is None or self._has_short_sums:
            return Weights(values, np.abs(values), stored, offsets)
        return Weights(values, 2 * magnitudes(values, offsets), stored, offsets)

    def _integers(self, name: str, shape: tuple[int, ...], bits: int, type_name: str) -> Array:
        """Draw odd integers below 2**bits, so never zero, with independent signs if the type has any."""
        word_bytes = next(size for size in (1, 2, 4, 8) if 8 * size > bits)
        halves = self._words(name, shape, word_bytes).view(f"i{word_bytes}") >> 8 * word_bytes - bits
        values: Array = (2 * halves + 1).astype(np.float32 if bits <= precision("f32") else np.float64)
        return np.abs(values) if type_name == "u8" else values

    def _words(self, name: str, shape: tuple[int, ...], word_bytes: int) -> Array:
        return Stream(self.case.seed, f"exact {name}").words(int(np.prod(shape)), word_bytes).reshape(shape)


def magnitudes(values: Array, offsets: Array | None) -> Array:
    """Give the largest term that each weight brings into a sum, as kernels add codes and offsets apart."""
    largest: Array = np.abs(values)
    if offsets is not None:
        np.maximum(largest, np.abs(offsets), out=largest)
        np.maximum(largest, np.abs(values + offsets), out=largest)
    return largest


def _plain(values: Array) -> Weights:
    return Weights(values, np.abs(values))
