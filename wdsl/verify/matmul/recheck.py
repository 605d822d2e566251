"""For `verify = each`, compares all of a later output with one that the bounded pass has verified."""

import numpy as np

from wdsl.base.arrays import Array, in_threads, slices
from wdsl.verify.guards import FILL_VALUES, same_bits
from wdsl.verify.matmul.arithmetic import roundoff
from wdsl.verify.matmul.bounded import SCAN_VALUES, BoundedPass
from wdsl.verify.matmul.failure import Failure
from wdsl.verify.matmul.storage import line_slices, locate, mismatches, stray_write


class VerifiedOutput:
    def __init__(self, bounded: BoundedPass, result: Array) -> None:
        self._bounded, case = bounded, bounded.case
        self._storage = storage = np.empty_like(result)
        parts = slices(result.size, values=FILL_VALUES)
        in_threads(lambda part: np.copyto(storage[part], result[part]), parts)
        # Only some elements have a bound of their own. The others take the largest in their row or column.
        self._by_row, self._by_column = np.zeros((case.batch, case.m)), np.zeros((case.batch, case.c_columns))
        for band in bounded.bands:
            if len(band.rows) == case.m:
                self._by_row = band.reordering.max(axis=2)
            if len(band.columns) == case.c_columns:
                self._by_column = band.reordering.max(axis=1)

    def failure(self, result: Array) -> Failure | None:
        fault = self._fault(result)
        return self._bounded.failure(fault, result) if fault else None

    def _fault(self, result: Array) -> str | None:
        case, found = self._bounded.case, mismatches(self._bounded.model.pairing)
        if fault := stray_write(case, result, self._storage):
            return fault
        c = case.tensors["c"]
        output, verified = c.lines(result), c.lines(self._storage)

        def compare(part: slice) -> None:
            if same_bits(output[part], verified[part]):
                return
            batches, columns = locate(c, part)
            with np.errstate(invalid="ignore"):
                before = verified[part].astype(np.float64)
                allowed = np.maximum(self._by_row[batches], self._by_column[batches, columns][:, None])
                allowed += 2 * roundoff(case.c) * np.abs(before)
                line, rows = np.nonzero(~(np.abs(output[part].astype(np.float64) - before) <= 2 * allowed))
            found.add((batches[line], rows, columns[line]), output[part][line, rows], before[line, rows])

        in_threads(compare, line_slices(c, SCAN_VALUES))
        return found.describe("an earlier call on the same operands was right")
