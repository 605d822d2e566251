"""Lists where ggml keeps each bit of a block, for every format that wdsl encodes.

The table below serves both reading and writing, and `fields.py` defines the terms in which it is written.
A block of q4_0, for example, starts with its scale `d` and has its 32 codes from byte 2 on:

    >>> layout = LAYOUTS["q4_0"]
    >>> layout.d, layout.codes.parts[0].offset, layout.codes.parts[0].count
    (0, 2, 32)
"""

from wdsl.formats.ggml.layouts.fields import Bits, Field, Layout, field


def _nibbles(offset: int, count: int = 32) -> Bits:
    """Of each 32 codes, the first 16 lie in the low halves of 16 bytes and the rest in the high halves."""
    return Bits(offset, count, width=4, run=16)


def _fifth_bits(offset: int) -> Bits:
    return Bits(offset, 32, width=1, run=1, shift=4)


def _six_bit_numbers(offset: int, half: int) -> Field:
    """Of eight numbers, four lie whole and four are split between those bytes' top bits and bytes 12-15."""
    return field(
        Bits(offset, 4, width=6, run=4),
        Bits(12, 4, width=4, run=4, first=4, low_bit=4 * half, slots=1),
        Bits(offset, 4, width=2, run=4, first=4, shift=4, low_bit=6, slots=1),
    )


def _with_six_bit_scales(*codes: Bits) -> Layout:
    return Layout(field(*codes), d=0, dmin=2, scales=_six_bit_numbers(4, 0), mins=_six_bit_numbers(8, 1))


LAYOUTS = {
    # These have 32 evenly spaced values a block, without sub-scales.
    "q4_0": Layout(field(_nibbles(2)), d=0),
    "q4_1": Layout(field(_nibbles(4)), d=0, dmin=2, negated_dmin=True),
    "q5_0": Layout(field(_nibbles(6), _fifth_bits(2)), d=0),
    "q5_1": Layout(field(_nibbles(8), _fifth_bits(4)), d=0, dmin=2, negated_dmin=True),
    "q8_0": Layout(field(Bits(2, 32, width=8, run=32), bias=128), d=0),
    # These have 256 evenly spaced values a block, in sub-blocks that have integer scales.
    "q2_K": Layout(
        field(Bits(16, 256, width=2, run=32)),
        d=80,
        dmin=82,
        scales=field(Bits(0, 16, width=4, run=16, slots=1)),
        mins=field(Bits(0, 16, width=4, run=16, low_bit=4, slots=1)),
    ),
    "q3_K": Layout(
        field(Bits(32, 256, width=2, run=32), Bits(0, 256, width=1, run=32, shift=2)),
        d=108,
        scales=field(Bits(96, 16, width=4, run=8), Bits(104, 16, width=2, run=4, shift=4), bias=32),
    ),
    "q4_K": _with_six_bit_scales(Bits(16, 256, width=4, run=32)),
    "q5_K": _with_six_bit_scales(Bits(48, 256, width=4, run=32), Bits(16, 256, width=1, run=32, shift=4)),
    "q6_K": Layout(
        field(Bits(0, 256, width=4, run=64), Bits(128, 256, width=2, run=32, shift=4)),
        d=208,
        scales=field(Bits(192, 16, width=8, run=16)),
    ),
    # These have 4-bit codes that index a table of levels.
    "iq4_nl": Layout(field(_nibbles(2)), d=0),
    "iq4_xs": Layout(
        field(_nibbles(8, 256)),
        d=0,
        scales=field(Bits(4, 8, width=4, run=1), Bits(2, 8, width=2, run=1, shift=4), bias=32),
    ),
    "mxfp4": Layout(field(_nibbles(1)), d=0),
}
