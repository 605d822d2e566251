"""Finds a tensor in an npy, GGUF or safetensors file, from the header alone and without loading numpy."""

import difflib
import math
import mmap
import os
import re
import stat
from functools import lru_cache
from pathlib import Path

from wdsl.base.errors import InputError
from wdsl.formats.files import gguf, npy, safetensors
from wdsl.formats.files.entry import DamagedError, Entry, UnsupportedError
from wdsl.formats.table import BLOCK_FORMATS, PLAIN_TYPES, storage_bytes

Identity = tuple[str, int, int]

INTEGER_CODES = {
    **{"i8": "i1", "u8": "u1", "i32": "i4", "int16": "i2", "int64": "i8"},
    **{
        "uint16": "u2",
        "uint32": "u4",
        "uint64": "u8",
        "safetensors' 'I16'": "i2",
        "safetensors' 'I64'": "i8",
    },
}
"""Each name that a reader gives to a type of integers comes with numpy's code for it."""
_LONGEST_HEADER = 128 << 20
_MOST_NAMES_SEARCHED = 2000
_PART = re.compile(r"(.*)-[0-9]{5}(-of-([0-9]{5})\.\w+)", re.DOTALL)
_OTHER_FILES = {
    b"PK\x03\x04": "a zip archive, as .npz and PyTorch files are",
    b"\x80": "perhaps a pickle, which wdsl never loads",
    b"version https://git-lfs": "a Git LFS pointer: fetch its data with `git lfs pull`",
}


def describe(path: Path, tensor: str | None = None) -> tuple[tuple[int, ...], str]:
    """Return a matrix's shape, with or without a batch axis in front, and its type, or raise `InputError`."""
    _, entry = find(path, tensor)
    return entry.shape, entry.type_name


def describe_ids(path: Path, tensor: str | None = None) -> tuple[tuple[int, ...], str]:
    """Do the same for a table of experts' ids."""
    _, entry = find_ids(path, tensor)
    return entry.shape, entry.type_name


def entries(path: Path) -> dict[str, Entry]:
    """Return every tensor that the file lists, by name. The one tensor of an npy file has an empty name."""
    return _read(path, identity(path))[1]


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (Path's raises on a name that is too long)


def is_safetensors(path: Path) -> bool:
    """Raise `InputError` for a file that is none of the three kinds."""
    return _read(path, identity(path))[0]


def files(path: Path, tensor: str | None) -> list[Path]:
    """List the file that is named and, of a split model, the part that holds the tensor."""
    return list(dict.fromkeys([path, _among_parts(path, tensor)[0]])) if parts(path) else [path]


def identity(path: Path) -> Identity:
    """Return the file's full path, size and time of change, which tell whether it is still the same file."""
    try:
        status = path.stat()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"cannot read {path}: it is not a regular file")
    if not status.st_size:
        raise InputError(f"{path} is empty")
    return str(path.resolve()), status.st_size, status.st_mtime_ns


def parts(path: Path) -> list[Path]:
    """List all the files of a split model, if `path` has a name like `model-00001-of-00003.gguf`."""
    named = _PART.fullmatch(path.name)
    if not named:
        return []
    return [path.with_name(f"{named[1]}-{number:05}{named[2]}") for number in range(1, int(named[3]) + 1)]


def find(path: Path, tensor: str | None) -> tuple[Path, Entry]:
    """Return the file that holds a matrix and its entry there, after checking that wdsl can use it."""
    path, entry = _among_parts(path, tensor)
    what = f"{tensor!r} in {path}" if tensor else str(path)
    block = BLOCK_FORMATS.get(entry.type_name)
    if not block and entry.type_name not in PLAIN_TYPES:
        raise InputError(
            f"{what} holds {entry.type_name}; wdsl reads {', '.join(PLAIN_TYPES)} and block formats"
        )
    if block and entry.big_endian:
        raise InputError(
            f"{what} holds big-endian {block.name} blocks; `gguf-convert-endian FILE little` converts them"
        )
    if len(entry.shape) not in (2, 3) or 0 in entry.shape:
        raise InputError(f"{what} has the shape {list(entry.shape)}, not that of a matrix or a batch of them")
    if block and entry.shape[-1] % block.block_values:
        raise InputError(
            f"{what} is damaged: rows of {entry.shape[-1]} values are not whole {block.name} blocks"
        )
    require_bytes(path, entry.offset + storage_bytes(entry.type_name, math.prod(entry.shape)))
    return path, entry


def find_ids(path: Path, tensor: str | None) -> tuple[Path, Entry]:
    """Do the same for a table of integers, whose type is one of `INTEGER_CODES`."""
    path, entry = _among_parts(path, tensor)
    what = f"{tensor!r} in {path}" if tensor else str(path)
    if entry.type_name not in INTEGER_CODES:
        raise InputError(f"{what} holds {entry.type_name}, and the ids of experts are integers")
    if len(entry.shape) != 2 or 0 in entry.shape:
        raise InputError(f"{what} has the shape {list(entry.shape)}, and the ids of experts are [n, used]")
    require_bytes(path, entry.offset + int(INTEGER_CODES[entry.type_name][1]) * math.prod(entry.shape))
    return path, entry


def require_bytes(path: Path, end: int) -> None:
    if end > (size := identity(path)[1]):
        raise InputError(f"{path} is cut short: it has {size:,} bytes, and the tensor ends at {end:,}")


def _among_parts(path: Path, tensor: str | None) -> tuple[Path, Entry]:
    """Look in `path`, then in a split model's other files. A missing one matters only if that fails."""
    found = dict(entries(path))
    if tensor and tensor not in found:
        for part in filter(Path.exists, parts(path)):
            found |= entries(part)
            if tensor in found:
                return part, found[tensor]
        if missing := next((part for part in parts(path) if not part.exists()), None):
            raise InputError(
                f"{path} is part of a split model; {tensor!r} may be in {missing.name}, which is missing"
            )
    return path, _choose(path, found, tensor)


def _choose(path: Path, found: dict[str, Entry], tensor: str | None) -> Entry:
    if tensor in found:
        return found[tensor or ""]
    if tensor is None and len(found) == 1:
        return next(iter(found.values()))
    if not found or "" in found:
        raise InputError(f"{path} has no named tensors" + (f": leave out {tensor!r}" if found else ""))
    names = [name[:100] for name, entry in found.items() if len(entry.shape) > 1][:_MOST_NAMES_SEARCHED]
    if tensor is None:
        example = f", such as {names[-1]!r}" if names else ""
        raise InputError(f"{path} has {len(found):,} tensors: name one after the path{example}")
    hint = f"; it has, for one, {names[-1]!r}" if names else ""
    if near := difflib.get_close_matches(tensor[:100], names, n=1):
        hint = f"; did you mean {near[0]!r}?"
    raise InputError(f"{path} has no tensor {tensor!r}{hint}")


@lru_cache(maxsize=256)
def _read(path: Path, known_as: Identity) -> tuple[bool, dict[str, Entry]]:
    """Say whether it is a safetensors file, and give its tensors."""
    length = min(known_as[1], _LONGEST_HEADER)
    try:
        with path.open("rb") as opened, mmap.mmap(opened.fileno(), length, access=mmap.ACCESS_READ) as file:
            start = file[:32]
            for reader in (npy, gguf):
                if start.startswith(reader.MAGIC):
                    return False, dict(reader.entries(file))
            if start[8:9] == b"{":
                return True, safetensors.entries(file)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except DamagedError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    except UnsupportedError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    other = next((f"; it is {kind}" for magic, kind in _OTHER_FILES.items() if start.startswith(magic)), "")
    raise InputError(f"{path} is not an npy, GGUF or safetensors file{other}")
