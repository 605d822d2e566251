"""Lists a model's tensors, with their true shapes and formats, from the headers of its safetensors files."""

from collections.abc import Iterator
from pathlib import Path

from wdsl.base.errors import InputError
from wdsl.formats.files.checkpoints.config import Config as Quantization
from wdsl.formats.files.checkpoints.module import FLOATS, Module, owner, parts_of
from wdsl.formats.files.checkpoints.search import packed
from wdsl.formats.files.checkpoints.shards import Shards
from wdsl.formats.files.entry import Entry
from wdsl.importers.models.quantization import mlx_format
from wdsl.importers.models.tensors import Tensor
from wdsl.importers.text import plain

_SIDE_PARTS = (".biases", "_bias", ".bias")
_WORDS = "safetensors' 'U32'"


class UnreadFormatError(InputError):
    """The tensors are packed in a way that wdsl does not know, so their shapes are not the matrices'."""


class Headers(Shards):
    """Stands for a checkpoint of which only the headers are at hand, by the names of their files."""

    def __init__(self, folder: Path, headers: dict[str, dict[str, Entry]]) -> None:
        self.path = self.folder = folder
        self.index, self.missing, self.files = None, [], headers
        self.places = {tensor: file for file, header in headers.items() for tensor in header}

    def header(self, file: str) -> dict[str, Entry]:
        return self.files[file]

    def file_of(self, tensor: str) -> str:
        return self.places[tensor]

    def entry(self, tensor: str) -> Entry:
        return self.files[self.places[tensor]][tensor]

    def require_bytes(self, path: Path, end: int) -> None:
        """No weights are read."""


def local(path: Path) -> Headers:
    """Reads the headers of a folder, or of a file and the other shards of its model."""
    shards = Shards(path)
    if shards.missing:
        raise InputError(f"it is split, and {shards.missing[0].name} is missing")
    headers: dict[str, dict[str, Entry]] = {}
    for tensor in shards.places:
        file = shards.file_of(tensor)
        headers.setdefault(file, {})[tensor] = shards.header(file)[tensor]
    return Headers(shards.folder, headers)


def tensors(headers: Headers, quantization: Quantization | None) -> Iterator[Tensor]:
    names = headers.places
    if any(".lora_A." in name for name in names):
        raise InputError("it is an adapter; import the model that it adapts")
    modules = (owner(name, names) or name for name in names if not name.endswith(_SIDE_PARTS))
    for module in dict.fromkeys(modules):
        bias = f"{module}.bias" in names or f"{module}_bias" in names
        parts = parts_of(module, names)
        codes = headers.entry(parts["weight"]) if "weight" in parts else None
        if codes and codes.type_name == _WORDS and quantization and quantization.method == "mlx":
            yield _mlx(module, headers, quantization, bias)
        elif codes and _is_plain(codes, parts):
            yield Tensor(module, codes.shape, codes.type_name, bias=bias)
        else:
            try:
                found = packed(Module(module, headers), quantization)
            except InputError as error:
                raise UnreadFormatError(str(error).replace(f" in {headers.path}", "")) from None
            is_transposed = None if len(found.shape) == 3 and found.layout == "bytes" else False
            yield Tensor(
                module, found.shape, found.type_name, found.scale_type, bias, is_transposed=is_transposed
            )


def _is_plain(codes: Entry, parts: dict[str, str]) -> bool:
    """Integers under the name `weight` are packed, and those under other names are tables."""
    if codes.type_name in (*FLOATS, "f64") or len(codes.shape) < 2:
        return True
    return len(parts) == 1 and (codes.type_name.startswith("f8") or not parts["weight"].endswith(".weight"))


def _mlx(module: str, headers: Headers, quantization: Quantization, bias: bool) -> Tensor:
    own = quantization.settings.get(module)
    scheme = own if isinstance(own, dict) else quantization.settings
    *stack, words = headers.entry(f"{module}.weight").shape
    if type(bits := scheme.get("bits")) is not int or not 0 < bits <= 8:
        raise UnreadFormatError(f"its config gives no `bits` for {plain(module)}")
    shape = (*stack, words * 32 // bits)
    if name := mlx_format(scheme):
        return Tensor(module, shape, name, bias=bias, is_transposed=False)
    nearest = {2: "q2_0", 3: "q3_K", 4: "q4_1", 5: "q5_1", 6: "q6_K"}.get(bits, "q8_0")
    note = f"MLX's own layout of {bits} bits"
    return Tensor(module, shape, nearest, bias=bias, dropped=(note,), is_transposed=False)
