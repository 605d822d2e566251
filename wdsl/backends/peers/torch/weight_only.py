"""Runs int8_row and the int4 formats with PyTorch's products for such weights, which return their output.

They take the scales in b's type. For int4 they take, in place of a zero point, the value of the code 8.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from wdsl.backends.peers.torch.products import Products
from wdsl.base.arrays import Array
from wdsl.formats.served import SYMMETRIC_ZERO

_INNER_K_TILES = 8


class WeightOnlyProducts(Products):
    def product(self, matrices: dict[str, Any]) -> Callable[[], Any]:
        matrices["codes"], matrices["factors"] = self._packed(matrices)
        block, name = self.case.format, self.plan.kernel
        assert block
        group = [] if block.code_type else [block.block_values]
        name += "_for_cpu" if group and matrices["a"].is_cpu else ""
        self.plan = replace(self.plan, details={"function": f"torch.{name}"})
        arguments = matrices["b"][0].T, matrices["codes"], *group, matrices["factors"]
        return partial(getattr(self.torch, name), *arguments)

    def overwrite(self, **operands: Array) -> None:
        super().overwrite(**operands)
        if "c" in operands:
            self.calls.returned = None
        if "a" in operands:
            codes, factors = self._packed(self.matrices[0])
            for matrices in self.matrices:
                matrices["codes"].copy_(codes)
                matrices["factors"].copy_(factors)
        self.arrays.wait()

    def read(self, name: str) -> Array:
        if name == "c" and self.calls.returned is not None:
            self.matrices[0]["c"][0].T.copy_(self.calls.returned)
        return super().read(name)

    def _packed(self, matrices: dict[str, Any]) -> tuple[Any, Any]:
        torch, stored, scales = self.torch, matrices["a"][0], matrices["scales"][0].float()
        if self.case.a == "int8_row":
            return stored.view(torch.int8), scales[:, 0].to(matrices["b"].dtype, copy=True)
        zeros = matrices["zeros"][0].float() if "zeros" in matrices else SYMMETRIC_ZERO
        factors = torch.stack([scales.T, (scales * (SYMMETRIC_ZERO - zeros)).T], dim=2)
        if stored.is_cpu:
            codes = torch.stack([stored & 15, stored >> 4], dim=2).flatten(1).int()
            packed = torch._convert_weight_to_int4pack_for_cpu(codes, _INNER_K_TILES)
        else:  # The first code of a byte is its high half.
            packed = torch._convert_weight_to_int4pack(stored << 4 | stored >> 4, _INNER_K_TILES)
        return packed, factors.to(matrices["b"].dtype).contiguous()
