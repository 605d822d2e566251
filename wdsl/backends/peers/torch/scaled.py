"""Runs an fp8 format with PyTorch's `_scaled_mm`, which takes a b that is already in e4m3."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from wdsl.backends.peers import scaled_b
from wdsl.backends.peers.torch.products import Products
from wdsl.base.arrays import Array
from wdsl.hardware.frameworks.torch import dtype


class ScaledProducts(Products):
    def product(self, matrices: dict[str, Any]) -> Callable[[], Any]:
        case, f8, scales = self.case, dtype("f8_e4m3"), matrices["scales"][0]
        codes = matrices["codes of b"] = matrices["a"].new_zeros(case.n, case.k)
        b_scales = matrices["scales of b"] = scales.new_ones(scales.shape[1], case.n)
        self.plan = replace(self.plan, details={"function": "torch._scaled_mm", "untimed": scaled_b.UNTIMED})
        # It checks the strides of the scales even along an axis of one element.
        both = (b_scales.T, scales.T) if case.a == "fp8_block" else (b_scales.view(-1, 1), scales.view(1, -1))
        arguments = codes.view(f8), matrices["a"][0].view(f8).T, *both
        return partial(self.torch._scaled_mm, *arguments, out_dtype=dtype(case.c), out=matrices["c"][0].T)

    def overwrite(self, **operands: Array) -> None:
        super().overwrite(**operands)
        if "b" in operands:
            parts = scaled_b.quantized(self.case, operands["b"], self.plan.activation_block or self.case.k)
            for name, part in zip(("codes of b", "scales of b"), parts, strict=True):
                for matrices in self.matrices:
                    matrices[name].copy_(self.torch.from_numpy(part))
        self.arrays.wait()
