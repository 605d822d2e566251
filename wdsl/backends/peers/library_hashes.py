"""Tells builds of a library apart, which its version does not: a patch or a compiler's flag keeps that."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from wdsl.base.files import write_atomically
from wdsl.base.resources import cache_directory

_DIGITS = 16


def library_hashes(files: Mapping[str, Path | None]) -> dict[str, str]:
    """For a target's `versions`: how the SHA-256 of each named library's file starts."""
    return {f"{name} sha256": _hash(file) for name, file in files.items() if file}


def _hash(file: Path) -> str:
    """Kept in the cache until the file changes, as cuBLAS alone is half a gigabyte."""
    status = file.stat()
    identity = (str(file.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    kept = cache_directory("libraries") / hashlib.sha256(repr(identity).encode()).hexdigest()
    with suppress(OSError, ValueError):
        if len(digest := bytes.fromhex(kept.read_text()).hex()) == _DIGITS:
            return digest
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()[:_DIGITS]
    with suppress(OSError):
        write_atomically(kept, digest.encode())
    return digest
