"""Reads from a SPIR-V module what the host has to know: its constants by name, and what it asks for."""

import hashlib
import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from wdsl.base.resources import bundled

MAGIC = b"\x03\x02\x23\x07"
GROUP_SIZE_NAMES = ("group size x", "group size y", "group size z")
"""The constants behind `local_size_x_id` and its kin have no names, so they go by these."""

_HEADER_WORDS = 5
_OP_NAME, _OP_EXTENSION, _OP_ENTRY_POINT, _OP_CAPABILITY, _OP_VARIABLE, _OP_DECORATE = 5, 10, 15, 17, 59, 71
_OP_EXECUTION_MODE, _OP_EXECUTION_MODE_ID = 16, 331
_OP_TYPE_BOOL, _OP_TYPE_INT, _OP_TYPE_FLOAT, _OP_TYPE_STRUCT, _OP_TYPE_POINTER = 20, 21, 22, 30, 32
_OP_CONSTANT, _OPS_SPEC_CONSTANT, _OPS_COMPOSITE = 43, (48, 49, 50), (44, 51)
_SPEC_ID, _BUFFER_BLOCK, _BUILT_IN, _BINDING, _DESCRIPTOR_SET = 1, 3, 11, 33, 34
_LOCAL_SIZE, _WORKGROUP_SIZE, _LOCAL_SIZE_ID = 17, 25, 38
_PUSH_CONSTANT, _STORAGE_BUFFER = 9, 12
_COMPUTE_MODEL = 5
_COOPERATIVE_MATRIX = 6022
_INTEGER_FORMATS = {8: "b", 16: "h", 32: "i", 64: "q"}
_FLOAT_FORMATS = {16: "e", 32: "f", 64: "d"}


@dataclass(frozen=True)
class Module:
    code: bytes
    version: tuple[int, int]
    capabilities: frozenset[int]
    extensions: tuple[str, ...]
    compute_entry_points: tuple[str, ...]
    constants: dict[str, tuple[int, str]]
    """This gives the id and the `struct` format of each named specialization constant."""
    unnamed_constants: bool
    fixed_group_size: tuple[int, ...]
    """The size is 0 along an axis where it depends on a specialization constant."""
    sized_by_ids: bool
    """It has the execution mode LocalSizeId."""
    bindings: frozenset[int]
    descriptor_sets: frozenset[int]
    only_storage_buffers: bool
    pushes_at_most_a_word: bool

    @property
    def cooperative(self) -> bool:
        return _COOPERATIVE_MATRIX in self.capabilities

    def specialization(self, values: Mapping[str, Any]) -> dict[int, bytes]:
        """Return the id and bytes of each constant that has a value. Names match in any letter case."""
        lowered = {name.lower(): value for name, value in values.items()}
        return {
            identifier: struct.pack(code, value if code in _FLOAT_FORMATS.values() else int(value))
            for name, (identifier, code) in self.constants.items()
            if (value := lowered.get(name.lower())) is not None
        }

    def group_size(self, values: Mapping[str, Any]) -> list[int]:
        """Return a workgroup's size, given every constant's value.

        It is 0 along an axis where it is an expression of them.
        """
        data, sizes = self.specialization(values), list(self.fixed_group_size)
        for axis, name in enumerate(GROUP_SIZE_NAMES):
            if name in self.constants:
                identifier, code = self.constants[name]
                sizes[axis] = struct.unpack(code, data[identifier])[0]
        return sizes


@cache
def bundled_module(name: str) -> Module:
    return parse(bundled("kernels", "vulkan", "spirv", f"{name}.spv").read_bytes())


def sha256(modules: Iterable[Module]) -> str:
    return hashlib.sha256(b"".join(module.code for module in modules)).hexdigest()


def parse(code: bytes) -> Module:
    """Raises ValueError for what is not SPIR-V."""
    table = _Instructions(code)
    names = {target: _text(text) for target, *text in table.of(_OP_NAME)}
    identifiers, formats = table.decorated(_SPEC_ID), table.scalar_formats()
    types = {target: formats[kind] for kind, target, *_ in table.of(*_OPS_SPEC_CONSTANT) if kind in formats}
    size_ids, fixed_size = table.group_size()
    members = {target: parts for target, *parts in table.of(_OP_TYPE_STRUCT)}
    variables, bindings = table.variables(), table.decorated(_BINDING)
    # Before SPIR-V 1.3, a storage buffer is a uniform whose type is a BufferBlock.
    storage_types = table.decorated(_BUFFER_BLOCK)
    # For Vulkan 1.3, glslang declares the constants behind a workgroup's size twice, under the same ids.
    known = {identifiers.get(target) for target in (*names, *size_ids)}
    return Module(
        code=code,
        version=(code[6], code[5]),
        capabilities=frozenset(capability for (capability,) in table.of(_OP_CAPABILITY)),
        extensions=tuple(map(_text, table.of(_OP_EXTENSION))),
        compute_entry_points=tuple(
            _text(text) for model, _, *text in table.of(_OP_ENTRY_POINT) if model == _COMPUTE_MODEL
        ),
        constants={
            name: (identifiers[target], types[target])
            for target, name in (*zip(size_ids, GROUP_SIZE_NAMES, strict=False), *names.items())
            if target in identifiers and target in types
        },
        unnamed_constants=not known.issuperset(identifiers.values()),
        fixed_group_size=fixed_size,
        sized_by_ids=any(mode == _LOCAL_SIZE_ID for _, mode, *_ in table.of(_OP_EXECUTION_MODE_ID)),
        bindings=frozenset(bindings.values()),
        descriptor_sets=frozenset(table.decorated(_DESCRIPTOR_SET).values()),
        only_storage_buffers=all(
            kind in members and (storage == _STORAGE_BUFFER or kind in storage_types)
            for target, storage, kind in variables
            if target in bindings
        ),
        pushes_at_most_a_word=all(
            [formats.get(part) for part in members.get(kind, ())] in (["I"], ["i"])
            for _, storage, kind in variables
            if storage == _PUSH_CONSTANT
        ),
    )


class _Instructions:
    """Holds a module's operands by opcode. Unpacking those of a malformed instruction raises ValueError."""

    def __init__(self, code: bytes) -> None:
        if not code.startswith(MAGIC) or len(code) % 4 or len(code) <= 4 * _HEADER_WORDS:
            raise ValueError("it does not start as a SPIR-V module does")
        words = struct.unpack(f"<{len(code) // 4}I", code)
        self._operands: defaultdict[int, list[tuple[int, ...]]] = defaultdict(list)
        at = _HEADER_WORDS
        while at < len(words):
            length = words[at] >> 16
            if length == 0 or at + length > len(words):
                raise ValueError(f"the instruction at word {at} is cut short")
            self._operands[words[at] & 0xFFFF].append(words[at + 1 : at + length])
            at += length

    def of(self, *opcodes: int) -> list[tuple[int, ...]]:
        return [operands for opcode in opcodes for operands in self._operands[opcode]]

    def decorated(self, decoration: int) -> dict[int, int]:
        """Map each id that has the decoration to its first operand, or to 0."""
        return {
            target: (*values, 0)[0] for target, kind, *values in self.of(_OP_DECORATE) if kind == decoration
        }

    def scalar_formats(self) -> dict[int, str]:
        formats = {target: "I" for (target,) in self.of(_OP_TYPE_BOOL)}
        for target, width, signed in self.of(_OP_TYPE_INT):
            if code := _INTEGER_FORMATS.get(width):
                formats[target] = code if signed else code.upper()
        for target, width, *encoding in self.of(_OP_TYPE_FLOAT):
            if width in _FLOAT_FORMATS and not encoding:
                formats[target] = _FLOAT_FORMATS[width]
        return formats

    def variables(self) -> list[tuple[int, int, int]]:
        """List each variable's id, storage class and type."""
        pointees = {target: kind for target, _, kind in self.of(_OP_TYPE_POINTER)}
        return [
            (target, storage, pointees.get(kind, 0)) for kind, target, storage, *_ in self.of(_OP_VARIABLE)
        ]

    def group_size(self) -> tuple[list[int], tuple[int, ...]]:
        """Return the ids behind a workgroup's size, if it has any, and the sizes that are fixed."""
        built_in = self.decorated(_BUILT_IN)
        modes = {mode: parts for _, mode, *parts in self.of(_OP_EXECUTION_MODE, _OP_EXECUTION_MODE_ID)}
        ids = modes.get(_LOCAL_SIZE_ID, [])
        for _, target, *parts in self.of(*_OPS_COMPOSITE):
            if built_in.get(target) == _WORKGROUP_SIZE:  # This overrides the execution mode.
                ids = parts
        values = {target: value for _, target, value, *_ in self.of(_OP_CONSTANT)}
        sizes = [values.get(target, 0) for target in ids] or modes.get(_LOCAL_SIZE, [])
        return ids, (*sizes, 0, 0, 0)[:3]


def _text(words: Sequence[int]) -> str:
    return struct.pack(f"<{len(words)}I", *words).split(b"\0")[0].decode(errors="replace")
