"""Describes every element type and block format as data."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from wdsl.base.sizes import ceil_div


class Codebook(Struct, frozen=True, kw_only=True):
    """Describes codes that are indexes into a grid, each of whose entries holds several levels.

    The sub-scales are odd, and are stored halved. Every level is too large by a factor of 2**level_shift.
    """

    entry_values: int = 8
    index_bits: int
    sign_bits: int = 0
    """Each 8 values have so many bits that negate them. With 7, the last sign makes the minuses even."""
    nudged_values: int = 0
    """Without signs, so many values share a bit. It takes 1 from their levels if set, and else adds 1."""
    scale_bits: int = 4
    level_shift: int = 0


class Coding(Struct, frozen=True, kw_only=True):
    """Says what a block format's numbers mean, wherever its bytes keep them. Kernels work from this.

    value = d * scale * level - dmin * min

    `level` is `table[code]`, or `code - zero` without a table. `d` and `dmin` belong to a block, the
    integers `scale` and `min` to each `sub_block` values. A format without sub-scales has scale = min = 1.
    """

    bits: int
    zero: int = 0
    table: tuple[int, ...] | None = None
    sub_block: int = 32
    scales: tuple[int, int] | None = None
    """These are the lowest and the highest sub-scale."""
    has_min: bool = False
    d_type: Literal["f16", "bf16", "f32", "e8m0"] = "f16"
    zero_points: bool = False
    """With this, the min is d times an integer, the block's zero point, and there is no `dmin`."""
    e4m3: bool = False
    """With this, a code is an 8-bit float, and its level is 2**-8 times that, which an f16 holds in place."""
    e4m3_scales: bool = False
    """With this, each `scale` is read as such a code is, and a whole row has one `d`."""
    codebook: Codebook | None = None
    """With this, `bits` is rounded down, as an index stands for several values."""

    @property
    def factors_bytes(self) -> int:
        """Our kernels keep so many bytes for a block's `d` and any `dmin` or zero point."""
        return (4 if self.d_type == "f32" else 2) * (1 + self.has_min)


class PlainType(Struct, frozen=True):
    """Describes a type that stores each value by itself, such as f16."""

    name: str
    bytes: int
    precision: int
    """This counts the bits of the significand with the hidden one, or those of an integer's magnitude."""
    numpy_name: str
    aliases: tuple[str, ...] = ()
    integer: bool = False
    ggml_id: int | None = None


class Scales(Struct, frozen=True):
    """Describes scales that lie in a tensor of their own, and any zero points that lie in another."""

    type: str
    rows: int | None
    columns: int | None
    """A scale covers so many rows and columns of a matrix. None stands for all."""
    zeros: bool = False

    def shape(self, m: int, k: int) -> tuple[int, int]:
        return ceil_div(m, self.rows or m), ceil_div(k, self.columns or k)


class BlockFormat(Struct, frozen=True):
    """Describes a quantization format, which stores the values along k in blocks."""

    name: str
    ggml_id: int | None
    block_values: int
    block_bytes: int
    coding: Coding
    scales: Scales | None = None
    """ggml's blocks hold their scales. Other formats' blocks hold only codes, and their scales are apart."""
    code_type: str | None = None
    """A format with its scales apart has codes of this plain type, or else of 4 bits."""
    encodable: bool = True
    """Without an encoder, generated weights are random blocks."""

    def row_bytes(self, k: int) -> int:
        return k // self.block_values * self.block_bytes

    def scaled_values(self, k: int) -> int:
        """Count the values of a row that share a `d`. The row's last `d` may have fewer."""
        if self.code_type and self.scales:
            return self.scales.columns or k
        return k if self.coding.e4m3_scales else self.block_values

    def with_scale_type(self, scale_type: str) -> "BlockFormat":
        """Give the variant whose scales apart have this type. One of ggml's gains a scale for each matrix."""
        if scale_type == "auto":
            return self
        scales = replace(self.scales, type=scale_type) if self.scales else Scales(scale_type, None, None)
        return replace(self, scales=scales, coding=replace(self.coding, d_type=scale_type))


_IQ4_LEVELS = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
_DOUBLED_E2M1_LEVELS = (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)

PLAIN_TYPES: dict[str, PlainType] = {
    plain.name: plain
    for plain in (
        PlainType("f64", 8, 53, "float64", ("fp64", "float64", "double"), ggml_id=28),
        PlainType("f32", 4, 24, "float32", ("fp32", "float32", "float", "single"), ggml_id=0),
        PlainType("f16", 2, 11, "float16", ("fp16", "float16", "half"), ggml_id=1),
        PlainType("bf16", 2, 8, "bfloat16", ("bfloat16",), ggml_id=30),
        PlainType("f8_e4m3", 1, 4, "float8_e4m3fn", ("fp8_e4m3", "e4m3", "float8_e4m3", "float8_e4m3fn")),
        PlainType("f8_e5m2", 1, 3, "float8_e5m2", ("fp8_e5m2", "e5m2", "float8_e5m2")),
        PlainType("i8", 1, 7, "int8", ("int8", "s8"), integer=True, ggml_id=24),
        PlainType("u8", 1, 8, "uint8", ("uint8",), integer=True),
        PlainType("i32", 4, 31, "int32", ("int32", "s32"), integer=True, ggml_id=26),
    )
}


def _seeded(name: str, ggml_id: int, values: int, size_bytes: int, coding: Coding) -> BlockFormat:
    return BlockFormat(name, ggml_id, values, size_bytes, coding, encodable=False)


def _indexed(bits: int, sub_block: int = 32, **fields: int) -> Coding:
    book = Codebook(**fields)
    scales = (1, 2 ** (book.scale_bits + 1) - 1) if book.scale_bits else None
    return Coding(bits=bits, sub_block=sub_block, scales=scales, codebook=book)


_TERNARY = Coding(bits=2, zero=1)
_NVFP4 = Coding(
    bits=4, table=_DOUBLED_E2M1_LEVELS, sub_block=16, scales=(0, 126), d_type="f32", e4m3_scales=True
)

BLOCK_FORMATS: dict[str, BlockFormat] = {
    block.name: block
    for block in (
        BlockFormat("q4_0", 2, 32, 18, Coding(bits=4, zero=8)),
        BlockFormat("q4_1", 3, 32, 20, Coding(bits=4, has_min=True)),
        BlockFormat("q5_0", 6, 32, 22, Coding(bits=5, zero=16)),
        BlockFormat("q5_1", 7, 32, 24, Coding(bits=5, has_min=True)),
        BlockFormat("q8_0", 8, 32, 34, Coding(bits=8, zero=128)),
        BlockFormat("q2_K", 10, 256, 84, Coding(bits=2, sub_block=16, scales=(0, 15), has_min=True)),
        BlockFormat("q3_K", 11, 256, 110, Coding(bits=3, zero=4, sub_block=16, scales=(-32, 31))),
        BlockFormat("q4_K", 12, 256, 144, Coding(bits=4, scales=(0, 63), has_min=True)),
        BlockFormat("q5_K", 13, 256, 176, Coding(bits=5, scales=(0, 63), has_min=True)),
        BlockFormat("q6_K", 14, 256, 210, Coding(bits=6, zero=32, sub_block=16, scales=(-128, 127))),
        BlockFormat("iq4_nl", 20, 32, 18, Coding(bits=4, table=_IQ4_LEVELS)),
        BlockFormat("iq4_xs", 23, 256, 136, Coding(bits=4, table=_IQ4_LEVELS, scales=(-32, 31))),
        BlockFormat("mxfp4", 39, 32, 17, Coding(bits=4, table=_DOUBLED_E2M1_LEVELS, d_type="e8m0")),
        _seeded("iq2_xxs", 16, 256, 66, _indexed(2, index_bits=8, sign_bits=7, level_shift=3)),
        _seeded("iq2_xs", 17, 256, 74, _indexed(2, 16, index_bits=9, sign_bits=7, level_shift=3)),
        _seeded(
            "iq3_xxs", 18, 256, 98, _indexed(3, entry_values=4, index_bits=8, sign_bits=7, level_shift=2)
        ),
        _seeded(
            "iq1_s", 19, 256, 50, _indexed(1, index_bits=11, nudged_values=32, scale_bits=3, level_shift=3)
        ),
        _seeded("iq3_s", 21, 256, 110, _indexed(3, entry_values=4, index_bits=9, sign_bits=8)),
        _seeded("iq2_s", 22, 256, 82, _indexed(2, 16, index_bits=10, sign_bits=8, level_shift=3)),
        _seeded(
            "iq1_m", 29, 256, 56, _indexed(1, 16, index_bits=11, nudged_values=8, scale_bits=3, level_shift=3)
        ),
        _seeded("tq1_0", 34, 256, 54, _TERNARY),
        _seeded("tq2_0", 35, 256, 66, _TERNARY),
        _seeded("nvfp4", 40, 64, 36, _NVFP4),
        _seeded("q1_0", 41, 128, 18, _indexed(1, index_bits=0, sign_bits=8, scale_bits=0)),
        _seeded("q2_0", 42, 64, 18, Coding(bits=2, zero=1)),
    )
}
"""These are ggml's formats."""


def _int4(group: int, zeros: bool) -> BlockFormat:
    coding = Coding(bits=4, has_min=True, zero_points=True) if zeros else Coding(bits=4, zero=8)
    name = f"int4_g{group}{'z' if zeros else ''}"
    return BlockFormat(name, None, group, group // 2, coding, Scales("f16", 1, group, zeros))


def _bytes(name: str, code_type: str, rows: int, columns: int | None) -> BlockFormat:
    coding = (
        Coding(bits=8, zero=128, d_type="f32")
        if code_type == "i8"
        else Coding(bits=8, d_type="f32", e4m3=True)
    )
    return BlockFormat(name, None, 1, 1, coding, Scales("f32", rows, columns), code_type)


SERVED_FORMATS: dict[str, BlockFormat] = {
    block.name: block
    for block in (
        *(_int4(group, zeros) for zeros in (False, True) for group in (32, 64, 128)),
        _bytes("int8_row", "i8", 1, None),
        _bytes("fp8_row", "f8_e4m3", 1, None),
        _bytes("fp8_block", "f8_e4m3", 128, 128),
    )
}
"""Models are served in these outside llama.cpp. Their scales lie apart from their codes."""

QUANTIZED = BLOCK_FORMATS | SERVED_FORMATS


def storage_bytes(type_name: str, values: int) -> int:
    """Count the bytes that so many values take in a plain type or, as whole blocks, in a block format."""
    if block := QUANTIZED.get(type_name):
        return block.row_bytes(values)
    return values * PLAIN_TYPES[type_name].bytes
