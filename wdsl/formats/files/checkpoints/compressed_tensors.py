"""Checks a module of compressed-tensors against its config."""

from msgspec import Struct

from wdsl.base.sizes import ceil_div
from wdsl.formats.files.checkpoints import floats
from wdsl.formats.files.checkpoints.config import Config
from wdsl.formats.files.checkpoints.module import FLOATS, ONE_NUMBER, Module, Packed
from wdsl.formats.files.safetensors import I64

_BYTE_FORMATS = ("int-quantized", "float-quantized", "naive-quantized")
_PACKED_FORMATS = ("pack-quantized", "mxfp4-pack-quantized", "nvfp4-pack-quantized")


class _Weights(Struct, frozen=True):
    num_bits: int = 8
    type: str = "int"
    symmetric: bool = True
    strategy: str | None = None
    group_size: int | None = None
    block_structure: tuple[int, ...] | str | None = None
    actorder: str | bool | None = None


class _Group(Struct):
    targets: list[str] = []
    weights: _Weights | None = None
    format: str | None = None


class _Sparsity(Struct):
    format: str = "dense"


class _Settings(Struct):
    config_groups: dict[str, _Group] = {}
    format: str | None = None
    ignore: list[str] | None = None
    sparsity_config: _Sparsity | None = None


def packed(module: Module, config: Config) -> Packed:
    weights, layout = _scheme(module, config)
    if weights.actorder not in (None, False, "weight", "static"):
        raise module.refusal("it has activation order (`actorder`), so its groups do not run along k")
    if layout == "mixed-precision":
        layout = _implied_layout(module, weights)
    if layout not in _BYTE_FORMATS + _PACKED_FORMATS:
        known = ", ".join(_BYTE_FORMATS + _PACKED_FORMATS)
        raise module.refusal(f"its `format` is {layout!r:.100}, and wdsl reads {known}")
    match layout, weights.type, weights.num_bits, weights.symmetric:
        case "pack-quantized", "int", _, _:
            return _words(module, weights)
        case "mxfp4-pack-quantized", "float", 4, True:
            return floats.mxfp4(module, "weight_packed", "weight_scale", weights.group_size)
        case "nvfp4-pack-quantized", "float", 4, True:
            return floats.nvfp4(module, "weight_packed", weights.group_size, "divisor", "weight_global_scale")
        case _, "int" | "float", 8, _ if layout in _BYTE_FORMATS:
            return _bytes(module, weights)
    kind = f"{'' if weights.symmetric else 'asymmetric '}{weights.type!r:.100} of {weights.num_bits} bits"
    raise module.refusal(f"wdsl does not read {kind} in the format {layout}")


def _scheme(module: Module, config: Config) -> tuple[_Weights, str | None]:
    """Choose among the groups as the library does: by the module's name, then a pattern, then a class."""
    settings = config.read(_Settings)
    if settings.sparsity_config and (sparse := settings.sparsity_config.format) != "dense":
        raise module.refusal(f"its checkpoint is sparse, in the format {sparse!r:.100}")

    def rank(target: str) -> int:
        if target.startswith("re:"):
            return 2 * config.matches(target[3:], module.name)
        return 3 if target == module.name else int(target[:1].isupper())

    if any(rank(target) > 1 for target in settings.ignore or ()):
        raise module.refusal("it is packed, but its config's `ignore` lists it")
    ranked = [
        (max(map(rank, group.targets), default=0), (group.weights, group.format or settings.format))
        for group in settings.config_groups.values()
        if group.weights
    ]
    best = max((each for each, _ in ranked), default=0)
    schemes = {scheme for each, scheme in ranked if each == best}
    if len(schemes) != 1:
        count = "more than one" if schemes and best else "none"
        raise module.refusal(f"{count} of its config's `config_groups` targets it")
    return schemes.pop()


def _implied_layout(module: Module, weights: _Weights) -> str:
    if "weight_packed" not in module.parts:
        return "naive-quantized"
    if weights.type == "int":
        return "pack-quantized"
    return "nvfp4-pack-quantized" if "weight_global_scale" in module.parts else "mxfp4-pack-quantized"


def _strategy(weights: _Weights) -> str:
    implied = "tensor" if weights.group_size is None else "channel" if weights.group_size == -1 else "group"
    return weights.strategy or implied


def _words(module: Module, weights: _Weights) -> Packed:
    strategy, bits = _strategy(weights), weights.num_bits
    if strategy not in ("group", "channel", "tensor") or (strategy == "group" and not weights.group_size):
        raise module.refusal(f"its strategy is {strategy!r:.100}, with the group size {weights.group_size}")
    m, words = module.sizes("weight_packed")
    k = words * 32 // max(bits, 1)
    group = weights.group_size if strategy == "group" else None
    type_name = module.integer_format(bits, group, k, weights.symmetric)
    groups = k // (group or k)
    module.take("codes", "weight_packed", ["i32"], (m, words))
    module.take("scales", "weight_scale", FLOATS, *(ONE_NUMBER if strategy == "tensor" else [(m, groups)]))
    if "weight_shape" in module.parts:
        module.take(
            "shape", "weight_shape", [I64, "i32"], (3,) if module.shape_of("weight_shape") == (3,) else (2,)
        )
    if "weight_g_idx" in module.parts:
        module.take("groups", "weight_g_idx", ["i32"], (k,))
    has_zeros = "weight_zero_point" in module.parts
    if not weights.symmetric or (has_zeros and module.type_of("weight_zero_point") == "i32"):
        module.take("zeros", "weight_zero_point", ["i32"], (ceil_div(m * bits, 32), groups))
    elif has_zeros:
        module.take_as_it_is("no_zeros", "weight_zero_point", ["i8"])
    return module.packed("words", type_name, m, k)


def _bytes(module: Module, weights: _Weights) -> Packed:
    strategy, code_type = _strategy(weights), "i8" if weights.type == "int" else "f8_e4m3"
    if not weights.symmetric:
        raise module.refusal("it has 8 bits with zero points, and wdsl reads only symmetric 8 bits")
    module.sizes("weight")
    if "weight_zero_point" in module.parts:
        module.take_as_it_is("no_zeros", "weight_zero_point", [code_type])
    if strategy == "block" and weights.type == "float":
        if isinstance(block := weights.block_structure or (), str):
            block = (128, 128) if block == "128x128" else ()
        return floats.by_block(module, "weight_scale", block)
    if strategy not in ("tensor", "channel"):
        how = f"in groups of {weights.group_size}" if strategy == "group" else f"by {strategy!r:.100}"
        raise module.refusal(f"it has 8 bits {how}, and wdsl reads them by tensor or row, and FP8 by block")
    return floats.by_row(module, code_type, "weight_scale", "tensor" if strategy == "tensor" else "row")
