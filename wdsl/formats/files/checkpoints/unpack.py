"""Turns the rows of a packed module into those of wdsl's format, without changing a value."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from wdsl.base.arrays import Array
from wdsl.base.errors import InputError
from wdsl.formats import codec
from wdsl.formats.files.checkpoints.module import Packed, Stored
from wdsl.formats.files.safetensors import E8M0, I64
from wdsl.formats.served import Parts, nibbles, packed_nibbles
from wdsl.formats.table import QUANTIZED

_AWQ_PLACES = np.array([0, 4, 1, 5, 2, 6, 3, 7], np.uint32)
"""This gives the nibble of a word in which AWQ keeps each of eight rows."""
_E8M0_NAN, _E4M3_NAN = 0xFF, 0x7F


class Matrix:
    """One matrix of a module. Its tensors are views of mapped files."""

    def __init__(self, packed: Packed, index: int, mapped: Callable[[Path], Array]) -> None:
        self._packed = packed
        self._arrays = {role: _view(each, index, mapped(each.path)) for role, each in packed.tensors.items()}
        self._bits = 8 if packed.type_name == "int8_row" else 4
        self._check()

    def parts(self, rows: Array) -> Parts:
        codes = self._arrays["codes"]
        match self._packed.layout:
            case "plain":
                return {"a": codes[rows]}
            case "bytes":
                return {"a": codes[rows].view(np.uint8), "scales": self._float_scales(rows)}
            case "mxfp4" | "nvfp4":
                return self._fp4(rows)
        return self._integers(rows)

    def _check(self) -> None:
        arrays, (m, k) = self._arrays, self._packed.shape[-2:]
        if "shape" in arrays and (stated := arrays["shape"][-2:].tolist()) != [m, k]:
            raise self._refusal("shape", f"its `weight_shape` is {stated}, where its codes are {[m, k]}")
        if "groups" in arrays:
            group = QUANTIZED[self._packed.type_name].block_values if self._bits == 4 else k
            if (arrays["groups"] != np.arange(k) // group).any():
                why = "its `g_idx` shows activation order, so its groups do not run along k"
                raise self._refusal("groups", why)
        if "no_zeros" in arrays and arrays["no_zeros"].astype(np.float32).any():
            raise self._refusal("no_zeros", "its config says symmetric, but its zero points are not 0")

    def _integers(self, rows: Array) -> Parts:
        layout, codes = self._packed.layout, self._arrays["codes"]
        if layout == "awq":
            data = packed_nibbles(self._fields(codes, rows))
        else:
            data = np.ascontiguousarray(codes[:, rows].T if layout == "gptq" else codes[rows]).view(np.uint8)
        scales = self._arrays["scales"]
        scales = scales[rows % len(scales)] if layout == "words" else scales[:, rows].T
        parts = {"a": data, "scales": scales}
        if self._bits == 8:
            parts = {"a": data ^ np.uint8(0x80), "scales": scales.astype(np.float32)}
        if "zeros" not in self._arrays:
            return parts
        zeros, middle = self._zeros(rows), 1 << self._bits - 1
        if self._packed.type_name.endswith("z"):
            return parts | {"zeros": zeros}
        if (zeros != middle).any():
            other = zeros[zeros != middle][0]
            raise self._refusal(
                "zeros", f"its config says symmetric, but a zero point is {other}, not {middle}"
            )
        return parts

    def _zeros(self, rows: Array) -> Array:
        words, convention = self._arrays["zeros"].view("<u4"), self._packed.zeros
        largest = (1 << self._bits) - 1
        added = 0xFFFFFFFF // largest if convention == "less_one_with_borrows" else 0
        zeros = self._fields(words.T if self._packed.layout == "words" else words, rows, added)
        if convention != "less_one":
            return zeros
        if (zeros == largest).any():
            raise self._refusal(
                "zeros",
                f"it stores a zero point of {largest}, which loaders of GPTQ's default format read in "
                "different ways, and its config does not say that GPTQModel wrote it",
            )
        return zeros + np.uint8(1)

    def _fields(self, words: Array, rows: Array, added: int = 0) -> Array:
        """Take [rows, lines] from [lines, words] that are packed along m. `added` goes to each whole word."""
        columns, places = np.divmod(rows.astype(np.uint32), 32 // self._bits)
        shifts = (_AWQ_PLACES[places] if self._packed.layout == "awq" else places) * self._bits
        chosen = words.view("<u4")[:, columns] + np.uint32(added)
        return np.ascontiguousarray((chosen >> shifts & (1 << self._bits) - 1).astype(np.uint8).T)

    def _float_scales(self, rows: Array) -> Array:
        scales, block = self._arrays["scales"], QUANTIZED[self._packed.type_name].scales
        assert block and block.rows
        chosen: Array = scales[rows // block.rows % len(scales)]
        if chosen.dtype != np.uint8:
            return chosen.astype(np.float32)
        self._check_scales(chosen == _E8M0_NAN)
        powers: Array = np.ldexp(np.float32(1), chosen.astype(np.int32) - 127)
        return powers

    def _fp4(self, rows: Array) -> Parts:
        """Checkpoints pair neighbours in a byte. ggml pairs the two halves of what a scale covers."""
        count, is_mx = len(rows), self._packed.layout == "mxfp4"
        scales = self._arrays["scales"][rows].view(np.uint8)
        self._check_scales(scales >= (_E8M0_NAN if is_mx else _E4M3_NAN))
        codes = nibbles(self._arrays["codes"][rows].view(np.uint8)).reshape(*scales.shape, 2, -1)
        blocks = scales.shape[1] // (1 if is_mx else 4)
        fields = (scales, codes[:, :, 0] | codes[:, :, 1] << 4)
        data = np.concatenate([each.reshape(count, blocks, -1) for each in fields], axis=2).reshape(count, -1)
        if is_mx:
            return {"a": data}
        if "factor" in self._arrays:
            factor = self._arrays["factor"].astype(np.float32)
        else:
            with np.errstate(divide="ignore", over="ignore"):
                factor = np.float32(1) / self._arrays["divisor"].astype(np.float32)
        return {"a": data, "scales": np.repeat(factor, count, axis=0)}

    def _check_scales(self, are_bad: Array) -> None:
        if are_bad.any():
            raise self._refusal("scales", "one of its scales is NaN or negative")

    def _refusal(self, role: str, why: str) -> InputError:
        return InputError(f"cannot take {self._packed.name!r} in {self._packed.tensors[role].path}: {why}")


def _view(stored: Stored, index: int, file: Array) -> Array:
    entry, kind = stored.entry, stored.entry.type_name
    dtype = np.dtype("<i8") if kind == I64 else codec.numpy_type("u8" if kind == E8M0 else kind)
    whole: Array = np.ndarray(entry.shape, dtype, file, entry.offset)
    stack = whole.reshape(-1, *stored.grid) if whole.size else whole[None]
    matrix: Array = stack[index % len(stack), ...]
    return matrix
