"""Keeps what is slow to make, such as compiled kernels, in the user's cache.

A file appears whole, under a name that ends in its own hash. So runs need no lock, and damage shows.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from wdsl.base.files import write_atomically
from wdsl.base.resources import cache_directory


def cached(shelf: str, key: object, make: Callable[[], bytes]) -> bytes:
    """Give what `make` gives. `repr(key)` must hold all that it depends on. A full disk only costs time."""
    with suppress(OSError):
        if path := _find(shelf, key, ""):
            return path.read_bytes()
    content = make()
    with suppress(OSError):
        _keep(shelf, key, "", content)
    return content


def forget(shelf: str, key: object) -> None:
    with suppress(OSError):
        if path := _find(shelf, key, ""):
            path.unlink()


def cached_file(shelf: str, key: object, make: Callable[[], bytes], suffix: str) -> Path:
    """Do the same for a library or a program, which the system loads from a file."""
    return _find(shelf, key, suffix) or _keep(shelf, key, suffix, make())


def _find(shelf: str, key: object, suffix: str) -> Path | None:
    return next(
        filter(_is_intact, cache_directory(shelf).glob(f"{_hash(repr(key).encode())}-*{suffix}")), None
    )


def _keep(shelf: str, key: object, suffix: str, content: bytes) -> Path:
    path = cache_directory(shelf) / f"{_hash(repr(key).encode())}-{_hash(content)}{suffix}"
    # Another run may have just made it, and Windows cannot replace a loaded library.
    if not _is_intact(path):
        write_atomically(path, content)
    return path


def _is_intact(path: Path) -> bool:
    try:
        return path.stem.endswith(_hash(path.read_bytes()))
    except OSError:
        return False


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
