"""Reads the values of any part of A from a set of operands, whatever its type."""

import numpy as np

from wdsl.base.arrays import Array
from wdsl.model import Matmul, Operands
from wdsl.verify.matmul.pairing import Index


class StoredA:
    def __init__(self, case: Matmul, operands: Operands) -> None:
        self._quantized = case.quantized(operands) if case.format else None
        self._plain = case.tensors["a"].view(operands["a"])
        self._matrices, self._rows = np.arange(case.a_matrices), np.arange(case.m)

    def decoded(self, matrices: Index, rows: Index, along: slice) -> tuple[Array, Array | None]:
        """Give the values as [matrices, rows, k], and their offsets if the format has any."""
        if not self._quantized:
            if not isinstance(matrices, slice) and not isinstance(rows, slice):
                matrices = matrices[:, None]
            return self._plain[matrices, rows, along].astype(np.float64), None
        lines = self._matrices[matrices, None] * len(self._rows) + self._rows[rows]
        values, offsets = self._quantized.decoded(lines.ravel(), along)
        if offsets is not None:
            offsets = np.broadcast_to(offsets, values.shape).reshape(*lines.shape, -1)
        return values.reshape(*lines.shape, -1), offsets
