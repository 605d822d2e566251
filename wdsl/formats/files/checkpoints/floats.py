"""Checks a module of FP8, MXFP4 or NVFP4 against its config."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from wdsl.base.sizes import ceil_div
from wdsl.formats.files.checkpoints.config import Config
from wdsl.formats.files.checkpoints.module import FLOATS, ONE_NUMBER, Module, Packed
from wdsl.formats.files.safetensors import E8M0

_BLOCK = 128
_NVFP4_GROUP, _NVFP4_BLOCK, _MXFP4_BLOCK = 16, 64, 32


class _Fp8(Struct):
    fmt: str | None = None
    scale_fmt: str | None = None
    weight_block_size: list[int] | None = None
    expert_dtype: str | None = None


class _Layer(Struct):
    quant_algo: str | None = None
    group_size: int | None = None


class _ModelOpt(_Layer):
    quantized_layers: dict[str, _Layer] = {}


def fp8(module: Module, config: Config) -> Packed:
    """Every scale multiplies, even one that is named `_inv`."""
    settings = config.read(_Fp8)
    scale = next((each for each in ("weight_scale_inv", "scale") if each in module.parts), "weight_scale")
    if settings.expert_dtype == "fp4" and module.type_of("weight") in ("i8", "u8"):
        return mxfp4(module, "weight", scale)
    if settings.fmt not in (None, "e4m3"):
        raise module.refusal(f"its `fmt` is {settings.fmt!r:.100}, and wdsl reads FP8 in e4m3")
    if settings.weight_block_size is None:
        module.sizes("weight")
        return by_row(module, "f8_e4m3", scale, "tensor" if module.has_shape(scale, ONE_NUMBER) else "row")
    powers = ["u8"] if settings.scale_fmt == "ue8m0" else []
    scale = scale if scale in module.parts else "weight_scale_inv"
    return by_block(module, scale, settings.weight_block_size, powers)


def modelopt(module: Module, config: Config) -> Packed:
    whole = config.read(_ModelOpt)
    layer: _Layer = whole
    if whole.quant_algo == "MIXED_PRECISION":
        # It may list a layer's experts as one.
        listed = [name for name in whole.quantized_layers if f"{module.name}.".startswith(f"{name}.")]
        if not listed:
            raise module.refusal("it is packed, but its config's `quantized_layers` does not list it")
        layer = whole.quantized_layers[max(listed, key=len)]
    match layer.quant_algo:
        case "FP8":
            return by_row(module, "f8_e4m3", "weight_scale", "tensor")
        case "FP8_PER_CHANNEL_PER_TOKEN":
            return by_row(module, "f8_e4m3", "weight_scale", "row")
        case "FP8_PB_WO":
            return by_block(module, "weight_scale", [layer.group_size or _BLOCK] * 2)
        case "NVFP4" | "W4A16_NVFP4":
            return nvfp4(module, "weight", layer.group_size, "factor", "weight_scale_2")
    raise module.refusal(f"its `quant_algo` is {layer.quant_algo!r:.100}, and wdsl reads FP8 and NVFP4")


def gpt_oss(module: Module, config: Config | None = None) -> Packed:
    m, blocks, _ = module.sizes("blocks", axes=3)
    module.take("codes", "blocks", ["u8"], (m, blocks, _MXFP4_BLOCK // 2))
    module.take("scales", "scales", ["u8", E8M0], (m, blocks))
    return module.packed("mxfp4", "mxfp4", m, blocks * _MXFP4_BLOCK)


def by_row(module: Module, code_type: str, scale: str, each: Literal["tensor", "row"]) -> Packed:
    """A scale for the tensor becomes that of every row."""
    m, k = module.sizes("weight")
    module.take("codes", "weight", [code_type], (m, k))
    module.take("scales", scale, FLOATS, *(ONE_NUMBER if each == "tensor" else ((m, 1), (m,))))
    return module.packed("bytes", "int8_row" if code_type == "i8" else "fp8_row", m, k)


def by_block(module: Module, scale: str, block: Sequence[int], further_types: Sequence[str] = ()) -> Packed:
    if list(block) != [_BLOCK, _BLOCK]:
        raise module.refusal(f"its block size is {list(block[:4])}, and wdsl reads FP8 in blocks of 128x128")
    m, k = module.sizes("weight")
    rows, columns = ceil_div(m, _BLOCK), ceil_div(k, _BLOCK)
    module.take("codes", "weight", ["f8_e4m3"], (m, k))
    module.take("scales", scale, [*FLOATS, E8M0, *further_types], (rows, columns), (rows, 1, columns, 1))
    return module.packed("bytes", "fp8_block", m, k)


def mxfp4(module: Module, codes: str, scale: str, group: int | None = None) -> Packed:
    m, k = _nibbles(module, codes, "mxfp4", group, _MXFP4_BLOCK, _MXFP4_BLOCK)
    module.take("scales", scale, ["u8", E8M0], (m, k // _MXFP4_BLOCK))
    return module.packed("mxfp4", "mxfp4", m, k)


def nvfp4(module: Module, codes: str, group: int | None, role: str, overall: str) -> Packed:
    """`overall` is the part with the whole matrix's scale, whose `role` is `factor` or `divisor`."""
    m, k = _nibbles(module, codes, "nvfp4", group, _NVFP4_GROUP, _NVFP4_BLOCK)
    module.take("scales", "weight_scale", ["f8_e4m3"], (m, k // _NVFP4_GROUP))
    module.take(role, overall, FLOATS, *ONE_NUMBER)
    return module.packed("nvfp4", "nvfp4", m, k)


def _nibbles(
    module: Module, codes: str, name: str, stated: int | None, group: int, block: int
) -> tuple[int, int]:
    if stated not in (None, group):
        raise module.refusal(f"its group size is {stated}, and that of {name} is {group}")
    m, pairs = module.sizes(codes)
    module.take("codes", codes, ["u8", "i8"], (m, pairs))
    if 2 * pairs % block:
        raise module.refusal(
            f"it has a partial last block: k is {2 * pairs}, and {name} has blocks of {block}"
        )
    return m, 2 * pairs
