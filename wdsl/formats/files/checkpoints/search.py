"""Finds the module, or the experts, that a name stands for in a checkpoint."""

import difflib
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from wdsl.base.errors import InputError
from wdsl.formats.files import lookup
from wdsl.formats.files.checkpoints import compressed_tensors, config, floats, gptq
from wdsl.formats.files.checkpoints.module import FLOATS, Module, Packed, Stored, is_part, owner, parts_of
from wdsl.formats.files.checkpoints.shards import Shards
from wdsl.formats.table import PLAIN_TYPES

_METHODS: dict[str, Callable[[Module, config.Config], Packed]] = {
    "gptq": gptq.gptq,
    "awq": gptq.awq,
    "compressed-tensors": compressed_tensors.packed,
    "fp8": floats.fp8,
    "fbgemm_fp8": floats.fp8,
    "modelopt": floats.modelopt,
    "mxfp4": floats.gpt_oss,
}
_WIDE_FLOATS = (*FLOATS, "f64")
_MOST_NAMES_SEARCHED = 2000


class Weights(Struct, frozen=True):
    shape: tuple[int, ...]
    pieces: tuple[Packed, ...]
    """There is one, or one for each expert. All have the same type and shape."""
    config: Path | None
    index: Path | None

    @property
    def files(self) -> list[Path]:
        """List the files that have a say in the weights."""
        shards = {stored.path for piece in self.pieces for stored in piece.tensors.values()}
        return [*filter(None, (self.config, self.index)), *sorted(shards)]


def find(path: Path, name: str | None) -> Weights | None:
    """Give None for a tensor that stands alone in the file that is named, which `lookup` finds."""
    if not lookup.is_folder(path) and (name is None or _stands_alone(path, name)):
        return None
    weights = _Search(Shards(path)).weights(name)
    first = weights.pieces[0]
    is_named_tensor = first.layout == "plain" and (first.name, first.tensors["codes"].path) == (name, path)
    return None if is_named_tensor and not weights.config else weights


def packed(module: Module, settings: config.Config | None) -> Packed:
    """Describe a quantized module by the method that its config names."""
    if settings:
        if method := _METHODS.get(settings.method):
            return method(module, settings)
        stated = f"is {settings.method[:100]!r}" if settings.method else "is not stated"
        raise module.refusal(f"its `quant_method` {stated}, and wdsl reads {', '.join(_METHODS)}")
    if "blocks" in module.parts:
        return floats.gpt_oss(module)
    raise module.refusal(
        "it is quantized, and its tensors alone could mean more than one thing; "
        "put the model's config.json, with its `quantization_config`, beside them"
    )


def _stands_alone(path: Path, name: str) -> bool:
    """Say so without opening other shards, and if possible without a config, as either may be damaged."""
    if not lookup.is_safetensors(path):
        return True
    header = lookup.entries(path)
    if name not in header:
        return False
    if parts_of(owner(name, header) or name, header) == {"weight": name}:
        is_float = header[name].type_name in _WIDE_FLOATS
        if (is_float and name.endswith(".weight")) or (
            not is_part(name) and (is_float or not lookup.parts(path))
        ):
            return True
    return _is_matrix(path, name) and not config.find(path.parent)


def _is_matrix(path: Path, name: str) -> bool:
    entry = lookup.entries(path)[name]
    return len(entry.shape) in (2, 3) and entry.type_name in PLAIN_TYPES


class _Search:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._config_read: Path | None = None

    def weights(self, name: str | None) -> Weights:
        shards = self._shards
        if name is None:
            raise InputError(f"{shards.path} is a checkpoint: name a module after the path{self._hint('')}")
        names = [name] if owner(name, shards.places) else self._experts(name)
        stacked = name.replace(".*.", ".")
        if not names and not owner(stacked, shards.places):
            raise self._not_found(name)
        pieces = [self._piece(each) for each in names or [stacked]]
        first, shape = pieces[0], pieces[0].shape
        if names and names != [name]:
            _check_alike(pieces, shards.path)
            shape = (len(pieces), *first.shape)
        return Weights(shape, tuple(pieces), self._config_read, shards.index)

    @cached_property
    def _config(self) -> config.Config | None:
        """It is read only for a module that needs it."""
        found = config.find(self._shards.folder)
        self._config_read = found.path if found else None
        return found

    def _experts(self, name: str) -> list[str]:
        """List the experts of a name that has a `*` for their number, or no number after `experts`."""
        shards = self._shards
        before, mark, after = name.partition("*") if "*" in name else name.rpartition("experts.")
        if not mark:
            return []
        before, after = (before, after) if mark == "*" else (before + mark, f".{after}")
        numbered = re.compile(rf"{re.escape(before)}(0|[1-9][0-9]{{0,5}})(?![0-9])")
        numbers = {int(found[1]) for found in map(numbered.match, shards.places) if found}
        names = [f"{before}{number}{after}" for number in range(max(numbers, default=-1) + 1)]
        absent = [each for each in names if not owner(each, shards.places)]
        if len(absent) == len(names):
            return []
        if absent:
            raise self._not_found(absent[0], f", though it has {len(names) - len(absent)} other experts")
        if shards.missing:
            raise InputError(f"{shards.path} lacks {shards.missing[0].name}, which may hold further experts")
        return names

    def _piece(self, name: str) -> Packed:
        shards = self._shards
        module = Module(owner(name, shards.places) or name, shards)
        # A tensor of a split file that no config scales is taken as it is, like one of the named file.
        is_tensor = name in shards.places and _is_matrix(shards.folder / shards.file_of(name), name)
        if not self._is_quantized(module):
            return self._plain(name if is_tensor else parts_of(module.name, shards.places)["weight"])
        if not self._config and is_tensor and shards.path != shards.folder:
            return self._plain(name)
        return packed(module, self._config)

    def _is_quantized(self, module: Module) -> bool:
        if "weight" not in module.parts:
            return True
        is_bare = module.name in self._shards.places
        if module.type_of("weight") not in _WIDE_FLOATS:
            return len(module.parts) > 1 or (not is_bare and bool(self._config))
        # Floats beside a scale may or may not have been multiplied by it, unless the config says `dense`.
        is_scaled = not is_bare and not module.parts.keys().isdisjoint(("weight_scale", "weight_scale_inv"))
        return is_scaled and not (self._config and self._config.settings.get("format") == "dense")

    def _plain(self, tensor: str) -> Packed:
        path, entry = lookup.find(self._shards.folder / self._shards.file_of(tensor), tensor)
        codes = Stored(path, entry, entry.shape[-2:])
        return Packed(tensor, "plain", entry.shape, entry.type_name, {"codes": codes})

    def _not_found(self, name: str, remark: str = "") -> InputError:
        shards = self._shards
        if shards.missing:
            missing = shards.missing[0].name
            return InputError(f"{shards.path} is split; {name!r} may be in {missing}, which is missing")
        return InputError(f"{shards.path} has no tensor or module {name!r}{remark or self._hint(name)}")

    def _hint(self, name: str) -> str:
        tensors = self._shards.places
        start = name[: len(name) // 2]
        likely = sorted(tensors, key=lambda each: not each.startswith(start))[:_MOST_NAMES_SEARCHED]
        modules = list(dict.fromkeys((owner(each, tensors) or each)[:100] for each in likely))
        if near := difflib.get_close_matches(name[:100], [*modules, *(each[:100] for each in likely)], n=1):
            return f"; did you mean {near[0]!r}?"
        return f"; it has, for one, {modules[len(modules) // 2]!r}" if modules else ""


def _check_alike(experts: list[Packed], path: Path) -> None:
    def described(expert: Packed) -> str:
        scales = "" if expert.scale_type == "auto" else f" with {expert.scale_type} scales"
        return f"{list(expert.shape)} of {expert.type_name}{scales}"

    first = experts[0]
    if len(first.shape) != 2:
        raise InputError(f"{first.name!r} in {path} is {described(first)}, and an expert is one matrix")
    for other in experts:
        if described(other) != described(first):
            raise InputError(
                f"the experts in {path} differ: {first.name!r} is {described(first)}, "
                f"and {other.name!r} is {described(other)}"
            )
