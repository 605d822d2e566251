"""Holds a case's tensors in PyTorch's memory, and times a product on each copy of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from wdsl.backends import require_threads
from wdsl.backends.on_device import OnDevice, closed_on_error
from wdsl.base.errors import UnavailableError
from wdsl.hardware import frameworks
from wdsl.hardware.cuda.graphs import Replay
from wdsl.hardware.frameworks.calls import warmed_up
from wdsl.hardware.frameworks.torch import Arrays
from wdsl.model import Job, Matmul


class Products(OnDevice[Any], ABC):
    def __init__(self, job: Job) -> None:
        assert isinstance(job.case, Matmul)
        self.case, self.torch = job.case, frameworks.library("torch")
        require_threads(job)
        with closed_on_error(Arrays(job.target)) as self.arrays:
            super().__init__(job, self.arrays)
            self.matrices = [
                {name: self.arrays.matrices(copy[name], tensor) for name, tensor in job.case.tensors.items()}
                for copy in self.copies
            ]
            """Each copy's tensors are here by name, as [batch, rows, columns]."""
            self._configure()
            try:
                products = list(map(self.product, self.matrices))
                self.calls = warmed_up(self.arrays, lambda copy: products[copy](), len(products))
            except (RuntimeError, ValueError) as error:  # It checks types, shapes and strides only in a call.
                raise UnavailableError(f"PyTorch refuses it: {str(error).splitlines()[0]}") from None
            self._require_capture()
        self.timer = self.calls.run

    @abstractmethod
    def product(self, matrices: dict[str, Any]) -> Callable[[], Any]:
        """Give the call for one copy. It may add tensors of its own to `matrices`."""

    def close(self) -> None:
        self.calls.close()
        self.matrices.clear()
        super().close()

    def _require_capture(self) -> None:
        """Where `grouped_mm` has no kernel, it reads the experts' ends back and loops over them."""
        if not isinstance(self.calls, Replay):
            return
        try:
            self.calls.graph(1)
        except RuntimeError as error:
            self.calls.close()
            raise UnavailableError(
                f"a CUDA graph cannot capture {self.plan.details['function']} for {self.case.a} on this GPU "
                f"({str(error).splitlines()[0]})"
            ) from None

    def _configure(self) -> None:
        """By default, PyTorch lets cuBLAS add the shares of a split k in 16 bits, where the plan says f32."""
        torch = self.torch
        torch.set_float32_matmul_precision("high" if self.plan.mul == "tf32" else "highest")
        torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
        if self.plan.threads:
            torch.set_num_threads(self.plan.threads)
