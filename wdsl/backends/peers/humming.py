"""Runs Humming's kernels for quantized weights, with the settings that its own heuristics choose."""

from functools import partial
from importlib import metadata
from typing import Any

import numpy as np
from msgspec.structs import replace

from wdsl.backends.on_device import OnDevice, closed_on_error
from wdsl.base.arrays import Array
from wdsl.formats import codec
from wdsl.hardware import frameworks
from wdsl.hardware.cuda.graphs import Replay
from wdsl.hardware.frameworks.calls import HostLoop, warmed_up
from wdsl.hardware.frameworks.torch import Arrays, dtype, targets
from wdsl.model import Backend, Job, Matmul, Target

_PADDING = {"pad_n_to_multiple": 256, "pad_k_to_multiple": 128}


def probe(backend: Backend) -> list[Target]:
    frameworks.library("humming")
    version = {"humming": metadata.version("humming-kernels")}
    return [
        replace(each, family=None, versions=version | each.versions) for each in targets("humming", "cuda")
    ]


def prepare(job: Job) -> "HummingMatmul":
    return HummingMatmul(job)


class HummingMatmul(OnDevice[Any]):
    """Humming keeps the weights in layers of its own, one for each copy."""

    def __init__(self, job: Job) -> None:
        assert isinstance(job.case, Matmul)
        self._case, self._torch = job.case, frameworks.library("torch")
        self._calls: HostLoop | Replay | None = None
        with closed_on_error(Arrays(job.target)) as self._arrays:
            super().__init__(job, self._arrays)
        if job.plan.adds_in_c:
            self.plan = replace(job.plan, details={"sums": f"shares of k may be added in {job.case.c}"})

    def overwrite(self, **operands: Array) -> None:
        if "a" in operands:  # This writes C, so it comes first.
            self._take_weights(operands.pop("a"))
        super().overwrite(**operands)

    def close(self) -> None:
        if self._calls:
            self._calls.close()
        self._calls = None
        super().close()

    def _take_weights(self, data: Array) -> None:
        if self._calls:
            self._calls.close()
        tensors = self._case.tensors
        config, weights = self._weights(data)
        settings = {} if self.plan.adds_in_c else {"compute_config": {"use_batch_invariant": True}}
        products = []
        for copy in self.copies:
            b, c = (self._arrays.matrices(copy[name], tensors[name])[0].T for name in "bc")
            products.append(partial(self._layer(config, weights), b, outputs=c, **settings))
        self._calls = warmed_up(self._arrays, lambda copy: products[copy](), len(products))
        self.timer = self._calls.run

    def _weights(self, data: Array) -> tuple[dict[str, Any], dict[str, Any]]:
        """Give Humming's description of the format, and its tensors. No value changes."""
        case, torch = self._case, self._torch
        coding, planes = codec.coding_of(case.a), codec.unpack(case.a, data.reshape(case.m, -1))
        on_gpu = partial(torch.tensor, device=self._arrays.device)
        config: dict[str, Any] = {"dtype": f"uint{coding.bits}", "group_size": coding.sub_block}
        scales = on_gpu(planes.d).to(torch.float16)
        if coding.d_type == "e8m0":  # Our levels are twice those of e2m1.
            config |= {"dtype": "float4e2m1", "scale_dtype": "float8e8m0"}
            scales = on_gpu((np.frexp(planes.d)[1] + 127).astype(np.uint8)).view(torch.float8_e8m0fnu)
        codes = frameworks.library("humming.ops").pack_weight(on_gpu(planes.codes).int(), coding.bits)
        return config, {"weight": codes, "weight_scale": scales}

    def _layer(self, config: dict[str, Any], weights: dict[str, Any]) -> Any:
        case = self._case
        layer = frameworks.library("humming.layer").HummingLayer(
            shape_n=case.m, shape_k=case.k, weight_config=dict(config), torch_dtype=dtype(case.b), **_PADDING
        )
        layer.to(self._arrays.device).load_from_tensors(weights)
        layer.transform()
        return layer
