"""Fills the tensors of an A whose scales lie apart from its codes."""

import math
from collections.abc import Callable

import numpy as np

from wdsl.base.arrays import SLICE_VALUES, Array, in_threads, slices
from wdsl.base.sizes import round_up
from wdsl.formats import served
from wdsl.formats.served import Parts
from wdsl.model import Matmul
from wdsl.verify.matmul.storage import Source, padded
from wdsl.verify.store import Arrays
from wdsl.verify.streams import convert


def stored(case: Matmul, source: Callable[[slice], Parts]) -> Arrays:
    """Give each tensor's bytes. `source` is asked for lines of one matrix, which start where scales do."""
    assert case.format
    scales, tensors = served.scales_of(case.format), case.parts_of_a
    storages = {name: padded(tensor) for name, tensor in tensors.items()}
    views = {name: tensors[name].view(storage) for name, storage in storages.items()}
    height = scales.rows or case.m

    def fill(piece: tuple[int, slice]) -> None:
        matrix, rows = piece
        for name, part in source(slice(matrix * case.m + rows.start, matrix * case.m + rows.stop)).items():
            kept, first = (part, rows.start) if name == "a" else (part[::height], rows.start // height)
            views[name][matrix, first : first + len(kept)] = kept

    step = round_up(max(1, SLICE_VALUES // case.k), scales.rows or 1)
    in_threads(
        fill, [(matrix, rows) for matrix in range(case.a_matrices) for rows in slices(case.m, values=step)]
    )
    return {name: storage.view(np.uint8) for name, storage in storages.items()}


def encoded(case: Matmul, source: Source) -> Arrays:
    """Encode these values, and add the `loss`."""
    block, squares = case.format, {}

    def encode(lines: slice) -> Parts:
        assert block
        values = convert(source(lines), "f32")
        parts = served.encode(block, values)
        squares[lines.start] = sum_of_squares(served.decode(block, parts)[0] - values), sum_of_squares(values)
        return parts

    return stored(case, encode) | loss(squares)


def sum_of_squares(values: Array) -> float:
    return float(np.einsum("ij,ij->", values, values, dtype=np.float64))


def loss(squares: dict[int, tuple[float, float]]) -> Arrays:
    """`squares` has the sums of the squared errors and of the squared values, by each piece's first line."""
    lost, whole = np.sum([squares[start] for start in sorted(squares)], axis=0)
    return {"loss": np.array([math.sqrt(lost / whole) if whole else 0.0])}
