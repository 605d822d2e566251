"""Tells builds of a library apart, which its version does not: a patch or a compiler's flag keeps that."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from wdsl.hardware.build_cache import cached

_DIGITS = 16


def library_hashes(files: Mapping[str, Path | None]) -> dict[str, str]:
    """Return the start of the SHA-256 of each named library's file, for a target's `versions`."""
    return {f"{name} sha256": _hash(file) for name, file in files.items() if file}


def _hash(file: Path) -> str:
    """The hash is cached until the file changes, as cuBLAS alone is half a gigabyte."""
    status = file.stat()
    identity = (str(file.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def digest() -> bytes:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").digest()

    return cached("libraries", identity, digest).hex()[:_DIGITS]
