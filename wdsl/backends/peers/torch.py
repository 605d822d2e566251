"""Runs PyTorch's own matmul on any of its devices. On the CPU that reaches oneDNN and oneMKL."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from wdsl.backends.on_device import OnDevice, closed_on_error
from wdsl.base.errors import UnavailableError
from wdsl.hardware import frameworks
from wdsl.hardware.frameworks.calls import warmed_up
from wdsl.hardware.frameworks.torch import Arrays, dtype, targets
from wdsl.model import Backend, Job, Matmul, Target


def probe(backend: Backend) -> list[Target]:
    return targets("torch", str(backend.device or "cpu"))


def prepare(job: Job) -> "TorchMatmul":
    return TorchMatmul(job)


class TorchMatmul(OnDevice[Any]):
    def __init__(self, job: Job) -> None:
        assert isinstance(job.case, Matmul)
        self._case, self._torch = job.case, frameworks.library("torch")
        if job.case.backend.threads and job.plan.threads is None:
            raise UnavailableError(f"torch cannot set the threads of {job.target.name}")
        with closed_on_error(Arrays(job.target)) as arrays:
            super().__init__(job, arrays)
            self._configure()
            products = [self._product(arrays, copy) for copy in self.copies]
            try:
                self._calls = warmed_up(arrays, lambda copy: products[copy](), len(products))
            except (RuntimeError, ValueError) as error:  # It checks types, shapes and strides only in a call.
                raise UnavailableError(f"PyTorch refuses it: {str(error).splitlines()[0]}") from None
        self.timer = self._calls.run

    def close(self) -> None:
        self._calls.close()
        super().close()

    def _configure(self) -> None:
        """By default, PyTorch lets cuBLAS add the shares of a split k in 16 bits, where the plan says f32."""
        torch = self._torch
        torch.set_float32_matmul_precision("high" if self.plan.mul == "tf32" else "highest")
        torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
        if self.plan.threads:
            torch.set_num_threads(self.plan.threads)

    def _product(self, arrays: Arrays, buffers: dict[str, Any]) -> Callable[[], Any]:
        """C is column-major and PyTorch's outputs are row-major, so the product is made transposed."""
        case, name = self._case, self.plan.kernel
        a, b, c = (arrays.matrices(buffers[key], tensor).mT for key, tensor in case.tensors.items())
        arguments, options = [b, a], {}
        if name == "_scaled_mm":
            one = self._torch.ones((), device=arrays.device)
            options = {"scale_a": one, "scale_b": one, "out_dtype": dtype(case.c)}
        elif name == "mm":
            options = {} if case.c == case.a else {"out_dtype": dtype(case.c)}
            name = "mm" if case.batch == 1 else "bmm"
            if (case.alpha, case.beta) != (1, 0):
                name = "addmm" if case.batch == 1 else "baddbmm"
                arguments, options = [c, b, a], options | {"alpha": case.alpha, "beta": case.beta}
        self.plan = replace(self.plan, details={"function": f"torch.{name}"})
        *arguments, out = (each[0] if case.batch == 1 else each for each in (*arguments, c))
        return partial(getattr(self._torch, name), *arguments, out=out, **options)
