"""Prepares and times Humming's calls. It keeps the weights in layers of its own, one for each copy."""

from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from wdsl.backends.on_device import OnDevice, closed_on_error
from wdsl.backends.peers.humming import sorting
from wdsl.backends.peers.humming.layers import layers
from wdsl.base.arrays import Array
from wdsl.base.errors import UnavailableError
from wdsl.formats.matrices import Matrices
from wdsl.hardware import frameworks
from wdsl.hardware.cuda.graphs import Replay
from wdsl.hardware.frameworks.calls import HostLoop, warmed_up
from wdsl.hardware.frameworks.torch import Arrays
from wdsl.model import Job, Matmul
from wdsl.model.operands import for_each_copy


class HummingMatmul(OnDevice[Any]):
    def __init__(self, job: Job) -> None:
        assert isinstance(job.case, Matmul)
        self._case, self._torch = job.case, frameworks.library("torch")
        if job.case.experts and sum(job.plan.loads) < job.case.c_columns:
            raise UnavailableError("Humming leaves an unused slot unwritten")
        self._calls: HostLoop | Replay | None = None
        self._tables: list[dict[str, Any]] = []
        self._block = 0
        with closed_on_error(Arrays(job.target)) as self._arrays:
            super().__init__(job, self._arrays)
        details = {"untimed": "sorting the slots"} if job.case.experts else {}
        if job.plan.adds_in_c:
            details["sums"] = f"shares of k may be added in {job.case.c}"
        self.plan = replace(job.plan, details=details)

    def overwrite(self, **operands: Array) -> None:
        if "a" in operands:  # This writes C, so it comes first.
            parts = {name: operands.pop(name) for name in self._case.parts_of_a}
            self._take_weights(self._case.quantized(parts))
        if "ids" in operands:
            for kept, ids in zip(
                self._tables, for_each_copy(operands.pop("ids"), self.plan.copies), strict=True
            ):
                for name, table in self._sorted(ids).items():
                    kept[name].copy_(table)
        super().overwrite(**operands)
        self._arrays.wait()

    def close(self) -> None:
        self._release()
        super().close()

    def _take_weights(self, a: Matrices) -> None:
        self._release()
        case, products = self._case, []
        config: dict[str, Any] = {} if self.plan.adds_in_c else {"use_batch_invariant": True}
        config |= {"gemm_type": "indexed"} if case.experts else {}
        for copy, layer in zip(
            self.copies, layers(case, a, self._arrays.device, self.plan.copies), strict=True
        ):
            b, c = (self._arrays.matrices(copy[name], case.tensors[name])[0].T for name in "bc")
            tuning = self._tuning(layer, config)
            routing = self._routing(tuning) if case.experts else {}
            products.append(
                partial(layer, b, outputs=c, compute_config=config, tuning_config=tuning, **routing)
            )
        self._calls = warmed_up(self._arrays, lambda copy: products[copy](), len(products))
        self.timer = self._calls.run

    def _tuning(self, layer: Any, config: dict[str, Any]) -> Any:
        """Give Humming's own choice for so many columns. Left alone, it compiles all the others too."""
        tunings = frameworks.library("humming.tune").get_heuristics_config(layer.humming_config, **config)
        return next(each for low, high, each in tunings if low < self._case.c_columns <= high)

    def _routing(self, tuning: dict[str, Any]) -> dict[str, Any]:
        """Give a routed call's further arguments. Its tables hold any valid routing until the ids come."""
        case, self._block = self._case, tuning["block_shape"][0]
        self._tables.append(self._sorted(np.arange(case.c_columns) % case.a_matrices))
        return {**self._tables[-1], "top_k": case.b_shares}

    def _sorted(self, ids: Array) -> dict[str, Any]:
        tables = sorting.tables(ids, self._case.a_matrices, self._block)
        return {name: self._torch.tensor(table, device=self._arrays.device) for name, table in tables.items()}

    def _release(self) -> None:
        if self._calls:
            self._calls.close()
        self._calls, self._tables = None, []
