"""The formats whose 4-bit codes index a table of levels."""

from wdsl.formats.ggml.layouts.fields import Bits, Layout, field
from wdsl.formats.ggml.layouts.simple import nibbles

LAYOUTS = {
    "iq4_nl": Layout(field(nibbles(2)), d=0),
    "iq4_xs": Layout(
        field(nibbles(8, 256)),
        d=0,
        scales=field(Bits(4, 8, width=4, run=1), Bits(2, 8, width=2, run=1, shift=4), bias=32),
    ),
    "mxfp4": Layout(field(nibbles(1)), d=0),
}
