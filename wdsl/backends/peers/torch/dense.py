"""Chooses PyTorch's function for a dense product, and has it write straight into C."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from wdsl.backends.peers.torch.products import Products
from wdsl.base.arrays import Array
from wdsl.hardware.frameworks.torch import dtype


class DenseProducts(Products):
    def product(self, matrices: dict[str, Any]) -> Callable[[], Any]:
        """C is column-major and PyTorch's outputs are row-major, so the product is made transposed."""
        case, name = self.case, self.plan.kernel
        a, b, c = (matrices[key].mT[0 if case.batch == 1 else ...] for key in "abc")
        arguments, options = [b, a], {}
        if name == "_scaled_mm":
            one = self.torch.ones((), device=c.device)
            options = {"scale_a": one, "scale_b": one, "out_dtype": dtype(case.c)}
        elif name == "addmm":
            matrices["bias of c's type"] = c.new_zeros(case.m)
            arguments = [matrices["bias of c's type"], b, a]
            if case.activation != "none":
                name, options = "_addmm_activation", {"use_gelu": case.activation == "gelu"}
        elif name == "mm":
            options = {} if case.c == case.a else {"out_dtype": dtype(case.c)}
            name = "mm" if case.batch == 1 else "bmm"
            if (case.alpha, case.beta) != (1, 0):
                name = "addmm" if case.batch == 1 else "baddbmm"
                arguments, options = [c, b, a], options | {"alpha": case.alpha, "beta": case.beta}
        self.plan = replace(self.plan, details={"function": f"torch.{name}"})
        return partial(getattr(self.torch, name), *arguments, out=c, **options)

    def overwrite(self, **operands: Array) -> None:
        super().overwrite(**operands)
        for matrices in self.matrices if "bias" in operands else ():
            matrices["bias of c's type"].copy_(matrices["bias"][0, 0])
        self.arrays.wait()
