"""The formats with 256 evenly spaced values a block, in sub-blocks that have integer scales."""

from wdsl.formats.ggml.layouts.fields import Bits, Field, Layout, field


def _six_bit_numbers(offset: int, half: int) -> Field:
    """Eight of them: four whole, and four split between those bytes' top bits and a half of bytes 12-15."""
    return field(
        Bits(offset, 4, width=6, run=4),
        Bits(12, 4, width=4, run=4, first=4, low_bit=4 * half, slots=1),
        Bits(offset, 4, width=2, run=4, first=4, shift=4, low_bit=6, slots=1),
    )


def _with_six_bit_scales(*codes: Bits) -> Layout:
    return Layout(field(*codes), d=0, dmin=2, scales=_six_bit_numbers(4, 0), mins=_six_bit_numbers(8, 1))


LAYOUTS = {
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
}
