"""Reads the header of an npy file without numpy, which also rules out ever loading a pickle."""

import ast
import warnings
from mmap import mmap

from wdsl.formats.files.entry import DamagedError, Entry, checked_shape

MAGIC = b"\x93NUMPY"
_LONGEST_HEADER = 10_000
_TYPES = {"f8": "f64", "f4": "f32", "f2": "f16", "i1": "i8", "u1": "u8", "i4": "i32"}
_OTHER_TYPES = {
    **{"O": "Python objects", "b1": "bool", "i2": "int16", "i8": "int64"},
    **{"u2": "uint16", "u4": "uint32", "u8": "uint64"},
}


def entries(file: mmap) -> dict[str, Entry]:
    start = 10 if file[6:7] == b"\x01" else 12
    end = start + int.from_bytes(file[8:start], "little")
    if end > min(len(file), _LONGEST_HEADER):
        raise DamagedError("its header is cut short or too long")
    try:
        with warnings.catch_warnings(action="ignore"):
            header = ast.literal_eval(file[start:end].decode())
        code, shape, column_major = str(header["descr"]), header["shape"], bool(header["fortran_order"])
    except (ValueError, SyntaxError, TypeError, KeyError, RecursionError, MemoryError):
        raise DamagedError("its header does not parse") from None
    type_name = _TYPES.get(code[1:]) or _OTHER_TYPES.get(code[1:]) or f"numpy's {code[:40]!r}"
    return {"": Entry(checked_shape(shape), type_name, end, code.startswith(">"), column_major)}
