"""Gathers the tensors of a module, checks them against what its config implies, and describes the result."""

import math
from collections.abc import Collection, Container, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from wdsl.base.diagnostics import series
from wdsl.base.errors import InputError
from wdsl.formats.files.checkpoints.shards import Shards
from wdsl.formats.files.entry import Entry
from wdsl.formats.files.safetensors import WIDTHS

Shape = tuple[int, ...]
Layout = Literal["plain", "gptq", "awq", "words", "bytes", "mxfp4", "nvfp4"]
"""`words` is compressed-tensors' packing of integers into i32, and `bytes` has one code in each byte."""

FLOATS = ("f16", "bf16", "f32")
ONE_NUMBER: tuple[Shape, ...] = ((1, 1), (1,), ())

_CODES = ("weight", "qweight", "weight_packed", "blocks")
_PARTS = (
    *_CODES,
    *("scales", "qzeros", "g_idx", "scale", "weight_scale", "weight_scale_inv", "weight_scale_2"),
    *("weight_global_scale", "weight_zero_point", "weight_g_idx", "weight_shape"),
)
_ENDINGS = {f".{part}": part for part in _PARTS} | {
    **{f"_{part}": part for part in ("blocks", "scales", "weight_scale", "weight_scale_2")},
    **{"_scale_inv": "weight_scale_inv", "_scale": "weight_scale", "": "weight"},
}
"""A module's name and one of these make a tensor's name. Stacks of experts have those without a dot."""
_BYSTANDERS = (".bias", ".input_scale", ".input_global_scale", ".input_zero_point", "_bias", "_input_scale")
"""These tensors have no say in the weights."""
_GROUPS = (32, 64, 128)


class Stored(Struct, frozen=True):
    path: Path
    entry: Entry
    grid: Shape = ()
    """This is the shape of what belongs to one matrix, whatever axes the file gives it."""


class Packed(Struct, frozen=True):
    """Describes a matrix, or a stack of them, as its tensors hold it."""

    name: str
    layout: Layout
    shape: Shape
    type_name: str
    tensors: dict[str, Stored]
    """Besides `codes` there may be `scales`, `zeros`, a `factor` or a `divisor` of the whole matrix, and
    `groups`, `shape` and `no_zeros`, which are only checked."""
    scale_type: str = "auto"
    zeros: Literal["as_is", "less_one", "less_one_with_borrows"] = "as_is"


def owner(name: str, tensors: Container[str]) -> str | None:
    """Give the module that a name stands for, which is its own or that of one of its tensors."""
    for ending in sorted((*_ENDINGS, *_BYSTANDERS), key=lambda each: (each[:1] != ".", -len(each))):
        module = name.removesuffix(ending)
        is_named = name.endswith(ending) and (name in tensors or ending in ("", ".weight"))
        if is_named and any(part in _CODES for part in parts_of(module, tensors)):
            return module
    return None


def is_part(tensor: str) -> bool:
    """Whether a tensor is named like one of a module's."""
    return tensor.endswith((*filter(None, _ENDINGS), *_BYSTANDERS))


def parts_of(module: str, tensors: Container[str]) -> dict[str, str]:
    """Name the tensor of each part that the module has."""
    return {part: module + ending for ending, part in _ENDINGS.items() if module + ending in tensors}


class Module:
    """A method takes the parts that it expects. Any that is left over is an error, as it may matter."""

    def __init__(self, name: str, shards: Shards) -> None:
        self.name, self._shards = name, shards
        self.parts: dict[str, Stored] = {}
        # An index may leave out a tensor that its shard holds.
        for file in sorted({shards.file_of(each) for each in parts_of(name, shards.places).values()}):
            header = shards.header(file)
            for part, tensor in parts_of(name, header).items():
                if shards.places.get(tensor, file) == file:
                    self.parts[part] = Stored(shards.folder / file, header[tensor])
        self._stack: Shape = ()
        self._taken: set[str] = set()
        self._tensors: dict[str, Stored] = {}

    def refusal(self, why: str) -> InputError:
        return InputError(f"cannot take {self.name!r} in {self._shards.path}: {why}")

    def type_of(self, part: str) -> str:
        return self._part(part).entry.type_name

    def shape_of(self, part: str) -> Shape:
        return self._part(part).entry.shape

    def sizes(self, part: str, axes: int = 2) -> Shape:
        """Give the last axes of the codes. An axis before them counts the matrices of a stack."""
        shape = self.shape_of(part)
        if len(shape) not in (axes, axes + 1) or 0 in shape:
            raise self.refusal(f"its `{part}` is {list(shape)}, which is no matrix or stack of them")
        self._stack = shape[:-axes]
        return shape[-axes:]

    def has_shape(self, part: str, shapes: Sequence[Shape]) -> bool:
        """Whether each matrix has one of these. A stack may share a number, or what is only checked."""
        shape = self.shape_of(part)
        shared = ONE_NUMBER if () in shapes else shapes if part.endswith(("g_idx", "shape")) else ()
        return shape in [*((*self._stack, *each) for each in shapes), *shared]

    def take(self, role: str, part: str, types: Collection[str], *shapes: Shape) -> None:
        """Check a part's type and shape. The first shape is the one that `unpack` sees."""
        stored = self._part(part)
        kind, shape = stored.entry.type_name, stored.entry.shape
        if kind not in types:
            raise self.refusal(f"its `{part}` holds {kind}, where its config implies {series([*types])}")
        if not self.has_shape(part, shapes):
            wanted = [*self._stack, *shapes[0]]
            raise self.refusal(f"its `{part}` is {list(shape)}, where its config implies {wanted}")
        self._shards.require_bytes(stored.path, stored.entry.offset + WIDTHS[kind] * math.prod(shape))
        self._taken.add(part)
        self._tensors[role] = Stored(stored.path, stored.entry, shapes[0])

    def take_as_it_is(self, role: str, part: str, types: Collection[str]) -> None:
        """Take a part whose shape does not matter."""
        self.take(role, part, types, self.shape_of(part)[len(self._stack) :])

    def integer_format(self, bits: int, group: int | None, k: int, symmetric: bool) -> str:
        """Name the format of integer codes. A `group` of None is a whole row."""
        if bits not in (4, 8):
            raise self.refusal(f"it has {bits} bits, and wdsl reads 4 bits in groups and 8 bits by row")
        if bits == 8:
            if group not in (None, k):
                raise self.refusal(f"it has 8 bits in groups of {group}, and wdsl reads 8 bits only by row")
            if not symmetric:
                raise self.refusal("it has 8 bits with zero points, and wdsl reads only symmetric 8 bits")
            return "int8_row"
        size = k if group is None else group
        if size not in _GROUPS:
            stated = "a whole row" if group is None else group
            raise self.refusal(
                f"its group size is {stated}, and wdsl reads 4 bits in groups of 32, 64 or 128"
            )
        if k % size:
            raise self.refusal(f"it has a partial last group: k is {k}, and the group size is {size}")
        return f"int4_g{size}{'' if symmetric else 'z'}"

    def packed(self, layout: Layout, type_name: str, m: int, k: int, **further: Any) -> Packed:
        if left := sorted(self.parts.keys() - self._taken):
            raise self.refusal(f"it has a `{left[0]}`, which its config does not account for")
        scale_type = "f32" if type_name == "nvfp4" else "auto"
        if type_name.startswith("int4") and (stored := self._tensors["scales"].entry.type_name) != "f16":
            scale_type = stored
        return Packed(
            self.name, layout, (*self._stack, m, k), type_name, self._tensors, scale_type, **further
        )

    def _part(self, part: str) -> Stored:
        if part not in self.parts:
            missing = self._shards.missing
            hint = f"; it may be in {missing[0].name}, which is missing" if missing else ""
            raise self.refusal(f"it has no `{part}`, which its config implies{hint}")
        return self.parts[part]
