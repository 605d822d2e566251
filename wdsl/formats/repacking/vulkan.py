"""The one lossless repacking of a block format, which `include/coded.glsl` reads."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from wdsl.base.arrays import Array, in_threads
from wdsl.base.sizes import round_up
from wdsl.formats import BLOCK_FORMATS, codec
from wdsl.formats.planes import Planes
from wdsl.formats.table import Coding

UNIT_VALUES = 32
_PART_VALUES = 1 << 20
"""So many are repacked at a time, to stay in the cache."""
_MOST_PADDING = 1 / 16
_PLANE_ALIGNMENT = 128


@dataclass(frozen=True)
class CodedLayout:
    """Planes of [batch][panel][group of units][row of the panel][unit of the group]."""

    format: str
    batch: int
    rows: int
    k: int
    panel_rows: int
    unit_group: int

    @staticmethod
    def nearest(
        format: str, batch: int, rows: int, k: int, panel_rows: int, unit_group: int
    ) -> "CodedLayout":
        """With the panels and groups that a kernel likes, where they need next to no padding."""
        return CodedLayout(
            format,
            batch,
            rows,
            k,
            panel_rows if -rows % panel_rows <= _MOST_PADDING * rows else 1,
            unit_group if k // UNIT_VALUES % unit_group == 0 else 1,
        )

    @property
    def coding(self) -> Coding:
        coding = BLOCK_FORMATS[self.format].coding
        assert coding is not None
        return coding

    @property
    def size(self) -> int:
        return self._offsets["end"]

    def constants(self) -> dict[str, int]:
        coding = self.coding
        table = np.array(coding.table or [0] * 16, np.int8).view("<u4")
        return {
            "bits": coding.bits,
            "zero": coding.zero,
            "sub_block": coding.sub_block,
            "block_units": self._block_units,
            "has_scales": coding.scales is not None,
            "has_min": coding.has_min,
            "d_is_bf16": coding.d_type == "e8m0",
            "has_table": coding.table is not None,
            "panel_rows": self.panel_rows,
            "unit_group": self.unit_group,
            **{f"table_{index}": int(word) for index, word in enumerate(table)},
            **{f"{plane}_offset": offset for plane, offset in self._offsets.items()},
        }

    def repack(self, data: Array) -> Array:
        """From ggml's bytes."""
        packed = np.zeros(self.size, np.uint8)
        part_rows = max(1, _PART_VALUES // (self.k * self.panel_rows)) * self.panel_rows
        matrices = data.reshape(self.batch, self.rows, -1)

        def repack_part(part: tuple[int, int]) -> None:
            batch, first = part
            planes = codec.unpack(self.format, matrices[batch, first : first + part_rows])
            for name, plane in _unit_planes(self.coding, planes).items():
                start = self._offsets[name] + (batch * self._padded_rows + first) * self._row_bytes[name]
                panels = self._in_panels(name, plane)
                packed[start : start + panels.size] = panels

        in_threads(repack_part, list(product(range(self.batch), range(0, self.rows, part_rows))))
        return packed

    def _in_panels(self, name: str, plane: Array) -> Array:
        plane = np.ascontiguousarray(plane).reshape(len(plane), -1).view(np.uint8)
        if padding := -len(plane) % self.panel_rows:
            plane = np.pad(plane, ((0, padding), (0, 0)))
        units_together = self._block_units if name == "d" and self._block_units > 1 else self.unit_group
        groups = self.k // UNIT_VALUES // units_together
        items = plane.view(f"V{plane.shape[1] // groups}").reshape(-1, self.panel_rows, groups)
        return items.transpose(0, 2, 1).ravel().view(np.uint8)

    @property
    def _block_units(self) -> int:
        return BLOCK_FORMATS[self.format].block_values // UNIT_VALUES

    @property
    def _padded_rows(self) -> int:
        return round_up(self.rows, self.panel_rows)

    @cached_property
    def _row_bytes(self) -> dict[str, int]:
        coding, units = self.coding, self.k // UNIT_VALUES
        return {
            "lower": 16 * units * (coding.bits >= 4),
            "upper": 16 * units * (coding.bits == 8),
            "crumbs": 4 * units * (coding.bits & 2),
            "top_bits": 4 * units * (coding.bits & 1),
            "scales": 2 * units * (coding.scales is not None),
            "d": (4 if coding.has_min else 2) * units // self._block_units,
        }

    @cached_property
    def _offsets(self) -> dict[str, int]:
        offsets, end = {}, 0
        for name, row_bytes in self._row_bytes.items():
            offsets[name] = round_up(end, _PLANE_ALIGNMENT) if row_bytes else 0
            end = max(end, offsets[name] + self.batch * self._padded_rows * row_bytes)
        return offsets | {"end": end}


def _unit_planes(coding: Coding, planes: Planes) -> dict[str, Array]:
    """Each plane with its rows first and in order of k."""
    quads = np.ascontiguousarray(planes.codes).view("<u4").reshape(len(planes.codes), -1, 8)
    result = _code_planes(coding, quads)
    if coding.d_type == "e8m0":
        result["d"] = (np.ascontiguousarray(planes.d).view(np.uint32) >> 16).astype("<u2")
    else:
        factors = [planes.d] if planes.dmin is None else [planes.d, planes.dmin]
        result["d"] = np.stack(factors, axis=-1).astype("<f2")
    if planes.scales is not None:
        scales = planes.scales.view(np.uint8)
        mins = np.zeros_like(scales) if planes.mins is None else planes.mins
        # Two bytes a unit. A sub-block of 16 has one, which its scale and any min share.
        result["scales"] = scales | mins << 4 if coding.sub_block == 16 else np.stack([scales, mins], axis=-1)
    return result


def _code_planes(coding: Coding, quads: Array) -> dict[str, Array]:
    if coding.bits == 8:
        return {"lower": quads[..., :4], "upper": quads[..., 4:]}
    if coding.table:
        return {"lower": (quads | quads >> 12).astype("<u2")}
    planes, taken_bits = {}, 0
    for name, width in (("lower", 4), ("crumbs", 2), ("top_bits", 1)):
        if coding.bits & width:
            fields = quads >> taken_bits & (2**width - 1) * 0x01010101
            together = 8 // width
            words = fields[..., ::together].copy()
            for place in range(1, together):
                words |= fields[..., place::together] << place * width
            planes[name] = words
            taken_bits += width
    return planes
