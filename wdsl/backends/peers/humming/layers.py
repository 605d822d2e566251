"""Turns a block format into Humming's layers. No code changes its value, nor any scale but a row's."""

from functools import partial
from typing import Any

import numpy as np

from wdsl.formats.matrices import Matrices
from wdsl.formats.served import scales_of
from wdsl.hardware import frameworks
from wdsl.hardware.frameworks.torch import dtype
from wdsl.model import Matmul

_PADDING = {"pad_n_to_multiple": 256, "pad_k_to_multiple": 128}
_E8M0_BIAS = 127
_BYTES = {"i8": "uint8", "f8_e4m3": "float8e4m3"}


def layers(case: Matmul, a: Matrices, device: Any, copies: int) -> list[Any]:
    config, weights = _weights(case, a, device)
    made = []
    for _ in range(copies):
        layer = frameworks.library("humming.layer").HummingLayer(
            shape_n=case.m,
            shape_k=case.k,
            weight_config=dict(config),
            torch_dtype=dtype(case.b),
            num_experts=case.experts,
            **_PADDING,
        )
        layer.to(device).load_from_tensors(weights)
        layer.transform()
        made.append(layer)
    return made


def _weights(case: Matmul, a: Matrices, device: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Give Humming's description of the format, and its tensors."""
    torch, pack = frameworks.library("torch"), frameworks.library("humming.ops").pack_weight
    coding, planes = a.format.coding, a.planes(slice(None))
    on_gpu = partial(torch.tensor, device=device)
    config: dict[str, Any] = {"dtype": f"uint{coding.bits}", "group_size": a.format.block_values}
    scales = on_gpu(planes.d).to(dtype(case.b))
    if coding.d_type == "e8m0":  # Our levels are twice those of e2m1, and frexp's exponent is one too high.
        config |= {"dtype": "float4e2m1", "scale_dtype": "float8e8m0"}
        scales = on_gpu((np.frexp(planes.d)[1] + _E8M0_BIAS).astype(np.uint8)).view(torch.float8_e8m0fnu)
    experts = [case.experts] if case.experts else []
    shape = scales_shape = (*experts, case.m, -1)
    if a.format.code_type:  # It takes a row's scale in b's type, and a block's in f32.
        apart = scales_of(a.format)
        config = {"dtype": _BYTES[a.format.code_type], "group_size": apart.columns or 0}
        scales = on_gpu(a.stored["scales"]).to(torch.float32 if apart.columns else dtype(case.b))
        if apart.columns:
            config["group_size_n"], scales_shape = apart.rows, (*experts, case.tensors["scales"].rows, -1)
    codes = pack(on_gpu(planes.codes).int(), coding.bits)
    tensors = {"weight": codes.view(shape), "weight_scale": scales.view(scales_shape)}
    if planes.zeros is not None:  # These are packed along m, eight to a word.
        zeros = on_gpu(planes.zeros).int().view(*experts, case.m // 8, 8, -1)
        shifted = zeros << on_gpu(range(0, 32, 4)).int()[:, None]
        config["has_zero_point"], tensors["zero_point"] = True, shifted.sum(dim=-2, dtype=torch.int32)
    return config, tensors
