"""Says which format a quantization config gives a matrix, where there are no headers to show it."""

import re
from fnmatch import fnmatchcase
from typing import Any

from msgspec.structs import replace

from wdsl.formats.files.checkpoints.config import Config as Quantization
from wdsl.importers.models.config import Config
from wdsl.importers.models.tensors import Tensor, is_head, is_router, is_table
from wdsl.importers.text import plain

_EXCLUSIONS = (
    "modules_to_not_convert",
    "ignore",
    "exclude_modules",
    "ignored_layers",
    "llm_int8_skip_modules",
)
_MODELOPT = {
    **dict.fromkeys(("FP8", "FP8_PER_CHANNEL_PER_TOKEN"), "fp8_row"),
    **dict.fromkeys(("NVFP4", "W4A16_NVFP4"), "nvfp4"),
    "FP8_PB_WO": "fp8_block",
}
_ROOT = re.compile(r"^(?:(?:model|language_model|backbone|transformer)\.)+")
_UNKNOWN = ""


def quantized(tensor: Tensor, quantization: Quantization, settings: Config) -> Tensor:
    """Gives the tensor its format, or leaves its type and notes a format that wdsl lacks."""
    stated, method = quantization.settings, quantization.method
    if len(tensor.shape) < 2 or is_table(tensor) or is_router(tensor, settings):
        return tensor
    covers_head = method in ("compressed-tensors", "modelopt", "mlx") or stated.get("lm_head")
    if is_head(tensor, settings) and not covers_head:
        return tensor
    excluded = [each for key in _EXCLUSIONS for each in _listed(stated.get(key))]
    excluded += [f"re:{key[2:]}" for key in _table(stated.get("dynamic")) if key.startswith("-:")]
    if any(_names(each, tensor, quantization) for each in excluded):
        return tensor
    name = _format(tensor, quantization)
    if name == _UNKNOWN:
        return replace(tensor, dropped=(f"quantization by {plain(method) or 'an unnamed method'}",))
    if name is None:
        return tensor
    notes = ("activation order",) if stated.get("desc_act") else ()
    return replace(tensor, a=name, scale_type="f32" if name == "nvfp4" else "auto", dropped=notes)


def mlx_format(scheme: dict[str, Any]) -> str:
    """MLX's affine groups have a scale and an offset, as groups with zero points do."""
    if scheme.get("mode") in ("mxfp4", "nvfp4"):
        return str(scheme["mode"])
    if scheme.get("mode", "affine") != "affine":
        return _UNKNOWN
    return _integers(scheme.get("bits"), scheme.get("group_size"), False)


def _format(tensor: Tensor, quantization: Quantization) -> str | None:
    """Gives None for a matrix that the config leaves as it is."""
    stated, is_expert = quantization.settings, len(tensor.shape) == 3
    bits, group = (
        stated.get("bits", stated.get("w_bit")),
        stated.get("group_size", stated.get("q_group_size")),
    )
    match quantization.method:
        case "mxfp4":
            return "mxfp4" if is_expert else None
        case "fp8" if is_expert and stated.get("expert_dtype") == "fp4":
            return "mxfp4"
        case "fp8" | "fbgemm_fp8":
            block = stated.get("weight_block_size")
            return "fp8_row" if not block else "fp8_block" if block == [128, 128] else _UNKNOWN
        case "gptq":
            return _integers(bits, group, stated.get("sym", True))
        case "awq":
            return _integers(bits, group, not stated.get("zero_point", True))
        case "mlx":
            return mlx_format(stated)
        case "modelopt" if stated.get("quant_algo") == "MIXED_PRECISION":
            layers = _table(stated.get("quantized_layers"))
            scheme = next((layers[name] for name in layers if _names(name, tensor, quantization)), None)
            return _MODELOPT.get(str(_table(scheme).get("quant_algo")), _UNKNOWN) if scheme else None
        case "modelopt":
            return _MODELOPT.get(str(stated.get("quant_algo")), _UNKNOWN)
        case "compressed-tensors":
            return _compressed(tensor, quantization)
    return _UNKNOWN


def _compressed(tensor: Tensor, quantization: Quantization) -> str | None:
    """A group that names the module comes before one that names a class, such as `Linear`."""
    groups = [_table(each) for each in _table(quantization.settings.get("config_groups")).values()]
    targets = [(target, each) for each in groups for target in _listed(each.get("targets"))]
    chosen = [each for target, each in targets if _names(target, tensor, quantization)]
    chosen += [each for target, each in targets if target == "Linear"]
    if not (weights := _table(chosen[0].get("weights")) if chosen else None):
        return None
    bits, group = weights.get("num_bits", 8), weights.get("group_size")
    if weights.get("type", "int") == "int":
        return _integers(bits, group, weights.get("symmetric", True))
    if bits == 4:
        return "nvfp4" if group == 16 else "mxfp4" if group == 32 else _UNKNOWN
    return {"block": "fp8_block", "group": _UNKNOWN}.get(str(weights.get("strategy")), "fp8_row")


def _integers(bits: object, group: object, is_symmetric: object) -> str:
    if bits == 4 and group in (32, 64, 128):
        return f"int4_g{group}{'' if is_symmetric else 'z'}"
    return "int8_row" if bits == 8 and group in (None, -1) and is_symmetric else _UNKNOWN


def _names(pattern: str, tensor: Tensor, quantization: Quantization) -> bool:
    """Whether a pattern names the tensor or a module around it. The first expert stands for its stack."""
    name = _ROOT.sub("", tensor.name)
    names = {name, name.replace(".experts.", ".experts.0.")}
    if pattern.startswith("re:"):
        roots = ("", "model.", "model.language_model.", "language_model.model.", "backbone.")
        return any(quantization.matches(pattern[3:], root + each) for root in roots for each in names)
    pattern = _ROOT.sub("", pattern)
    if "*" not in pattern:
        return any(f".{pattern}." in f".{each}." for each in names)
    return any(fnmatchcase(f".{each}.", f"*.{pattern}.*") for each in names)


def _listed(value: object) -> list[str]:
    return [str(each) for each in value] if isinstance(value, list) else []


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
