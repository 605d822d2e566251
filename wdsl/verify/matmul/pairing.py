"""Says which matrix of A and which column of B each column of C is the product of."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wdsl.base.arrays import Array
from wdsl.model import Matmul
from wdsl.model.routing import UNUSED

Index = slice | Array

_NAMED_EXPERTS = 3


class Part(NamedTuple):
    """Some of the columns that were asked for, which have the same A in each batch."""

    places: Index
    """They are at these places among those columns."""
    matrices: Index
    b_columns: Index
    bias_row: int


class Pairing:
    def __init__(self, case: Matmul, ids: Array | None) -> None:
        """`ids` has the expert of each slot, if the product is routed."""
        self.case, self.ids = case, ids

    def matrices(self, batches: Array, columns: Array) -> Array:
        """Give the matrix of A for each of these columns of C, or `UNUSED`."""
        return batches // self.case.a_shares if self.ids is None else self.ids[columns]

    def b_columns(self, columns: Array) -> Array:
        return columns // self.case.b_shares

    def parts(self, batches: slice, columns: Index) -> Iterator[Part]:
        """Split these columns of C by their expert.

        Unused slots are left out, and a dense product is one part.
        """
        case = self.case
        if self.ids is None:
            shared = np.arange(case.batch)[batches] // case.a_shares
            yield Part(slice(None), batches if case.a_batch == case.batch else shared, columns, 0)
            return
        slots = np.arange(case.c_columns)[columns]
        order = np.argsort(self.ids[slots], kind="stable")
        experts, firsts = np.unique(self.ids[slots[order]], return_index=True)
        for expert, places in zip(experts.tolist(), np.split(order, firsts[1:]), strict=True):
            if expert != UNUSED:
                yield Part(places, slice(expert, expert + 1), self.b_columns(slots[places]), expert)

    def describe(self, columns: Array) -> str | None:
        """Say whose slots these columns of C are."""
        if self.ids is None:
            return None
        token, slot = divmod(int(columns[0]), self.case.used or 1)
        experts, counts = np.unique(self.ids[columns], return_counts=True)
        shares = [
            f"{count} of the {np.count_nonzero(self.ids == expert)} "
            + ("unused slots" if expert == UNUSED else f"slots of expert {expert}")
            for expert, count in zip(experts[:_NAMED_EXPERTS], counts, strict=False)
        ]
        more = (
            f", and slots of {len(experts) - len(shares)} more experts" if experts[len(shares) :].size else ""
        )
        return f"column {columns[0]} is slot {slot} of token {token}; wrong are {', '.join(shares)}{more}"
