"""Makes A's whole storage from the few rows of one of the exact pass's sets."""

from dataclasses import replace

import numpy as np

from wdsl.base.arrays import Array
from wdsl.formats import codec, served
from wdsl.formats.planes import Planes
from wdsl.formats.served import Parts
from wdsl.model import Operands
from wdsl.verify.matmul import served_a
from wdsl.verify.matmul.cycles import Cycles
from wdsl.verify.matmul.patterns import Weights
from wdsl.verify.matmul.storage import locate

_E4M3_MANTISSA_BITS = 3


def whole_a(cycles: Cycles, weights: Weights, scale: float = 1.0) -> tuple[Operands, Array]:
    """Give A's storage for the scaled weights, and the f64 values that its first rows really hold."""
    case = cycles.case
    stored, values = weights.stored, np.multiply(weights.values, scale, dtype=np.float64)
    if isinstance(stored, dict):
        return _served(cycles, stored, scale), values
    if isinstance(stored, Planes):
        factor = np.float32(scale)
        dmin = None if stored.dmin is None else stored.dmin * factor
        stored = codec.pack(case.a, replace(stored, d=stored.d * factor, dmin=dmin))
    elif stored is None:
        stored = values.astype(codec.numpy_type(case.a))
        values = stored.astype(np.float64)
    whole = {"a": cycles.whole_a(stored)}
    if "scales" in case.tensors:
        whole["scales"] = np.ones(case.a_matrices, np.float32)
    return whole, values


def _served(cycles: Cycles, pattern: Parts, scale: float) -> Operands:
    """Where rows share a scale, it is 1, 2 or 4 by its place, and the codes are made that much smaller."""
    case = cycles.case
    assert case.format
    scales = served.scales_of(case.format)

    def rows(lines: slice) -> Parts:
        parts = {name: each[cycles.rows_of_lines(lines)] for name, each in pattern.items()}
        if (height := scales.rows or 1) > 1:
            matrices, indexes = locate(case.tensors["a"], lines)
            doublings = (matrices + 2 * (indexes // height))[:, None] + np.arange(parts["scales"].shape[1])
            doublings = (doublings % 3).astype(np.uint8)
            parts["scales"] = parts["scales"] * (1 << doublings)
            parts["a"] = (
                parts["a"]
                - np.repeat(doublings << _E4M3_MANTISSA_BITS, scales.columns or 1, axis=1)[:, : case.k]
            )
        return parts | {"scales": parts["scales"] * np.float32(scale)}

    whole = {
        name: each.view(codec.numpy_type(case.tensors[name].type))
        for name, each in served_a.stored(case, rows).items()
    }
    for storage in whole.values():
        storage.flags.writeable = False
    return whole
