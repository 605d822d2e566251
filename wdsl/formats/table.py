"""Describes every element type and block format as data."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from wdsl.base.sizes import ceil_div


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
    coding: Coding | None = None
    """This is None for a format that our own kernels do not run."""
    scales: Scales | None = None
    """ggml's blocks hold their scales. Other formats' blocks hold only codes, and their scales are apart."""
    code_type: str | None = None
    """A format with its scales apart has codes of this plain type, or else of 4 bits."""

    def row_bytes(self, k: int) -> int:
        return k // self.block_values * self.block_bytes

    def scaled_values(self, k: int) -> int:
        """Count the values of a row that share a `d`. The row's last `d` may have fewer."""
        return (self.scales.columns or k) if self.code_type and self.scales else self.block_values

    def with_scale_type(self, scale_type: str) -> "BlockFormat":
        """Give the variant whose scales apart have this type. One of ggml's gains a scale for each matrix."""
        if scale_type == "auto":
            return self
        scales = replace(self.scales, type=scale_type) if self.scales else Scales(scale_type, None, None)
        coding = self.coding
        if coding and self.scales:
            coding = replace(coding, d_type=scale_type)
        return replace(self, scales=scales, coding=coding)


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
        BlockFormat("iq2_xxs", 16, 256, 66),
        BlockFormat("iq2_xs", 17, 256, 74),
        BlockFormat("iq3_xxs", 18, 256, 98),
        BlockFormat("iq1_s", 19, 256, 50),
        BlockFormat("iq3_s", 21, 256, 110),
        BlockFormat("iq2_s", 22, 256, 82),
        BlockFormat("iq1_m", 29, 256, 56),
        BlockFormat("tq1_0", 34, 256, 54),
        BlockFormat("tq2_0", 35, 256, 66),
        BlockFormat("nvfp4", 40, 64, 36),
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
