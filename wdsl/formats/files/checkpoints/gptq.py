"""Checks a module of GPTQ or of AWQ against its config. The two name their tensors alike."""

import re
from typing import Any

from msgspec import Struct

from wdsl.base.sizes import ceil_div
from wdsl.formats.files.checkpoints.config import Config
from wdsl.formats.files.checkpoints.module import FLOATS, Module, Packed

_FOLLOWED = ("bits", "group_size", "sym", "desc_act", "static_groups", "pack_dtype")
_CALIBRATION = ("mse", "damp_percent", "damp_auto_increment", "act_group_aware", "true_sequential")
"""These overrides change how the codes were chosen, but not what they mean."""
_FIRST_WITH_BORROWS = (0, 9)
"""From this version on, GPTQModel subtracts the ones from a whole word of zero points at once."""


class _Meta(Struct):
    quantizer: str | list[str] = ""


class _Common(Struct, kw_only=True):
    bits: int
    group_size: int
    desc_act: bool | None = False
    static_groups: bool | None = False
    checkpoint_format: str | None = None
    format: str | None = None
    pack_dtype: str | None = None
    dynamic: dict[str, dict[str, Any] | bool | None] | None = None


class _Gptq(_Common):
    sym: bool = True
    is_marlin_format: bool = False
    meta: _Meta | None = None


class _Awq(_Common):
    zero_point: bool = True
    version: str | None = None
    backend: str | None = None


def gptq(module: Module, config: Config) -> Packed:
    settings = config.read(_Gptq, **_overrides(module, config, config.read(_Gptq), _FOLLOWED))
    stated = (settings.checkpoint_format, settings.format, "marlin" if settings.is_marlin_format else None)
    version = _version(module, "GPTQ format", stated, ("gptq", "gptq_v2"))
    words, m = _sizes(module, settings)
    k = words * 32 // (settings.bits if settings.bits > 0 else 1)
    type_name, groups = _format(module, settings, k, settings.sym)
    module.take("codes", "qweight", ["i32"], (words, m))
    module.take("scales", "scales", FLOATS, (groups, m))
    module.take("zeros", "qzeros", ["i32"], (groups, ceil_div(m * settings.bits, 32)))
    if "g_idx" in module.parts or (settings.desc_act and groups > 1):
        module.take("groups", "g_idx", ["i32"], (k,))
    less_one = "less_one_with_borrows" if _is_by_gptqmodel(settings.meta) else "less_one"
    return module.packed("gptq", type_name, m, k, zeros="as_is" if version == "gptq_v2" else less_one)


def awq(module: Module, config: Config) -> Packed:
    older = {"w_bit": "bits", "q_group_size": "group_size"}
    renamed = {new: config.settings[old] for old, new in older.items() if old in config.settings}
    overrides = _overrides(module, config, config.read(_Awq, **renamed), ("bits", "group_size", "zero_point"))
    settings = config.read(_Awq, **renamed | overrides)
    backend = "llm-awq" if settings.backend in ("llm-awq", "llm_awq") else None
    stated = (settings.version, settings.format, settings.checkpoint_format, backend)
    _version(module, "AWQ version", stated, ("gemm",))
    if settings.bits != 4:
        raise module.refusal(f"it has {settings.bits} bits, and wdsl reads AWQ of 4 bits")
    k, words = _sizes(module, settings)
    type_name, groups = _format(module, settings, k, not settings.zero_point)
    module.take("codes", "qweight", ["i32"], (k, words))
    module.take("scales", "scales", FLOATS, (groups, 8 * words))
    module.take("zeros", "qzeros", ["i32"], (groups, words))
    return module.packed("awq", type_name, 8 * words, k)


def _overrides(
    module: Module, config: Config, settings: _Common, followed: tuple[str, ...]
) -> dict[str, Any]:
    """The first pattern of `dynamic` that matches decides."""
    for pattern, overrides in (settings.dynamic or {}).items():
        if not config.matches(pattern[2:] if pattern[:2] in ("+:", "-:") else pattern, module.name):
            continue
        if pattern.startswith("-:") or not isinstance(overrides, dict):
            raise module.refusal(f"it is packed, but `dynamic` leaves it out with {pattern[:100]!r}")
        if other := [key for key in overrides if key not in followed + _CALIBRATION]:
            raise module.refusal(f"`dynamic` overrides its {other[0][:100]!r}, which wdsl does not follow")
        return overrides
    return {}


def _version(module: Module, what: str, stated: tuple[str | None, ...], known: tuple[str, ...]) -> str:
    """A config may state the layout under several keys. The first that is known is the default."""
    names = sorted({name.lower() for name in stated if name}) or [known[0]]
    if other := [name for name in names if name not in known]:
        raise module.refusal(f"its {what} is {other[0][:100]!r}, and wdsl reads {' and '.join(known)}")
    if len(names) > 1:
        raise module.refusal(f"its config gives two as its {what}, {' and '.join(names)}")
    return names[0]


def _sizes(module: Module, settings: _Common) -> tuple[int, ...]:
    if (pack_type := settings.pack_dtype or "int32").removeprefix("torch.") != "int32":
        raise module.refusal(f"its pack type is {pack_type[:100]!r}, and wdsl reads int32")
    return module.sizes("qweight")


def _format(module: Module, settings: _Common, k: int, symmetric: bool) -> tuple[str, int]:
    """Give the format, and the number of groups in a row."""
    group = None if settings.group_size == -1 else settings.group_size
    if settings.desc_act and not settings.static_groups and group not in (None, k):
        raise module.refusal("it has activation order (`desc_act`), so its groups do not run along k")
    return module.integer_format(settings.bits, group, k, symmetric), k // (group or k)


def _is_by_gptqmodel(meta: _Meta | None) -> bool:
    found = re.search(r"gptqmodel:([0-9]{1,9})\.([0-9]{1,9})", str(meta.quantizer).lower()) if meta else None
    return bool(found and (int(found[1]), int(found[2])) >= _FIRST_WITH_BORROWS)
