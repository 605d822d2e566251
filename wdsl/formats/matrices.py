"""Reads the stored matrices of any quantization format, a few lines at a time.

A line is a row of one matrix. The lines of all the matrices are numbered one after another.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.sizes import ceil_div
from wdsl.formats import codec, served
from wdsl.formats.ggml import readers
from wdsl.formats.planes import Planes
from wdsl.formats.quantize import Floats
from wdsl.formats.table import BlockFormat

Lines = slice | Array


@dataclass(frozen=True)
class Matrices:
    format: BlockFormat
    m: int
    k: int
    stored: Mapping[str, Array]
    """This holds `a`, and any `scales` and `zeros`, each as [the lines of all matrices, those of a line]."""

    @property
    def lines(self) -> int:
        return len(self.stored["a"])

    def planes(self, lines: Lines) -> Planes:
        parts = self._parts(lines, slice(0, self.k))
        block = self.format
        if block.encodable:
            return served.planes(block, parts) if block.scales else codec.unpack(block.name, parts["a"])
        planes = readers.unpack(block.name, parts["a"])
        return replace(planes, d=planes.d * parts["scales"]) if block.scales else planes

    def values(self, lines: Lines) -> Floats:
        return served.values_of(self.format, self._parts(lines, slice(0, self.k)))

    def decoded(self, lines: Lines, along: slice) -> tuple[Floats, Floats | None]:
        """Give the values and any offsets in a stretch of k, which starts where blocks and scales do."""
        name, parts = self.format.name, self._parts(lines, along)
        if self.format.scales:
            return served.decode(self.format, parts)
        if not self.format.encodable:
            return codec.decode(name, parts["a"]), None
        planes = codec.unpack(name, parts["a"])
        return codec.values_of(name, planes), codec.offsets_of(name, planes)

    def _parts(self, lines: Lines, along: slice) -> served.Parts:
        block, scales = self.format, self.format.scales
        parts = {"a": self.stored["a"][lines, block.row_bytes(along.start) : block.row_bytes(along.stop)]}
        if scales:
            numbers = np.arange(*lines.indices(self.lines)) if isinstance(lines, slice) else lines
            matrices, rows = np.divmod(numbers, self.m)
            shared = matrices * scales.shape(self.m, self.k)[0] + rows // (scales.rows or self.m)
            width = scales.columns or self.k
            groups = slice(along.start // width, ceil_div(along.stop, width))
            parts |= {name: each[shared, groups] for name, each in self.stored.items() if name != "a"}
        return parts
