"""Runs a routed product with PyTorch's `grouped_mm`, which takes and gives the slots sorted by expert."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from wdsl.backends.peers.torch.products import Products
from wdsl.base.arrays import Array
from wdsl.model.routing import UNUSED

_UNTIMED = "sorting the slots, gathering b and scattering c"


class GroupedProducts(Products):
    def product(self, matrices: dict[str, Any]) -> Callable[[], Any]:
        case, weights = self.case, matrices["a"].mT
        columns = matrices["sorted b"] = matrices["b"].new_zeros(case.c_columns, case.k)
        ends = matrices["ends"] = matrices["ids"].new_full((case.a_matrices,), case.c_columns)
        # A tensor that is made after a capture may lie where that graph keeps its temporary ones.
        matrices["order"] = self.torch.arange(case.c_columns, device=ends.device)
        self.plan = replace(
            self.plan, details={"function": "torch.nn.functional.grouped_mm", "untimed": _UNTIMED}
        )
        grouped_mm = self.torch.nn.functional.grouped_mm
        return lambda: (grouped_mm(columns, weights, offs=ends), matrices)

    def overwrite(self, **operands: Array) -> None:
        """Unused slots are sorted last, past the last expert's end. The ids may not have been written yet."""
        super().overwrite(**operands)
        case = self.case
        if "c" in operands:
            self.calls.returned = None
        for matrices in self.matrices if operands.keys() & {"b", "ids"} else ():
            ids = matrices["ids"].flatten().long().clamp(UNUSED, case.a_matrices - 1) % (case.a_matrices + 1)
            order = matrices["order"].copy_(ids.argsort(stable=True))
            matrices["sorted b"].copy_(matrices["b"][0].T[order // case.b_shares])
            matrices["ends"].copy_(ids.bincount(minlength=case.a_matrices + 1).cumsum(0)[:-1])
        self.arrays.wait()

    def read(self, name: str) -> Array:
        if name == "c" and self.calls.returned:
            products, matrices = self.calls.returned
            used, columns = int(matrices["ends"][-1]), matrices["c"][0].T
            columns[matrices["order"][:used]] = products[:used]
            columns[matrices["order"][used:]] = 0
        return super().read(name)
