"""Repacks a block format into the planes that the shaders read through `include/coded.glsl`."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from wdsl.base.arrays import Array, in_threads
from wdsl.base.sizes import ceil_div, round_up
from wdsl.formats.matrices import Matrices
from wdsl.formats.planes import Planes
from wdsl.formats.repacking import codebooks, packing
from wdsl.formats.repacking.packing import UNIT_VALUES
from wdsl.formats.table import BlockFormat, Coding

_PART_VALUES = 1 << 20
"""So many values are repacked at a time, which keeps their planes in the cache."""
_MOST_PADDING = 1 / 16
_PLANE_ALIGNMENT = 128


@dataclass(frozen=True)
class CodedLayout:
    """Orders each plane as [batch][panel][group of units][row of the panel][unit of the group]."""

    format: BlockFormat
    batch: int
    rows: int
    k: int
    panel_rows: int
    unit_group: int

    @staticmethod
    def nearest(
        format: BlockFormat, batch: int, rows: int, k: int, panel_rows: int, unit_group: int
    ) -> "CodedLayout":
        """Use the panels and groups that a kernel prefers, unless they would need much padding."""
        if -rows % panel_rows > _MOST_PADDING * rows:
            panel_rows = 1
        if ceil_div(k, UNIT_VALUES) % unit_group:
            unit_group = 1
        return CodedLayout(format, batch, rows, k, panel_rows, unit_group)

    @property
    def size(self) -> int:
        return self._offsets["end"]

    def constants(self) -> dict[str, int]:
        coding = self.format.coding
        table = np.array(coding.table or [0] * 16, np.int8).view("<u4")
        words, has_scales = codebooks.unit_size(coding)
        return {
            **codebooks.constants(coding),
            "bits": words,
            "zero": codebooks.BIAS if coding.codebook else coding.zero,
            "sub_block": coding.sub_block,
            "block_units": self._block_units,
            "has_scales": has_scales,
            "e4m3_scales": coding.e4m3_scales,
            "has_min": coding.has_min,
            "zero_points": coding.zero_points,
            "e4m3_codes": coding.e4m3,
            "d_is_bf16": packing.d_type_of(coding) == "bf16",
            "d_is_f32": coding.d_type == "f32",
            "has_table": coding.table is not None,
            "panel_rows": self.panel_rows,
            "unit_group": self.unit_group,
            **{f"table_{index}": int(word) for index, word in enumerate(table)},
            **{f"{plane}_offset": offset for plane, offset in self._offsets.items()},
        }

    def repack(self, a: Matrices) -> Array:
        """Give a new array of `size` bytes."""
        packed = np.zeros(self.size, np.uint8)
        part_rows = max(1, _PART_VALUES // (self.k * self.panel_rows)) * self.panel_rows
        coding = self.format.coding

        def repack_part(part: tuple[int, int]) -> None:
            batch, first = part
            top = batch * self.rows
            planes = a.planes(slice(top + first, top + min(first + part_rows, self.rows)))
            for name, plane in _unit_planes(coding, packing.padded(coding, planes)).items():
                start = self._offsets[name] + (batch * self._padded_rows + first) * self._row_bytes[name]
                panels = self._in_panels(name, plane)
                packed[start : start + panels.size] = panels

        packed[self._offsets["grid"] :] = codebooks.grid(self.format)
        in_threads(repack_part, list(product(range(self.batch), range(0, self.rows, part_rows))))
        return packed

    def _in_panels(self, name: str, plane: Array) -> Array:
        plane = np.ascontiguousarray(plane).reshape(len(plane), -1).view(np.uint8)
        plane = packing.pad_rows(plane, self.panel_rows)
        units_together = self._block_units if name == "d" and self._block_units > 1 else self.unit_group
        groups = ceil_div(self.k, UNIT_VALUES * units_together)
        items = plane.view(f"V{plane.shape[1] // groups}").reshape(-1, self.panel_rows, groups)
        return items.transpose(0, 2, 1).ravel().view(np.uint8)

    @property
    def _block_units(self) -> int:
        return packing.block_units(self.format, self.k)

    @property
    def _padded_rows(self) -> int:
        return round_up(self.rows, self.panel_rows)

    @cached_property
    def _row_bytes(self) -> dict[str, int]:
        coding, units = self.format.coding, ceil_div(self.k, UNIT_VALUES)
        words, has_scales = codebooks.unit_size(coding)
        return {
            "lower": 16 * units if words >= 4 else 0,
            "upper": 16 * units if words == 8 else 0,
            "crumbs": 8 * units if words & 2 else 0,
            "top_bits": 4 * units if words & 1 else 0,
            "scales": 2 * units if has_scales else 0,
            "d": coding.factors_bytes * ceil_div(units, self._block_units),
        }

    @cached_property
    def _offsets(self) -> dict[str, int]:
        offsets, end = {}, 0
        for name, row_bytes in self._row_bytes.items():
            offsets[name] = round_up(end, _PLANE_ALIGNMENT) if row_bytes else 0
            end = max(end, offsets[name] + self.batch * self._padded_rows * row_bytes)
        grid_bytes = codebooks.grid_bytes(self.format.coding)
        grid = round_up(end, _PLANE_ALIGNMENT) if grid_bytes else end
        return offsets | {"grid": grid, "end": grid + grid_bytes}


def _unit_planes(coding: Coding, planes: Planes) -> dict[str, Array]:
    """Return the packed planes by name. Each still has its rows first and runs in order of k."""
    if coding.codebook:
        return codebooks.unit_planes(coding, planes) | {"d": packing.block_factors(coding, planes)}
    quads = packing.quads_of(planes)
    if coding.table:  # A quad's four indexes share 16 bits, in the order 0, 2, 1, 3.
        result = {"lower": (quads | (quads >> 12)).astype("<u2")}
    else:
        result = packing.bit_planes(coding.bits, quads)
    result["d"] = packing.block_factors(coding, planes)
    if scales := packing.scale_bytes(coding, planes):
        if coding.sub_block == UNIT_VALUES and not coding.has_min:  # A unit always takes two bytes.
            scales.append(np.zeros_like(scales[0]))
        result["scales"] = np.stack(scales, axis=-1)
    return result
