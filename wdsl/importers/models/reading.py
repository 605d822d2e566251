"""Tells a folder, a file and a hub name apart, and reads the model from the best evidence that there is."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from wdsl.base.errors import InputError
from wdsl.formats.files import lookup
from wdsl.formats.files.checkpoints import config as quantization_config
from wdsl.formats.files.checkpoints.config import Config as Quantization
from wdsl.importers.models import checkpoint, gguf, hub, rules, skeleton
from wdsl.importers.models.checkpoint import Headers
from wdsl.importers.models.collector import Collector
from wdsl.importers.models.config import Config, MissingKeyError, load
from wdsl.importers.models.layers import Model
from wdsl.importers.models.quantization import quantized
from wdsl.importers.models.tensors import Tensor, check_supported, collect
from wdsl.importers.text import BLOCK_BYTES

_ASSUMED_TYPE = "bf16"
_SHARING_TYPES = ("zamba", "zamba2")
"""Their checkpoints hold once what several layers share, so only transformers' model gives the calls."""


def read_model(source: str | Path) -> Model:
    """Reads a folder, safetensors, GGUF, a `config.json` or a hub name. A `Path` is never a hub name."""
    try:
        return read(source)
    except (InputError, OSError) as error:
        raise InputError(f"cannot import {source}: {getattr(error, 'strerror', None) or error}") from None


def is_checkpoint(source: str | Path) -> bool:
    """Whether this is a hub name, a folder or safetensors, none of which can be read as one stream."""
    path = Path(source)
    if hub.name_in(source) or lookup.is_folder(path) or path.name.endswith(".safetensors.index.json"):
        return True
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises on a name that is too long)
        return False
    with path.open("rb") as stream:
        return is_safetensors(stream.read(9))


def is_safetensors(start: bytes) -> bool:
    """The header's length takes eight bytes, of which the last four are zero."""
    return start[4:9] == b"\0\0\0\0{"


def read(source: str | Path) -> Model:
    if name := hub.name_in(source):
        return _from_hub(name)
    path = Path(source)
    if lookup.is_folder(path):
        return _from_folder(path)
    with path.open("rb") as stream:
        start = stream.read(BLOCK_BYTES)
        if start.startswith(gguf.MAGIC):
            return gguf.read(start, stream, path)
    if path.name.endswith(".safetensors.index.json"):
        return _from_folder(path.parent)
    if is_safetensors(start):
        return _from_headers(checkpoint.local(path), _name_of(path), is_local=True)
    return from_config(load(path), path)


def from_config(config: Config, path: Path | None) -> Model:
    """Reads a config alone. Only one that is named `config.json` has a say from the files beside it."""
    folder = path.parent if path and path.name == "config.json" else None
    return _from_config(config, folder, _name_of(path) if path else "model", Collector())


def _from_hub(name: str) -> Model:
    folder = hub.snapshot(name)
    cached = None
    with suppress(InputError):
        cached = checkpoint.local(folder)
    if headers := cached or hub.headers(name, folder):
        return _from_headers(headers, name, is_local=bool(cached))
    return _from_config(load(folder / "config.json"), folder, name, Collector())


def _from_folder(folder: Path) -> Model:
    files = sorted(each for each in folder.iterdir() if not each.name.startswith("."))
    if any(each.suffix == ".safetensors" for each in files):
        return _from_headers(checkpoint.local(folder), _name_of(folder), is_local=True)
    models = sorted({(lookup.parts(each) or [each])[0] for each in files if each.suffix == ".gguf"})
    if len(models) > 1:
        raise InputError(f"it holds both {models[0].name} and {models[1].name}; name one")
    if not models and folder / "config.json" not in files:
        raise InputError("it is a folder with no safetensors, GGUF file or config.json")
    return read(models[0] if models else folder / "config.json")


def _from_headers(headers: Headers, name: str, is_local: bool) -> Model:
    folder, found = headers.folder, Collector()
    config = load(folder / "config.json") if os.path.lexists(folder / "config.json") else Config()
    check_supported(config)
    if config.language_model().model_type() in _SHARING_TYPES:
        return _from_config(config, folder, name, found)
    try:
        tensors = list(checkpoint.tensors(headers, _quantization(config, folder)))
    except checkpoint.UnreadFormatError as error:
        found.remarks.append(f"the headers are not used: {error}")
        try:
            return _from_config(config, folder, name, found)
        except InputError:
            raise InputError(f"{error}; import the model that it was quantized from") from None
    collect(tensors, config, found, folder if is_local else None)
    count = len(headers.files)
    files = f"the headers of {count} safetensors files" if count > 1 else "the header of a safetensors file"
    return found.model(name, files if is_local else f"{files} on the hub")


def _from_config(config: Config, folder: Path | None, name: str, found: Collector) -> Model:
    settings = config.language_model()
    if not settings.model_type():
        raise InputError(f"it has no `model_type`; {skeleton.REMEDY}")
    check_supported(config)
    settings.layers()
    tensors, origin = _tensors_of(config)
    if nest := config.nest():
        found.remarks.append(f"only the language model, `{nest}`, is here")
    if not settings.dtype():
        found.remarks.append(
            f"it names no dtype, so {_ASSUMED_TYPE} is assumed where weights are not quantized"
        )
    tensors = [replace(each, a=settings.dtype() or _ASSUMED_TYPE) for each in _gate_and_up_apart(tensors)]
    if quantization := _quantization(config, folder):
        tensors = [quantized(each, quantization, settings) for each in tensors]
        found.remarks.append("the formats follow its quantization config, and its tensors were not seen")
    collect(tensors, config, found)
    return found.model(name, origin)


def _tensors_of(config: Config) -> tuple[list[Tensor], str]:
    by_transformers = "a config.json, as transformers builds it"
    if not rules.cover(config):
        return skeleton.tensors(config), by_transformers
    try:
        return rules.tensors(config.language_model()), "a config.json"
    except MissingKeyError as missing:
        # transformers has a default for each key, on which some published configs rely.
        try:
            return skeleton.tensors(config), by_transformers
        except InputError:
            raise InputError(f"{missing}; add it, or {skeleton.REMEDY}") from None


def _gate_and_up_apart(tensors: Iterable[Tensor]) -> Iterator[Tensor]:
    """Most checkpoints keep apart the two matrices that transformers joins."""
    for tensor in tensors:
        if not tensor.name.endswith(".gate_up_proj"):
            yield tensor
            continue
        shape = list(tensor.shape)
        shape[-1 if tensor.is_transposed else -2] //= 2
        for half in ("gate_proj", "up_proj"):
            yield replace(tensor, name=tensor.name.removesuffix("gate_up_proj") + half, shape=tuple(shape))


def _quantization(config: Config, folder: Path | None) -> Quantization | None:
    path = (folder or Path()) / "config.json"
    if isinstance(mlx := config.get("quantization"), dict) and "bits" in mlx:
        return Quantization(path, "mlx", mlx)
    stated = quantization_config.stated_in(path, config)
    return quantization_config.completed(stated, folder) if folder else stated


def _name_of(path: Path) -> str:
    """A file with a name that any model's could have is known by its folder."""
    if lookup.is_folder(path):
        return path.resolve().name
    is_usual = path.name == "config.json" or path.name.startswith(("model.", "model-0"))
    return path.parent.resolve().name if is_usual else path.stem
