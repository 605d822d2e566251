"""The formats with 32 evenly spaced values a block and no sub-scales."""

from wdsl.formats.ggml.layouts.fields import Bits, Layout, field


def nibbles(offset: int, count: int = 32) -> Bits:
    """Of each 32 codes, the first 16 in the low halves of 16 bytes and the rest in the high halves."""
    return Bits(offset, count, width=4, run=16)


def _fifth_bits(offset: int) -> Bits:
    return Bits(offset, 32, width=1, run=1, shift=4)


LAYOUTS = {
    "q4_0": Layout(field(nibbles(2)), d=0),
    "q4_1": Layout(field(nibbles(4)), d=0, dmin=2, negated_dmin=True),
    "q5_0": Layout(field(nibbles(6), _fifth_bits(2)), d=0),
    "q5_1": Layout(field(nibbles(8), _fifth_bits(4)), d=0, dmin=2, negated_dmin=True),
    "q8_0": Layout(field(Bits(2, 32, width=8, run=32), bias=128), d=0),
}
